"""The words that a search chose, with the capitals, punctuation and spacing of the model's likeliest tokens."""

from collections.abc import Container, Iterator
from itertools import pairwise
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from phonebeam.core.scripts import has_unspaced
from phonebeam.vocabulary.alphabet import FIXED_SPACE, Alphabet
from phonebeam.vocabulary.plain_text import plain_letter

_EXPECTED_EDITS = 8


class Letter(NamedTuple):
    """A letter, and the spaces and signs before it. One with no character ends a text."""

    gap: str
    character: str
    offset: int  # in the text that it came from
    is_fixed: bool = False  # it is part of a hotword, as the user wrote that
    heard_offset: int | None = None  # in the model's text, if it and the letter before are there too


def restored(text: str, heard: str, alphabet: Alphabet, hotwords: Container[str]) -> list[Letter]:
    """The letters of `text` in the form of `heard`. Where the two have the same letters, that spells `heard` itself."""
    ours = _letters(text, hotwords)
    theirs = _letters(heard.lower() if alphabet.is_upper else heard, ())
    counterparts = _counterparts(ours, theirs, alphabet)
    matches = [
        is_paired and _plain(ours[index]) == _plain(letter)
        for (index, is_paired), letter in zip(counterparts, theirs, strict=True)
    ]
    letters = [_without_form(ours, index, alphabet) for index in range(len(ours))]
    for their_index, (letter, (index, is_paired)) in enumerate(zip(theirs, counterparts, strict=True)):
        is_exact = matches[their_index]
        if their_index:
            is_exact = is_exact and matches[their_index - 1] and counterparts[their_index - 1][0] == index - 1
        if is_exact:
            letters[index] = letters[index]._replace(heard_offset=letter.offset)
        if is_paired and not ours[index].is_fixed:
            letters[index] = _cased(letters[index], letter, alphabet)
        target = _gap_index(ours, index, letter, their_index, is_exact)
        if target is not None:
            gap = _gap(letters, target, letter.gap, is_exact, alphabet)
            letters[target] = letters[target]._replace(gap=gap)
    letters[0] = letters[0]._replace(gap=letters[0].gap.lstrip())
    letters[-1] = letters[-1]._replace(gap=letters[-1].gap.rstrip())
    return letters


def joined(letters: list[Letter]) -> str:
    return "".join(letter.gap + letter.character for letter in letters)


def _letters(text: str, hotwords: Container[str]) -> list[Letter]:
    letters = []
    gap = ""
    start = 0
    for word in text.split(" "):
        is_fixed = word in hotwords and not (word.isalnum() and word == word.lower())
        for offset, character in enumerate(word, start):
            if is_fixed or plain_letter(character):
                letters.append(Letter(gap, character, offset, is_fixed))
                gap = ""
            else:
                gap += character
        gap += " "
        start += len(word) + 1
    return [*letters, Letter(gap[:-1], "", len(text))]


def _plain(letter: Letter) -> str:
    return letter.character and (plain_letter(letter.character) or letter.character)


def _counterparts(ours: list[Letter], theirs: list[Letter], alphabet: Alphabet) -> list[tuple[int, bool]]:
    """For each of their letters: ours that stands for it, or else the next one; and whether it is the former."""
    our_symbols, our_indices = _symbols(ours, alphabet)
    their_symbols, their_indices = _symbols(theirs, alphabet)
    counterparts = [(len(ours) - 1, True)] * len(theirs)
    for position, our_position, is_paired in _alignment(their_symbols, our_symbols):
        counterparts[their_indices[position]] = (our_indices[our_position], is_paired)
    return counterparts


def _alignment(theirs: str, ours: str) -> Iterator[tuple[int, int, bool]]:
    """Each position of theirs with ours, and whether ours is a letter that stands for it.

    How ties break depends on the whole of both texts. So each stretch between shared word edges is aligned again by
    itself, which gives a stream's first words the form that they will have in the end.
    """
    cuts = [(0, 0)]
    for block in Levenshtein.editops(theirs, ours, score_hint=_EXPECTED_EDITS).as_matching_blocks():
        edges = [step for step in range(1, block.size - 1) if _is_edge(theirs[block.a + step])]
        cuts += [(block.a + step, block.b + step) for step in edges[:1] + edges[1:][-1:]]
    for (start, our_start), (end, our_end) in pairwise([*cuts, (len(theirs), len(ours))]):
        for run in Levenshtein.opcodes(theirs[start:end], ours[our_start:our_end]):
            for step, position in enumerate(range(run.src_start, run.src_end), run.dest_start):
                our_position = our_start + min(step, run.dest_end)
                yield start + position, our_position, step < run.dest_end and ours[our_position] != " "


def _is_edge(symbol: str) -> bool:
    return symbol == " " or has_unspaced(symbol)


def _symbols(letters: list[Letter], alphabet: Alphabet) -> tuple[str, list[int]]:
    """What is aligned, and the letter that each symbol belongs to. Word edges keep the alignment in step."""
    symbols = []
    indices = []
    for index, letter in enumerate(letters[:-1]):
        if index and letter.gap and _has_spaces(letters, index, alphabet):
            symbols.append(" ")
            indices.append(index)
        symbols.append(_plain(letter))
        indices.append(index)
    return "".join(symbols), [*indices, len(letters) - 1]


def _has_spaces(letters: list[Letter], index: int, alphabet: Alphabet) -> bool:
    """Whether a word that begins at this letter would have a space before it."""
    if alphabet.has_unspaced and not alphabet.has_spaces:
        return False
    return not has_unspaced(letters[index - 1].character + letters[index].character)


def _without_form(letters: list[Letter], index: int, alphabet: Alphabet) -> Letter:
    """A letter without what only the LM wrote: its capital, and signs at a word's edge."""
    letter = letters[index]
    gap = letter.gap
    if index in (0, len(letters) - 1) or not _has_spaces(letters, index, alphabet):
        gap = ""
    elif " " in gap:
        gap = " "
    if alphabet.has_case and not letter.is_fixed:
        return letter._replace(gap=gap, character=letter.character.lower())
    return letter._replace(gap=gap)


def _cased(letter: Letter, heard: Letter, alphabet: Alphabet) -> Letter:
    if letter.character.isupper() and not alphabet.has_case:  # the known words are in capitals
        return letter
    if _plain(letter) == _plain(heard):
        return letter._replace(character=heard.character)
    if heard.character.isupper():
        return letter._replace(character=letter.character.upper()[0])
    return letter


def _gap_index(ours: list[Letter], index: int, heard: Letter, their_index: int, is_exact: bool) -> int | None:
    """Our letter that gets the gap before a heard one. Beside changed letters, a space goes to a word's edge."""
    last = len(ours) - 1
    if their_index == 0:
        return 0
    if not heard.character:
        return last
    if not is_exact and heard.gap != "".join(heard.gap.split()) and not has_unspaced(ours[index].character):
        earlier = index
        while earlier > 0 and not ours[earlier].gap:
            earlier -= 1
        later = next((later for later in range(index, last) if ours[later].gap), last)
        index = later if earlier == 0 or later - index <= index - earlier else earlier
    is_inside_hotword = ours[index].is_fixed and ours[index - 1].is_fixed and not ours[index].gap
    if index == 0 or is_inside_hotword:
        return None
    return index


def _gap(letters: list[Letter], index: int, heard: str, is_exact: bool, alphabet: Alphabet) -> str:
    """The model decides on signs, and on spaces in a script that needs none. The search decides on other spaces."""
    gap = letters[index].gap
    if heard.strip(" "):
        if index and letters[index - 1].is_fixed:
            heard = heard.removeprefix(letters[index - 1].character)
        if letters[index].is_fixed:
            heard = heard.removesuffix(letters[index].character)
        if gap == " " and not is_exact and heard in tuple(",;:?!"):
            heard += " "
        return " ".join(f"|{heard.replace(FIXED_SPACE, ' ')}|".split())[1:-1]
    if is_exact and (not _has_spaces(letters, index, alphabet) or (gap.strip() and not heard)):
        return heard[:1]
    return gap
