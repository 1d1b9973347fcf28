"""The transducer's sentence: its written words, their spoken words, and their frames."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from phonebeam.core.result import Word
from phonebeam.text.normalising import spoken_words


class WrittenWord(NamedTuple):
    """Text that is said as the spoken words from `first` up to `end`. It begins at an encoder frame."""

    text: str
    first: int
    end: int
    frame: int


def written_words(words: Sequence[Word]) -> tuple[list[WrittenWord], tuple[str, ...]]:
    """Return the transducer's words, and how they are said. Those that are only said together become one."""
    spoken = spoken_words(" ".join(word.text for word in words))
    alone = [spoken_words(word.text) for word in words]
    # "March 22" and "$5 million" are not said as their parts are.
    matches = Levenshtein.editops([word for part in alone for word in part], spoken).as_matching_blocks()
    positions = {block.a + step: block.b + step for block in matches for step in range(block.size)}
    starts = {0: 0}  # by spoken word, the written word that begins with it
    for index, count in enumerate(accumulate(map(len, alone[:-1])), 1):
        if alone[index] and count in positions and positions.get(count - 1) == positions[count] - 1:
            starts[positions[count]] = index
    bounds = pairwise([*starts.items(), (len(spoken), len(words))])
    written = [
        WrittenWord(" ".join(word.text for word in words[index:next_index]), first, end, words[index].start)
        for (first, index), (end, next_index) in bounds
    ]
    return written, tuple(spoken)
