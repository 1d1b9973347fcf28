"""Typing finished sentences into whichever program has the focus."""

import argparse
import os
import time
import unicodedata
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from importlib.util import find_spec

from phonebeam import MissingExtraError, OptionError
from phonebeam_app.commands import live_line
from phonebeam_app.commands.output import tell

_LAYOUT_SECONDS = 0.5  # a program drops a key that comes before it has read the new layout


def add_type_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--type", action="store_true", help="type each sentence into the program that has the focus")


@contextmanager
def typing_if(is_wanted: bool) -> Iterator[Callable[[str], None]]:
    """Yield the function that takes each sentence. At the end, wait until all has been typed."""
    if not is_wanted:
        yield lambda sentence: None
        return
    with closing(Typist()) as typist:
        yield typist.type


class Typist:
    """Types in order on a thread of its own, so that a slow or failed keyboard never holds up a sentence.

    Raises:
        OptionError: There is no desktop to type on.
    """

    def __init__(self) -> None:
        if not find_spec("pynput"):
            raise MissingExtraError("--type", "type")
        try:
            from pynput.keyboard import Controller
        except ImportError as error:  # it connects to the display as it is imported
            raise OptionError(f"--type needs a desktop, and found none: {str(error).splitlines()[0]}") from None
        if os.environ.get("WAYLAND_DISPLAY"):
            tell("Under Wayland, --type reaches only the programs that run through XWayland.")
        self._new_keyboard = Controller
        self._thread = ThreadPoolExecutor(1)

    def type(self, sentence: str) -> None:
        """Type the sentence and a space after it. This returns at once."""
        if text := plain_characters(sentence):
            self._thread.submit(self._type, f"{text} ")

    def close(self) -> None:
        """Wait until all has been typed."""
        self._thread.shutdown()

    def _type(self, text: str) -> None:
        try:
            self._add_to_layout(text)
            self._new_keyboard().type(text)  # a new one reads the layout again
        except Exception as error:  # each system raises its own, whose message may quote the sentence
            live_line.clear()
            tell(f"A sentence could not be typed in full ({type(error).__name__}). The next one is tried again.")

    def _add_to_layout(self, text: str) -> None:
        """On X, pynput puts a character that the layout lacks on a spare key. Releasing it does so without typing."""
        unusual = sorted({character for character in text if not character.isascii()})
        for character in unusual:
            self._new_keyboard().release(character)  # one keyboard would put several on a key, and mix them up
        if unusual:
            time.sleep(_LAYOUT_SECONDS)


def plain_characters(text: str) -> str:
    """Line breaks, tabs and other control characters become spaces, since as keys they would send or run something."""
    composed = unicodedata.normalize("NFC", text)
    kept = [character if _is_plain(character) else " " for character in composed]
    return " ".join("".join(kept).split())


def _is_plain(character: str) -> bool:
    # macOS gives its function keys characters of private use.
    return unicodedata.category(character) not in ("Cc", "Co", "Cs")
