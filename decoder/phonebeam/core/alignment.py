"""A given text, placed on its frames."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.core.result import Word


class AlignedToken(NamedTuple):
    """One phoneme, letter, piece or silence of an alignment, with the frames that it spans.

    Attributes:
        token: Its name.
        id: Its column in the logits that were given.
        start: Its first frame.
        end: The frame after its last one.
        confidence: Its mean probability in those frames.
        word: The index of its word in `Alignment.words`, or None for a silence between words.
    """

    token: str
    id: int
    start: int
    end: int
    confidence: float
    word: int | None


@dataclass(frozen=True)
class Alignment:
    """The best path of a given text through an utterance's frames, from `Decoder.align`.

    Attributes:
        text: The words as they are said.
        words: The words with their frames. A word's `confidence` is the mean of its tokens'.
        tokens: The tokens on the path, in order. Every other frame is a blank.
        targets: What `Decoder.encode` gives for the text, but with the pronunciations on the path.
        frames: The number of frames in the utterance.
        notices: Anything that the user should be told about this alignment.
        probabilities: Those of the frames, as [frames, tokens] in the model's order.
        token_names: The names of those columns.
    """

    text: str
    words: tuple[Word, ...]
    tokens: tuple[AlignedToken, ...]
    targets: tuple[int, ...]
    frames: int
    notices: tuple[str, ...]
    probabilities: NDArray[np.float64] = field(compare=False)
    token_names: tuple[str, ...] = field(compare=False)

    def __repr__(self) -> str:
        notices = f", notices={self.notices!r}" if self.notices else ""
        return f"Alignment({self.text!r}, {len(self.tokens)} tokens, {self.frames} frames{notices})"

    def _repr_html_(self) -> str:
        from phonebeam.drawing import Heat
        from phonebeam.drawing.sentences import alignment_view

        heat = Heat.from_probabilities(self.probabilities, self.token_names)
        sounds = [(token.word, token.token) for token in self.tokens]
        return alignment_view(self.text, self.words, self.notices, heat, sounds)

    def to_dict(self) -> dict[str, Any]:
        """Return the alignment as dictionaries and lists, ready for `json.dumps`, without the probabilities."""
        return {
            "text": self.text,
            "frames": self.frames,
            "notices": list(self.notices),
            "words": [word._asdict() for word in self.words],
            "tokens": [token._asdict() for token in self.tokens],
            "targets": list(self.targets),
        }
