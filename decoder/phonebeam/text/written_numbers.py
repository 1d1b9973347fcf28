"""The numbers of a spoken English sentence as people write them.

A run of number words gets digits only if all of it has one clear reading, and the digits read back as those words.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from phonebeam.text.amounts import amount, rank
from phonebeam.text.codes import code
from phonebeam.text.dates_and_times import date, time_of_day, year
from phonebeam.text.number_names import SCALES
from phonebeam.text.number_runs import NUMBER_WORDS, Run, cardinal, number_runs
from phonebeam.text.pieces import Piece
from phonebeam.text.reading_back import reads_as
from phonebeam.text.word_classes import word_set

# Two numbers with only this between them are written alike: ranges, ratios and self-corrections.
_LINKS = word_set("to or through over by past no sorry not plus minus times foot feet") | {"out of", "i mean"}


def written_numbers(words: Sequence[str]) -> list[Piece]:
    """The pieces to write in place of some of the words. A number word with a capital is part of a name."""
    if NUMBER_WORDS.isdisjoint(words):
        return []
    sentence = [word.lower() for word in words]
    chains: list[list[Run]] = []
    for run in number_runs(sentence):
        if chains and _are_linked(chains[-1][-1], run):
            chains[-1].append(run)
        else:
            chains.append([run])
    pieces: list[Piece] = []
    for chain in chains:
        is_taken = pieces and pieces[-1].end > chain[0].start  # as the cents of an amount
        if not is_taken and all(run.words == list(words[run.start : run.end]) for run in chain):
            pieces += _chain_pieces(chain, pieces[-1] if pieces else None)
    return pieces


def _are_linked(first: Run, second: Run) -> bool:
    between = " ".join(first.sentence[first.end : second.start])
    if second.words == ["one"] and (between == "no" or second.after() == "of"):
        return False
    return between in _LINKS or (between == "and" and first.before() == "between")


def _chain_pieces(chain: Sequence[Run], previous: Piece | None) -> list[Piece]:
    if any(_shares_scale(first, second) for first, second in pairwise(chain)):
        return []
    written: list[list[Piece]] = []
    for run in chain:
        written.append(_run_pieces(run, previous, is_in_range=len(chain) > 1))
        previous = written[-1][-1] if written[-1] else None
    if len(chain) > 1:
        is_clock = chain[0].after() in ("past", "to") and (cardinal(chain[1].words) or 60) <= 12
        is_clock = is_clock and (cardinal(chain[0].words) or 0) > 12  # "twenty past five"
        needs_digits = any(_run_pieces(run, None, is_in_range=False) for run in chain)
        if is_clock or not needs_digits or not all(written):
            return written[0] if date(chain[0]) else []
    return [piece for pieces in written for piece in pieces]


def _shares_scale(first: Run, second: Run) -> bool:
    """As in "two or three hundred", which is not "2 or 300"."""
    if second.words[-1] not in SCALES or first.words[-1] == second.words[-1]:
        return False
    return (cardinal(first.words) or 0) < (cardinal(second.words[:-1]) or 0)


def _run_pieces(run: Run, previous: Piece | None, is_in_range: bool) -> list[Piece]:
    last = previous.text if previous and previous.end == run.start - 1 else ""
    pieces = (
        date(run)
        or year(run, follows_year=bool(re.fullmatch(r"\d{4}", last)))
        or time_of_day(run, follows_time=bool(re.fullmatch(r"\d+(:\d\d)?|[ap]\.m\.", last)))
        or code(run)
        or rank(run)
        or amount(run, is_in_range)
    )
    if pieces and _reads_back(pieces, run.sentence):
        return pieces
    return []


def _reads_back(pieces: Sequence[Piece], sentence: Sequence[str]) -> bool:
    start = pieces[0].first
    if len(pieces) > 1 and pieces[0].end < pieces[1].first:  # "the 4th of July"
        return reads_as(pieces[0].text, sentence[start : pieces[0].end])
    return reads_as(" ".join(piece.text for piece in pieces), sentence[start : pieces[-1].end])
