"""One stream of CTC frames, decoded as it arrives."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from phonebeam.core.errors import ModelError, OptionError
from phonebeam.core.frames import Frames
from phonebeam.core.hotword_entry import HotwordEntry
from phonebeam.core.paths import StrPath, user_path
from phonebeam.core.result import Hypothesis, Partial, Result, ScoredSentence, ScoreParts, Status, Word
from phonebeam.ctc.engines.numba_engine import NumbaEngine, NumbaSearch
from phonebeam.ctc.engines.protocols import Engine, Search, Vocabulary, checked_for
from phonebeam.ctc.engines.readout.confidence import words_with_confidence
from phonebeam.ctc.engines.readout.search_result import SearchResult
from phonebeam.ctc.engines.steered.search import SteeredSearch
from phonebeam.ctc.engines.steered.steps import Ending
from phonebeam.ctc.inputs.column_finder import ColumnFinder
from phonebeam.ctc.inputs.column_watch import ColumnWatch
from phonebeam.ctc.inputs.columns import MODEL_ORDER, Columns
from phonebeam.ctc.inputs.emissions import EmissionStream
from phonebeam.ctc.inputs.heard import HeardTokens
from phonebeam.ctc.learning.lessons import Lessons
from phonebeam.ctc.learning.recall import Recall
from phonebeam.ctc.scoring import merging
from phonebeam.ctc.scoring.fit import with_fit
from phonebeam.ctc.scoring.given_sentences import scored_sentences
from phonebeam.ctc.scoring.sentence_reader import ModelOutput, SentenceReader
from phonebeam.decoding.hotwords import Hotword, HotwordCache, HotwordSource, as_entries
from phonebeam.decoding.session import BaseSession
from phonebeam.io.hotwords import hotwords_text
from phonebeam.io.outputs import write_text
from phonebeam.llm.rescoring import Rescorer
from phonebeam.text.corrections import with_text


class Session(BaseSession[Vocabulary]):
    """Takes [frames, tokens] logits. Get one from `Decoder.session`."""

    def __init__(
        self,
        engine: Engine,
        hotwords: HotwordCache[Vocabulary],
        lessons: Lessons,
        rescorer: Rescorer | None,
        rolling_context: bool,
    ) -> None:
        super().__init__(engine.options, hotwords, rescorer, rolling_context)
        self._engine, self._searched_hotwords = engine, self._hotwords
        self._given_hotwords: tuple[HotwordEntry, ...] = ()
        self._lessons = lessons
        self._last_correction: tuple[Result, str] | None = None
        self._columns = MODEL_ORDER
        self._column_finder: ColumnFinder | None = None
        self._watch: ColumnWatch | None = None
        self._begin()

    def get_hotwords(self) -> tuple[Hotword, ...]:
        lessons = set(self._lessons.entries).difference(self._given_hotwords)
        return tuple(hotword for hotword in self._hotwords.active if hotword.entry not in lessons)

    def set_hotwords(self, hotwords: HotwordSource) -> tuple[Hotword, ...]:
        self._use(as_entries(hotwords), self._lessons)
        return self.get_hotwords()

    def learn(self, result: Result, text: str) -> tuple[Hotword, ...]:
        """Learn that `result` should have been `text`, from the next utterance on. Returns the new lessons."""
        if not isinstance(text, str):
            raise OptionError(f"A correction must be text, not {type(text).__name__}.")
        with self._lock:
            known = set(self._lessons.entries)
            shown = result
            if self._last_correction and self._last_correction[0] is result:
                shown = with_text(*self._last_correction)
            self._use(self._given_hotwords, self._lessons.after(shown, text))
            self._last_correction = (result, text)
            self._replace_sentence(shown.display, " ".join(text.split()))
        return tuple(lesson for lesson in self.get_learned() if lesson.entry not in known)

    def get_learned(self) -> tuple[Hotword, ...]:
        """What corrections have taught this session, oldest first."""
        return self._lessons.described()

    def set_learned(self, lessons: HotwordSource) -> None:
        """Replace them, for example with the file that `save_learned` wrote."""
        self._use(self._given_hotwords, self._lessons.replaced_by(as_entries(lessons)))

    def save_learned(self, path: StrPath) -> None:
        """Write them as a hotword file."""
        write_text(user_path(path), hotwords_text(self._lessons.entries))

    def forget(self, text: str | None = None) -> None:
        """Remove every lesson that has these words, or else all of them."""
        self._use(self._given_hotwords, self._lessons.replaced_by(()) if text is None else self._lessons.without(text))

    def _use(self, hotwords: tuple[HotwordEntry, ...], lessons: Lessons) -> None:
        self._hotwords = self._hotword_cache.prepared(lessons.beside(hotwords))
        self._given_hotwords, self._lessons = hotwords, lessons

    def discard(self) -> None:
        """Drop the utterance under way. The next feed starts another."""
        with self._lock:
            self._drop_search()
            if self._rescorer:
                self._rescorer.end_utterance()
            self._begin()

    def parts_so_far(self) -> ScoreParts:
        """The score of the best path so far. It is all zeros with the flashlight engine, or while an LLM steers."""
        with self._lock:
            if isinstance(self._search, NumbaSearch):
                return self._search.parts_so_far(self._emissions.offset)
            return ScoreParts(0.0, 0.0, 0.0, 0.0, 0.0)

    def read_columns(self, columns: Columns | ColumnFinder) -> None:
        """For the decoder, before any frame: read frames in this order, or in the one that this finder works out."""
        if isinstance(columns, Columns):
            self._columns = columns
        else:
            self._column_finder = columns
        self._begin()

    def finish_checked(self, frames: Frames) -> Result:
        """For the decoder: `finish`, with frames that it has checked and put in the model's order."""
        self._advance(frames)
        return self._finish()

    def finish_merged(self, outputs: Sequence[ModelOutput]) -> Result:
        """For the decoder: one utterance from several models. One that heard nothing is left out."""
        options = self._engine.options
        found, first = merging.merge(outputs, self._given_hotwords, options.n_best if self._rescorer else 0)
        frames = first.stream.unpadded_frames
        if not first.stream.heard:
            return Result("", (), (), Status.ONLY_BLANK if frames else Status.NO_FRAMES, frames)
        sounds = HeardTokens(self._engine.model.tokens)
        sounds.add(first.frames)
        details = frames, found.notices, first.stream.calibration(), sounds
        result = self._conclude(found.hypotheses, partial(_words_of, found), *details, prunes=options.llm_search)
        return with_fit(result, first.hypotheses[0], first.stream, first.output.engine)

    def score(self, outputs: Sequence[ModelOutput], texts: Sequence[str]) -> list[ScoredSentence]:
        """For the decoder."""
        engine = self._engine
        reader = SentenceReader(engine.model, self._hotwords.hotwords, engine.options)
        entries = scored_sentences(outputs, texts, reader, self._given_hotwords)
        distinct = list({entry.text: entry for entry in entries if entry.text and entry.score > -math.inf}.values())
        if not (self._rescorer and distinct):
            return entries
        distinct.sort(key=lambda entry: -entry.score)
        ranked = self._rescorer.rank(distinct, distinct, self._prompt())
        if not ranked.hypotheses[0].rescoring:
            raise ModelError(ranked.notices[0])
        by_text = {entry.text: entry for entry in ranked.hypotheses}
        rescored = [ScoredSentence(*by_text.get(entry.text, entry)) for entry in entries]
        for new, old in zip(rescored, entries, strict=True):
            new.words = old.words
        return rescored

    def _begin(self) -> None:
        self._begin_search(first_frame=0)
        finder, favourite = self._column_finder, self._watch.favourite if self._watch else None
        if finder and finder.tables:
            self._watch = ColumnWatch(finder, finder.tables, favourite)
            self._columns = self._watch.order

    def _begin_search(self, first_frame: int) -> None:
        self._emissions = EmissionStream(self._engine.model.tokens, self._engine.options, first_frame)
        self._search: Search | SteeredSearch | None = None
        self._heard = HeardTokens(self._engine.model.tokens)
        self._recall: Recall | None = None

    def _checked(self, chunk: Any) -> Frames:
        return checked_for(self._engine, chunk, self._emissions.frames)

    def _advance(self, frames: Frames) -> None:
        if not len(frames):
            return
        # Blank frames may come long before the next sentence, and must not keep new hotwords from it.
        if self._searched_hotwords is not self._hotwords and not self._emissions.heard:
            self._drop_search()
            self._searched_hotwords = self._hotwords
        if self._watch and not self._watch.is_settled:
            self._watch.see(frames)
            if self._follow(self._watch):
                return
        self._decode(frames)

    def _follow(self, watch: ColumnWatch) -> bool:
        """Take the watch's order. If it is a new one, decode the utterance again, and return True."""
        is_new, self._columns = watch.order.indices != self._columns.indices, watch.order
        if is_new:
            self._drop_search()
            self._begin_search(watch.first_held)
            self._decode(watch.held())
        return is_new

    def _decode(self, frames: Frames) -> None:
        if self._search is None:
            self._search = self._new_search()
            self._emissions.forget_scores()
        emissions = self._emissions.convert(self._columns.in_model_order(frames))
        if isinstance(self._search, SteeredSearch):
            self._search.advance(emissions, self._prompt())
        else:
            self._search.advance(emissions)
        self._heard.add(emissions)
        if self._recall is None and self._emissions.heard:
            self._recall = Recall(self._lessons.sentences, self._engine, self._searched_hotwords)
        if self._recall:
            self._recall.follow(emissions, self._heard)

    def _new_search(self) -> Search | SteeredSearch:
        engine, options = self._engine, self._engine.options
        can_steer = options.llm_search and not options.greedy and options.unk_score == -math.inf
        if self._rescorer and can_steer and isinstance(engine, NumbaEngine):
            return SteeredSearch(engine, self._searched_hotwords, self._rescorer)
        return engine.start(self._searched_hotwords, promises=self._rescorer is None)

    def _drop_search(self) -> None:
        if isinstance(self._search, SteeredSearch):
            self._search.abandon()
        self._search = None

    def _partial(self) -> Partial:
        if self._search is None or not self._emissions.heard:
            return Partial(frames=self._emissions.frames)
        if isinstance(self._search, SteeredSearch):
            so_far = self._search.partial(self._emissions.frames, self._prompt())
        else:
            so_far = self._improved(self._search.partial(self._emissions.frames), self._search)
        if (self._watch and not self._watch.is_settled) or (self._recall and self._recall.is_possible):
            return replace(so_far, stable_text="", unstable_text=so_far.text)
        return so_far

    def _finish(self) -> Result:
        if self._search and self._watch and not self._watch.is_settled:
            self._watch.settle()
            self._follow(self._watch)
        recall = self._recall
        searched = self._finish_search()
        result = recall.applied_to(searched) if recall else searched
        if result is not searched:
            self._replace_sentence(searched.display, result.display)
        return result

    def _replace_sentence(self, old: str, new: str) -> None:
        if old in self._sentences:
            index = len(self._sentences) - 1 - self._sentences[::-1].index(old)
            self._sentences[index : index + 1] = filter(None, [new])

    def _finish_search(self) -> Result:
        search, emissions, heard, notices = self._search, self._emissions, self._heard, self._columns.notices
        self._begin()
        if search is None:
            return Result("", (), (), Status.NO_FRAMES, 0)
        frames, calibration = emissions.unpadded_frames, emissions.calibration()
        if not emissions.heard:
            if not isinstance(search, SteeredSearch):
                search.finish(0.0)  # frees its memory for the next utterance
            return Result("", (), (), Status.ONLY_BLANK if frames else Status.NO_FRAMES, frames, notices)
        if isinstance(search, SteeredSearch):
            ranked, words, own_notices = self._finish_steered(search, emissions.offset)
            result = self._result(ranked, words, frames, notices + own_notices, calibration, heard)
            return with_fit(result, ranked.hypotheses[0], emissions, self._engine)
        found = search.finish(emissions.offset)
        notices += found.notices
        result = self._conclude(found.hypotheses, partial(_words_of, found), frames, notices, calibration, heard)
        return with_fit(result, found.hypotheses[0], emissions, self._engine)

    def _finish_steered(self, search: SteeredSearch, offset: float) -> Ending:
        if not self._rescorer:  # the session is closing
            return search.finish_alone(offset)
        with self._keeping(lambda: search.finish_alone(offset).ranked.hypotheses[0].text):
            return search.finish(offset, self._prompt())


def _words_of(found: SearchResult, place: int, final: Sequence[Hypothesis]) -> tuple[Word, ...]:
    return words_with_confidence(found.words_of(place), final if final[0].rescoring else ())
