"""Synthetic logits for a typed sentence, to try the decoder without a model."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from phonebeam.core.errors import OptionError, PronunciationError
from phonebeam.core.hotword_entry import HotwordEntry
from phonebeam.ctc.decoder import Decoder
from phonebeam.ctc.model.hotword_pronouncer import HotwordPronouncer
from phonebeam.ctc.model.model import Model
from phonebeam.ctc.model.pronouncing import SpokenWord, possessive, pronounce, readings
from phonebeam.decoding.hotwords import HotwordSource, as_entries
from phonebeam.text.corrections import PUNCTUATION
from phonebeam.text.normalising import folded
from phonebeam.vocabulary.tokens import Pronunciation

MAX_CHARACTERS = 100_000
_PEAK = 10.0
_FRAMES_PER_TOKEN = 2


def fake_logits(
    text: str, decoder: Decoder, noise_std: float = 1.0, seed: int = 0, hotwords: HotwordSource = None
) -> NDArray[np.float32]:
    """Make synthetic logits that say `text`, to try the decoder without a model.

    Each token gets two frames and then a blank. Its logit is 10 and the others' are 0, before Gaussian noise is added.

    Args:
        text: What to say. A word that the lexicon lacks gets a guessed pronunciation.
        decoder: The decoder whose tokens and lexicon to use.
        noise_std: The noise's standard deviation. Errors begin at about 2.5.
        seed: The noise's seed.
        hotwords: Hotwords to use instead of the decoder's. One that has a given pronunciation is said so.

    Returns:
        A [frames, tokens] array, in the model's column order.
    """
    if not 0 <= noise_std <= 1000:
        raise OptionError(f"noise_std must be from 0 to 1,000, not {noise_std}.")
    if seed < 0:
        raise OptionError(f"seed must be 0 or more, not {seed}.")
    if len(text) > MAX_CHARACTERS:
        raise PronunciationError(f"The text is longer than the limit of {MAX_CHARACTERS:,} characters.")
    tokens = decoder.model.tokens
    path = [tokens.blank]
    entries = decoder.hotwords if hotwords is None else as_entries(hotwords)
    for pronunciation in _pronunciations(text, decoder.model, entries):
        for token in pronunciation:
            path += [token] * _FRAMES_PER_TOKEN + [tokens.blank]
    logits = np.random.default_rng(seed).normal(0, noise_std, (len(path), len(tokens))).astype(np.float32)
    logits[np.arange(len(path)), path] += _PEAK
    return logits


def _pronunciations(text: str, model: Model, entries: Sequence[HotwordEntry]) -> Iterator[Pronunciation]:
    keys = _keys(text)
    given = _given_pronunciations(entries, model)
    sizes = sorted({len(phrase) for phrase in given}, reverse=True)
    pieces = readings(text, model)
    index = 0
    while index < len(keys):
        phrases = (keys[index : index + size] for size in sizes)
        if phrase := next(filter(given.__contains__, phrases), None):
            yield from given[phrase]
            index += len(phrase)
        else:
            yield from (word.pronunciations[0] for part in pieces[index].split() for word in pronounce(part, model))
            index += 1


def _given_pronunciations(entries: Sequence[HotwordEntry], model: Model) -> dict[tuple[str, ...], list[Pronunciation]]:
    """The first pronunciation that each hotword was given, word by word. A name's possessive follows from it."""
    given = {}
    for entry in entries:
        if not entry.pronunciations or entry.is_only_sentence:
            continue
        sounds = [word.pronunciations[0] for word in model.shared(HotwordPronouncer).pronounce(entry, 1.0).form.words]
        given[_keys(entry.text)] = sounds
        if owner := possessive(SpokenWord(entry.text.split()[-1], None, (sounds[-1],)), model):
            given.setdefault(_keys(f"{entry.text}'s"), [*sounds[:-1], owner.pronunciations[-1]])
    return given


def _keys(text: str) -> tuple[str, ...]:
    return tuple(folded(piece).strip(PUNCTUATION) for piece in text.split())
