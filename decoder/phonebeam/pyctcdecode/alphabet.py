"""Labels in pyctcdecode's notation."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from phonebeam.core.errors import ModelError
from phonebeam.io.tokens import named_tokens
from phonebeam.vocabulary.tokens import Tokens

_WORD_START = "\u2581"
_INNER_MARK = "##"
_UNKNOWN = "\u2047"
_UNKNOWN_PIECE = _WORD_START + _UNKNOWN + _WORD_START
_SPECIAL = re.compile(r"[<\[].+[>\]]")
_BLANK_NAME = re.compile(r"[<\[]pad[>\]]|<blank>|<blk>", re.IGNORECASE)
_UNKNOWN_NAME = re.compile(r"[<\[]unk[>\]]", re.IGNORECASE)


@dataclass(frozen=True)
class Alphabet:
    """A model's labels, as pyctcdecode writes them. Get one from `build_alphabet`.

    Attributes:
        labels: One for each column. The blank is "", and the label between words is " ".
        is_bpe: Whether they are word pieces.
    """

    labels: list[str]
    is_bpe: bool

    @classmethod
    def build_alphabet(cls, labels: Sequence[str]) -> Self:
        """Return the alphabet of these labels. If none is a blank, the blank is the column after them.

        Raises:
            ModelError: A label is listed twice, or word pieces have a space.
        """
        if len(set(labels)) < len(labels):
            raise ModelError("The labels have duplicate entries.")
        marks_inner = any(label.startswith(_INNER_MARK) for label in labels)
        is_bpe = marks_inner or any(label.startswith(_WORD_START) for label in labels)
        if is_bpe and any(" " in label for label in labels):
            raise ModelError("The labels look like word pieces, but one has a space.")
        names = list(map(_with_start_mark, labels) if marks_inner else labels)
        names = ["" if _BLANK_NAME.fullmatch(name) else name for name in names]
        unknown = _UNKNOWN_PIECE if is_bpe else _UNKNOWN
        names = [unknown if _UNKNOWN_NAME.fullmatch(name) else name for name in names]
        for usual, stand_in in ((" ", "|"), ("", "_")):
            if not is_bpe and usual not in names and stand_in in names:
                names[names.index(stand_in)] = usual
        if "" not in names:
            names.append("")
        return cls(names, is_bpe)

    def dumps(self) -> str:
        """Return the text of an alphabet.json."""
        return json.dumps({"labels": self.labels, "is_bpe": self.is_bpe})

    @classmethod
    def loads(cls, s: str) -> Self:
        """Return the alphabet in `s`, the text of an alphabet.json."""
        match json.loads(s):
            case {"labels": list(labels), "is_bpe": bool(is_bpe), **others} if not others:
                return cls(labels, is_bpe)
        raise ModelError("An alphabet must have the keys labels and is_bpe, and no others.")


def tokens_of(alphabet: Alphabet) -> Tokens:
    names = [_own_name(label, column, alphabet.labels) for column, label in enumerate(alphabet.labels)]
    return named_tokens(tuple(names), "The alphabet", silence=" " if " " in names else None).as_letters()


def _own_name(label: str, column: int, labels: list[str]) -> str:
    """A tokenizer can have both "[UNK]" and "<unk>", or two paddings, and each pair has become one label."""
    if label in (_UNKNOWN, _UNKNOWN_PIECE):
        return f"<unk{column}>"
    if not label and labels.index("") < column:
        return "<pad>"
    return label


def _with_start_mark(label: str) -> str:
    """A WordPiece label in SentencePiece's notation."""
    if label in ("", _WORD_START, _UNKNOWN_PIECE) or _SPECIAL.fullmatch(label):
        return label
    if label.startswith(_INNER_MARK):
        return label.removeprefix(_INNER_MARK)
    return _WORD_START + label
