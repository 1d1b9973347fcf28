"""Prepare the modern texts and Sphinx's 3-gram for the English recipe: python assets/build_texts.py DATA

It reads DATA/sources, which README.md describes, and writes DATA/more_text.
"""

import ast
import csv
import html
import json
import re
import sys
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from string import ascii_lowercase

from building.sphinx import write_as_arpa
from phonebeam.io import read_prose

_FIRST_MODERN_YEAR = "1961"
_MIN_PARAGRAPH = 150  # characters; shorter lines of a textbook are headings, captions and exercises
# Sphinx writes acronyms letter by letter, and we as words. Its letters would turn "a tea" into "a t".
_LETTERS = {letter + stop for letter in ascii_lowercase for stop in ("", ".")} - {"a", "i"}
_TAG = re.compile(r"<[^>]*>")
_ASIDE = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|\{:[^}]*\}")
_LINK = re.compile(r"\S*(?:https?:|www\.)\S*")
_SPEAKER = re.compile(r"^(?:Q\b|[A-Z][A-Za-z.'\u2019]*(?: [A-Z][A-Za-z.'\u2019]*){0,3}:)")
_NO_APOSTROPHE = re.compile(
    r"\b(?:(?:do|does|did|ca|wo|is|are|was|were|have|has|had|would|could|should|ai)n(?=t\b)"
    r"|i(?=(?:m|ve)\b)|(?:you|they)(?=(?:re|ve|ll)\b)|(?:that|what|there|he|she)(?=s\b))",
    re.IGNORECASE,
)


def chit_chat(sources: Path) -> Iterator[str]:
    with zipfile.ZipFile(sources / "chitchat_dataset-0.9.0-py3-none-any.whl") as wheel:
        conversations = json.loads(wheel.read("chitchat_dataset/dataset.json"))
    for conversation in conversations.values():
        yield from (message["text"] for turn in conversation["messages"] for message in turn)


def topical_chat(sources: Path) -> Iterator[str]:
    for split in ("valid_freq", "valid_rare", "test_freq", "test_rare"):
        conversations = json.loads((sources / "Topical-Chat" / "conversations" / f"{split}.json").read_bytes())
        yield from (turn["message"] for conversation in conversations.values() for turn in conversation["content"])


def persuasion(sources: Path) -> Iterator[str]:
    return _column(sources / "persuasionforgood" / "data" / "FullData" / "full_dialog.csv", "Unit")


def counsel_chat(sources: Path) -> Iterator[str]:
    table = sources / "counsel-chat" / "data" / "20200325_counsel_chat.csv"
    yield from _column(table, "questionText")
    yield from _column(table, "answerText")


def go_emotions(sources: Path) -> Iterator[str]:
    for file in sorted(sources.glob("GoEmotions-pytorch/data/original/*.tsv")):
        comments = (line.split("\t")[0] for line in _read(file).splitlines())
        yield from (re.sub(r"\[(NAME|RELIGION)\]", " <unk> ", comment) for comment in comments)


def press_briefings(sources: Path) -> Iterator[str]:
    for file in sorted(sources.glob("Country-Counting-from-Press-Briefings/pressBriefings/*.html")):
        # Below its title, each page was saved as a bytes literal.
        literal = file.read_bytes().splitlines()[-1].decode()
        for paragraph in ast.literal_eval(literal).decode().split("</p>"):
            yield _SPEAKER.sub("", " ".join(html.unescape(_TAG.sub(" ", paragraph)).split()))


def speeches(sources: Path) -> Iterator[str]:
    for file in sorted(sources.glob("presidential-speeches/data/*")):
        if file.name >= _FIRST_MODERN_YEAR:
            yield from (_SPEAKER.sub("", line) for line in _read(file).splitlines()[1:])


def wikinews(sources: Path) -> Iterator[str]:
    for table in sorted(sources.glob("wikinews/data/*.csv")):
        yield from _column(table, "text")


def oanc(sources: Path) -> Iterator[str]:
    for file in sorted(sources.glob("skill-demo1-data/written_2/**/*.txt")):
        yield " ".join(_read(file).split())


def textbooks(sources: Path) -> Iterator[str]:
    for file in sorted(sources.glob("*-book/contents/*.md")):
        paragraphs = (line for line in _read(file).splitlines() if len(line) >= _MIN_PARAGRAPH and line[0].isalpha())
        yield from (_TAG.sub("", paragraph).replace("*", "") for paragraph in paragraphs)


def evaluation_sentences(data: Path) -> Iterator[str]:
    """The references of every dev and test set, which the recipe leaves out of its training text."""
    for pattern in ("*/dev.tsv", "*/test.tsv", "brain_to_text/*-dev.tsv", "brain_to_text/*-test.tsv"):
        for table in sorted(data.glob(pattern)):
            yield from _column(table, "text", delimiter="\t", quoting=csv.QUOTE_NONE)
    yield from read_prose(data / "everyday_dev.txt.gz")


def _read(file: Path) -> str:
    return file.read_text(encoding="utf-8", errors="replace")


def _column(table: Path, name: str, **dialect: object) -> Iterator[str]:
    with table.open(encoding="utf-8", newline="") as file:
        yield from (row[name] for row in csv.DictReader(file, **dialect))  # type: ignore[call-overload]


def _cleaned(paragraph: str) -> str:
    """Without links and asides, and with the apostrophes that people leave out when they chat."""
    return _NO_APOSTROPHE.sub(r"\g<0>'", _ASIDE.sub("", _LINK.sub("", paragraph))).strip()


_TEXTS: tuple[Callable[[Path], Iterator[str]], ...] = (
    *(chit_chat, topical_chat, persuasion, counsel_chat, go_emotions),
    *(press_briefings, speeches, wikinews, oanc, textbooks),
)


def main() -> None:
    data = Path(sys.argv[1])
    output = data / "more_text"
    output.mkdir(exist_ok=True)
    for paragraphs in _TEXTS:
        lines = filter(None, map(_cleaned, paragraphs(data / "sources")))
        (output / f"{paragraphs.__name__}.txt").write_text("\n".join(lines), encoding="utf-8")
    (output / "evaluation.txt").write_text("\n".join(evaluation_sentences(data)), encoding="utf-8")
    write_as_arpa(data / "sources" / "en-us.lm.bin", output / "sphinx.arpa", _LETTERS)


if __name__ == "__main__":
    main()
