"""From a lattice to sentences, score parts and timed words."""

import math
from bisect import bisect_right

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.jit import with_fixed_types
from phonebeam.core.result import ScoreParts, ranking_by
from phonebeam.ctc.engines.readout.confidence import WordEvidence
from phonebeam.ctc.engines.readout.guess_list import GuessList
from phonebeam.ctc.engines.readout.search_result import Prefix, SearchResult
from phonebeam.ctc.engines.readout.word_writer import Choices, WordWriter
from phonebeam.ctc.kernel.lattice import Floats, Ints
from phonebeam.ctc.kernel.nbest import ListSettings
from phonebeam.ctc.kernel.records import GuessNode, LatticeNode
from phonebeam.ctc.kernel.sentence_table import TOTALS, SentenceList, add_totals, sentence_table
from phonebeam.ctc.kernel.word_evidence import word_evidence
from phonebeam.decoding.agreement import SCORE_SCALE
from phonebeam.options.ctc import Options
from phonebeam.vocabulary.lexicon import Pronunciations

_SPARE_SENTENCES = 4
# With log-add, a weak entry can still add to a good sentence. It is kept down to this share of the threshold.
_MARGIN_SHARE = 0.05

_sentence_table = with_fixed_types(sentence_table)


class Readout:
    """Reads one utterance's lattice, and keeps the early words of a long one once they have left it."""

    def __init__(self, writer: WordWriter, options: Options) -> None:
        self._writer = writer
        self._options = options
        self.most_listed = options.n_best
        unk_score = 0.0
        if options.unk_score > -math.inf:
            unk_score = options.unk_score
        self._weights = np.array([options.lm_weight, options.lm_weight, options.word_score, unk_score])
        self._frozen: list[WordEvidence] = []
        self._frozen_text = ""
        self._frozen_totals = np.zeros(TOTALS)

    def split_text(self, words: list[int], settled: int) -> tuple[str, str]:
        """The text that can no longer change, and the rest."""
        count = self._writer.final_count(words[:settled])
        return self._after_frozen(self._writer.words(words[:count])), " ".join(self._writer.words(words[count:]))

    def text_after(self, frame: int, lattice: NDArray[LatticeNode], nodes: Ints) -> str:
        """The words, frozen or among these nodes, that lie mostly after a frame."""
        first = bisect_right(self._frozen, 2 * frame, key=lambda word: word.start + word.end)
        later = lattice[nodes][lattice["start"][nodes] + lattice["end"][nodes] > 2 * frame]
        return " ".join([*(word.text for word in self._frozen[first:]), *self._writer.words(later["word"].tolist())])

    def terms(self, lattice: NDArray[LatticeNode], nodes: Ints) -> list[float]:
        """The parts of a score after the acoustic one, for the frozen words and these."""
        totals = self._frozen_totals.copy()
        add_totals(lattice, nodes, self._writer.unknown, totals)
        return list((totals * self._weights).tolist())

    def freeze(self, lattice: NDArray[LatticeNode], nodes: Ints, limit: int) -> int:
        """Take over up to `limit` of these word nodes. Returns the last one taken, or 0."""
        count = self._writer.final_count(lattice["word"][nodes[:limit]].tolist())
        words = self._timed_words(self._writer, lattice, int(nodes[-1]), nodes[:count], {})
        self._frozen += words
        self._frozen_text = self._after_frozen([word.text for word in words])
        add_totals(lattice, nodes[:count], self._writer.unknown, self._frozen_totals)
        return int(nodes[count - 1]) if count else 0

    def search_result(
        self, lattice: NDArray[LatticeNode], guesses: NDArray[GuessNode], end: int, score: float, promised: list[int]
    ) -> SearchResult:
        """The n-best sentences that end at node `end`. The first begins with the `promised` words."""
        options = self._options
        weights = self._weights
        wanted = self.most_listed + _SPARE_SENTENCES
        margin = 0.0
        if options.log_add:
            margin = _MARGIN_SHARE * options.beam_threshold
        capacity = max(2 * wanted, options.beam_size)
        settings = ListSettings(wanted, capacity, margin, options.log_add)
        table = _sentence_table(lattice, end, score, weights, self._frozen_totals, self._writer.unknown, settings)
        lattice, nodes, words, numbers = table

        texts = self._writer.sentences(words)
        if self._frozen:
            texts = [self._after_frozen([text]).rstrip() for text in texts]

        def keeps_stable_words(row: int) -> bool:
            return [word for word in words[row].tolist() if word >= 0][: len(promised)] == promised

        order = ranking_by(numbers[:, 0], texts)
        # Summing every alignment can, rarely, lift a sentence over one whose words were reported as stable.
        first = next((rank for rank, row in enumerate(order) if keeps_stable_words(row)), 0)
        order = order[first:][: self.most_listed]
        hypotheses = SentenceList([texts[row] for row in order], numbers.take(order, axis=0))
        writer = self._writer
        guess_list = None
        if words.max(initial=0) >= writer.first_letter:
            copied_guesses = guesses.copy()  # the workspace goes on to the next utterance
            writer = writer.reading(lambda: copied_guesses)
            rows = words.take(order, axis=0)
            guess_list = GuessList(writer, self._frozen_text, rows, hypotheses, options.lm_weight, self.most_listed)

        def nodes_and_choices(index: int) -> tuple[Ints, Choices]:
            if guess_list is None:
                return nodes[order[index]], {}
            sentence = guess_list.spelled(index)
            return nodes[order[sentence.row]], sentence.choices

        def words_of(index: int) -> tuple[WordEvidence, ...]:
            return (*self._frozen, *self._timed_words(writer, lattice, len(lattice) - 1, *nodes_and_choices(index)))

        def pronunciations_of(index: int) -> list[Pronunciations]:
            return [writer.pronunciations(word) for word in _word_ids(lattice, nodes_and_choices(index)[0])]

        def prefix_of(index: int, latest: int) -> Prefix:
            return _prefix(writer, lattice, *nodes_and_choices(index), latest, weights)

        result = SearchResult(guess_list or hypotheses, words_of, prefix_of=prefix_of)
        if self._frozen:  # their ids have left the lattice
            return result
        return result._replace(pronunciations_of=pronunciations_of)

    def _after_frozen(self, words: list[str]) -> str:
        if self._frozen_text:
            words = [self._frozen_text, *words]
        return " ".join(words)

    def _timed_words(
        self, writer: WordWriter, lattice: NDArray[LatticeNode], end: int, nodes: Ints, choices: Choices
    ) -> list[WordEvidence]:
        earliest = self._frozen[-1].end if self._frozen else 0
        rows = word_evidence(lattice, end, nodes, earliest, SCORE_SCALE).tolist()
        words = [WordEvidence(writer.word(word), *facts) for word, *facts in rows]
        return writer.merge([row[0] for row in rows], words, choices)


def _word_ids(lattice: NDArray[LatticeNode], nodes: Ints) -> list[int]:
    return [word for word in lattice["word"][nodes[nodes > 0]].tolist() if word >= 0]


def _prefix(
    writer: WordWriter, lattice: NDArray[LatticeNode], nodes: Ints, choices: Choices, latest: int, weights: Floats
) -> Prefix:
    """A sentence's words up to frame `latest`, cut where no phrase or spelled word could go on."""
    nodes = nodes[(nodes > 0) & (lattice["word"][nodes] >= 0)]
    ids = lattice["word"][nodes].tolist()
    ends = lattice["end"][nodes].tolist()
    count = next((index for index, end in enumerate(ends) if end > latest), len(ids))
    while not writer.can_cut(ids, count):
        count -= 1
    totals = np.zeros(TOTALS)
    add_totals(lattice, nodes[:count], writer.unknown, totals)
    return Prefix(
        words=len(" ".join(writer.words(ids[:count], choices)).split()),
        end=ends[count - 1] if count else 0,
        next_start=int(lattice["start"][nodes[count]]) if count < len(ids) else None,
        pronunciations=list(map(writer.pronunciations, ids[:count])),
        lm_words=list(map(writer.lm_word, ids[:count])),
        parts=ScoreParts(0.0, *(totals * weights).tolist()),
    )
