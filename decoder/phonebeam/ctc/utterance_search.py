"""The decoding of one utterance, from checked frames in the model's order to its result."""

from collections.abc import Sequence
from dataclasses import replace

from phonebeam.core.frames import Frames
from phonebeam.core.result import Hypothesis, Partial, Result, ScoreParts, Word, lazy_result
from phonebeam.ctc.engines.numba_engine import NumbaSearch
from phonebeam.ctc.engines.protocols import NO_SCORE, Engine, Search, Vocabulary
from phonebeam.ctc.engines.readout.confidence import words_with_confidence
from phonebeam.ctc.engines.readout.own_form import OwnForm
from phonebeam.ctc.engines.readout.search_result import SearchResult
from phonebeam.ctc.engines.steered.search import SteeredSearch, can_steer
from phonebeam.ctc.engines.steered.steps import joined
from phonebeam.ctc.inputs.emissions import Emissions, EmissionStream
from phonebeam.ctc.inputs.heard import HeardTokens
from phonebeam.ctc.learning.recall import NO_SENTENCES, CorrectedSentences, Recall
from phonebeam.ctc.scoring.fit import with_fit
from phonebeam.ctc.second_pass import NO_REVISION, FirstPass, Revision, SecondPass
from phonebeam.decoding.conversation import Conversation


class UtteranceSearch:
    """One utterance's search. `first_frame` is the index of the first frame that it is given.

    A `second_pass` may change any word, so with one no word is stable, and the LLM waits for its list.
    """

    def __init__(
        self, engine: Engine, conversation: Conversation, first_frame: int = 0, second_pass: SecondPass | None = None
    ) -> None:
        self.emissions = EmissionStream(engine.model.tokens, engine.options, first_frame)
        self._engine = engine
        self._conversation = conversation
        self._heard = HeardTokens(engine.model.tokens)
        self.vocabulary: Vocabulary | None = None
        self._search: Search | None = None
        self._form = OwnForm(self.emissions, ())
        self._recall: Recall | None = None
        self._second_pass = second_pass
        self._blocks: list[Emissions] = []  # what the search was given, for the second pass

    def advance(self, frames: Frames, vocabulary: Vocabulary, corrected: CorrectedSentences = NO_SENTENCES) -> None:
        """Search more frames. A new `vocabulary` or `corrected` counts only until the first sound."""
        if not len(frames):
            return
        is_waiting = not self.emissions.heard
        if self._search is None or (is_waiting and vocabulary is not self.vocabulary):
            self.abandon()
            self._search = self._start_search(vocabulary)
            self.vocabulary = vocabulary
            self._form = OwnForm(self.emissions, vocabulary.writer.hotword_texts)
            self.emissions.forget_scores()
            self._blocks.clear()
        emissions = self.emissions.convert(frames)
        self._search.advance(emissions)
        self._heard.add(emissions)
        if self._second_pass:
            self._blocks.append(emissions)
        if is_waiting and self.emissions.heard:
            self._recall = Recall(corrected, self._engine, vocabulary)
        if self._recall:
            self._recall.follow(emissions, self._heard)

    def partial(self, may_be_stable: bool) -> Partial:
        if self._search is None or not self.emissions.heard:
            return Partial(frames=self.emissions.frames)
        partial = self._search.partial(self.emissions.frames)
        if may_be_stable and not self._second_pass and not (self._recall and self._recall.is_possible):
            return self._form.partial(partial)
        completed = f"{partial.stable_text} {partial.unstable_text}".strip()
        return self._form.partial(replace(partial, stable_text="", unstable_text=completed))

    def parts_so_far(self) -> ScoreParts:
        if self._search:
            return self._search.parts_so_far(self.emissions.offset)
        return NO_SCORE

    def abandon(self) -> None:
        if self._search:
            self._search.abandon()

    def finish(self, notices: tuple[str, ...] = ()) -> Result:
        emissions = self.emissions
        if self._search is None:
            return Result.empty()
        if not emissions.heard:
            self._search.abandon()
            return Result.empty(emissions.unpadded_frames, notices)
        return self._result_of(self._search.finish(emissions.offset), notices)

    def finish_lazily(self) -> Result:
        """Like `finish`, for a conversation that ends here. All but the text is worked out when it is first read."""
        may_change = self._conversation.rescorer or self._second_pass or not self._recall or self._recall.is_possible
        if may_change or not isinstance(self._search, NumbaSearch):
            return self.finish()
        lattice = self._search.close(self.emissions.offset)
        self._search = None  # a result must not keep its workspace alive
        return lazy_result(
            self._form.text(lattice.best_text()),
            self.emissions.unpadded_frames,
            lambda: self._form.hypotheses(lattice.search_result().hypotheses),
            lambda: self._result_of(lattice.search_result(), ()),
        )

    def _result_of(self, searched: SearchResult, notices: tuple[str, ...]) -> Result:
        result = self._conclude(searched, notices)
        result = with_fit(result, searched.hypotheses[0], self.emissions, self._engine)
        recalled = self._recall.applied_to(result) if self._recall else result
        if recalled is not result:
            self._conversation.replace_sentence(result.display, recalled.display)
        return recalled

    def _conclude(self, searched: SearchResult, notices: tuple[str, ...]) -> Result:
        if not self._second_pass or not self.vocabulary:
            return conclude(self._conversation, searched, self.emissions, self._heard, self._form, notices)
        first_pass = FirstPass(searched, joined(self._blocks), self.emissions.offset, self._engine, self.vocabulary)
        revision = self._second_pass.revision(first_pass, self._conversation)
        prunes = self._engine.options.llm_search
        return conclude(
            self._conversation, searched, self.emissions, self._heard, self._form, notices, prunes, revision
        )

    def _start_search(self, vocabulary: Vocabulary) -> Search:
        engine = self._engine
        rescorer = self._conversation.rescorer
        if rescorer and can_steer(engine) and not self._second_pass:
            return SteeredSearch(engine, vocabulary, rescorer, self._conversation)
        return engine.start(vocabulary, reports_stable=rescorer is None and not self._second_pass)


def conclude(
    conversation: Conversation,
    searched: SearchResult,
    emissions: EmissionStream,
    heard: HeardTokens,
    form: OwnForm,
    notices: tuple[str, ...] = (),
    prunes: bool = False,
    revision: Revision = NO_REVISION,
) -> Result:
    """The result of a search, ranked by the LLM unless the search or a second pass has had that done already."""

    def words_of(index: int, final: Sequence[Hypothesis]) -> tuple[Word, ...]:
        return words_with_confidence(searched.words_of(index), final if final[0].rescoring else ())

    decision = revision.decision or searched.decision or conversation.decide(searched.hypotheses, words_of, prunes)
    decision = form.decision(decision)
    notices += searched.notices
    frames = emissions.unpadded_frames
    calibration = emissions.calibration()
    return conversation.conclude(decision, frames, notices, calibration, heard, revision.model_form, revision.heard_by)
