"""The blank's column, for letters and word pieces. Any frames spell something, so a wrong one would not show.

The blank wins far more often than any other token, since it stands between most of them.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from phonebeam.core.frames import Frames
from phonebeam.ctc.inputs.columns import GUESSED_ORDER, MODEL_ORDER, Columns, order_with
from phonebeam.ctc.model.model import Model

_MIN_TOKENS = 14  # among fewer, any token may win often
_OPENING_BLANKS = 3  # frames
_ENOUGH_RUNS = 40
_CLEAR_RUNS = 3  # by which the blank leads all others
_MIN_RUNS = 3
_SURE_RUNS = 6
_SURE_FRAME_SHARE = 0.55
_MIN_RUN_SHARE = 0.27
_MIN_FRAME_SHARE = 0.25
_MIN_RATIO = 1.5  # to the runs of the listed blank
_BLOCK = 64  # frames


class BlankEvidence:
    """The likeliest columns of an utterance's first frames. Chunking does not change which frames count."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._blanks = {model.tokens.blank, *model.tokens.other_blanks}
        self.path: list[int] = []
        self.runs = Counter[int]()
        self.is_enough = len(model.tokens) < _MIN_TOKENS

    def see(self, frames: Frames) -> None:
        start = 0
        while start < len(frames) and not self.is_enough:
            block = frames[start : start + (_BLOCK if start else _OPENING_BLANKS)]
            for column in block[block.min(axis=1) < block.max(axis=1)].argmax(axis=1).tolist():
                if not self.is_enough:
                    self._add(column)
            start += len(block)

    def _add(self, column: int) -> None:
        blank = self._model.tokens.blank
        if column in self._blanks:
            column = blank
        if self.path[-1:] != [column]:
            self.runs[column] += 1
            others = max((count for other, count in self.runs.items() if other != blank), default=0)
            self.is_enough = self.runs.total() >= _ENOUGH_RUNS or self.runs[blank] >= others + _CLEAR_RUNS
        self.path.append(column)
        self.is_enough |= len(self.path) == _OPENING_BLANKS and set(self.path) == {blank}


def blank_order(evidence: Sequence[BlankEvidence], model: Model) -> Columns:
    """The order that these utterances show, with a notice unless it is the model's."""
    tokens = model.tokens
    runs = sum((one.runs for one in evidence), Counter[int]())
    paths = [one.path for one in evidence if one.path]
    if not paths:
        return MODEL_ORDER
    column = max(runs, key=runs.__getitem__)
    frame_share = sum(path.count(column) for path in paths) / sum(map(len, paths))
    if (
        runs[column] < max(_MIN_RUNS, _MIN_RUN_SHARE * runs.total(), _MIN_RATIO * runs[tokens.blank])
        or frame_share < _MIN_FRAME_SHARE
        or not any(column in (path[0], path[-1]) or path[1:3] == [column] * 2 for path in paths)
    ):
        return MODEL_ORDER
    finding = f"Column {column} acts like the blank, but the tokens have the blank in column {tokens.blank}."
    moved = order_with(column, _silence_beside(column, model), tokens)._replace(
        name=f"with the blank in column {column}"
    )
    swapped = list(range(len(tokens)))
    swapped[column] = tokens.blank
    swapped[tokens.blank] = column
    orders = [moved, Columns(f"with columns {tokens.blank} and {column} swapped", tuple(swapped))]
    is_at_end = column in (0, len(tokens) - 1)
    if model.lexicon.words:
        shares = {order: _known_share(order, paths, model) for order in (*orders, MODEL_ORDER)}
        best = max(shares, key=shares.__getitem__)
        if shares[MODEL_ORDER] == 1:
            return MODEL_ORDER
        if best is not MODEL_ORDER and shares[best] > 0.5:
            return best._replace(notices=(f"{finding} The frames were read {best.name}.",))
    if is_at_end and (runs[column] >= _SURE_RUNS or frame_share > _SURE_FRAME_SHARE):
        return moved._replace(notices=(f"{finding} The frames were read {moved.name}. {GUESSED_ORDER}",))
    return MODEL_ORDER._replace(
        notices=(f"{finding} So this text may be wrong. List the tokens in the logits' order.",)
    )


def _silence_beside(blank: int, model: Model) -> int | None:
    """The silence's column, if only the blank has moved."""
    tokens = model.tokens
    if tokens.silence is None:
        return None
    rank = tokens.silence - (tokens.silence > tokens.blank)
    return rank + (rank >= blank)


def _known_share(order: Columns, paths: Sequence[Sequence[int]], model: Model) -> float:
    """Of the letters on the best paths, those in words of the lexicon. A lone letter shows nothing."""
    assert model.alphabet
    token_of = np.argsort(order.indices or range(len(model.tokens)))
    texts = list(model.alphabet.own_texts)
    if model.tokens.silence is not None:
        texts[model.tokens.silence] = " "
    written = ("".join(texts[token_of[column]] for column, _ in groupby(path)) for path in paths)
    words = model.normaliser(" ".join(written))
    known = [word for word in words if model.lexicon.find(word) is not None and (len(word) > 1 or word in "ai")]
    return sum(map(len, known)) / max(sum(map(len, words)), 1)
