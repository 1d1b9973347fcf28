"""The built-in engine: the Python side of the compiled search."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.jit import NONE, with_fixed_types
from phonebeam.core.result import Partial, ScoreParts
from phonebeam.ctc.engines.aligner import Aligner
from phonebeam.ctc.engines.graph.overlay import build_graph
from phonebeam.ctc.engines.graph.trie import Trie, lexicon_trie
from phonebeam.ctc.engines.protocols import Vocabulary
from phonebeam.ctc.engines.readout.final_lattice import FinalLattice
from phonebeam.ctc.engines.readout.readout import Readout
from phonebeam.ctc.engines.readout.search_result import SearchResult
from phonebeam.ctc.engines.readout.word_writer import WordWriter
from phonebeam.ctc.engines.workspace import Workspace
from phonebeam.ctc.inputs.emissions import Emissions
from phonebeam.ctc.kernel import frame_loop as kernel
from phonebeam.ctc.kernel.graph import word_in_progress
from phonebeam.ctc.kernel.lattice import Ints, best_words, compact, leading_to, live_histories
from phonebeam.ctc.kernel.records import UNSETTLED, BeamHypothesis, Graph, SearchSettings
from phonebeam.ctc.model.hotwords import HotwordSet
from phonebeam.ctc.model.model import Model
from phonebeam.ngram.scorer import START_STATE
from phonebeam.options.ctc import Options

_IDLE_WORKSPACES = 4
_COMPACTION_INTERVAL = 512  # frames; counted from the utterance's start, so that chunking changes nothing
_OPEN_WORDS = 50  # in a long utterance, at least this many settled words keep their alternatives
_QUIET_FRAMES = 5  # without a new token, after which a word may be over though no silence has come
_HOTWORD_BEAM_FACTOR = 1.5  # a wider beam, so that hotwords' hypotheses do not push out what was said
# No silence shows which pieces spell known words, so this limits every bonus, even against a misspelling.
_CLEAR_PIECE_MISMATCH = 6.0
_LATTICE_NODES = 100_000
_LATTICE_NODES_PER_HYPOTHESIS = 100

_NO_SILENCE_MISSING = np.full(2, -np.inf, np.float32)
_CUT_OFF = "The frames end inside a word, which is left out."

_advance = with_fixed_types(kernel.advance)


class NumbaEngine:
    notices: tuple[str, ...] = ()
    max_frames = 2_000_000_000  # times are 32-bit
    releases_gil = True

    def __init__(self, model: Model, options: Options, trie: Trie | None = None) -> None:
        tokens = model.tokens
        self.model = model
        self.options = options
        self.aligner = Aligner(model)
        self.trie = trie or lexicon_trie(model)
        clear_mismatch = options.clear_mismatch
        if model.units.letters:
            clear_mismatch = max(clear_mismatch, _CLEAR_PIECE_MISMATCH)
        self.settings = SearchSettings(
            token_count=len(tokens),
            blank=tokens.blank,
            silence=NONE if tokens.silence is None else tokens.silence,
            beam_size=options.beam_size,
            beam_threshold=options.beam_threshold,
            token_beam_size=options.token_beam_size,
            lm_weight=options.lm_weight,
            word_score=options.word_score,
            unk_score=options.unk_score,
            clear_mismatch=clear_mismatch,
            log_add=options.log_add,
            asks_python=model.ngram.has_hash_binary,
        )
        # One free silence completes a last word that has none. The last frame only marks the sentence's end.
        self.closing_frames = np.full((1 if tokens.silence is None else 2, len(tokens)), -np.inf, np.float32)
        if tokens.silence is not None:
            self.closing_frames[0, tokens.silence] = 0
        self.idle: deque[Workspace] = deque(maxlen=_IDLE_WORKSPACES)

    def __reduce__(self) -> tuple[type, tuple[Model, Options]]:
        return type(self), (self.model, self.options)

    def with_options(self, options: Options) -> "NumbaEngine":
        return NumbaEngine(self.model, options, self.trie)

    def warm_up(self, vocabulary: Vocabulary) -> None:
        search = self.start(vocabulary, reports_stable=True)
        search.warm_up()
        search.finish(0.0)

    def check(self, hotwords: HotwordSet) -> None:
        """It takes any."""

    def prepare(self, hotwords: HotwordSet) -> Vocabulary:
        graph = build_graph(self.model, self.trie, hotwords, self.options)
        return Vocabulary(hotwords, WordWriter(self.model, hotwords), graph)

    def start(self, vocabulary: Vocabulary, reports_stable: bool, n_best: int | None = None) -> "NumbaSearch":
        try:
            workspace = self.idle.pop()
        except IndexError:
            workspace = Workspace(self.model.ngram, len(self.model.tokens))
        return NumbaSearch(self, vocabulary, workspace, reports_stable, n_best)


class NumbaSearch:
    def __init__(
        self,
        engine: NumbaEngine,
        vocabulary: Vocabulary,
        workspace: Workspace,
        reports_stable: bool,
        n_best: int | None,
    ) -> None:
        self._engine = engine
        self._vocabulary = vocabulary
        self._workspace = workspace
        self._reports_stable = reports_stable
        self._graph: Graph = vocabulary.structure
        settings = engine.settings
        if vocabulary.active:
            settings = settings._replace(beam_size=int(_HOTWORD_BEAM_FACTOR * settings.beam_size))
        self._settings = settings
        self._writer = vocabulary.writer.reading(lambda: workspace.guesses)
        self._readout = Readout(self._writer, engine.options)
        self._n_best = engine.options.n_best
        if n_best is not None:
            self._n_best = min(n_best, self._n_best)
        self._until_compaction = _COMPACTION_INTERVAL
        self._last_time = 0
        root = settings.blank if settings.silence == NONE else settings.silence
        state_count, unit_count = self._graph.guessing.ngram.shape
        word_start_state = self._graph.guessing.edge * (state_count - 1) // (unit_count - 1)
        workspace.begin(root, settings.beam_threshold, word_start_state)

    def advance(self, emissions: Emissions) -> None:
        if self._engine.options.greedy:
            emissions = emissions._replace(scores=_only_best(emissions.scores))
        done = 0
        while done < len(emissions.times):
            count = min(self._until_compaction, len(emissions.times) - done)
            self._run(*emissions.rows(done, done + count))
            done += count
            self._last_time = int(emissions.times[done - 1])
            self._until_compaction -= count
            if self._until_compaction == 0:
                self._until_compaction = _COMPACTION_INTERVAL
                self._compact()

    def partial(self, frames: int) -> Partial:
        nodes, settled = self._best_words()
        words = self._workspace.lattice["word"][nodes].tolist()
        stable, unstable = self._readout.split_text(words, settled if self._reports_stable else 0)
        node = int(self._best_hypothesis()["node"])
        guessing = self._graph.guessing
        model = self._engine.model
        if node < guessing.first_node:
            word, tokens = word_in_progress(self._graph, node, self._settings.token_count)
            return Partial(stable, unstable, self._writer.word(word), model.tokens.spell(tokens.tolist()), frames)
        word = guessing.first_word + node - guessing.first_node
        names = tuple((model.units.letters or model.tokens.names)[unit] for unit in self._writer.units(word))
        return Partial(stable, unstable, self._writer.word(word), names, frames)

    def partial_after(self, frame: int, frames: int) -> Partial:
        """The partial result without the words that end by `frame`."""
        text = self._readout.text_after(frame, self._workspace.lattice, self._best_words()[0])
        return replace(self.partial(frames), stable_text="", unstable_text=text)

    def parts_so_far(self, offset: float) -> ScoreParts:
        best = self._best_hypothesis()
        score = max(float(best[side]["score"]) for side in ("in_blank", "in_token")) + offset
        terms = self._readout.terms(self._workspace.lattice, self._best_words()[0])
        return ScoreParts(score - sum(terms), *terms)

    def start_after(self, lm_words: Sequence[int]) -> None:
        """Make this a search for the rest of a sentence that begins with `lm_words`. Call it before any frame."""
        workspace = self._workspace
        state = START_STATE
        for word in lm_words:
            [state] = workspace.scorer.score([state], [word])[1]
        workspace.hypotheses["lm_state"] = state
        workspace.lattice["length"] = len(lm_words)
        self._until_compaction = self._engine.max_frames  # it is short, and all its words must stay in the lattice

    def finish_open(self, latest: int) -> SearchResult:
        """End the search, but not the sentence. Words that end after frame `latest` are not listed."""
        workspace = self._workspace
        self._run(self._engine.closing_frames[-1:], np.array([kernel.OPEN_TIME], np.int32), _NO_SILENCE_MISSING)
        lattice = workspace.lattice
        lattice["word"][(lattice["word"] >= 0) & (lattice["end"] > latest)] = UNSETTLED
        return self._final_lattice(0.0, np.zeros(0, np.int32), ()).search_result()

    def is_between_words(self, frames: int) -> bool:
        best = self._best_hypothesis()
        path = max(best["in_blank"], best["in_token"], key=lambda side: float(side["score"]))
        return bool(best["node"] < self._settings.token_count or frames - path["end"] >= _QUIET_FRAMES)

    def abandon(self) -> None:
        self._engine.idle.append(self._workspace)

    def finish(self, offset: float) -> SearchResult:
        return self.close(offset).search_result()

    def close(self, offset: float) -> FinalLattice:
        """End the utterance, and leave its sentences to be read later."""
        workspace = self._workspace
        nodes, settled = self._best_words()
        stable_count = settled if self._reports_stable else 0
        stable_words = workspace.lattice["word"][nodes[:stable_count]]
        frames = self._engine.closing_frames
        times = np.array([self._last_time, kernel.CLOSING_TIME][-len(frames) :], np.int32)
        self._run(frames, times, _NO_SILENCE_MISSING)
        notices = tuple(self._vocabulary.hotwords.notices)
        if workspace.progress["ended_inside_word"]:
            notices += (_CUT_OFF,)
        return self._final_lattice(offset, stable_words, notices)

    def _final_lattice(self, offset: float, promised: Ints, notices: tuple[str, ...]) -> FinalLattice:
        """Copy what leads to the one hypothesis that is left, since the workspace goes on to the next utterance."""
        workspace = self._workspace
        score, history, *_ = workspace.beam.hypotheses["in_token"].item(0)
        lattice = leading_to(workspace.lattice, history)
        first_word = self._graph.guessing.first_word
        if lattice["word"].max() >= first_word:
            workspace.keep_only_guesses((lattice["word"], first_word), (promised, first_word))
        else:
            workspace.progress["guesses"] = 0
        guesses = workspace.guesses.copy()
        self._readout.writer = self._writer.reading(lambda: guesses)
        self.abandon()
        options = self._engine.options
        return FinalLattice(lattice, score + offset, self._readout, options, self._n_best, promised.tolist(), notices)

    def warm_up(self) -> None:
        self.partial(0)
        self._readout.freeze(self._workspace.lattice, np.zeros(1, np.int32), 0)
        self._compact()

    def _run(self, scores: NDArray[np.float32], times: Ints, missing_silence: NDArray[np.float32]) -> None:
        workspace = self._workspace
        graph = self._graph
        settings = self._settings
        workspace.progress["frame"] = 0
        workspace.progress["queries"] = 0
        scorer = workspace.scorer
        while request := _advance(
            scores, times, missing_silence, graph, workspace.beam, scorer.model.tables, scorer.memory, settings
        ):
            if request == kernel.NEEDS_ROOM:
                workspace.grow()
            else:
                scorer.ask_hash_binaries(workspace.beam.queries[:request])
        scorer.check_for_damage()

    def _best_hypothesis(self) -> BeamHypothesis:
        best: BeamHypothesis = self._workspace.hypotheses[self._workspace.progress["leader"]]
        return best

    def _best_words(self) -> tuple[Ints, int]:
        workspace = self._workspace
        return best_words(workspace.lattice, workspace.hypotheses, workspace.progress["leader"])

    def _compact(self) -> None:
        """Keep memory flat: drop dead lattice nodes, and move long-settled words out of the lattice."""
        workspace = self._workspace
        nodes, settled = self._best_words()
        start = 0
        if settled >= 2 * _OPEN_WORDS:
            start = self._readout.freeze(workspace.lattice, nodes, settled - _OPEN_WORDS)
        threshold = self._settings.beam_threshold
        budget = max(_LATTICE_NODES, _LATTICE_NODES_PER_HYPOTHESIS * self._settings.beam_size)
        while True:
            new_indices, workspace.progress["lattice_nodes"] = compact(
                workspace.lattice, live_histories(workspace.hypotheses), threshold, start
            )
            for side in ("in_blank", "in_token"):
                paths = workspace.hypotheses[side]
                paths["history"] = np.where(paths["score"] > -np.inf, new_indices[paths["history"]], 0)
            if len(workspace.lattice) <= budget or threshold == 0:
                break
            threshold = min(threshold, 100) // 2
            start = 0
        guessing = self._graph.guessing
        workspace.keep_only_guesses(
            (workspace.hypotheses["node"], guessing.first_node), (workspace.lattice["word"], guessing.first_word)
        )
        workspace.limit_memory()


def _only_best(scores: NDArray[np.float32]) -> NDArray[np.float32]:
    greedy = np.full_like(scores, -np.inf)
    greedy[np.arange(len(scores)), scores.argmax(axis=1)] = 0
    return greedy
