"""One item of a user's file."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray


class Utterance(NamedTuple):
    """One item of a file of logits or phoneme strings, as `read_utterances` returns it.

    Attributes:
        id: Its name in the file.
        logits: Its [frames, tokens] array, which is empty if it has `phonemes`.
        reference: The right text, if the file holds it. It is empty if nothing was said.
        context: The text that conditions the LLM, if the file holds one.
        phonemes: A phoneme string, in place of logits.
        models: After `Decoder.merged`, each model's version of it, or None where a model lacks it.
        metadata: The other keys of its record, such as its day or speaker, with their values as text.
    """

    id: str
    logits: NDArray[Any]
    reference: str | None = None
    context: str | None = None
    phonemes: str | None = None
    models: "tuple[Utterance | None, ...]" = ()
    metadata: Mapping[str, str] = {}

    @classmethod
    def from_phonemes(cls, id: str, phonemes: str, reference: str | None = None, context: str | None = None) -> Self:
        """Return an utterance that holds a phoneme string, such as "HH AY SIL", in place of logits."""
        return cls(id, np.zeros(0, np.float32), reference, context, phonemes)
