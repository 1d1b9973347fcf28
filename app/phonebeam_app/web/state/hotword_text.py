"""Two edits of one hotword list, put together."""

import re


def merged_hotwords(before: str, edited: str, present: str) -> str:
    """Make in `present` the changes that turned `before` into `edited`. Comments and mistakes stay as they are."""
    if present in (before, edited):
        return edited
    old = _entries(before)
    new = _entries(edited)
    merged = {word: text for word, text in _entries(present).items() if word in new or old.get(word) != text}
    merged |= {word: text for word, text in new.items() if old.get(word) != text}
    return "".join(f"{text}\n" for text in merged.values())


def _entries(text: str) -> dict[str, str]:
    """Each line with the indented lines below it, by its word."""
    blocks = re.findall(r"^\S.*(?:\n[ \t]+.*)*", text, re.MULTILINE)
    return {block.partition(":")[0].strip("\"' ").casefold(): block for block in blocks}
