"""Hotword files: YAML, plain lines, or both together."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from operator import itemgetter
from typing import Any

import yaml

from phonebeam.core.errors import HotwordError
from phonebeam.core.hotword_entry import (
    FIELD_NAMES,
    MAX_HOTWORDS,
    REMEMBERED_HOTWORDS,
    HotwordEntry,
    limited,
    make_entry,
)
from phonebeam.core.paths import StrPath, user_path
from phonebeam.io.files import read_text
from phonebeam.io.hotword_lines import QUOTED, Line, entries_of
from phonebeam.io.yaml_nodes import NULLS, compose, items_of, line_of, located, pairs, text_of, value_of
from phonebeam.vocabulary.arpabet import is_arpabet

MAX_BYTES = 5_000_000

_QUOTED_START = re.compile(rf"(^|[\s,:\[{{-])(?:{QUOTED})")
_COMMENT = re.compile(r"(^|[ \t])#.*|^```.*|^(---|\.\.\.)\s*$")
# A bracket, or a colon with anything but a number after it.
_YAML_LINE = re.compile(r"^\s*(- +)?[\[{](?![ xX]\] )|:\s*$|:\s+(?!\s|[-+.]*\d)")
_ITEM_WITH_KEY = re.compile(r"\s*- \w+: ")
# Words, perhaps with bonuses, and comments. If that is YAML, the much quicker reader of lines gives the same for it.
_SIMPLE_LINE = r"[^\W\d_]++(?:[ '-][^\W\d_]++)*+(?:: -?[0-9]++(?:\.[0-9]++)?)?|#[^\r\n\x85\u2028\u2029]*+|"
_SIMPLE_LIST = re.compile(rf"(?:(?:{_SIMPLE_LINE})(?:\r?\n|\Z))*+")
_TITLES = ("hotwords", "keywords", "phrases", "words")
_MAX_LINE_LENGTH = 100_000


def read_hotwords(path: StrPath) -> tuple[HotwordEntry, ...]:
    return parse_hotwords(read_text(user_path(path), HotwordError, MAX_BYTES), f"{path}, ")


def parse_hotwords(text: str, origin: str = "") -> tuple[HotwordEntry, ...]:
    """Parse the text of a hotword file: YAML, plain lines, a table, or a mixture of those.

    Args:
        text: The file's text.
        origin: What to put before the line number in a message, such as the file's name.

    Returns:
        The entries in order, ready to pass as `hotwords`.

    Raises:
        HotwordError: A line is invalid or ambiguous. The message names it.
    """
    with located(origin, HotwordError):
        if len(text) > MAX_BYTES:
            raise HotwordError(f"the hotwords are longer than the limit of {MAX_BYTES:,} characters.")
        entries = limited(entry for _, entry in numbered_entries(text))
    if not origin:
        return entries
    return tuple(entry._replace(location=origin + entry.location) for entry in entries)


def numbered_entries(text: str) -> Iterable[tuple[int, HotwordEntry]]:
    """Each hotword of a file's text, with its line number."""
    if text.count("\n") <= MAX_HOTWORDS and _SIMPLE_LIST.fullmatch(text):
        lines = enumerate(text.replace("\r", "").split("\n"), 1)
        return entries_of([Line(number, line) for number, line in lines if line and line[0] != "#"])
    if root := yaml_collection(text):
        return yaml_entries(root)
    return _mixed_entries(text)


def comment_of(line: str) -> str:
    """The line's comment from its #, or nothing."""
    if match := re.search(r"(?<![^ \t])#", _masked(line)):
        return line[match.start() :].rstrip()
    return ""


def _masked(line: str) -> str:
    """With letters in place of whatever is in quotes."""
    if "'" not in line and '"' not in line:
        return line[:_MAX_LINE_LENGTH]
    return _QUOTED_START.sub(lambda match: match[1].ljust(len(match[0]), "q"), line[:_MAX_LINE_LENGTH])


def yaml_collection(text: str) -> yaml.Node | None:
    """None unless the text is a YAML list or mapping."""
    try:
        root = compose(text, HotwordError)
    except HotwordError:
        return None
    if not isinstance(root, yaml.CollectionNode):
        return None
    # YAML joins an indented line to the one above it, which is never what a list of hotwords means.
    items = root.value
    if isinstance(root, yaml.MappingNode):
        items = [value for _, value in root.value]
    if any(isinstance(item, yaml.ScalarNode) and _has_several_lines(item) for item in items):
        return None
    return root


def _mixed_entries(text: str) -> list[tuple[int, HotwordEntry]]:
    """Read plain lines and any YAML among them. A list item means the same here as in a pure YAML list."""
    lines, structured = _separate_yaml(re.split(r"\r\n?|\n", text.replace("\xa0", " ")))
    items = [""] * len(structured)
    plain = []
    for line in lines:
        if line.text.lstrip().startswith("- ") and yaml_collection(line.text):
            items[line.number - 1] = line.text.lstrip()
        else:
            plain.append(line)
    numbered = list(entries_of(plain))
    for part in (structured, items):
        numbered += yaml_entries(compose("\n".join(part), HotwordError))
    return sorted(numbered, key=itemgetter(0))


def yaml_entries(root: yaml.Node | None) -> Iterator[tuple[int, HotwordEntry]]:
    """Yield each hotword of a YAML list or mapping, with its line number."""
    if root is None:
        return
    if isinstance(root, yaml.MappingNode) and len(root.value) == 1:
        [(key, value)] = root.value
        if str(key.value).lower() in _TITLES and not isinstance(value, yaml.ScalarNode) and not _has_fields(value):
            root = value
    for node in items_of(root):
        if not isinstance(node, yaml.MappingNode):
            if phrase := text_of(node, HotwordError):
                # Unless it is in quotes, `- Anaya:3` is refused as a bonus that lacks its space.
                yield _numbered(node, phrase, {} if getattr(node, "style", None) else None)
        elif _is_record(node):
            fields = _fields(node)
            yield line_of(node), make_entry("".join(fields.pop("text")), fields, f"line {line_of(node)}: ")
        else:
            for key, value in node.value:
                fields = _fields(value) if isinstance(value, yaml.MappingNode) else _value(value)
                yield _numbered(key, text_of(key, HotwordError), fields)


def hotword_settings(entries: Iterable[HotwordEntry]) -> dict[str, Any]:
    """Return the entries as plain data that reads back from YAML unchanged."""
    settings: dict[str, Any] = {}
    for entry in entries:
        sounds = {"pronunciation": list(entry.pronunciations), "heard": list(entry.heard)}
        fields = {name: values for name, values in sounds.items() if values}
        if fields:
            settings[entry.text] = {"bonus": entry.bonus, **fields}
        else:
            settings[entry.text] = entry.bonus
    return settings


def hotwords_text(entries: Iterable[HotwordEntry]) -> str:
    """Return hotword entries as the text of a hotword file, one to a line, which `parse_hotwords` reads back."""
    by_text = {entry.text: entry for entry in entries}
    return "".join([_line_for(text, bonus, sounds, heard) for text, bonus, sounds, _, heard in by_text.values()])


@lru_cache(REMEMBERED_HOTWORDS)
def _line_for(text: str, bonus: float | None, pronunciations: tuple[str, ...], heard: tuple[str, ...]) -> str:
    value = hotword_settings([HotwordEntry(text, bonus, pronunciations, heard=heard)])[text]
    if not re.fullmatch(r"[^\W\d_]+( [^\W\d_]+)?", text):
        text = json.dumps(text, ensure_ascii=False)
    if value is None:
        return f"{text}\n"
    return f"{text}: {json.dumps(value, ensure_ascii=False)}\n"


def _separate_yaml(lines: list[str]) -> tuple[list[Line], list[str]]:
    """Return the plain lines, and the text's YAML with every other line emptied so that line numbers hold."""
    plain = []
    structured = [""] * len(lines)
    open_brackets = 0
    key_indent = None
    for index, line in enumerate(lines):
        if open_brackets > 0 and len(line) > _MAX_LINE_LENGTH:
            structured[index] = line
            continue
        masked = _masked(line)
        comment = _COMMENT.search(masked)
        content = masked[: comment.start() if comment else None].rstrip()
        if not content:
            continue
        indent = len(content) - len(content.lstrip())
        is_inside = key_indent is not None and (
            indent > key_indent or (indent == key_indent and content[indent] == "-")
        )
        if open_brackets > 0 or is_inside or _YAML_LINE.search(content) or _continues_below(content, lines, index):
            structured[index] = line
            open_brackets += sum(map(content.count, "[{")) - sum(map(content.count, "]}"))
            if not is_inside:
                opens_block = content.endswith(":") or content[indent] == "-"
                key_indent = indent if opens_block else None
        else:
            plain.append(Line(index + 1, line[: len(content)] if comment else line))
            key_indent = None
    if len(plain) > 2 * MAX_HOTWORDS:
        raise HotwordError(f"there are more hotwords than the limit of {MAX_HOTWORDS:,}.")
    return plain, structured


def _continues_below(content: str, lines: list[str], index: int) -> bool:
    """Whether a list item is a mapping that continues on the next line, as after `- bonus: 3`."""
    return bool(_ITEM_WITH_KEY.match(content) and re.match(r"\s+\w+:", "".join(lines[index + 1 : index + 2])))


def _numbered(node: yaml.Node, phrase: str, value: Any) -> tuple[int, HotwordEntry]:
    if _has_several_lines(node):
        raise HotwordError(f"line {line_of(node)}: {phrase[:40]!r} runs over several lines. Start each with `- `.")
    return line_of(node), make_entry(phrase, value, f"line {line_of(node)}: ")


def _has_several_lines(node: yaml.Node) -> bool:
    return bool(node.end_mark.line > node.start_mark.line)


def _field_of(key: yaml.Node) -> str | None:
    if not isinstance(key, yaml.ScalarNode):
        return None
    return FIELD_NAMES.get(key.value.lower())


def _has_fields(node: yaml.Node) -> bool:
    return isinstance(node, yaml.MappingNode) and all(_field_of(key) for key, _ in node.value)


def _is_record(node: yaml.MappingNode) -> bool:
    """Such as {phrase: Anaya, boost: 3}. In {name: 3}, "name" is the hotword."""
    if not _has_fields(node):
        return False
    texts = [
        _bonus(value) for key, value in node.value if _field_of(key) == "text" and isinstance(value, yaml.ScalarNode)
    ]
    return len(texts) == 1 and isinstance(texts[0], str)


def _fields(node: yaml.MappingNode) -> dict[str, Any]:
    fields = {}
    for key, value in pairs(node, HotwordError):
        name = FIELD_NAMES.get(key.lower(), key)
        fields[name] = _bonus(value) if name == "bonus" else _texts(value)
    return fields


def _value(node: yaml.Node) -> Any:
    """What follows `word:` is a bonus, or else its sounds."""
    value = _bonus(node)
    if isinstance(value, str) and is_arpabet(value.split()):
        return {"pronunciation": value}
    if isinstance(value, int | float):
        return value
    return {"bonus": value}


def _bonus(node: yaml.Node) -> Any:
    if node.value in NULLS:
        return None
    return value_of(node, HotwordError)


def _texts(node: yaml.Node) -> list[str]:
    return [text_of(item, HotwordError) for item in items_of(node)]
