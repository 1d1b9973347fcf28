"""Adding one hotword file to another, with the comments of both."""

import re
from collections import defaultdict
from typing import NamedTuple

import yaml

from phonebeam.core.hotword_entry import HotwordEntry
from phonebeam.io.hotwords import comment_of, hotwords_text, numbered_entries, yaml_collection


class _Line(NamedTuple):
    entry: HotwordEntry | None
    comment: str


def joined_hotwords(text: str, added: str) -> str:
    """Return the text of one hotword file with the words and comments of two. If the first is YAML, so is the result.

    Args:
        text: The text of a hotword file.
        added: That of another. For a word that both have, its bonus and pronunciations win, where it gives them.

    Raises:
        HotwordError: One of them has a mistake.
    """
    new_lines = _lines_of(added)
    if not text.strip():
        return added
    lines = _lines_of(text)
    indices = {line.entry.text.casefold(): index for index, line in enumerate(lines) if line.entry}
    comments = {line.comment for line in lines if not line.entry}
    for line in new_lines:
        if not line.entry:
            if line.comment not in comments:  # so that adding a file twice changes nothing
                lines.append(line)
        elif (index := indices.get(line.entry.text.casefold())) is None:
            lines.append(line)
        else:
            lines[index] = _updated(lines[index], line)
    root = yaml_collection(text)
    return "".join(f"{_written(line, root)}\n" for line in lines)


def _lines_of(text: str) -> list[_Line]:
    """One for each hotword, and one for each comment that is not beside a hotword."""
    entries = defaultdict(list)
    for number, entry in numbered_entries(text):
        entries[number].append(entry)
    lines = []
    for number, written in enumerate(re.split(r"\r\n?|\n|[\x85\u2028\u2029]", text), 1):
        comment = comment_of(written)
        *others, last = entries.pop(number, [None])
        lines += [_Line(entry, "") for entry in others]
        if last or comment:
            lines.append(_Line(last, comment))
    return lines


def _updated(old: _Line, new: _Line) -> _Line:
    assert old.entry and new.entry
    entry = old.entry._replace(
        pronunciations=new.entry.pronunciations or old.entry.pronunciations, heard=new.entry.heard or old.entry.heard
    )
    if new.entry.bonus is not None:
        entry = entry._replace(bonus=new.entry.bonus)
    if not new.entry.text.islower():  # a list in lower case says nothing of capitals
        entry = entry._replace(text=new.entry.text)
    if new.comment in old.comment:
        return _Line(entry, old.comment)
    return _Line(entry, f"{old.comment}  {new.comment}".strip())


def _written(line: _Line, root: yaml.Node | None) -> str:
    """In the style of `root`: as an item of a list, a key of a mapping, or a plain line."""
    if not line.entry:
        return line.comment
    text = hotwords_text([line.entry]).rstrip("\n")
    has_value = line.entry.bonus is not None or line.entry.pronunciations or line.entry.heard
    if isinstance(root, yaml.SequenceNode):
        text = f"- {text}"
    elif root and not has_value:
        text += ":"
    return f"{text}  {line.comment}".rstrip()
