"""An Optuna study that outlives its process, and that several workers can share."""

import itertools
import random
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import optuna
from optuna.trial import TrialState
from sqlalchemy.exc import SQLAlchemyError

from phonebeam.core.errors import OptionError
from phonebeam.options.ctc import LlmOptions
from phonebeam.training.search_space import Measurement, Range, Space, grid

_OPEN_ATTEMPTS = 4
_OUTDATED = "outdated trials"


class Trial(NamedTuple):
    number: int
    changes: dict[str, Any]


@contextmanager
def _storage_errors() -> Iterator[None]:
    try:
        yield
    except (optuna.exceptions.StorageInternalError, SQLAlchemyError) as error:
        raise OSError(f"The study could not be saved: {_first_line(error)}. Its finished trials are kept.") from error


class SharedStudy:
    """Only finished trials count, so whatever a killed worker left is simply tried again."""

    def __init__(
        self, storage: str | Path, name: str, identity: dict[str, str], space: Space, options: LlmOptions
    ) -> None:
        self._study = _open(storage, name, identity)
        self._space = space
        self._options = options
        self._running: dict[int, optuna.Trial] = {}

    @_storage_errors()
    def next_trial(self, sampler: str, wanted: int, seed: int) -> Trial | None:
        """None once the study is complete. The first trial has the present options, as a start for the sampler."""
        finished = self._changes_of(TrialState.COMPLETE)
        if sampler == "grid":
            return self._next_grid_trial(finished)
        if len(finished) >= wanted:
            return None
        trial = self._study.ask()
        present = {name: getattr(self._options, name) for name in self._space}
        if not finished and all(_contains(self._space[name], value) for name, value in present.items()):
            return self._begin(trial, present)
        # Seeded by the trial's number, so that workers and resumed runs never repeat one another.
        kind = optuna.samplers.TPESampler if sampler == "tpe" else optuna.samplers.RandomSampler
        self._study.sampler = kind(seed=(seed * 1_000_003 + trial.number) % 2**32)
        return self._begin(trial, {name: self._suggest(trial, name) for name in self._space})

    @_storage_errors()
    def report(self, trial: Trial, objective: float, measured: Measurement) -> None:
        running = self._running.pop(trial.number)
        running.set_user_attr("measured", measured)
        self._study.tell(running, objective)

    @_storage_errors()
    def results(self, measure: Callable[[dict[str, Any]], Measurement]) -> list[tuple[dict[str, Any], Measurement]]:
        """Each finished trial's options and measurement. Those of an earlier release run once more."""
        attributes = self._study.user_attrs
        results = []
        for trial in self._study.get_trials(deepcopy=False, states=[TrialState.COMPLETE]):
            changes = trial.user_attrs["options"]
            name = f"measured {trial.number} for {attributes['identity']['version']}"
            is_outdated = trial.number < attributes.get(_OUTDATED, 0)
            stored = attributes.get(name) if is_outdated else trial.user_attrs["measured"]
            if stored is None:
                stored = measure(changes)
                self._study.set_user_attr(name, stored)
            results.append((changes, Measurement(*stored)))
        return results

    def _next_grid_trial(self, finished: list[dict[str, Any]]) -> Trial | None:
        points = grid(self._space, self._options)
        combinations = (dict(zip(points, values, strict=True)) for values in itertools.product(*points.values()))
        done = set(map(_key, finished))
        running = set(map(_key, self._changes_of(TrialState.RUNNING)))
        remaining = [changes for changes in combinations if _key(changes) not in done]
        if not remaining:
            return None
        unclaimed = [changes for changes in remaining if _key(changes) not in running]
        return self._begin(self._study.ask(), random.choice(unclaimed or remaining))

    def _begin(self, trial: optuna.Trial, changes: dict[str, Any]) -> Trial:
        trial.set_user_attr("options", changes)
        self._running[trial.number] = trial
        return Trial(trial.number, changes)

    def _changes_of(self, state: TrialState) -> list[dict[str, Any]]:
        return [trial.user_attrs.get("options", {}) for trial in self._study.get_trials(deepcopy=False, states=[state])]

    def _suggest(self, trial: optuna.Trial, name: str) -> Any:
        values = self._space[name]
        if not isinstance(values, Range):
            return trial.suggest_categorical(name, values)
        if isinstance(getattr(self._options, name), int):
            step = max(round(values.step or 1), 1)
            return trial.suggest_int(name, int(values.low), int(values.high), step=step, log=values.log)
        return float(f"{trial.suggest_float(name, values.low, values.high, step=values.step, log=values.log):.4g}")


def _open(storage: str | Path, name: str, identity: dict[str, str]) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    for attempts_left in reversed(range(_OPEN_ATTEMPTS)):
        try:
            study = optuna.create_study(storage=_storage(storage), study_name=name, load_if_exists=True)
            stored = study.user_attrs.get("identity")
            if stored is not None and int(stored.get("version", 1)) < int(identity["version"]):
                # An earlier release searched differently. Its trials are measured again, with the model of today.
                stored |= {part: identity[part] for part in ("version", "model or options")}
                if stored == identity:
                    study.set_user_attr(_OUTDATED, len(study.trials))
            if stored in (None, identity):
                study.set_user_attr("identity", identity)
            break
        except Exception as error:  # workers that start together race to create the tables
            if not attempts_left:
                raise OptionError(f"Cannot open the study's storage: {_first_line(error)}") from error
            time.sleep(0.2 + random.random())
    if changed := [part for part in identity if stored and stored.get(part) != identity[part]]:
        raise OptionError(
            f"The study {name!r} was begun with other {' and '.join(changed)}, so its trials do not compare. "
            "Give a new --study name."
        )
    return study


def _storage(storage: str | Path) -> str | optuna.storages.RDBStorage:
    """A URL, or a SQLite file. That is opened directly, since a URL would misread a % or ? in its path."""
    if isinstance(storage, str):
        return storage
    connect = partial(sqlite3.connect, storage, timeout=30, check_same_thread=False)
    return optuna.storages.RDBStorage("sqlite:///study.db", engine_kwargs={"creator": connect})


def _first_line(error: Exception) -> str:
    return str(error.__cause__ or error).strip().partition("\n")[0][:200]


def _contains(values: Range | list[Any], value: Any) -> bool:
    if isinstance(values, Range):
        return bool(values.low <= value <= values.high)
    return value in values


def _key(changes: dict[str, Any]) -> frozenset[tuple[str, Any]]:
    return frozenset(changes.items())
