import pytest
from hypothesis import given
from hypothesis import strategies as st

from phonebeam import HotwordError, TransducerOptions
from phonebeam.decoding.hotwords import as_entries
from phonebeam.transducer import TransducerDecoder
from phonebeam.transducer.boosting import START, Booster, TokenIndex
from phonebeam.transducer.pieces import Pieces
from stub_transducer import Scripted

NAMES = ["<blank>", "▁", "▁a", "▁A", "▁ab", "▁b", "a", "b", "ab", "Ba", ",", "b.", ".a", "▁a▁b", "<pad>", "c"]
PIECES = Pieces(NAMES, 0)
PHRASES = st.lists(st.text("ab", min_size=1, max_size=3), min_size=1, max_size=2).map(" ".join)


@given(st.dictionaries(PHRASES, st.integers(-3, 5), min_size=1, max_size=6), st.lists(st.integers(1, 15), max_size=12))
def test_a_transcript_earns_exactly_the_bonuses_of_the_phrases_in_it(hotwords, tokens):
    booster = Booster(as_entries(hotwords), TokenIndex(PIECES), TransducerOptions(hotword_weight=1))
    state = START
    for token in tokens:
        one_by_one = [booster.step(state, other)[0] for other in range(len(NAMES))]
        assert booster.scores(state).tolist() == pytest.approx(one_by_one, abs=1e-5)
        _, state = booster.step(state, token)
    words = PIECES.text(tokens).lower().replace(",", " ").replace(".", " ").split()
    spans = [" ".join(words[start:end]) for start in range(len(words)) for end in range(start + 1, len(words) + 1)]
    assert booster.totals(tokens)[1] == pytest.approx(sum(hotwords.get(span, 0) for span in spans))


@pytest.fixture
def names():
    model = Scripted(["▁Jo", "▁Ju", "hn", "ne", "son", "."], rivals=[("▁Jo", "▁Ju"), ("hn", "ne")])
    return model, model.frames({"▁Ju": 11, "▁Jo": 10}, {"ne": 11, "hn": 10}, {".": 10})


@pytest.mark.parametrize("search", ["greedy", "alsd", "aes"])
def test_a_lower_case_hotword_boosts_the_models_capitals(names, search):
    model, frames = names
    decoder = TransducerDecoder.load(model, search=search)
    assert decoder.decode(frames).text == "June."
    result = decoder.decode(frames, hotwords=["john"])
    assert result.text == "John."
    assert result.nbest[0].parts.hotwords == pytest.approx(3 * decoder.options.hotword_weight)


def test_an_unfinished_hotword_keeps_no_credit(names):
    model, frames = names
    result = TransducerDecoder.load(model, beam_size=16).decode(frames, hotwords={"johnson": 1})
    assert result.text == "June."
    assert next(entry for entry in result.nbest if entry.text == "John.").parts.hotwords == pytest.approx(0)


def test_a_negative_bonus_suppresses_and_greedy_says_that_it_cannot(names):
    model, frames = names
    decoder = TransducerDecoder.load(model)
    assert "June" not in decoder.decode(frames, hotwords={"june": -5}).text
    assert "needs a beam" in decoder.with_options(search="greedy").decode(frames, hotwords={"june": -5}).notices[0]


def test_a_hotword_comes_out_in_the_users_spelling():
    model = Scripted(["▁zo", "e", ","])
    result = TransducerDecoder.load(model).decode(model.frames({"▁zo": 9}, {"e": 9}, {}, {",": 9}), hotwords=["Zoë"])
    assert (result.text, result.words[0][:3]) == ("Zoë,", ("Zoë,", 0, 2))


def test_a_hotword_that_the_tokens_cannot_spell_is_refused(names):
    with pytest.raises(HotwordError, match="cannot be spelled"):
        TransducerDecoder.load(names[0]).resolve_hotwords(["Max"])


@pytest.mark.parametrize(
    ("names", "text"),
    [
        (["▁caf", "<0xC3>", "<0xA9>", "<|en|>", "▁", "<unk>"], "café"),
        (["h", "i", "|", "o"], "hi o"),
        (["HH", "AY"], "HH AY"),
    ],
)
def test_tokens_become_words(names, text):
    pieces = Pieces(["<blank>", *names], 0)
    tokens = range(1, len(names) + 1)
    assert pieces.text(tokens) == " ".join(word for word, _ in pieces.words(tokens)) == text


def test_a_thai_hotword_is_matched_inside_a_sentence_with_its_signs():
    pieces = Pieces(["<blank>", "▁", *"ดมน้่ำ"], 0)
    booster = Booster(as_entries(["น้ำ"]), TokenIndex(pieces), TransducerOptions())
    assert booster.totals(pieces.longest_match("ดมน้ำดม"))[1] > 0
    assert booster.totals(pieces.longest_match("ดมน่ำดม"))[1] == 0


def test_each_character_of_a_script_without_spaces_is_a_word():
    assert Pieces(["<blank>", "北", "京", "。"], 0).words([1, 2, 3]) == [("北", [0]), ("京。", [1, 2])]
    pieces = Pieces(["<blank>", "▁北", "<0xE4>", "<0xBA>", "<0xAC>", "。"], 0)
    assert pieces.words([1, 2, 3, 4, 5]) == [("北", [0]), ("京。", [3, 4])]
