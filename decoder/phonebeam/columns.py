"""The order of a user's columns: stated, or worked out from what the lexicon can explain."""

from collections.abc import Callable, Sequence
from os import PathLike
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from phonebeam.errors import OptionError
from phonebeam.frames import Frames
from phonebeam.io.files import user_path
from phonebeam.io.lexicon import named_tokens, read_tokens
from phonebeam.model import Model, StrPath
from phonebeam.vocabulary import Tokens, matching_columns

COLUMN_ORDERS = ("blank-sil-phones", "blank-phones-sil", "phones-sil-blank")
SAMPLED_UTTERANCES = 20

_LEAST_TOKENS = 20  # with fewer, a wrong order spells real words too
_CLEAR_LEAD = 6.0  # natural log
_CLOSE_SCORE = 15.0
_SAMPLED_FRAMES = 1000
_STATE_IT = "State the order, or give the logits' token list, with `columns`."
_NONE_FITS = f"None of the usual column orders fits the lexicon, so this text may be wrong. {_STATE_IT}"


class Columns(NamedTuple):
    """`indices` has the user's column for each of the model's tokens, or is None if they are in order."""

    name: str
    indices: tuple[int, ...] | None = None
    notices: tuple[str, ...] = ()

    def in_model_order(self, frames: Frames) -> Frames:
        return frames if self.indices is None else frames.take(self.indices, axis=1)


ColumnSource: TypeAlias = StrPath | Sequence[str] | Columns

MODEL_ORDER = Columns("model")


class Trial(NamedTuple):
    """What the search made of some frames."""

    text: str
    score: float
    fits: bool


def stated_columns(source: ColumnSource, tokens: Tokens) -> Columns | None:
    """None for "auto"."""
    if isinstance(source, Columns):
        return source
    if not isinstance(source, str | PathLike):
        return _own_order("the token list", named_tokens(tuple(source), "The token list"), tokens)
    if source in ("auto", "model"):
        return MODEL_ORDER if source == "model" else None
    if source in COLUMN_ORDERS:
        if tokens.silence is None:
            raise OptionError(f"This model has no silence token, so its logits cannot be in the order {source}.")
        return _usual_order(str(source), tokens)
    if not (path := user_path(source)).is_file():
        raise OptionError(f"columns must be auto, model, {', '.join(COLUMN_ORDERS)} or a token file, not '{source}'.")
    return _own_order(str(path), read_tokens(path), tokens)


class ColumnFinder:
    """Weighs the usual orders by how well each one's likeliest tokens follow one another in common words."""

    def __init__(self, model: Model) -> None:
        self._tokens = tokens = model.tokens
        usual = COLUMN_ORDERS if tokens.silence is not None and _LEAST_TOKENS <= len(tokens) <= 1000 else ()
        others = [order for name in usual if (order := _usual_order(name, tokens)).indices]
        self._orders = [MODEL_ORDER, *others]
        self._token_of_column = [np.argsort(order.indices or range(len(tokens))) for order in self._orders]
        self._log_odds = _pair_log_odds(model) if others else np.zeros((0, 0))

    def _evidence(self, best_columns: NDArray[np.intp]) -> NDArray[np.float64]:
        """For each order, the log-odds of language against random tokens."""
        totals = np.zeros(len(self._orders))
        changes = best_columns[np.diff(best_columns, prepend=-1) != 0]
        for place, token_of_column in enumerate(self._token_of_column if len(totals) > 1 else ()):
            sounds = token_of_column[changes]
            sounds = np.concatenate([[self._tokens.silence], sounds[sounds != self._tokens.blank]])
            totals[place] = self._log_odds[sounds[:-1], sounds[1:]].sum()
        return totals

    def find(self, utterances: Sequence[Frames], attempt: Callable[[Frames], Trial]) -> Columns:
        """Only if the evidence leaves doubt does the search `attempt` each order."""
        sample = [_eventful_part(frames) for frames in utterances if len(frames)]
        if len(self._orders) == 1 or not sample:
            return MODEL_ORDER
        evidence = np.sum([self._evidence(frames.argmax(axis=1)) for frames in sample], axis=0)
        # A lead alone rules nothing out: with blank and silence swapped, letters can look even more like language.
        least = min(evidence.max() - _CLEAR_LEAD, _CLEAR_LEAD)
        plausible = [order for order, odds in zip(self._orders, evidence, strict=True) if odds > least]
        if plausible == [MODEL_ORDER] and evidence[0] > 0:
            return MODEL_ORDER
        trials = {order: [attempt(order.in_model_order(frames)) for frames in sample] for order in plausible}
        scores = {
            order: sum(trial.score for trial in tried)
            for order, tried in trials.items()
            if 2 * sum(trial.fits for trial in tried) > len(tried)
        }
        if not scores:
            return MODEL_ORDER._replace(notices=(_NONE_FITS,))
        fitting = [order for order, score in scores.items() if score > max(scores.values()) - _CLOSE_SCORE]
        chosen = MODEL_ORDER if MODEL_ORDER in fitting else max(fitting, key=scores.__getitem__)
        if len({tuple(trial.text for trial in trials[order]) for order in fitting}) > 1:
            names = ", ".join(order.name for order in fitting)
            notice = (
                f"Several column orders fit ({names}), so this text may be wrong. {chosen.name} was used. {_STATE_IT}"
            )
        elif chosen != MODEL_ORDER:
            notice = f"The columns fit the lexicon in the order {chosen.name}, not the model's, and were read so."
        else:
            return chosen
        return chosen._replace(notices=(notice,))


class ColumnWatch:
    """A stream's text is out before its order could be known. So it stays in the model's, and is told of any doubt."""

    def __init__(self, find: Callable[[Sequence[Frames]], Columns]) -> None:
        self._find = find
        self._chunks: list[Frames] = []
        self._frames, self._has_enough = 0, False

    def see(self, frames: Frames) -> None:
        """Keeps the part that would be sampled from the whole utterance."""
        if self._has_enough:
            return
        self._chunks.append(frames.copy())  # the caller may reuse its buffer
        self._frames += len(frames)
        if self._frames > 2 * _SAMPLED_FRAMES:
            sample = _eventful_part(np.concatenate(self._chunks))
            self._chunks, self._frames = [sample.copy()], len(sample)
            self._has_enough = len(sample) == _SAMPLED_FRAMES and sample[0].argmax() != sample[1].argmax()

    def notices(self) -> tuple[str, ...]:
        found = self._find([np.concatenate(self._chunks)])
        if found.indices is None:
            return found.notices
        return (f"The columns seem to be in the order {found.name}, so this text may be wrong. {_STATE_IT}",)


def _usual_order(name: str, tokens: Tokens) -> Columns:
    phones = [token for token in range(len(tokens)) if token not in (tokens.blank, tokens.silence)]
    groups = {"blank": [tokens.blank], "sil": [tokens.silence or 0], "phones": phones}
    return _columns(name, np.argsort([token for group in name.split("-") for token in groups[group]]).tolist())


def _own_order(name: str, own: Tokens, tokens: Tokens) -> Columns:
    return _columns(name, matching_columns(name, own, tokens))


def _columns(name: str, indices: list[int]) -> Columns:
    return Columns(name, None if indices == sorted(indices) else tuple(indices))


def _pair_log_odds(model: Model) -> NDArray[np.float64]:
    size, silence, counts = len(model.tokens), model.tokens.silence, model.token_pairs
    # The rest of the weight allows for a model's mistakes.
    expected = (
        0.85 * counts / counts.sum(axis=1, keepdims=True) + 0.12 * counts.sum(axis=0) / counts.sum() + 0.03 / size
    )
    expected[silence, silence] = 1 / size
    return np.asarray(np.log(expected * size))


def _eventful_part(frames: Frames) -> Frames:
    """The beginning, after any long wait."""
    if len(frames) <= _SAMPLED_FRAMES:
        return frames
    changes = np.flatnonzero(np.diff(frames.argmax(axis=1)))
    start = changes[0] if len(changes) else 0
    return frames[start : start + _SAMPLED_FRAMES]
