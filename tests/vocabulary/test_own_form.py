"""Capitals, punctuation and scripts without spaces: the search sees words, and the text has the model's form."""

import itertools
import pickle
import string

import numpy as np
import pytest

from phonebeam import Decoder, ModelError
from phonebeam.core.scripts import split_words
from phonebeam.ctc.decoder import for_tokens
from phonebeam.io.tokens import given_tokens
from phonebeam.text.corrections import alternatives, with_choice
from phonebeam.training import evaluate
from phonebeam.training.error_rates import word_error_rate
from toy import spelled_frames, write_arpa

SIGNS = [*string.ascii_letters, *string.digits, *".,?-'%$¿ë"]
WORDS = ["▁Where", "▁where", "▁is", "▁Mary", "▁Nary", "▁now", "▁call", "▁An", "aya", "iya", "▁take", "▁mg", "▁¿"]
HAN = "我们今天去北京背景用。\uff0c"
VOCABULARIES = {
    "pieces": ["<unk>", "<|en|>", *WORDS, "▁", *SIGNS, "<blank>"],
    "letters": ["<pad>", "|", *SIGNS],
    "chinese": ["<pad>", "|", *HAN, *"aeiphonAP"],
    "chinese without spaces": ["<blank>", *HAN, *"aeiphonAP"],
    "chinese pieces": ["<blank>", "▁", "▁我们", "北京", "背景", *HAN, *"aeiphonAP"],
}
CHINESE = [name for name in VOCABULARIES if "chinese" in name]
KNOWN = "where is mary now call take well known a u s i marry nary"


@pytest.fixture(scope="module")
def lms(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lms")
    english = dict.fromkeys(KNOWN.split(), -3.0) | {"nary": -7.0}
    write_arpa(folder / "english.arpa", english, {"is mary": -0.5})
    write_arpa(folder / "characters.arpa", dict.fromkeys(HAN[:-2], -2.0), {"去 北": -0.2, "北 京": -0.2})
    words = dict.fromkeys(["我们", "今天", "去", "北京", "背景", "用", "iphone"], -2.5)
    write_arpa(folder / "words.arpa", words, {"去 北京": -0.2})
    return folder


def load(kind, lm=None, **options):
    return Decoder.load(tokens=VOCABULARIES[kind], lm=lm, **options)


def characters(text, kind):
    return list(text.replace(" ", "|")) if "pieces" not in kind else list(f" {text}".replace(" ", "▁"))


@pytest.mark.parametrize("kind", ["pieces", "letters"])
@pytest.mark.parametrize("has_lm", [False, True])
def test_what_was_said_clearly_keeps_its_form(lms, kind, has_lm):
    decoder = load(kind, lms / "english.arpa" if has_lm else None)
    for text in ["Where is Mary now?", "Take 3.5 mg, 15%.", "A well-known U.S. call - $5", "¿Que, Zoë?", "I'M AARON"]:
        result = decoder.decode(spelled_frames(decoder, characters(text, kind)))
        assert result.text == result.nbest[0].text == text
        assert [word.text for word in result.words] == text.split()
        assert pickle.loads(pickle.dumps(result)) == result


def test_the_lm_corrects_a_word_that_has_a_capital(lms):
    decoder = load("pieces", lms / "english.arpa")
    frames = spelled_frames(decoder, ["<|en|>", "▁Where", "▁is", ("▁Mary", "▁Nary"), ",", "▁now", "?"])
    result = decoder.decode(frames)
    assert [(word.text, word.start, word.guessed) for word in result.words][2:] == [
        ("Mary,", 6, False),
        ("now?", 10, False),
    ]
    assert [entry.text for entry in result.nbest[:2]] == ["Where is Mary, now?", "Where is Nary, now?"]
    assert decoder.with_options(greedy=True).decode(frames).text == "Where is Nary, now?"


@pytest.mark.parametrize(("hotword", "written"), [("Anaya", "Anaya"), ("anaya", "Anaya"), ("AnAya", "AnAya")])
def test_a_hotword_acts_before_punctuation_and_keeps_its_own_capitals(hotword, written):
    decoder = load("pieces")
    frames = spelled_frames(decoder, ["▁call", "▁An", ("aya", "iya"), "."])
    assert decoder.decode(frames, hotwords=[hotword]).text == f"call {written}."


@pytest.mark.parametrize(("hotword", "right", "wrong"), [("B12", "2", "3"), ("Zoë", "ë", "a"), ("Wi-Fi", "i", "y")])
def test_a_hotword_may_have_digits_accents_or_a_hyphen(lms, hotword, right, wrong):
    decoder = load("letters", lms / "english.arpa")
    frames = spelled_frames(decoder, [*"take|", *hotword[:-1], (right, wrong), "?"])
    assert decoder.decode(frames, hotwords=[hotword]).text == f"take {hotword}?"


def test_a_hotword_of_pieces_overrules_a_doubtful_piece_but_not_a_clear_one(lms):
    decoder = load("pieces", lms / "english.arpa", hotwords={"Anaya": 10})
    frames = spelled_frames(decoder, ["▁call", "▁An", "iya"])
    for score, text in [(7.5, "call Anaya"), (4, "call Aniya")]:
        frames[4, decoder.tokens.index("aya")] = score
        assert decoder.decode(frames).text == text


def test_a_result_without_spaces_can_be_corrected():
    decoder = load("chinese")
    result = decoder.decode(spelled_frames(decoder, ["去", ("北", "背"), "京"]))
    assert alternatives(result)[1][0] == "北"
    assert [word.text for word in with_choice(result, 1).words] == [*"去北京"]
    assert decoder.session().learn(result, "去北京")[0].text == "北"


def test_a_lexicon_file_in_lower_case_serves_a_cased_model(tmp_path):
    (tmp_path / "lexicon.txt").write_text("call c a l l |\nmary m a r y |\n")
    decoder = load("letters", lexicon=tmp_path / "lexicon.txt")
    assert decoder.decode(spelled_frames(decoder, "Call|Mary.")).text == "Call Mary."


def test_targets_alignments_and_scores_suit_a_cased_model(lms):
    decoder = load("pieces", lms / "english.arpa")
    said = ["▁Where", "▁is", "▁Mary", "?"]
    frames = spelled_frames(decoder, said)
    assert [decoder.tokens[token] for token in decoder.encode("Where is Mary?", columns="model")] == said
    assert [token.token for token in decoder.align(frames, "where is mary").tokens] == said[:3]
    [scored] = decoder.score(frames, ["Where is Mary?"])
    assert scored.score == pytest.approx(decoder.decode(frames).nbest[0].score, abs=0.01)


@pytest.mark.parametrize("kind", VOCABULARIES)
def test_greedy_writes_each_frames_best_token(kind):
    decoder = load(kind, greedy=True)
    for seed in range(10):
        logits = np.random.default_rng(seed).normal(0, 3, (60, len(decoder.tokens)))
        names = [decoder.tokens[token] for token, _ in itertools.groupby(logits.argmax(axis=1))]
        text = "".join(name for name in names if name[0] != "<").replace("|", " ").replace("▁", " ")
        assert decoder.decode(logits).text == " ".join(text.split())


@pytest.mark.parametrize(
    ("kind", "lm", "text"),
    [("letters", "english", "Where is Mary, now? Call $5 - now."), ("chinese", "words", "我们用iPhone。今天去北京")],
)
def test_a_stream_gives_the_same_result_and_keeps_its_stable_text(lms, kind, lm, text):
    decoder = load(kind, lms / f"{lm}.arpa")
    for seed in range(6):
        frames = spelled_frames(decoder, characters(text, kind))
        frames += np.random.default_rng(seed).normal(0, 0.6 * seed, frames.shape)
        session = decoder.session()
        partials = [session.feed(frame[None]) for frame in frames]
        result = session.finish()
        assert result == decoder.decode(frames)
        assert all(result.text.startswith(partial.stable_text) for partial in partials)
        if seed == 0:
            assert len(partials[-1].stable_text) > len(text) / 2 and text.startswith(partials[-1].text)


@pytest.mark.parametrize("kind", CHINESE)
@pytest.mark.parametrize("helper", ["hotword", "characters", "words"])
def test_hotwords_and_lms_act_in_chinese(lms, kind, helper):
    if (kind, helper) == ("chinese pieces", "characters"):
        with pytest.raises(ModelError, match="single characters"):
            load(kind, lms / "characters.arpa")
        return
    decoder = load(kind, hotwords=["北京"]) if helper == "hotword" else load(kind, lms / f"{helper}.arpa")
    said = [*"我们用iPhone\uff0c今天去", ("北", "背"), ("京", "景"), "。"]
    result = decoder.decode(spelled_frames(decoder, said * 12))
    assert result.text == result.display == "我们用iPhone\uff0c今天去北京。" * 12
    assert [word.text for word in result.words] == split_words(result.text)
    assert (result.words[3].text, result.words[4].start) == ("iPhone\uff0c", 20)


@pytest.mark.parametrize("kind", CHINESE)
def test_a_latin_hotword_acts_among_chinese_characters(kind):
    decoder = load(kind)
    frames = spelled_frames(decoder, [*"用iph", ("o", "a"), *"ne去"])
    assert decoder.decode(frames, hotwords=["iPhone"]).text == "用iPhone去"


@pytest.mark.parametrize("kind", CHINESE)
def test_a_new_word_that_begins_like_a_hotword_is_kept(lms, kind):
    decoder = load(kind, lms / "words.arpa", hotwords=["iPhone"])
    assert decoder.decode(spelled_frames(decoder, "北用ipone")).text == "北用ipone"


def test_a_thai_lm_corrects_a_word_and_keeps_a_new_one(tmp_path):
    write_arpa(tmp_path / "lm.arpa", {"ดื่ม": -2.0, "น้ำ": -2.0, "นม": -2.0})
    decoder = Decoder.load(tokens=["<pad>", "|", *"ดื่มน้ำาสชย"], lm=tmp_path / "lm.arpa")
    frames = spelled_frames(decoder, [*"สมชายดื่มน้", ("ำ", "า")])
    assert decoder.decode(frames).text == "สมชายดื่มน้ำ"
    assert Decoder.load(tokens=decoder.tokens).decode(frames, hotwords=["น้ำ"]).text == "สมชายดื่มน้ำ"


def test_characters_count_as_words_in_error_rates(lms):
    decoder = load("chinese", lms / "words.arpa")
    scored = evaluate(decoder, [spelled_frames(decoder, "我们用iPhone")], None, ["我们 去 iphone。"])
    assert scored.wer == 25
    assert word_error_rate(["我们今天去北京。"], ["我 们 今天去北京"]) == 0


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([chr(100 + token) for token in (2, 4, 5)], "tokens or single letters"),
        (["2", "14", "5"], "token numbers"),
        (["▁where", "▁is", "aya"], "word pieces"),
        (["a", "b", "c", "|"], "tokens or single letters"),
        (["да", "нет", "ok", *("д" + letter for letter in "абвгдежзиклмнопрстуфх")], "Cyrillic"),
    ],
)
def test_an_lm_that_cannot_act_is_refused(tmp_path, words, cause):
    write_arpa(tmp_path / "lm.arpa", dict.fromkeys(words, -1.0))
    with pytest.raises(ModelError, match=cause):
        load("pieces", tmp_path / "lm.arpa")


def test_a_script_that_the_lm_lacks_is_named_and_kept(lms):
    decoder = load("chinese", lms / "english.arpa")
    assert "no words in the Han script" in decoder.notices[0]
    assert decoder.decode(spelled_frames(decoder, "我们去北京")).text == "我们去北京"
    assert "english.arpa is not used" in for_tokens(decoder, given_tokens(["<pad>", *HAN])).notices[0]
