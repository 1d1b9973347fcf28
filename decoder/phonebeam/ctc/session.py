"""One stream of CTC frames, decoded as it arrives."""

from typing import Any

from phonebeam.core.errors import OptionError
from phonebeam.core.frames import Frames
from phonebeam.core.hotword_entry import HotwordEntry
from phonebeam.core.paths import StrPath, user_path
from phonebeam.core.result import Partial, Result, ScoreParts
from phonebeam.ctc.engines.protocols import Engine, Vocabulary
from phonebeam.ctc.inputs.column_watch import ColumnOrder, HeldFrames
from phonebeam.ctc.inputs.folding import Folding, FoldingStream
from phonebeam.ctc.inputs.inputs import checked_input
from phonebeam.ctc.learning.lessons import Lessons
from phonebeam.ctc.second_pass import SecondPass
from phonebeam.ctc.utterance_search import UtteranceSearch
from phonebeam.decoding.conversation import Conversation
from phonebeam.decoding.hotwords import Hotword, HotwordCache, HotwordSource, as_entries
from phonebeam.decoding.session import BaseSession
from phonebeam.io.hotwords import hotwords_text
from phonebeam.io.outputs import write_text


class Session(BaseSession[Vocabulary]):
    """A stream of [frames, tokens] logits, decoded as they arrive. Get one from `Decoder.session`.

    `feed` an utterance in chunks of any size, and then `finish` it. The next feed starts another.
    """

    def __init__(
        self,
        engine: Engine,
        conversation: Conversation,
        cache: HotwordCache[Vocabulary],
        hotwords: tuple[HotwordEntry, ...],
        lessons: Lessons,
        columns: ColumnOrder,
        folding: Folding | None = None,
    ) -> None:
        super().__init__(conversation, cache, hotwords)
        self._engine = engine
        self._given_hotwords = hotwords
        self._lessons = lessons
        self._columns = columns
        self.last_columns = columns.order
        """The order of columns in which the latest finished utterance was read."""
        self._folding = folding and FoldingStream(folding)
        self._second_pass: SecondPass | None = None
        self._utterance = UtteranceSearch(engine, conversation)

    def get_hotwords(self) -> tuple[Hotword, ...]:
        """Return the hotwords of the next utterance, with the bonuses and pronunciations in use, but no lessons."""
        if not self._lessons.entries:
            return tuple(self._hotwords.active)
        lessons = set(self._lessons.entries).difference(self._given_hotwords)
        return tuple(hotword for hotword in self._hotwords.active if hotword.entry not in lessons)

    def set_hotwords(self, hotwords: HotwordSource) -> tuple[Hotword, ...]:
        """Replace this session's hotwords, from its next utterance on, and return the new ones. Its lessons stay.

        Args:
            hotwords: A list of texts, a mapping from text to bonus, or the path of a hotword file.

        Raises:
            HotwordError: One of them cannot be used. The old ones then remain.
        """
        self._use(as_entries(hotwords), self._lessons)
        return self.get_hotwords()

    def learn(self, result: Result, text: str) -> tuple[Hotword, ...]:
        """Learn from a correction, so that later utterances of this session avoid the same mistake.

        Args:
            result: A result of this session.
            text: What its text should have been.

        Returns:
            The lessons that are new: words, phrases and the whole sentence.
        """
        if not isinstance(text, str):
            raise OptionError(f"A correction must be text, not {type(text).__name__}.")
        with self._lock:
            known = set(self._lessons.entries)
            shown = self._lessons.as_last_corrected(result)
            self._use(self._given_hotwords, self._lessons.after(result, text))
            self._conversation.replace_sentence(shown.display, " ".join(text.split()))
            return self._lessons.described(but=known)

    def get_learned(self) -> tuple[Hotword, ...]:
        """Return what corrections have taught this session, oldest first."""
        return self._lessons.described()

    def set_learned(self, lessons: HotwordSource) -> None:
        """Replace this session's lessons with those of `get_learned`, or of a file that `save_learned` wrote."""
        self._use(self._given_hotwords, self._lessons.replaced_by(as_entries(lessons)))

    def save_learned(self, path: StrPath) -> None:
        """Write this session's lessons to `path`, as a hotword file."""
        write_text(user_path(path), hotwords_text(self._lessons.entries))

    def forget(self, text: str | None = None) -> None:
        """Remove every lesson that has the words of `text`, or with no text all lessons."""
        lessons = self._lessons.replaced_by(()) if text is None else self._lessons.without(text)
        self._use(self._given_hotwords, lessons)

    def discard(self) -> None:
        """Drop the utterance under way. The next feed starts another."""
        with self._lock:
            self._next_utterance().abandon()

    def parts_so_far(self) -> ScoreParts:
        """Return the score of the best path so far. It is zero with the flashlight engine, or while an LLM steers."""
        with self._lock:
            return self._utterance.parts_so_far()

    def _use(self, hotwords: tuple[HotwordEntry, ...], lessons: Lessons) -> None:
        self._hotwords = self._hotword_cache.prepared(lessons.beside(hotwords))
        self._given_hotwords = hotwords
        self._lessons = lessons

    def _checked(self, chunk: Any) -> Frames:
        engine = self._engine
        return checked_input(chunk, engine.model, engine.max_frames, self._utterance.emissions.frames)

    def _advance(self, frames: Frames) -> None:
        if self._folding and frames.shape[1] != len(self._engine.model.tokens):
            frames = self._folding.feed(frames)
        if held := self._columns.see(frames):
            self._search_again(held)
        else:
            self._search(frames, self._hotwords)

    def _partial(self) -> Partial:
        return self._utterance.partial(may_be_stable=self._columns.is_settled)

    def _finish(self) -> Result:
        if self._folding:
            self._advance(self._folding.finish())
        if held := self._columns.settle():
            self._search_again(held)
        self.last_columns = self._columns.order
        return self._next_utterance().finish(self.last_columns.notices)

    def _search(self, frames: Frames, vocabulary: Vocabulary) -> None:
        self._utterance.advance(self._columns.order.in_model_order(frames), vocabulary, self._lessons.sentences)

    def _search_again(self, held: HeldFrames) -> None:
        vocabulary = self._hotwords
        if self._utterance.emissions.heard:  # hotwords that were set since then are for the next utterance
            vocabulary = self._utterance.vocabulary or vocabulary
        self._utterance.abandon()
        self._utterance = UtteranceSearch(self._engine, self._conversation, held.first_frame, self._second_pass)
        self._search(held.frames, vocabulary)

    def _next_utterance(self) -> UtteranceSearch:
        """Begin another utterance, and return the one that was under way."""
        utterance = self._utterance
        self._utterance = UtteranceSearch(self._engine, self._conversation, second_pass=self._second_pass)
        self._columns = self._columns.for_next_utterance()
        self._folding = self._folding and FoldingStream(self._folding.folding)
        return utterance


def set_second_pass(session: Session, second_pass: SecondPass) -> None:
    """Let another model revise the session's utterances, if it suits them. One that is under way stays without."""
    with session._lock:
        if second_pass.suits(session._engine):
            session._second_pass = second_pass
            if not session._utterance.emissions.frames:
                session._next_utterance()
