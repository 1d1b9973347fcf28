import string

import numpy as np
import pytest

from phonebeam import COLUMN_ORDERS, Decoder, ModelError, OptionError, fake_logits
from toy import clean

GROUPS = {"blank": [0], "sil": [1], "phones": range(2, 41)}
LAYOUTS = {name: [token for group in name.split("-") for token in GROUPS[group]] for name in COLUMN_ORDERS}
SENTENCE = "could you open the window a little"


@pytest.mark.parametrize("order", COLUMN_ORDERS)
def test_each_order_is_found_and_named(each_english, order):
    logits = fake_logits(SENTENCE, each_english, 2)[:, LAYOUTS[order]]
    for result in (each_english.decode(logits), each_english.decode_batch([logits[:0], logits])[1]):
        assert result.text == SENTENCE
        assert [order in notice for notice in result.notices] == [True] * (order != COLUMN_ORDERS[0])


@pytest.mark.parametrize("order", COLUMN_ORDERS[1:])
def test_one_word_is_enough_to_give_the_right_word_and_name_its_order(english, order):
    rng = np.random.default_rng(0)
    common = np.argsort(-english.model.ngram.unigrams)[:3000]
    for word in ["i", "a", "oh", "no", *(english.model.lexicon.words[index] for index in rng.choice(common, 60))]:
        logits = fake_logits(word, english, 2)
        result = english.decode(logits[:, LAYOUTS[order]])
        assert result.text == english.decode(logits, columns="model").text, word
        if not result.notices:  # the order makes no difference to this word
            assert english.decode(logits[:, LAYOUTS[order]], columns="model").text == result.text, word
            continue
        [notice] = result.notices
        is_clear = notice.startswith(f"The columns fit the lexicon in the order {order},")
        is_close = notice.startswith("Several column orders fit") and f"The best was {order}." in notice
        assert is_clear or is_close, (word, notice)


def test_rare_words_in_the_models_order_are_left_alone(english):
    rng = np.random.default_rng(1)
    for word in ["azure", "zsa", *rng.choice(english.model.lexicon.words, 100)]:
        logits = fake_logits(word, english, 1)
        assert english.decode(logits).text == english.decode(logits, columns="model").text


def test_a_stated_order_or_token_list_is_used_without_a_word(english, tmp_path):
    shuffled = np.random.default_rng(0).permutation(41)
    names = [{"BLANK": "<blk>", "SIL": " | "}.get(english.tokens[i], english.tokens[i].lower()) for i in shuffled]
    (tmp_path / "tokens.txt").write_text("\n".join(names))
    logits = fake_logits(SENTENCE, english)
    for columns, layout in ((names, shuffled), (tmp_path / "tokens.txt", shuffled), *LAYOUTS.items()):
        for result in (
            english.decode(logits[:, layout], columns=columns),
            english.session(columns=columns).finish(logits[:, layout]),
        ):
            assert (result.text, result.notices) == (SENTENCE, ())
    assert "None of the usual column orders" in " ".join(english.decode(logits[:, shuffled]).notices)
    with pytest.raises(ModelError, match=r"only tokens\.txt has"):
        english.decode(logits, columns=[name for name in names if name != "aa"])
    with pytest.raises(OptionError, match="blank-phones-sil"):
        english.decode(logits, columns="torch")


@pytest.mark.parametrize(("order", "wait"), [*zip(COLUMN_ORDERS, (0, 0, 1990, 4500, 0, 0), strict=True)])
def test_a_stream_works_out_its_order_before_it_promises_a_word(english, order, wait):
    logits = np.concatenate([clean(english, "_").repeat(wait, axis=0), fake_logits(SENTENCE, english)])
    session = english.session()
    buffer = np.empty((1, 41), np.float32)
    promised = []
    for buffer[0] in logits[:, LAYOUTS[order]]:
        promised.append(session.feed(buffer).stable_text)
    assert all(map(SENTENCE.startswith, promised)) and promised[-1].startswith("could you open")
    result = session.finish()
    assert result == english.decode(logits[:, LAYOUTS[order]]) and result.text == SENTENCE
    # Alone, this would leave the order in doubt.
    assert session.finish(clean(english, "OW")[:, LAYOUTS[order]]).text == english.decode(clean(english, "OW")).text


def test_a_session_follows_a_change_of_order_and_holds_no_endless_silence(english, monkeypatch):
    monkeypatch.setattr("phonebeam.ctc.inputs.column_watch._MAX_HELD_FRAMES", 500)
    logits = fake_logits(SENTENCE, english)
    session = english.session()
    for order in COLUMN_ORDERS[::-1]:
        for _ in range(20):
            session.feed(clean(english, "_ " * 100)[:, LAYOUTS[order]])
        assert sum(map(len, session._columns._held)) <= 600
        result = session.finish(logits[:, LAYOUTS[order]])
        assert (result.text, result.words[0].start, result.frames) == (SENTENCE, 2001, 2000 + len(logits))


@pytest.mark.parametrize(("blank", "silence"), [(7, 23), (30, 0), (0, 12), (20, 21)])
def test_blank_and_silence_are_found_anywhere(english, blank, silence):
    phones = iter(range(2, 41))
    special = {blank: 0, silence: 1}
    layout = [special[column] if column in special else next(phones) for column in range(41)]
    logits = fake_logits(SENTENCE, english, 2)[:, layout]
    for result in (english.decode(logits), english.session().finish(logits)):
        assert result.text == SENTENCE
        assert f"blank in column {blank} and the silence in column {silence}" in result.notices[0]


def test_hotwords_set_in_mid_utterance_wait_even_if_the_order_changes(english):
    logits = fake_logits("please call mike today", english)[:, LAYOUTS["blank-phones-sil"]]
    for cut in range(1, 20):
        session = english.session()
        session.feed(logits[:cut])
        has_begun = session._utterance.emissions.heard
        session.set_hotwords({"Myke": 6})
        assert ("Myke" in session.finish(logits[cut:]).text) != has_begun, cut


def test_silence_needs_no_message(english):
    assert english.decode(clean(english, "_ _ _")).notices == ()


def test_letters_with_blank_and_silence_at_the_two_ends(english, tmp_path):
    tokens = ["|", *string.ascii_lowercase, "BLANK"]
    common = (english.model.lexicon.words[index] for index in np.argsort(-english.model.ngram.unigrams)[:5000])
    words = {*filter(str.isalpha, common), *string.ascii_lowercase}
    (tmp_path / "tokens.txt").write_text("\n".join(tokens))
    (tmp_path / "lexicon.txt").write_text("".join(f"{word} {' '.join(word)}\n" for word in words))
    decoder = Decoder.load(tmp_path, lm=english.model.ngram.path, lm_weight=0.5, word_score=0)
    text = "we shall set the small table near the garden wall and wait until the rest are ready"
    path = [token for letter in text.replace(" ", "|") for token in ("BLANK", letter)]
    logits = 15 * np.eye(len(tokens))[list(map(tokens.index, path))]
    for layout in (list(range(28)), [27, *range(1, 27), 0]):
        result = decoder.decode(logits[:, layout])
        assert (result.text, len(result.notices)) == (text, layout[0] != 0)
