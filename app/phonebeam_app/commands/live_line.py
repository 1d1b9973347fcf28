"""The sentence under way, on the terminal's last line."""

import shutil
import sys

from phonebeam import Partial

_ERASE_LINE = "\r\x1b[K"


def show(partial: Partial, status: str = "") -> None:
    """Does nothing unless standard error is a terminal."""
    if sys.stderr.isatty():
        text = partial.text
        if partial.word_in_progress:
            text = f"{text} {partial.word_in_progress}...".strip()
        room = max(shutil.get_terminal_size().columns - len(status) - 1, 1)
        print(f"{_ERASE_LINE}{status}{text[-room:]}", end="", file=sys.stderr, flush=True)


def clear() -> None:
    show(Partial())
