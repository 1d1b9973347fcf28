"""The text to train on: which files hold it, and the words in them."""

import itertools
import json
import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from phonebeam.core.errors import MissingFileError, TextError
from phonebeam.io.files import read_lines, require_file
from phonebeam.io.model_folder import CLOSED_FILE, LEXICON_FILES, TOKEN_FILES
from phonebeam.io.outputs import UNFINISHED
from phonebeam.io.roles import looks_like_id

_TEXT_ENDINGS = (".txt", ".txt.gz", ".md")
_HIDDEN_STARTS = (".", "~$", "$", "__")
_SOFTWARE_FOLDERS = ("node_modules", "site-packages")
_SOFTWARE_FILES = ("pyvenv.cfg", "adapter_config.json", "tokenizer_config.json")
_MODEL_FILES = (*TOKEN_FILES, *LEXICON_FILES, CLOSED_FILE, "capitals.txt", "guessed.txt")
_SAMPLE_LINES = 50
_ARPA_START = re.compile(r"\s*\\(data\\|1-grams:)\s*")
_NUMBERED = re.compile(r'^"?\d+"?(\t|[,;](?![\d ]))')
_CUE_TIMES = re.compile(r"[\d:.,]+ --> [\d:.,]+")


def text_files(paths: Iterable[Path], but: Collection[Path] = ()) -> list[Path]:
    """List the text files to train on.

    Args:
        paths: Files, which are listed as they are, and folders, which are searched for .txt, .txt.gz and .md files.
            The search skips hidden files and those of models and programs.
        but: More files and folders for the search to skip.

    Raises:
        MissingFileError: A path does not exist, or a folder holds no text.
    """
    files = []
    excluded = {path.resolve() for path in but}
    for path in paths:
        if not path.is_dir():
            require_file(path)
            files.append(path)
        elif texts := sorted(_texts_below(path, excluded)):
            files += texts
        else:
            raise MissingFileError(f"{path} holds no text: no writing in it ends in {', '.join(_TEXT_ENDINGS)}.")
    return files


def read_prose(path: Path) -> Iterator[str]:
    """Return the non-empty lines of a text file, without the ids, numbers and times of a transcript or subtitles.

    Raises:
        TextError: The file is not text, or is an ARPA language model.
    """
    rest = (line for line in read_lines(path, TextError) if line.strip() and not line.startswith("```"))
    sample = list(itertools.islice(rest, _SAMPLE_LINES))
    lines = itertools.chain(sample, rest)
    if _starts_as_arpa(sample):
        raise TextError(f"{path} is an ARPA language model, not text.")
    if any(map(_CUE_TIMES.match, sample)):
        return (line for line in lines if not (_CUE_TIMES.match(line) or re.fullmatch(r"(\d+|WEBVTT.*)\s*", line)))
    if all(_text_of_record(line) is not None for line in sample):
        return (_text_of_record(line) or "" for line in lines)
    if all(re.match(r"\S*\w\t", line) for line in sample):
        return (line.split("\t", 1)[-1] for line in lines)
    starts = [line.split()[0] for line in sample]
    if len(set(starts)) == len(starts) > 1 and all(map(looks_like_id, starts)):
        return ("".join(line.split(maxsplit=1)[1:]) for line in lines)
    return (_NUMBERED.sub("", line) for line in lines)


def is_arpa(path: Path) -> bool:
    """Whether a path is an ARPA language model, by its name or else by its first lines."""
    if not path.is_file():
        return False
    if ".arpa" in map(str.lower, path.suffixes):
        return True
    return _starts_as_arpa(itertools.islice(read_lines(path, TextError), _SAMPLE_LINES))


def _texts_below(top: Path, excluded: Collection[Path]) -> Iterator[Path]:
    for root, folders, names in os.walk(top):
        folder = Path(root)
        if folder != top and (folder.resolve() in excluded or any(name in names for name in _SOFTWARE_FILES)):
            folders.clear()
            continue
        folders[:] = [name for name in folders if not _is_hidden(name) and name not in _SOFTWARE_FOLDERS]
        is_model = all(any(name in names for name in kind) for kind in (TOKEN_FILES, LEXICON_FILES))
        for name in names:
            file = folder / name
            is_text = name.lower().endswith(_TEXT_ENDINGS) and not _is_hidden(name) and file.is_file()
            if not is_text or (is_model and name in _MODEL_FILES) or file.resolve() in excluded:
                continue
            if not is_arpa(file):
                yield file


def _is_hidden(name: str) -> bool:
    return name.startswith(_HIDDEN_STARTS) or UNFINISHED in name


def _starts_as_arpa(first_lines: Iterable[str]) -> bool:
    return any(map(_ARPA_START.fullmatch, first_lines))


def _text_of_record(line: str) -> str | None:
    """Return the text of a JSON line, as in a manifest or the output of `--format json`."""
    try:
        text = json.loads(line)["text"]
    except (ValueError, TypeError, KeyError, RecursionError):
        return None
    return text if isinstance(text, str) else None
