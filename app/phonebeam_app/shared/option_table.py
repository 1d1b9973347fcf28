"""The table of a decoder's options."""

from collections.abc import Iterable

from phonebeam import OptionValue

OPTION_HEADER = ("Option", "Value", "Source")


def option_rows(options: Iterable[OptionValue]) -> list[tuple[str, str, str]]:
    return [(option.name, _as_text(option.value), option.source) for option in options]


def _as_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:g}"
    if isinstance(value, tuple):
        return ",".join(map(_as_text, value)) or "none"
    return str(value)
