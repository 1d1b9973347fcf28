"""From the word nodes of a lattice to text, score parts and timed words."""

import math
from bisect import bisect_right

import numpy as np
from numpy.typing import NDArray

from phonebeam.ctc.engines.readout.confidence import WordEvidence
from phonebeam.ctc.engines.readout.word_writer import Choices, WordWriter
from phonebeam.ctc.kernel.lattice import Ints
from phonebeam.ctc.kernel.records import LatticeNode
from phonebeam.ctc.kernel.sentence_table import TOTALS, add_totals
from phonebeam.ctc.kernel.word_evidence import word_evidence
from phonebeam.decoding.agreement import SCORE_SCALE
from phonebeam.options.ctc import Options


class Readout:
    """Reads one utterance's lattice, and keeps the early words of a long one once they have left it."""

    def __init__(self, writer: WordWriter, options: Options) -> None:
        self.writer = writer
        unk_score = 0.0
        if options.unk_score > -math.inf:
            unk_score = options.unk_score
        self.weights = np.array([options.lm_weight, options.lm_weight, options.word_score, unk_score])
        self.frozen: list[WordEvidence] = []
        self.frozen_text = ""
        self.frozen_totals = np.zeros(TOTALS)
        self._stable_ids: list[int] = []  # after the frozen words
        self._stable_texts: list[str] = []

    def split_text(self, words: list[int], settled: int) -> tuple[str, str]:
        """The text that can no longer change, and the rest."""
        # Each chunk asks, so a stable word is written only once.
        first = len(self._stable_ids)
        if self._stable_ids != words[: min(first, settled)]:  # some have been frozen, or guesses have new ids
            first = 0
            self._stable_texts = []
        count = first + self.writer.final_count(words[first:settled])
        self._stable_ids = words[:count]
        self._stable_texts += self.writer.words(words[first:count])
        return self.after_frozen(self._stable_texts), " ".join(self.writer.words(words[count:]))

    def text_after(self, frame: int, lattice: NDArray[LatticeNode], nodes: Ints) -> str:
        """The words, frozen or among these nodes, that lie mostly after a frame."""
        first = bisect_right(self.frozen, 2 * frame, key=lambda word: word.start + word.end)
        later = lattice[nodes][lattice["start"][nodes] + lattice["end"][nodes] > 2 * frame]
        return " ".join([*(word.text for word in self.frozen[first:]), *self.writer.words(later["word"].tolist())])

    def terms(self, lattice: NDArray[LatticeNode], nodes: Ints) -> list[float]:
        """The parts of a score after the acoustic one, for the frozen words and these."""
        totals = self.frozen_totals.copy()
        add_totals(lattice, nodes, self.writer.unknown, totals)
        return list((totals * self.weights).tolist())

    def freeze(self, lattice: NDArray[LatticeNode], nodes: Ints, limit: int) -> int:
        """Take over up to `limit` of these word nodes. Returns the last one taken, or 0."""
        count = self.writer.final_count(lattice["word"][nodes[:limit]].tolist())
        words = self.timed_words(lattice, int(nodes[-1]), nodes[:count], {})
        self.frozen += words
        self.frozen_text = self.after_frozen([word.text for word in words])
        add_totals(lattice, nodes[:count], self.writer.unknown, self.frozen_totals)
        return int(nodes[count - 1]) if count else 0

    def after_frozen(self, words: list[str]) -> str:
        if self.frozen_text:
            words = [self.frozen_text, *words]
        return " ".join(words)

    def timed_words(self, lattice: NDArray[LatticeNode], end: int, nodes: Ints, choices: Choices) -> list[WordEvidence]:
        earliest = self.frozen[-1].end if self.frozen else 0
        rows = word_evidence(lattice, end, nodes, earliest, SCORE_SCALE).tolist()
        words = [WordEvidence(self.writer.word(word), *facts) for word, *facts in rows]
        return self.writer.merge([row[0] for row in rows], words, choices)
