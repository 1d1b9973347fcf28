"""Punctuation that is spoken: "comma", "question mark", "new paragraph"."""

import re
from collections.abc import Sequence

from phonebeam.text.pieces import Piece
from phonebeam.text.word_classes import word_set

_COMMANDS = {
    **{"comma": ",", "period": ".", "full stop": ".", "question mark": "?", "colon": ":", "semicolon": ";"},
    **{"semi colon": ";", "exclamation mark": "!", "exclamation point": "!", "ellipsis": "...", "dot dot dot": "..."},
    **{"dash": "\u2013", "hyphen": "-", "open quote": "\u201c", "close quote": "\u201d", "end quote": "\u201d"},
    **{"open parenthesis": "(", "close parenthesis": ")", "open bracket": "(", "close bracket": ")"},
    **{"new line": "\n", "newline": "\n", "new paragraph": "\n\n"},
}
_MAX_COMMAND_WORDS = 3
# After these, "period" and "colon" are nouns.
_BEFORE_NOUN = word_set("a an the my your our their its each every")
_AFTER_NOUN = word_set("of cancer")
_STOPS = ",.?!:;"
_UNSPOKEN_STOPS = re.compile(rf"(?<![ap]\.m)[{_STOPS}]+\Z")
_SENTENCE_ENDS = (".", "?", "!", "\n", "\n\n")
_BRACKETS = ("\u201c", "(", "\u201d", ")")
_JOINS_NEXT = ("\u201c", "(", "-", "\n")
_JOINS_LAST = (*_STOPS, "\u201d", ")", "-", "\n")


def spoken_marks(words: Sequence[str]) -> list[Piece]:
    """Each command among the words, with its mark."""
    bare = [word.lower().strip(_STOPS) for word in words]
    marks: list[Piece] = []
    for start in range(len(bare)):
        if (marks and marks[-1].end > start) or (start and bare[start - 1] in _BEFORE_NOUN):
            continue
        for end in range(min(start + _MAX_COMMAND_WORDS, len(bare)), start, -1):
            mark = _COMMANDS.get(" ".join(bare[start:end]))
            if mark in (".", ":", "\u2013") and end - start == 1 and not _AFTER_NOUN.isdisjoint(bare[end : end + 1]):
                continue
            if mark:
                marks.append(Piece(start, end, mark))
                break
    return marks


def joined_with_marks(pieces: Sequence[Piece], marks: Sequence[Piece]) -> str:
    """The text with each mark in place of its command. A spoken mark replaces one that a model put there."""
    in_commands = {index for mark in marks for index in range(mark.first, mark.end)}
    kept = [piece for piece in pieces if not in_commands.issuperset(range(piece.first, piece.end))]
    text = ""
    last = "\n"  # the mark that the text ends in, if it was spoken
    starts_sentence = True
    for piece in sorted([*kept, *marks]):
        mark = piece.text if piece in marks else ""
        addition = piece.text
        if mark and mark[0] in _STOPS and not last:
            text = _UNSPOKEN_STOPS.sub("", text)
        if mark == "." and text.endswith("."):  # as after "p.m."
            addition = ""
        if not mark and starts_sentence and addition.islower():
            addition = addition[0].upper() + addition[1:]
        if not last.endswith(_JOINS_NEXT) and not mark.startswith(_JOINS_LAST):
            text += " "
        text += addition
        starts_sentence = mark in _SENTENCE_ENDS or (starts_sentence and mark in _BRACKETS)
        last = mark
    return text
