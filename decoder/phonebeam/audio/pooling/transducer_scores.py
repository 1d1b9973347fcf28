"""What the transducer makes of edits to its sentence."""

import math
import re
from collections.abc import Mapping, Sequence

from torch import Tensor

from phonebeam.audio.pooling.written_words import WrittenWord
from phonebeam.text.edits import Edit, Words
from phonebeam.text.sentences import sentence_case
from phonebeam.transducer.forced import Span, span_scores
from phonebeam.transducer.model import Transducer

_THRESHOLD = 5.0
_FLOOR = -25.0
_ENDING = re.compile(r"[.,:?!]*$")


class TransducerScorer:
    """Scores an edit with one written word on each side of it, since the words further away hardly notice it."""

    def __init__(
        self, model: Transducer, states: Tensor, written: Sequence[WrittenWord], words: Words, cased: Mapping[str, str]
    ) -> None:
        """`cased` has the capitals that words are likely to get."""
        self._model = model
        self._states = states
        self._written = written
        self._words = words
        self._cased = cased

    def changes(self, edits: Sequence[Edit]) -> list[float]:
        """For each edit, the change in the sentence's log-probability."""
        pairs = list(map(self._spans, edits))
        spans = list(dict.fromkeys(span for pair in pairs for span in pair))
        if not spans:
            return []
        scores = dict(zip(spans, span_scores(self._model, self._states, spans, _THRESHOLD, _FLOOR), strict=True))
        return [scores[new] - scores[old] if scores[old] > -math.inf else -math.inf for old, new in pairs]

    def _spans(self, edit: Edit) -> tuple[Span, Span]:
        """The tokens around an edit, as they are and as it leaves them."""
        written = self._written
        texts = [word.text for word in written]
        first = sum(word.end <= edit.first for word in written)
        end = sum(word.first < edit.end for word in written)
        low = max(first - 1, 0)
        high = min(end + 1, len(written))
        start_frame = written[low].frame if first else 0
        end_frame = written[high].frame if high < len(written) else len(self._states)
        new_texts = self._with_edit(edit, first, end)
        lines = [texts[:low], texts[low:high], new_texts[low : high + len(new_texts) - len(texts)]]
        history, old, new = map(tuple, self._model.pieces.encode([" ".join(line) for line in lines]))
        end_frame = max(end_frame, start_frame + 1)
        return Span(history, old, start_frame, end_frame), Span(history, new, start_frame, end_frame)

    def _with_edit(self, edit: Edit, first: int, end: int) -> list[str]:
        """The sentence as the transducer would write it. The edit touches the written words from `first` to `end`."""
        texts = [word.text for word in self._written]
        words = edit.words
        if first < end:
            before = self._words[self._written[first].first : edit.first]
            words = before + words + self._words[edit.end : self._written[end - 1].end]
        new = sentence_case("- " + " ".join(words), self._cased).split()[1:]
        if new and first < end and texts[first].istitle():
            new[0] = _with_capital(new[0])
        ending = _ENDING.findall(texts[end - 1])[0] if first < end or end == len(texts) else ""
        head = texts[:first] + new
        if first == len(texts):
            head[first - 1] = head[first - 1].removesuffix(ending)
        if head and not _ENDING.findall(head[-1])[0]:
            head[-1] += ending
        tail = texts[end:]
        if not end and tail:
            tail[0] = self._cased.get(self._words[0], tail[0].lower())
        sentence = head + tail
        return [*map(_with_capital, sentence[:1]), *sentence[1:]]


def _with_capital(text: str) -> str:
    return text[:1].upper() + text[1:]
