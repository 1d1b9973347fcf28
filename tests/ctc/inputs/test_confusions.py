import numpy as np
import pytest

from phonebeam import Confusions, Decoder, LogitsError, ModelError, Utterance
from phonebeam.ctc.inputs.confusions import parse_phonemes
from phonebeam.ctc.inputs.trust import trust_in
from phonebeam.training import fit_confusions
from toy import write_model


@pytest.mark.parametrize(
    "phonemes",
    [
        "HH AW SIL AA R SIL Y UW SIL T AH D EY SIL",
        "hh aw1|aa1 r | y uw1 | t ah0 d ey1",
        "HH AW AA R Y UW T AH D EY",
        "['HH', 'AW', ' | ', 'AA', 'R', ' | ', 'Y', 'UW', ' | ', 'T', 'AH', 'D', 'EY']",
        "HH AW SIL AA R SIL Y UW SIL T AH T EY SIL",
        "HH AW SIL AA R SIL Y UW SIL T D EY SIL",
        "HH AW SIL AA R SIL Y UW Y SIL T AH D EY SIL",
        "HH AW SIL AA R Y UW SIL T AH D EY SIL",
    ],
)
def test_strings_with_mistakes_and_any_boundaries(each_english, phonemes):
    assert each_english.decode_phonemes(phonemes).text == "how are you today"


def test_hotwords_repeats_and_bad_strings(english):
    assert (
        english.decode_phonemes("K AO L | SH IH V AO N", hotwords={"Siobhan": {"pronunciation": "SH IH V AO N"}}).text
        == "call Siobhan"
    )
    assert english.decode_phonemes("W AH N N AY T").text == "one night"
    assert english.decode_phonemes(" ").status == "no_frames"
    with pytest.raises(LogitsError, match="'hello' is not one of the model's phonemes"):
        english.decode_phonemes("hello")
    with pytest.raises(LogitsError, match="limit"):
        english.decode_phonemes("AA " * 100_001)


def test_similar_sounds_are_confused_more_and_rows_sum_to_one(english):
    table = Confusions.from_similarity(english.model).table
    at = english.tokens.index
    assert table.sum(axis=1) == pytest.approx(1)
    assert table[at("B"), at("P")] > 3 * table[at("B"), at("K")] > table[at("B"), at("AA")] > 0


def cost(decoder, phonemes, index, said):
    """How far below the predicted token at `index` another one scores. "BLANK" takes it for an insertion."""
    frame = decoder.phoneme_frames(phonemes)[3 * index + 1]
    return frame.max() - frame[decoder.tokens.index(said)]


def test_a_mistake_costs_less_where_the_neighbours_make_it_likely(english):
    inside, at_edge = (cost(english, string, 2, "D") for string in ("W AO T ER | AY", "B AO T | AY"))
    assert inside < at_edge
    in_no_word, in_a_word = (cost(english, string, 0, "P") for string in ("B AE TH P | AY", "B AE TH | AY"))
    assert in_no_word < in_a_word
    beside_its_like, elsewhere = (cost(english, string, 0, "BLANK") for string in ("G K EH R |", "G M EH R |"))
    assert beside_its_like < elsewhere
    inside, at_edge = (cost(english, string, 2, "D") for string in ("W AO T ER P L IY Z", "B AO T P L IY Z"))
    assert inside == pytest.approx(at_edge, abs=0.1)  # no word's end is marked


def test_the_predicted_tokens_stay_clearly_the_best_path(english):
    rng = np.random.default_rng(0)
    tokens = rng.choice([1] * 10 + [*range(2, 41)], 500)
    frames = english.phoneme_frames(" ".join(english.tokens[token] for token in tokens))
    assert frames.argmax(axis=1).tolist() == [column for token in tokens for column in (0, token, 0)]
    second, best = np.sort(frames)[:, -2:].T
    assert (best - second).min() > english.for_phonemes.options.clear_mismatch


def test_fitting_learns_a_models_habit_and_survives_saving(tmp_path, english):
    folder = write_model(tmp_path / "model", {"bee": "B IY", "pea": "P IY", "she": "SH IY", "ease": "IY Z"})
    plain = Decoder.load(folder)
    data = [Utterance.from_phonemes("u", "Z IY SIL P IY", "Bee, pea!")] * 600
    data += [Utterance.from_phonemes("u", "Z IY SIL P IY SIL", "she pea")] * 200
    fitted = fit_confusions(data, plain.model)
    at = plain.tokens.index
    assert fitted.table[at("B"), at("Z")] == pytest.approx(600 / 850, abs=0.05)
    assert fitted.table[at("SIL"), at("BLANK")] < 0.01
    fitted.save(tmp_path / "fit.json")
    assert plain.decode_phonemes("Z IY | IY Z").text == "she ease"
    assert Decoder.load(folder, confusions=tmp_path / "fit.json").decode_phonemes("Z IY | IY Z").text == "bee ease"
    assert np.allclose(Confusions.load(tmp_path / "fit.json", plain.model.tokens).table, fitted.table, rtol=1e-3)
    with pytest.raises(ModelError, match="other tokens"):
        Confusions.load(tmp_path / "fit.json", english.model.tokens)
    with pytest.raises(LogitsError, match="references"):
        fit_confusions([Utterance.from_phonemes("u", "B IY")], plain.model)


def test_a_long_word_that_is_said_exactly_is_not_overruled(english):
    spoken = "AY | N IY D | S AH K SH AH N"
    assert english.decode_phonemes(spoken).text == "i need suction"
    trusted, stated = (cost(english.with_options(confusion_weight=weight), spoken, 7, "EH") for weight in (1.6, 1.5))
    assert trusted > 2 * stated
    assert english.with_options(confusion_weight=0.1).decode_phonemes(spoken).text != "i need suction"


@pytest.mark.parametrize("ending", ["", " |"])
def test_an_exact_word_that_is_the_whole_answer_keeps_its_sounds(english, ending):
    answers = {"N ER S": "nurse", "S AO R": "sore", "IH CH": "itch", "S IH P": "sip", "N AH M": "numb", "Y EH Z": "yes"}
    assert {sounds: english.decode_phonemes(sounds + ending).text for sounds in answers} == answers


def test_a_file_of_exact_strings_keeps_its_sounds_and_one_with_mistakes_is_still_mended(english):
    tokens = english.model.tokens
    lexicon = english.model.lexicon
    rng = np.random.default_rng(0)
    spoken = [lexicon.pronunciations[word][0] for word in rng.integers(len(lexicon), size=100)]
    exact = [Utterance.from_phonemes("u", " ".join(tokens.spell(sounds))) for sounds in spoken]
    texts = [outcome.result.text for outcome in english.decode_utterances(exact).outcomes]
    assert all(sounds in lexicon.pronunciations[lexicon.find(text)] for text, sounds in zip(texts, spoken, strict=True))

    noisy = [
        utterance._replace(phonemes=utterance.phonemes + " ZH" * (index % 2)) for index, utterance in enumerate(exact)
    ]
    mistake = Utterance.from_phonemes("u", "HH AW | AA R | Y UW | T UW P EY")
    noisy_tokens = [parse_phonemes(utterance.phonemes, tokens) for utterance in noisy]
    assert trust_in(noisy_tokens, english.model) == 1 < trust_in(spoken, english.model)
    last = [list(english.decode_utterances([*others, mistake]).outcomes)[-1].result.text for others in (noisy, exact)]
    assert last == ["how are you today", "how are you toupee"]
