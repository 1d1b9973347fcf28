"""The rule: no feature replaces a word that was said clearly and that the decoder gets right without it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from everyday import NEAR_WORDS
from phonebeam import fake_logits, spoken_words
from phonebeam.ctc.model.pronouncing import pronounce


def exact_string(decoder, text):
    words = [word for written in text.split() for word in pronounce(written, decoder.model)]
    return " | ".join(" ".join(decoder.model.tokens.spell(word.pronunciations[0])) for word in words)


def in_chunks(session, logits):
    partials = [session.feed(chunk) for chunk in np.array_split(logits, 7)]
    result = session.finish()
    assert all(f"{result.text} ".startswith(f"{partial.stable_text} ".lstrip()) for partial in partials)
    return result


def after_corrections(decoder, logits, other):
    session = decoder.session()
    for _ in range(4):
        session.learn(session.finish(logits), other)
    return in_chunks(session, logits)


def with_stored_lessons(decoder, logits, sentence, word, rival):
    """Such as an earlier version wrote: large bonuses, and the sounds of the word that was replaced."""
    session = decoder.session()
    false_sounds = {"bonus": 8, "pronunciation": exact_string(decoder, word)}
    session.set_learned({rival: false_sounds, sentence.replace(word, rival): 8})
    return session.finish(logits)


def through_every_feature(decoder, sentence, word, rival, seed):
    logits = fake_logits(sentence, decoder, seed=seed)
    other = " ".join(rival if one == word else one for one in sentence.split())
    again = fake_logits(sentence, decoder, seed=seed + 1)
    noise = np.random.default_rng(seed).normal(0, 3, logits.shape)
    string = exact_string(decoder, sentence)
    return {
        "a hotword": decoder.decode(logits, hotwords=[rival]),
        "the largest bonus": decoder.decode(logits, hotwords={rival: 10}),
        "a phrase": in_chunks(decoder.session(hotwords={other: 10}), logits),
        "names and acronyms": decoder.decode(logits, hotwords=["Xiomara", "Priya", "ALS", "ICU", "riluzole"]),
        "corrections": after_corrections(decoder, logits, other),
        "stored lessons": with_stored_lessons(decoder, logits, sentence, word, rival),
        "a context": decoder.decode(logits, context=f"{other}. {other}."),
        "a default given as an option": decoder.with_options(lm_weight=decoder.options.lm_weight).decode(logits),
        "a held last frame": decoder.decode(np.vstack([logits[:-4], logits[[-5] * 5]])),
        "a model that was cut short": decoder.decode_merged([logits, logits[:4], again]),
        "a model that failed": decoder.decode_merged([noise, logits, again]),
        "a model that heard the other word": decoder.decode_merged([logits, again, fake_logits(other, decoder)]),
        "a hotword, as a string": decoder.decode_phonemes(string, hotwords={rival: 10}),
    }


@settings(max_examples=30)
@given(st.sampled_from(NEAR_WORDS), st.integers(0, 1000))
def test_no_feature_replaces_a_clear_word(english, case, seed):
    results = through_every_feature(english, *case, seed)
    changed = {name: one.display for name, one in results.items() if spoken_words(one.display) != spoken_words(case[0])}
    assert changed == {}


@pytest.mark.parametrize(("sentence", "word", "rival"), NEAR_WORDS)
def test_a_context_does_not_make_the_llm_replace_a_clear_word(with_llm, sentence, word, rival):
    other = " ".join(rival if one == word else one for one in sentence.split())
    context = f"{other}. {other}. {other}."
    assert with_llm.decode(fake_logits(sentence, with_llm), context=context).text == sentence.lower()
    if word in ("fifty", "leg", "on", "mother"):  # all would take too long
        assert with_llm.decode_phonemes(exact_string(with_llm, sentence), context=context).text == sentence.lower()


@pytest.mark.parametrize("lm_weight", [4.5, 12])
@pytest.mark.parametrize("sentence", ["I can stand it", "I can help it", "I can't see you", "I do know", "why knot it"])
def test_exact_sounds_neither_gain_nor_lose_a_negation(english, sentence, lm_weight):
    def negations(text):
        return [word for word in text.replace("knot", "not").split() if word.endswith(("not", "n't"))]

    decoder = english.with_options(lm_weight=lm_weight)
    from_string = decoder.decode_phonemes(exact_string(english, sentence))
    from_frames = decoder.decode(fake_logits(sentence, english))
    assert negations(from_string.text) == negations(from_frames.text) == negations(sentence)


def test_the_ngram_still_mends_a_models_mistakes(english):
    assert english.decode_phonemes("AY | D UW | N AA P T | W AA N T | IH T").text == "i do not want it"
    assert english.decode_phonemes("TH AE NG K | Y UW | B EH R IY | M AH CH").text == "thank you very much"
