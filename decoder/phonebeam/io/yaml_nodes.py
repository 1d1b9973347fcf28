"""YAML read as nodes: every message can name a line, keys such as `no` stay text, and nothing is ever run."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache

import yaml

from phonebeam.core.errors import PhonebeamError

MAX_DEPTH = 8
MAX_CONFIG_BYTES = 100_000
NULLS = ("", "~", "null")

Error = type[PhonebeamError]

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_CACHED_VALUES = 32  # a long list of hotwords has few different bonuses
_LOADER = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader


def compose(text: str, error: Error) -> yaml.Node | None:
    """The document's root, or None if it is empty."""
    text = text.replace("\xa0", " ")  # pasted from a web page or a word processor
    try:
        depth = 0
        for event in yaml.parse(text, _LOADER):
            if isinstance(event, yaml.CollectionStartEvent):
                depth += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
            if depth > MAX_DEPTH:
                line = event.start_mark.line if event.start_mark else 0
                raise error(f"line {line + 1}: nested more than {MAX_DEPTH} levels deep.")
        root: yaml.Node | None = yaml.compose(text, _LOADER)
    except yaml.MarkedYAMLError as cause:
        raise error(_syntax_message(text, cause)) from None
    except (yaml.YAMLError, UnicodeEncodeError) as cause:
        match = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, match.start() if match else 0)
        raise error(f"line {line + 1}: holds a character that YAML does not allow.") from cause
    if root is None or root.value == "":
        return None
    return root


def _syntax_message(text: str, cause: yaml.MarkedYAMLError) -> str:
    mark = cause.problem_mark
    # An unclosed quote or a missing colon is noticed only later, so prefer the line where it began.
    if cause.context and "block" not in cause.context:
        mark = cause.context_mark or mark
    line = mark.line if mark else 0
    hint = ""
    if "\t" in "".join(text.split("\n")[line : line + 2]):
        hint = " Use spaces, not tabs."
        if cause.problem_mark:
            line = cause.problem_mark.line
    return f"line {line + 1}: not valid YAML ({cause.problem}).{hint}"


def line_of(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


@contextmanager
def located(location: str, error: Error) -> Iterator[None]:
    """Put `location` in front of the message of any `error` that the block raises."""
    try:
        yield
    except error as cause:
        raise error(f"{location}{cause}") from None


def items_of(node: yaml.Node) -> list[yaml.Node]:
    """A list's items; a single value counts as a list of one."""
    return list(node.value) if isinstance(node, yaml.SequenceNode) else [node]


def pairs(node: yaml.Node, error: Error, settings: bool = False) -> Iterator[tuple[str, yaml.Node]]:
    """A mapping's keys, as text, and its values. The names of `settings` may be in any case, and written as flags."""
    if not isinstance(node, yaml.MappingNode):
        raise error(f"line {line_of(node)}: expected `name: value`, with a space after the colon.")
    lines: dict[str, int] = {}
    for key, value in node.value:
        name = text_of(key, error)
        if settings:
            name = name.lower().replace("-", "_")
        if name in lines:
            raise error(f"line {line_of(key)}: {name!r} is already on line {lines[name]}.")
        lines[name] = line_of(key)
        yield name, value


def document_pairs(text: str, error: Error, settings: bool = False) -> Iterator[tuple[str, yaml.Node]]:
    """The `pairs` of a whole document, which may be empty."""
    if root := compose(text, error):
        yield from pairs(root, error, settings)


def text_of(node: yaml.Node, error: Error) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise error(f"line {line_of(node)}: expected a single value, not a list or a mapping.")
    return str(node.value)


def value_of(node: yaml.Node, error: Error) -> bool | int | float | str:
    """A single value. Numbers are read as Python writes them too, so `1e-3` and `-inf` are numbers."""
    text = text_of(node, error)
    return _value_in(text)


@lru_cache(_CACHED_VALUES)
def _value_in(text: str) -> bool | int | float | str:
    for number in (int, float):
        with suppress(ValueError):
            return number(text.lower().replace(".inf", "inf"))
    return _BOOLEANS.get(text.lower(), text)
