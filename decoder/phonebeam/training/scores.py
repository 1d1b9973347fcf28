"""Utterances beside their references, and the figures that follow from them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from phonebeam.core.errors import OptionError
from phonebeam.io.roles import plain
from phonebeam.training.error_rates import Edit
from phonebeam.training.losses import Loss

_RESAMPLES = 2000
_NO_GROUP = "(none)"
_FIGURES = ("wer", "wer_interval", "cer", "oracle_wer", "phoneme_error_rate", "out_of_lexicon_rate", "words")


@dataclass(frozen=True)
class ScoredUtterance:
    """One decoded utterance beside its reference. The counts that need a lexicon are None for a transducer."""

    id: str
    reference: str
    text: str
    alignment: tuple[Edit, ...] = field(repr=False)
    words: int
    errors: int
    oracle_errors: int
    characters: int
    character_errors: int
    phonemes: int | None
    phoneme_errors: int | None
    out_of_lexicon: tuple[str, ...] | None
    milliseconds: float
    notices: tuple[str, ...]
    guessed: tuple[str, ...] = ()  # decoded words that were spelled from their sounds
    loss: Loss | None = None
    failure: str | None = None  # why it could not be decoded
    confidence: float = 0.0  # the result's
    metadata: Mapping[str, str] = field(default_factory=dict, hash=False)
    phoneme_alignment: tuple[Edit, ...] = field(default=(), repr=False)

    def to_dict(self) -> dict[str, Any]:
        data = asdict(self) | {"alignment": [edit._asdict() for edit in self.alignment]}
        del data["phoneme_alignment"]
        if self.loss:
            data["loss"] = self.loss._asdict() | {"parts": self.loss.parts and self.loss.parts._asdict()}
        return data


@dataclass(frozen=True, repr=False)
class Scores:
    """What an `Evaluation` is, but for its drawing."""

    utterances: tuple[ScoredUtterance, ...] = ()
    notices: tuple[str, ...] = ()

    def __add__(self, other: Self) -> Self:
        if not isinstance(other, Scores):
            return NotImplemented
        utterances = self.utterances + other.utterances
        counted = {*counted_notices(self.utterances), *counted_notices(other.utterances)}
        notices = dict.fromkeys(notice for notice in self.notices + other.notices if notice not in counted)
        return type(self)(utterances, (*notices, *counted_notices(utterances)))

    def __radd__(self, other: int) -> Self:
        if other != 0:  # with which `sum` starts
            return NotImplemented
        return self

    def __repr__(self) -> str:
        facts = f"wer={self.wer:.2f}, utterances={len(self.utterances)}, words={self.words}"
        if self.failed:
            facts += f", failed={len(self.failed)}"
        return f"{type(self).__name__}({facts})"

    @property
    def words(self) -> int:
        """The count of words in all references."""
        return sum(scored.words for scored in self.utterances)

    @property
    def failed(self) -> tuple[ScoredUtterance, ...]:
        """The utterances that could not be decoded, each with its `failure`. All their words count as missing."""
        return tuple(scored for scored in self.utterances if scored.failure)

    @property
    def wer(self) -> float:
        """The word error rate, in percent."""
        return self._per_word(scored.errors for scored in self.utterances)

    @property
    def cer(self) -> float:
        """The character error rate, in percent. The spaces between words count."""
        total = sum(scored.characters for scored in self.utterances)
        return 100 * sum(scored.character_errors for scored in self.utterances) / max(total, 1)

    @property
    def oracle_wer(self) -> float:
        """The word error rate, in percent, if the closest hypothesis of each n-best list were chosen."""
        return self._per_word(scored.oracle_errors for scored in self.utterances)

    @cached_property
    def wer_interval(self) -> tuple[float, float]:
        """The 95% confidence interval of `wer`, from a bootstrap over utterances."""
        counts = np.array([(scored.errors, scored.words) for scored in self.utterances] or [(0, 0)])
        rng = np.random.default_rng(0)
        totals = np.array([counts[rng.integers(len(counts), size=len(counts))].sum(axis=0) for _ in range(_RESAMPLES)])
        low, high = np.percentile(100 * totals[:, 0] / np.maximum(totals[:, 1], 1), [2.5, 97.5])
        return float(low), float(high)

    @property
    def phoneme_error_rate(self) -> float | None:
        """The error rate in percent of the input's likeliest phonemes, before any search. None for a transducer.

        Word boundaries do not count.
        """
        total = sum(scored.phonemes or 0 for scored in self.utterances)
        if not total:
            return None
        return 100 * sum(scored.phoneme_errors or 0 for scored in self.utterances) / total

    @property
    def phoneme_confusions(self) -> Counter[tuple[str, str]]:
        """How often each phoneme of the references was heard as each other, or as itself. "" stands for none."""
        edits = (edit for scored in self.utterances if not scored.failure for edit in scored.phoneme_alignment)
        return Counter((edit.reference, edit.hypothesis) for edit in edits)

    @property
    def out_of_lexicon_rate(self) -> float | None:
        """The percentage of reference words that the lexicon lacks. None if there is no lexicon."""
        if all(scored.out_of_lexicon is None for scored in self.utterances):
            return None
        return self._per_word(len(scored.out_of_lexicon or ()) for scored in self.utterances)

    @property
    def milliseconds(self) -> dict[str, float]:
        """The time to decode one utterance: its "mean", and the percentiles "p50", "p90" and "p99"."""
        times = [scored.milliseconds for scored in self.utterances if not scored.failure] or [0.0]
        percentiles = {f"p{share}": float(np.percentile(times, share)) for share in (50, 90, 99)}
        return {"mean": float(np.mean(times)), **percentiles}

    def by(self, key: str) -> dict[str, Self]:
        """Return an evaluation for each value that `key`, such as "day", has in the utterances' `metadata`.

        Raises:
            OptionError: No utterance has the key.
        """
        groups = defaultdict[str, list[ScoredUtterance]](list)
        names = group_names([scored.metadata for scored in self.utterances], key)
        for name, scored in zip(names, self.utterances, strict=True):
            groups[name].append(scored)
        return {name: type(self)(tuple(groups[name])) for name in sorted(groups, key=_natural_order)}

    def to_dict(self, by: str | None = None) -> dict[str, Any]:
        """Return the figures, the notices and every utterance as plain data, ready for `json.dumps`.

        Args:
            by: A key of the utterances' `metadata`. "groups" then has the figures for each of its values.
        """
        data = self._figures() | {"notices": self.notices}
        if by is not None:
            groups = self.by(by).items()
            data["groups"] = {name: group._figures() | {"utterances": len(group.utterances)} for name, group in groups}
        return data | {"utterances": [scored.to_dict() for scored in self.utterances]}

    def _figures(self) -> dict[str, Any]:
        figures = {name: getattr(self, name) for name in _FIGURES}
        return figures | {"failed": len(self.failed), "milliseconds": self.milliseconds}

    def _per_word(self, counts: Iterable[int]) -> float:
        return 100 * sum(counts) / max(self.words, 1)


def counted_notices(utterances: tuple[ScoredUtterance, ...]) -> tuple[str, ...]:
    """The notices that count utterances, and so are made anew for a sum."""
    notices = []
    if failed := [scored for scored in utterances if scored.failure]:
        notices.append(
            f"{len(failed):,} of {len(utterances):,} utterances could not be decoded, so their words count as missing. "
            f"The first is {failed[0].id}: {failed[0].failure}"
        )
    if empty := sum(not scored.words for scored in utterances):
        notices.append(f"{empty:,} of {len(utterances):,} references are empty, so any word decoded there is an error.")
    return tuple(notices)


def group_names(metadata: Iterable[Mapping[str, str]], key: str) -> list[str]:
    """Return the value that each utterance's `metadata` has for `key`, whose case and punctuation do not count.

    Raises:
        OptionError: None has the key. The message lists those that there are.
    """
    records = list(metadata)
    keys = dict.fromkeys(name for record in records for name in record)
    matches = [key] if key in keys else [name for name in keys if plain(name) == plain(key)]
    if not matches:
        raise OptionError(f"No utterance has the key {key!r}. Their keys are: {', '.join(map(str, keys)) or 'none'}.")
    return [next((str(record[name]) for name in matches if name in record), _NO_GROUP) for record in records]


def _natural_order(name: str) -> list[tuple[str, int, str]]:
    """Day 2 comes before day 10."""
    return [(text, len(digits), digits) for text, digits in re.findall(r"(\D*)0*(\d*)", name)]
