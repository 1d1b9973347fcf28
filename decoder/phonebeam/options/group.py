"""Frozen groups of options, each value checked against its declaration before any work."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any, Self

from phonebeam.core.errors import OptionError

_NUMBER_KINDS: dict[type, tuple[Any, str]] = {int: (Integral, "a whole number"), float: (Real, "a number")}


def option(default: Any, help: str, low: float = -1000, high: float = 1000) -> Any:
    return field(default=default, metadata={"help": help, "low": low, "high": high})


def choice(help: str, *choices: str) -> Any:
    """Declare an option that takes one of some words. The first is the default."""
    return field(default=choices[0], metadata={"help": help, "choices": choices})


@dataclass(frozen=True, kw_only=True)
class OptionGroup:
    def __post_init__(self) -> None:
        for declared in fields(self):
            name = declared.name
            value = checked_value(name, getattr(self, name), type(declared.default), declared.metadata)
            object.__setattr__(self, name, value)

    @staticmethod
    def by_own_names(changes: Mapping[str, Any]) -> dict[str, Any]:
        """Return the changes, with any that use another tool's name and unit converted to this group's."""
        return dict(changes)

    def with_changes(self, changes: Mapping[str, Any]) -> Self:
        """Return a copy with the values of `changes`, a mapping from option name to value.

        Raises:
            OptionError: There is no such option, or a value is out of range.
        """
        changes = self.by_own_names(changes)
        names = [declared.name for declared in fields(self)]
        for name in changes:
            if name not in names:
                close = difflib.get_close_matches(str(name), names, n=1)
                hint = f"The options are: {', '.join(names)}."
                if close:
                    hint = f"Did you mean {close[0]!r}?"
                raise OptionError(f"There is no option {name!r}. {hint}")
        return replace(self, **changes)


def checked_value(name: str, value: Any, kind: type, limits: Mapping[str, Any]) -> Any:
    if kind is str:
        if not isinstance(value, str) or value.lower() not in limits["choices"]:
            raise OptionError(f"{name} must be one of {', '.join(limits['choices'])}, not {value!r}.")
        return value.lower()
    if kind is tuple:
        if isinstance(value, str) or not isinstance(value, Iterable):
            raise OptionError(f"{name} must be a list of numbers, not {value!r}.")
        return tuple(checked_value(f"Each of {name}", item, float, limits) for item in value)
    if kind is bool:
        if not isinstance(value, bool):
            raise OptionError(f"{name} must be true or false, not {value!r}.")
        return value
    number, noun = _NUMBER_KINDS[kind]
    if isinstance(value, bool) or not isinstance(value, number) or not limits["low"] <= value <= limits["high"]:
        raise OptionError(f"{name} must be {noun} from {limits['low']:,} to {limits['high']:,}, not {value!r}.")
    return kind(value)
