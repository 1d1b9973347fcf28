"""Letters that were said one by one, written as an acronym."""

from collections.abc import Sequence
from itertools import groupby
from string import ascii_lowercase

from phonebeam.text.number_runs import NUMBER_WORDS, Run
from phonebeam.text.pieces import Piece
from phonebeam.text.word_classes import DETERMINERS, EDGE, word_set

_LETTERS = frozenset(ascii_lowercase)
_ALSO_WORDS = ("a", "i")
_BEFORE_NOUN = DETERMINERS - {"this", "that", "her"}
_NEVER_AFTER_WORD = {EDGE} | word_set("is has and or but of in on at for to with the")
_UNITS = word_set("mg ml kg cc km cm mm")


def acronyms(words: Sequence[str]) -> list[Piece]:
    """An "a" or "i" at either end of the letters stays a word wherever it can be one, as in "a CT scan"."""
    pieces = []
    for is_letter, group in groupby(range(len(words)), lambda index: words[index] in _LETTERS):
        if not is_letter:
            continue
        indices = list(group)
        run = Run(words, indices[0], indices[-1] + 1)
        is_alphabet = len(run.words) > 2 and "".join(run.words) in ascii_lowercase
        follows_preposition = run.before() in ("in", "of") and run.words[0] == "i"
        if run.words[0] in _ALSO_WORDS and not (run.before() in _BEFORE_NOUN or follows_preposition or is_alphabet):
            run = run.cut(1)[1]
        if run.words and run.words[-1] in _ALSO_WORDS and run.after() not in _NEVER_AFTER_WORD:
            run = run.cut(len(run.words) - 1)[0]
        letters = "".join(run.words)
        is_stammer = len(letters) > 1 and len(set(letters)) == 1 and letters != "www"
        if letters and letters not in _ALSO_WORDS and not is_stammer:
            is_unit = letters in _UNITS and run.before() in NUMBER_WORDS
            pieces.append(Piece(run.start, run.end, letters if is_unit else letters.upper()))
    return pieces
