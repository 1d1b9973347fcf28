"""Phones for any language's words, from the espeak-ng program."""

import re
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from phonebeam.core.concurrency import usable_cores
from phonebeam.core.errors import MissingFileError, OptionError

Phones = tuple[str, ...]

MAX_LINE_LENGTH = 150  # espeak-ng cuts a much longer line in two

_LANGUAGE = re.compile("[a-z]{2,3}(-[a-z0-9]+)*")
_SEPARATOR = "\u200c"
_MARKS = re.compile('[ˈˌ\u200d"^?-]')
_BLOCK = 2000  # lines


def check_language(language: str) -> None:
    """Raise an error unless espeak-ng is installed and speaks it."""
    if not _LANGUAGE.fullmatch(language) or _run(language, "").returncode:
        raise OptionError(
            f"espeak-ng has no language {language!r}. `espeak-ng --voices` lists them, such as es or pt-br."
        )


def phones_of(lines: Sequence[str], language: str) -> list[list[Phones]]:
    """For each line, the phones of its words, without stress. There are none if it is read in another language."""
    blocks = [lines[start : start + _BLOCK] for start in range(0, len(lines), _BLOCK)]
    with ThreadPoolExecutor(usable_cores()) as threads:
        return [_words(line) for block in threads.map(partial(_transcribed, language), blocks) for line in block]


def _transcribed(language: str, lines: Sequence[str]) -> list[str]:
    """A line can give several, or stop the program. Halving finds it, and it then gets nothing."""
    done = _run(language, "".join(f"{line}\n" for line in lines))
    transcribed = done.stdout.splitlines()
    if len(transcribed) == len(lines) and not done.returncode:
        return transcribed
    if len(lines) == 1:
        return [""]
    middle = len(lines) // 2
    return _transcribed(language, lines[:middle]) + _transcribed(language, lines[middle:])


def _words(line: str) -> list[Phones]:
    if "(" in line:  # as in (en)
        return []
    return [tuple(filter(None, _MARKS.sub("", word).split(_SEPARATOR))) for word in line.split()]


def _run(language: str, text: str) -> subprocess.CompletedProcess[str]:
    # It makes the sound even when it is quiet, so the fastest speech is the quickest.
    command = ["espeak-ng", "-q", "-b", "1", "-s", "449", "-v", language, "--ipa", "--sep=z"]
    try:
        return subprocess.run(command, input=text, capture_output=True, encoding="utf-8", errors="replace", check=False)
    except FileNotFoundError:
        raise MissingFileError("A language needs the program espeak-ng on PATH: `apt install espeak-ng`.") from None
