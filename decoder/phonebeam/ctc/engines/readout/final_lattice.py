"""From the lattice of a finished search to its sentences. Each is worked out only when it is asked for."""

from typing import cast

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.jit import NONE, with_fixed_types
from phonebeam.core.result import ScoreParts, ranking_by
from phonebeam.ctc.engines.readout.confidence import WordEvidence
from phonebeam.ctc.engines.readout.guess_list import GuessList
from phonebeam.ctc.engines.readout.readout import Readout
from phonebeam.ctc.engines.readout.search_result import Prefix, SearchResult
from phonebeam.ctc.engines.readout.word_writer import Choices
from phonebeam.ctc.kernel.lattice import Floats, Ints, leading_to
from phonebeam.ctc.kernel.nbest import ListSettings
from phonebeam.ctc.kernel.records import LatticeNode
from phonebeam.ctc.kernel.sentence_table import TOTALS, SentenceList, add_totals, sentence_table
from phonebeam.options.ctc import Options
from phonebeam.vocabulary.lexicon import Pronunciations

_SPARE_SENTENCES = 4
# With log-add, a weak entry can still add to a good sentence. It is kept down to this share of the threshold.
_MARGIN_SHARE = 0.05
# A list of two lacks more such entries than a long one. With this margin, they cannot make up for this lead.
_SHORT_LIST_MARGIN = 7.0
_CLEAR_LEAD = 0.3
_NEGLIGIBLE_GAP = 20.0

_sentence_table = with_fixed_types(sentence_table)


class FinalLattice:
    """The paths that reach a search's end. It shares no memory with the search."""

    def __init__(
        self,
        lattice: NDArray[LatticeNode],
        score: float,
        readout: Readout,
        options: Options,
        n_best: int,
        promised: list[int],
        notices: tuple[str, ...],
    ) -> None:
        """The best path has `score`, and ends at the last node. The first sentence begins with the `promised` ids."""
        self._lattice = lattice
        self._score = score
        self._readout = readout
        self._writer = readout.writer
        self._options = options
        self._n_best = n_best
        self._promised = promised
        self._notices = notices
        self._search_result: SearchResult | None = None

    def best_text(self) -> str:
        """The text of the first sentence of `search_result`, which is mostly found without the others."""
        _, words, numbers = self._rows(self._lattice, 2, _SHORT_LIST_MARGIN)
        scores = numbers[:, 0].tolist()
        row = scores.index(max(scores))
        ids = words[row].tolist()
        is_close = len(scores) > 1 and abs(scores[0] - scores[1]) < _CLEAR_LEAD
        if is_close or not self._keeps_promise(ids):
            return self.search_result().hypotheses[0].text
        self._promised = [word for word in ids if word != NONE]
        return self._readout.after_frozen(self._writer.words([word for word in ids if word >= 0]))

    def search_result(self) -> SearchResult:
        if self._search_result is None:
            self._search_result = self._list_sentences()
        return self._search_result

    def _list_sentences(self) -> SearchResult:
        readout = self._readout
        writer = self._writer
        lattice = self._lattice
        nodes, words, numbers = self._rows(lattice, self._n_best + _SPARE_SENTENCES, 0.0)
        # Summing every alignment can, rarely, lift other sentences over those whose words were reported as stable.
        if not any(self._keeps_promise(row.tolist()) for row in words):
            lattice = _beginning_with(self._promised, lattice)
            nodes, words, numbers = self._rows(lattice, self._n_best + _SPARE_SENTENCES, 0.0)
        texts = writer.sentences(words)
        if readout.frozen:
            texts = [readout.after_frozen([text]).rstrip() for text in texts]
        order = ranking_by(numbers[:, 0], texts)
        first = next((rank for rank, row in enumerate(order) if self._keeps_promise(words[row].tolist())), 0)
        order = order[first:][: self._n_best]
        hypotheses = SentenceList([texts[row] for row in order], numbers.take(order, axis=0))
        guess_list = None
        if words.max(initial=0) >= writer.first_letter:
            rows = words.take(order, axis=0)
            guess_list = GuessList(writer, readout.frozen_text, rows, hypotheses, self._options.lm_weight, self._n_best)

        pronunciations: dict[int, Pronunciations] = {}  # most words are in many sentences

        def nodes_and_choices(index: int) -> tuple[Ints, Choices]:
            if guess_list is None:
                return nodes[order[index]], {}
            sentence = guess_list.spelled(index)
            return nodes[order[sentence.row]], sentence.choices

        def words_of(index: int) -> tuple[WordEvidence, ...]:
            return (*readout.frozen, *readout.timed_words(lattice, len(lattice) - 1, *nodes_and_choices(index)))

        def pronunciations_of(index: int) -> list[Pronunciations]:
            ids = lattice["word"][_word_nodes(lattice, nodes_and_choices(index)[0])].tolist()
            pronunciations.update((word, writer.pronunciations(word)) for word in ids if word not in pronunciations)
            return [pronunciations[word] for word in ids]

        def prefix_of(index: int, latest: int) -> Prefix:
            return _prefix(readout, lattice, *nodes_and_choices(index), latest)

        result = SearchResult(guess_list or hypotheses, words_of, self._notices, prefix_of=prefix_of)
        if readout.frozen:  # their ids have left the lattice
            return result
        return result._replace(pronunciations_of=pronunciations_of)

    def _rows(self, lattice: NDArray[LatticeNode], wanted: int, margin: float) -> tuple[Ints, Ints, Floats]:
        options = self._options
        readout = self._readout
        if options.log_add:
            margin = max(margin, _MARGIN_SHARE * options.beam_threshold)
        settings = ListSettings(wanted, max(2 * wanted, options.beam_size), margin, options.log_add)
        unknown = self._writer.unknown
        table = _sentence_table(lattice, self._score, readout.weights, readout.frozen_totals, unknown, settings)
        return cast(tuple[Ints, Ints, Floats], table)

    def _keeps_promise(self, ids: list[int]) -> bool:
        return [word for word in ids if word != NONE][: len(self._promised)] == self._promised


def _beginning_with(ids: list[int], lattice: NDArray[LatticeNode]) -> NDArray[LatticeNode]:
    """A copy without the rivals that lead to other first words than these, which its best path has."""
    lattice = lattice.copy()
    matched = [0]  # by node, the count of these words that its best sentence begins with; or NONE, if it has others
    for node in lattice[1:]:
        parent = node["parent"]
        rival = node["rival"]
        count = matched[parent]
        if rival != NONE:
            if matched[rival] != count:
                node["rival"] = parent
                node["gap"] = _NEGLIGIBLE_GAP
        elif 0 <= count < len(ids):
            count = count + 1 if node["word"] == ids[count] else NONE
        matched.append(count)
    return leading_to(lattice, len(lattice) - 1)


def _word_nodes(lattice: NDArray[LatticeNode], nodes: Ints) -> Ints:
    return np.asarray(nodes[(nodes > 0) & (lattice["word"][nodes] >= 0)])


def _prefix(readout: Readout, lattice: NDArray[LatticeNode], nodes: Ints, choices: Choices, latest: int) -> Prefix:
    """A sentence's words up to frame `latest`, cut where no phrase or spelled word could go on."""
    writer = readout.writer
    nodes = _word_nodes(lattice, nodes)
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
        parts=ScoreParts(0.0, *(totals * readout.weights).tolist()),
    )
