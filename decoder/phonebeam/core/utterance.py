"""One item of a user's file."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray


class Utterance(NamedTuple):
    """Frames, or else `phonemes`; and the right text and the context, where the file holds them."""

    id: str
    logits: NDArray[Any]
    reference: str | None = None
    context: str | None = None
    phonemes: str | None = None
    models: "tuple[Utterance | None, ...]" = ()  # from `Decoder.merged`: as each model heard it, or None

    @classmethod
    def from_phonemes(cls, id: str, phonemes: str, reference: str | None = None, context: str | None = None) -> Self:
        return cls(id, np.zeros(0, np.float32), reference, context, phonemes)
