"""The tree of guessed words. It grows as units are heard, and an n-gram of units scores its nodes."""

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.dtypes import int64
from phonebeam.compiled.jit import compiled_in_place, inlined
from phonebeam.ctc.kernel.records import Beam, Guessing, GuessNode
from phonebeam.ctc.model.units import HASH_FACTOR


@inlined
def extended_guess(parent: int, unit: int, guessing: Guessing, beam: Beam) -> int:
    """The guess that extends `parent` by a unit. It is added to the tree if it is new."""
    prefix = beam.guesses[parent]
    index = int64(prefix.first_child)
    while index and beam.guesses[index].unit != unit:
        index = int64(beam.guesses[index].sibling)
    if not index:
        index = beam.progress[0].guesses
        beam.progress[0].guesses += 1
        child = beam.guesses[index]
        child.parent = parent
        child.unit = unit
        child.first_child = 0
        child.sibling = prefix.first_child
        child.hash = (prefix.hash + np.uint64(unit + 1)) * HASH_FACTOR
        child.score = prefix.score + guessing.weight * guessing.ngram[prefix.state, unit]
        child.state = (prefix.state * guessing.ngram.shape[1] + unit) % len(guessing.ngram)
        child.length = prefix.length + 1
        prefix.first_child = index
    return int(index)


@compiled_in_place
def keep_guesses(guesses: NDArray[GuessNode], moved: NDArray[np.int32]) -> int:
    """Keep the guesses that `moved` marks with 1, and their prefixes, and return their count.

    `moved` receives their new indices.
    """
    for index in range(len(guesses) - 1, 0, -1):
        moved[guesses[index].parent] |= moved[index]
    guesses[0].first_child = 0
    moved[0] = 0
    count = 1
    for index in range(1, len(guesses)):
        if moved[index]:
            guesses[count] = guesses[index]
            guess = guesses[count]
            guess.parent = moved[guess.parent]
            guess.first_child = 0
            guess.sibling = guesses[guess.parent].first_child
            guesses[guess.parent].first_child = count
            moved[index] = count
            count += 1
    return count
