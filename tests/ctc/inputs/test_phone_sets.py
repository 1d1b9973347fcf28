"""Other phone sets reach the bundled model, as frames and as strings."""

import pickle

import numpy as np
import pytest

from phonebeam import Decoder, LogitsError, ModelError, OptionError, fake_logits, read_utterances
from phonebeam.ctc.inputs.folding import Folding, FoldingStream
from phonebeam.io.tokens import named_tokens
from phonebeam.vocabulary.phone_sets import english_phone_set
from toy import write_model

CONSONANTS = "b d f h j k l m n p s t v w z ð ŋ ɡ ɹ ʃ ʒ θ"
ESPEAK = f"{CONSONANTS} tʃ dʒ ɾ ʔ n̩ əl i iː ɪ ᵻ ɛ æ ɑː ɔː ʊ uː ʌ ə ɐ ɚ ɜː eɪ aɪ ɔɪ aʊ oʊ ɑːɹ ɔːɹ ɛɹ ɪɹ ʊɹ aɪɚ iə"
CHARACTERS = f"{CONSONANTS} ɾ i ɪ e ɛ æ a ɑ ɔ o ʊ u ʌ ə ɚ ɜ ˈ ː |"
COMMON = "aa ae ah aw ay b ch d dh dx eh er ey f g hh ih iy jh k l m n ng ow oy p r s sh t th uh uw v w y z"
TIMIT_39 = f"{COMMON} sil <unk>"
TIMIT_61 = f"{COMMON} ao zh ax ax-h axr bcl dcl el em en eng epi gcl h# hv ix kcl nx pau pcl q tcl ux"
SPANISH = "a b d e f i j k l m n o p r s t u w x ð ŋ ɡ ɣ ɲ ɾ ʎ ʝ β θ tʃ aɪ eɪ"


def tokens_of(symbols):
    return ["<pad>", *symbols.split()]


def frames_of(said, symbols, run=1, gap=1):
    tokens = tokens_of(symbols)
    path = [0, *(column for name in said.split() for column in [tokens.index(name)] * run + [0] * gap)]
    return 12 * np.eye(len(tokens))[path] + np.random.default_rng(0).normal(0, 0.7, (len(path), len(tokens)))


@pytest.fixture(scope="module")
def espeak():
    return Decoder.load(tokens=tokens_of(ESPEAK))


@pytest.mark.parametrize(
    ("symbols", "sentences"),
    [
        (ESPEAK, {"ɐ l ɪ ɾ əl w ɔː ɾ ɚ": "a little water", "p ɹ ɛ s ð ə b ʌ ʔ n̩": "press the button"}),
        (CHARACTERS, {"m a ɪ | t ʃ ˈ ɛ ɹ": "my chair", "m a ɪ | ʃ ˈ ɛ ɹ": "my share", "ð ə | m a ʊ s": "the mouse"}),
        (
            TIMIT_61,
            {"h# ay n iy dcl m ay tcl ch eh r h#": "i need my chair", "ax l ih dx el bcl b ih tcl": "a little bit"},
        ),
    ],
)
def test_frames_give_the_words_whole_and_in_any_chunks(symbols, sentences):
    decoder = Decoder.load(tokens=tokens_of(symbols))
    assert decoder.tokens == tuple(tokens_of(symbols)) and not decoder.notices
    for said, text in sentences.items():
        for run, gap in ((1, 1), (3, 2), (1, 0)):
            frames = frames_of(said, symbols, run, gap)
            result = decoder.decode(frames)
            assert result.text == text
            session = decoder.session()
            for frame in frames:
                session.feed(frame[None])
            assert session.finish().nbest == result.nbest


def test_timits_39_have_silent_closures_and_merged_sounds(tmp_path, english):
    words = {"water": "W AO T ER", "measure": "M EH ZH ER", "about": "AH B AW T", "a": "AH", "bout": "B AW T"}
    folder = write_model(tmp_path, words, tokens=english.tokens)
    decoder = Decoder.load(folder, tokens=tokens_of(TIMIT_39))
    assert len(decoder.tokens) == 41
    frames = frames_of("sil m eh sh er ah sil b aw sil t w aa dx er sil", TIMIT_39)
    assert pickle.loads(pickle.dumps(decoder)).decode(frames).text == "measure about water"
    assert decoder.decode(fake_logits("water", decoder)).text == "water"


def test_renamed_columns_give_the_same_scores_and_targets(tmp_path, english):
    ipa = "ɑ æ ʌ ɔ aʊ aɪ b t͡ʃ d ð ɛ ɝ eɪ f ɡ h ɪ iː d͡ʒ k l m n ŋ oʊ ɔɪ p ɹ s ʃ t θ ʊ uː v w j z ʒ"
    plain = Decoder.load(write_model(tmp_path, {"cheese": "CH IY Z", "she's": "SH IY Z"}, tokens=english.tokens))
    renamed = Decoder.load(tmp_path, tokens=tokens_of(f"| {ipa}")[::-1])
    frames = fake_logits("cheese she's", plain, noise_std=3)
    assert renamed.decode(frames[:, ::-1]).nbest[0].score == pytest.approx(plain.decode(frames).nbest[0].score)
    assert [renamed.tokens[column] for column in renamed.encode("cheese")] == ["t͡ʃ", "iː", "z", "|"]


def test_a_symbol_for_two_phonemes_keeps_later_times_and_the_rest_works(espeak):
    frames = frames_of("ð ə k ɑːɹ ɪ z h ɪɹ", ESPEAK, run=2, gap=2)
    result = espeak.decode(np.exp(frames) / np.exp(frames).sum(axis=1, keepdims=True))
    assert result.text == "the car is here"
    assert [word.start for word in result.words] == pytest.approx([1, 9, 17, 25], abs=1)
    assert [word.start for word in espeak.align(frames, result.text).words] == [1, 9, 17, 25]
    right, wrong = espeak.score(frames, [result.text, "the cat is here"])
    assert right.score > wrong.score
    with pytest.raises(OptionError, match="own tokens"):
        espeak.encode("car")
    with pytest.raises(LogitsError, match="has 56 tokens"):
        espeak.decode(frames[:, 1:])


def test_chunking_changes_no_folded_frame(english):
    rng = np.random.default_rng(1)
    for symbols in (ESPEAK, CHARACTERS, TIMIT_61):
        folding = Folding(english_phone_set(named_tokens(tuple(tokens_of(symbols)), "")), english.model.tokens)
        frames = (8 * rng.normal(size=(300, folding.width))).astype(np.float32).repeat(rng.integers(1, 3, 300), axis=0)
        stream = FoldingStream(folding)
        parts = [stream.feed(chunk) for chunk in np.array_split(frames, 170)]
        np.testing.assert_array_equal(np.concatenate([*parts, stream.finish()]), folding.whole(frames))


def test_other_languages_and_alphabets_are_not_mapped_silently():
    for lm in (None, "bundled"):
        with pytest.raises(ModelError, match="lack sounds of English"):
            Decoder.load(tokens=tokens_of(SPANISH), lm=lm)
    assert Decoder.load(tokens=tokens_of(SPANISH), lm="none").model.phone_set is None
    assert "(ʁ y ø)" in english_phone_set(named_tokens(tuple(tokens_of(f"{ESPEAK} ʁ y ø")), "")).notices[0]
    latin = " ".join("abcdefghijklmnopqrstuvwxyz")
    many = " ".join(sorted({*latin.split(), *CHARACTERS.split(), *map(chr, range(0x410, 0x590))}))
    for letters in (latin, f"{latin} ɛ ɔ ŋ ʃ ə", many):
        assert english_phone_set(named_tokens(tuple(tokens_of(letters)), "")) is None


@pytest.mark.parametrize(
    "string",
    [
        "aɪ nˈiːd ɐ lˈɪɾəl mˈoːɹ wˈɔːɾɚ",
        "/aɪ niːd ə ˈlɪt.l̩ mɔː ˈwɔː.tə/",
        "[aɪ nid ə ˈlɪt̬əl mɔr ˈwɑt̬ər]",
        "a ɪ n i d ə l ɪ t ə l m ɔ ɹ w ɔ t ə ɹ",
        "a͡ɪ | n iː d | ə | l ɪ ɾ əl | m ɔːɹ | w ɔː ɾ ɚ",
        "aɪ  n i d  ə  l ɪ t ə l  m ɔ ɹ  w ɔ t ɝ",
        "['aɪ', 'n', 'i', 'd', 'ə', 'l', 'ɪ', 't', 'ə', 'l', 'm', 'ɔ', 'ɹ', 'w', 'ɔ', 't', 'ɚ']",
        "h# q ay n iy dx ax l ih dx el m ao r epi w ao dx axr h#",
        "sil ay n iy sil d ah l ih dx l m aa r w aa dx er sil",
        "[SIL] AY1 N IY1 D AH0 L IH1 DX AH0 L M AO1 R W AO1 DX ER0 [SIL]",
    ],
)
def test_strings_give_the_words(english, string):
    assert english.decode_phonemes(string).text == "i need a little more water"


@pytest.mark.parametrize(
    ("string", "cause"),
    [
        ("bɔ̃ʒuʁ", "'ʁ' is not a sound of English"),
        ("la kasa es ɡɾande i bonita pero kaɾa", "vowels are not those of English"),
        ("hello there", "not one of the model's phonemes"),
        ("HH AY Q7", "not one of the model's phonemes"),
    ],
)
def test_other_strings_are_refused(english, string, cause):
    with pytest.raises(LogitsError, match=cause):
        english.decode_phonemes(string)


def test_a_table_of_ipa_is_told_from_its_texts(tmp_path):
    (tmp_path / "x.csv").write_text("output,target,label\nnoʊ weɪ,noʊ weɪ,No way\n", encoding="utf-8")
    (tmp_path / "x.txt").write_text("utt_01 n oʊ w eɪ\n", encoding="utf-8")
    assert read_utterances(tmp_path / "x.csv")[0].reference == "No way"
    assert read_utterances(tmp_path / "x.txt")[0].id == "utt_01"
