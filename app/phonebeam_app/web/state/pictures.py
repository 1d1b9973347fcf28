"""What is kept of an utterance's frames in order to draw them."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import NDArray

from phonebeam import Decoder, LogitsError, frame_probabilities
from phonebeam.drawing import Heat

_SHOWN_PHONEMES = 36


def heat_of(frames: NDArray[Any], tokens: Sequence[str]) -> Heat | None:
    """None if there are no frames, or if the decoder would refuse them, as it may a rig's."""
    if not len(frames):
        return None
    try:
        return Heat.from_probabilities(frame_probabilities(frames), tokens)
    except LogitsError:
        return None


def picture_of(frames: NDArray[Any], tokens: Sequence[str]) -> Callable[[], Heat | None]:
    """An entry's `picture`, worked out now so that the frames need not be kept."""
    heat = heat_of(frames, tokens)
    return lambda: heat


def likeliest_phonemes(frames: Any, decoder: Decoder) -> list[str]:
    """The greedy reading of the latest frames, with | for a word's end."""
    tokens = decoder.model.tokens
    if decoder.model.folded_set and len(frames) and len(frames[-1]) != len(tokens):
        tokens = decoder.model.folded_set.tokens
    path = (int(frame.argmax()) for frame in frames[-10 * _SHOWN_PHONEMES :])
    names = []
    for token, _ in itertools.groupby(path):
        if token == tokens.silence:
            names.append("|")
        elif token != tokens.blank:
            names.append(tokens.names[token])
    return names[-_SHOWN_PHONEMES:]
