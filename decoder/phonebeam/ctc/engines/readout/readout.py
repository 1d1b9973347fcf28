"""From a lattice to sentences, score parts and timed words."""

import math
from bisect import bisect_right

import numpy as np

from phonebeam.compiled.jit import Records, with_fixed_types
from phonebeam.core.result import ScoreParts, ranking_by
from phonebeam.ctc.engines.readout.confidence import WordEvidence
from phonebeam.ctc.engines.readout.guess_list import GuessList
from phonebeam.ctc.engines.readout.search_result import Prefix, SearchResult
from phonebeam.ctc.engines.readout.word_writer import Choices, WordWriter
from phonebeam.ctc.kernel.lattice import Floats, Ints
from phonebeam.ctc.kernel.nbest import ListSettings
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
        self._writer, self._options = writer, options
        self.most_listed = options.n_best
        unk_score = options.unk_score if options.unk_score > -math.inf else 0.0
        self._weights = np.array([options.lm_weight, options.lm_weight, options.word_score, unk_score])
        self._frozen: list[WordEvidence] = []
        self._frozen_text = ""
        self._frozen_totals = np.zeros(TOTALS)

    def split_text(self, words: list[int], settled: int) -> tuple[str, str]:
        """The text that can no longer change, and the rest."""
        count = self._writer.final_count(words[:settled])
        return self._after_frozen(self._writer.words(words[:count])), " ".join(self._writer.words(words[count:]))

    def text_after(self, frame: int, lattice: Records, nodes: Ints) -> str:
        """The words, frozen or among these nodes, that lie mostly after a frame."""
        first = bisect_right(self._frozen, 2 * frame, key=lambda word: word.start + word.end)
        later = lattice[nodes][lattice["start"][nodes] + lattice["end"][nodes] > 2 * frame]
        return " ".join([*(word.text for word in self._frozen[first:]), *self._writer.words(later["word"].tolist())])

    def terms(self, lattice: Records, nodes: Ints) -> list[float]:
        """The parts of a score after the acoustic one, for the frozen words and these."""
        totals = self._frozen_totals.copy()
        add_totals(lattice, nodes, self._writer.unknown, totals)
        return list((totals * self._weights).tolist())

    def freeze(self, lattice: Records, nodes: Ints, limit: int) -> int:
        """Take over up to `limit` of these word nodes. Returns the last one taken, or 0."""
        count = self._writer.final_count(lattice["word"][nodes[:limit]].tolist())
        words = self._timed_words(self._writer, lattice, int(nodes[-1]), nodes[:count], {})
        self._frozen += words
        self._frozen_text = self._after_frozen([word.text for word in words])
        add_totals(lattice, nodes[:count], self._writer.unknown, self._frozen_totals)
        return int(nodes[count - 1]) if count else 0

    def found(self, lattice: Records, guesses: Records, end: int, score: float, promised: list[int]) -> SearchResult:
        """The n-best sentences that end at node `end`. The first begins with the `promised` words."""
        options, weights = self._options, self._weights
        wanted = self.most_listed + _SPARE_SENTENCES
        margin = _MARGIN_SHARE * options.beam_threshold if options.log_add else 0.0
        capacity = max(2 * wanted, options.beam_size)
        settings = ListSettings(wanted, capacity, margin, options.log_add)
        table = _sentence_table(lattice, end, score, weights, self._frozen_totals, self._writer.unknown, settings)
        lattice, nodes, words, numbers = table

        texts = self._writer.sentences(words)
        if self._frozen:
            texts = [self._after_frozen([text]).rstrip() for text in texts]

        def keeps_promise(row: int) -> bool:
            return [word for word in words[row].tolist() if word >= 0][: len(promised)] == promised

        order = ranking_by(numbers[:, 0], texts)
        # Summing every alignment can, rarely, lift a sentence over one whose words were reported as stable.
        first = next((place for place, row in enumerate(order) if keeps_promise(row)), 0)
        order = order[first:][: self.most_listed]
        listed = SentenceList([texts[row] for row in order], numbers.take(order, axis=0))
        writer, guess_list = self._writer, None
        if words.max(initial=0) >= writer.first_letter:
            own_guesses = guesses.copy()  # the workspace goes on to the next utterance
            writer = writer.reading(lambda: own_guesses)
            rows = words.take(order, axis=0), listed
            guess_list = GuessList(writer, self._frozen_text, *rows, options.lm_weight, self.most_listed)

        def chosen(place: int) -> tuple[Ints, Choices]:
            row, choices = guess_list.spelled(place)[1:] if guess_list else (place, {})
            return nodes[order[row]], choices

        def words_of(place: int) -> tuple[WordEvidence, ...]:
            return (*self._frozen, *self._timed_words(writer, lattice, len(lattice) - 1, *chosen(place)))

        def pronunciations_of(place: int) -> list[Pronunciations]:
            return [writer.said(word) for word in _word_ids(lattice, chosen(place)[0])]

        def prefix_of(place: int, latest: int) -> Prefix:
            return _beginning(writer, lattice, *chosen(place), latest, weights)

        return SearchResult(guess_list or listed, words_of, (), None if self._frozen else pronunciations_of, prefix_of)

    def _after_frozen(self, words: list[str]) -> str:
        return " ".join([self._frozen_text, *words] if self._frozen_text else words)

    def _timed_words(
        self, writer: WordWriter, lattice: Records, end: int, nodes: Ints, choices: Choices
    ) -> list[WordEvidence]:
        earliest = self._frozen[-1].end if self._frozen else 0
        rows = word_evidence(lattice, end, nodes, earliest, SCORE_SCALE).tolist()
        words = [WordEvidence(writer.word(word), *facts) for word, *facts in rows]
        return writer.merge([row[0] for row in rows], words, choices)


def _word_ids(lattice: Records, nodes: Ints) -> list[int]:
    return [word for word in lattice["word"][nodes[nodes > 0]].tolist() if word >= 0]


def _beginning(
    writer: WordWriter, lattice: Records, nodes: Ints, choices: Choices, latest: int, weights: Floats
) -> Prefix:
    nodes = nodes[(nodes > 0) & (lattice["word"][nodes] >= 0)]
    ids, ends = lattice["word"][nodes].tolist(), lattice["end"][nodes].tolist()
    count = next((place for place, end in enumerate(ends) if end > latest), len(ids))
    while not writer.can_cut(ids, count):
        count -= 1
    totals = np.zeros(TOTALS)
    add_totals(lattice, nodes[:count], writer.unknown, totals)
    return Prefix(
        words=len(" ".join(writer.words(ids[:count], choices)).split()),
        end=ends[count - 1] if count else 0,
        next_start=int(lattice["start"][nodes[count]]) if count < len(ids) else None,
        said=list(map(writer.said, ids[:count])),
        lm_words=list(map(writer.lm_word, ids[:count])),
        parts=ScoreParts(0.0, *(totals * weights).tolist()),
    )
