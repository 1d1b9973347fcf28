"""One stream of frames, decoded as it arrives."""

from collections.abc import Callable, Sequence
from typing import Any

from phonebeam.columns import MODEL_ORDER, Columns, ColumnWatch
from phonebeam.conversation import Conversation
from phonebeam.errors import LogitsError
from phonebeam.frames import Frames, checked_frames
from phonebeam.hotwords.resolve import Hotword, HotwordSource
from phonebeam.rescoring import Rescorer
from phonebeam.result import Hypothesis, Partial, Result, Status, Word
from phonebeam.search.confidence import words_with_confidence
from phonebeam.search.emissions import EmissionStream
from phonebeam.search.engine import Engine, Search, Vocabulary


class Session(Conversation):
    """Feed an utterance's frames in chunks of any size, then finish it. The next feed starts another.

    Get one from `Decoder.session`.
    """

    def __init__(
        self,
        engine: Engine,
        prepare_hotwords: Callable[[HotwordSource], Vocabulary],
        rescorer: Rescorer | None,
        rolling_context: bool,
        columns: Columns | Callable[[Sequence[Frames]], Columns],
    ) -> None:
        super().__init__(engine.options, rescorer, rolling_context)
        self._engine, self._prepare_hotwords = engine, prepare_hotwords
        self._columns = columns if isinstance(columns, Columns) else MODEL_ORDER
        self._find_columns = None if isinstance(columns, Columns) else columns
        self._vocabulary = self._searching = prepare_hotwords(None)
        self._begin()

    def get_hotwords(self) -> tuple[Hotword, ...]:
        return tuple(self._vocabulary.hotwords.hotwords)

    def set_hotwords(self, hotwords: HotwordSource) -> tuple[Hotword, ...]:
        """Replace this session's hotwords, from its next utterance on. After an error the old ones remain."""
        self._vocabulary = self._prepare_hotwords(hotwords)
        return self.get_hotwords()

    def clear_hotwords(self) -> None:
        self.set_hotwords(None)

    def feed(self, chunk: Any) -> Partial:
        """Decode [frames, tokens] logits. A refused chunk leaves the session as it was."""
        with self._lock:
            self._advance(chunk)
            if self._search is None or not self._emissions.heard:
                return Partial(frames=self._emissions.frames)
            return self._improved(self._search.partial(self._emissions.frames), self._search)

    def finish(self, last_chunk: Any = None) -> Result:
        """End the utterance. With no frames since the last finish, the result is empty and says so."""
        with self._lock:
            if last_chunk is not None:
                self._advance(last_chunk)
            search, emissions, watch = self._search, self._emissions, self._watch
            self._begin()
            if search is None:
                return Result("", (), (), Status.NO_FRAMES, 0)
            found = search.finish(emissions.offset)
            notices = watch.notices() if watch else self._columns.notices
            if not emissions.heard:
                return Result("", (), (), Status.ONLY_BLANK, emissions.frames, notices)

            def words_of(place: int, final: Sequence[Hypothesis]) -> tuple[Word, ...]:
                return words_with_confidence(found.words_of(place), final if final[0].rescoring else ())

            notices += found.notices + emissions.notices(found.hypotheses[0].parts.acoustic)
            return self._conclude(found.hypotheses, words_of, emissions.frames, notices)

    def _begin(self) -> None:
        self._emissions = EmissionStream(self._engine.model.tokens, self._engine.options)
        self._search: Search | None = None
        self._watch = ColumnWatch(self._find_columns) if self._find_columns else None

    def _advance(self, chunk: Any) -> None:
        frames = self._checked(chunk)
        if len(frames):
            # Blank frames may come long before the next sentence, and must not keep new hotwords from it.
            if self._search is None or (self._searching is not self._vocabulary and not self._emissions.heard):
                self._searching = self._vocabulary
                self._search = self._engine.start(self._searching, promises=self._rescorer is None)
                self._emissions.forget_scores()
            if self._watch:
                self._watch.see(frames)
            self._search.advance(self._emissions.convert(frames))

    def _checked(self, chunk: Any) -> Frames:
        so_far = self._emissions.frames
        frames = checked_frames(chunk, len(self._engine.model.tokens), so_far)
        if so_far + len(frames) > self._engine.max_frames:
            raise LogitsError(
                f"This engine takes at most {self._engine.max_frames:,} frames in one utterance. "
                "Call finish at a pause, or split the input."
            )
        return self._columns.in_model_order(frames)
