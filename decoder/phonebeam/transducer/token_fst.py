"""A token n-gram from an FST in OpenFst's text form, as icefall writes its bigram for LODR."""

import math
from collections import defaultdict, deque
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from phonebeam.core.errors import ModelError
from phonebeam.io.files import read_lines
from phonebeam.ngram.arcs import END, START
from phonebeam.transducer.token_ngram import FIRST_TOKEN, TokenNgram
from phonebeam.transducer.token_table import MAX_NGRAMS, NEVER, Table, ngram_from_table

_MAX_HISTORY = 20


class _Fst(NamedTuple):
    """Scores are log10. A state's final score is an arc of END that leads nowhere."""

    start: int
    arcs: dict[int, list[tuple[int, int | None, float]]]  # each with its symbol, target and score
    backoffs: dict[int, tuple[int, float]]


def read_token_fst(path: Path, tokens: Sequence[str], blank: int) -> TokenNgram:
    fst = _parsed(path, len(tokens), blank)
    root = fst.start
    for _ in range(_MAX_HISTORY):
        root, _ = fst.backoffs.get(root, (root, 0.0))
    if root in fst.backoffs or not fst.arcs[root]:
        raise ModelError(f"{path} is not a back-off n-gram over this model's {len(tokens)} tokens.")
    # A state stands for the shortest history that leads to it.
    histories: dict[int, tuple[int, ...]] = {fst.start: (START,), root: ()}
    table: Table = {(START,): (NEVER, fst.backoffs.get(fst.start, (root, 0.0))[1])}
    queue = deque(dict.fromkeys([root, fst.start]))
    while queue:
        state = queue.popleft()
        for symbol, target, score in fst.arcs[state]:
            ngram = (*histories[state], symbol)
            backoff = 0.0
            if target is not None and target not in histories:
                if target not in fst.backoffs or len(ngram) > _MAX_HISTORY:
                    raise ModelError(f"{path} is truncated, or not a back-off n-gram: see its state {target}.")
                histories[target] = ngram
                backoff = fst.backoffs[target][1]
                queue.append(target)
            table[ngram] = score, backoff
    return ngram_from_table(table, tokens, blank)


def _parsed(path: Path, token_count: int, blank: int) -> _Fst:
    """A back-off arc has the label of #0, which follows the tokens, or the blank's."""
    start = None
    fst = _Fst(0, defaultdict(list), {})
    for number, line in enumerate(read_lines(path, ModelError), 1):
        if number > MAX_NGRAMS:
            raise ModelError(f"{path} has more lines than the limit of {MAX_NGRAMS:,}.")
        if not (fields := line.split()):
            continue
        try:
            cost = float(fields.pop()) if len(fields) in (2, 5) else 0.0
            state, *arc = map(int, fields)
            if len(arc) not in (0, 3) or math.isnan(cost) or min([state, *arc]) < 0:
                raise ValueError
        except ValueError:
            raise ModelError(f"{path}, line {number}: expected `state target label label cost`.") from None
        if start is None:
            start = state
        score = min(max(-cost / math.log(10), NEVER), -NEVER)
        if not arc:
            fst.arcs[state].append((END, None, score))
            continue
        target, label, _ = arc
        if label < token_count and label != blank:
            fst.arcs[state].append((label + FIRST_TOKEN, target, score))
        elif label > token_count or state in fst.backoffs:
            raise ModelError(f"{path}, line {number}: the label {label} is none of this model's {token_count} tokens.")
        else:
            fst.backoffs[state] = target, score
    return fst._replace(start=start or 0)
