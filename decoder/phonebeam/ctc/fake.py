"""Synthetic logits for a typed sentence, to try the decoder without a model."""

import numpy as np
from numpy.typing import NDArray

from phonebeam.core.errors import OptionError, PronunciationError
from phonebeam.ctc.decoder import Decoder
from phonebeam.ctc.model.pronouncing import pronounce_text

MAX_CHARACTERS = 100_000
_PEAK = 10.0
_FRAMES_PER_TOKEN = 2


def fake_logits(text: str, decoder: Decoder, noise_std: float = 1.0, seed: int = 0) -> NDArray[np.float32]:
    """Make synthetic logits that say `text`, to try the decoder without a model.

    Each token gets two frames and then a blank. Its logit is 10 and the others' are 0, before Gaussian noise is added.

    Args:
        text: What to say. A word that the lexicon lacks gets a guessed pronunciation.
        decoder: The decoder whose tokens and lexicon to use.
        noise_std: The noise's standard deviation. Errors begin at about 2.5.
        seed: The noise's seed.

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
    for _, words in pronounce_text(text, decoder.model):
        for word in words:
            for token in word.pronunciations[0]:
                path += [token] * _FRAMES_PER_TOKEN + [tokens.blank]
    logits = np.random.default_rng(seed).normal(0, noise_std, (len(path), len(tokens))).astype(np.float32)
    logits[np.arange(len(path)), path] += _PEAK
    return logits
