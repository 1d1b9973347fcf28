"""One visitor's live audio, from the browser or from this computer's microphone."""

import math
import threading
import time
from collections import deque
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from phonebeam import Partial, PhonebeamError, Result, Sentence, Status, Word
from phonebeam_app.web.render import views
from phonebeam_app.web.render.heat_map import likeliest_phonemes, picture_of
from phonebeam_app.web.state import limits
from phonebeam_app.web.state.entries import Entry, favoured, new_id
from phonebeam_app.web.state.limits import Problem
from phonebeam_app.web.state.records import record_of
from phonebeam_app.web.state.speaker import Speaker

if TYPE_CHECKING:
    from phonebeam.audio import Microphone, Transcriber

_KEPT_FRAMES = 3000
_FRAMES_PER_WORD = 20  # usually


class Recording:
    """Holds one of the server's `streams` until it is closed."""

    def __init__(
        self,
        name: str,
        speaker: Speaker,
        transcriber: "Transcriber",
        rate: float,
        streams: threading.BoundedSemaphore,
        file: str = "",
    ) -> None:
        """`file` is the name of the file that it is, if it is one."""
        self._file, self._take_id, self._next_id = file, new_id(), new_id()
        self._mute = [0.0, 0.0]  # the start and the end of the page's own speech
        self.name, self.rate, self._speaker, self._streams = name, rate, speaker, streams
        self.received = 0  # chunks
        self.heard, self.is_open = time.monotonic(), True
        self.trouble = ""
        self._microphone: Microphone | None = None
        self._listener: threading.Thread | None = None
        self._lock = threading.RLock()
        self._stream: Any = transcriber.stream(rate, live=not file)
        self._tokens, self._frame_seconds = transcriber.decoder.model.tokens, transcriber.acoustic.frame_seconds
        self._settings: tuple[Any, ...] = ()
        self._sessions_with_llm: dict[Any, bool] = {}
        self._frames: deque[Any] = deque(maxlen=_KEPT_FRAMES)
        self._frame_count = self._sentence_end = 0
        self._partial, self._draft_frames = Partial(), self._stream.draft_frames
        if not streams.acquire(blocking=False):
            raise Problem(f"This server takes {limits.STREAMS} recordings at a time, and has them. Try again soon.")
        speaker.follows_speech = True

    def listen(self, microphone: "Microphone") -> None:
        self._microphone, self._listener = (
            microphone,
            threading.Thread(target=self._listen, args=[microphone], daemon=True),
        )
        self._listener.start()

    def feed(self, samples: Any) -> None:
        with self._lock:
            if self.is_open:
                self._follow_settings()
                self._take(self._stream.feed(samples))

    def mute(self, is_muted: bool) -> None:
        """This computer's microphone is not heard while the page speaks."""
        if is_muted != (self._mute[1] == math.inf):
            self._mute = [time.monotonic(), math.inf] if is_muted else [self._mute[0], time.monotonic()]

    def close(self, is_cut: bool = False) -> None:
        """Whatever was under way joins the transcript."""
        if self._microphone and self._listener:
            self._microphone.stop()
            self._listener.join()
        with self._lock:
            if self.is_open:
                self.is_open = False
                try:
                    self._take(self._stream.finish(), is_cut)
                finally:
                    self._stream, self._sessions_with_llm = None, {}
                    self._frames.clear()
                    self._streams.release()

    def unfinished(self) -> dict[str, Any] | None:
        """The finished words of the sentence under way, as a record for the page to keep in case we are lost."""
        with self._lock:
            texts, now = self._partial.text.split(), self._frame_count + len(self._draft_frames)
        if not texts:
            return None
        start = max(self._sentence_end, now - _FRAMES_PER_WORD * len(texts))
        words = tuple(Word(text, place, place + 1, 0.0) for place, text in enumerate(texts))
        written = self._speaker.models.base.written(" ".join(texts)).rstrip(".?")
        result = Result(" ".join(texts), words, (), Status.OK, len(words), written=written)
        times = {
            "start": start * self._frame_seconds,
            "frame_seconds": (now - start) * self._frame_seconds / len(words),
        }
        return record_of(Entry("Spoken", result, take=self._take_id, is_cut=True, id=self._next_id)) | times

    def view(self) -> str:
        with self._lock:
            since_sentence = max(len(self._frames) - (self._frame_count - self._sentence_end), 0)
            frames = [*list(self._frames)[since_sentence:], *self._draft_frames]
            phonemes = likeliest_phonemes(frames, self._speaker.models.base)
            return views.partial_text(self._partial, phonemes)

    def _listen(self, microphone: "Microphone") -> None:
        try:
            with microphone:
                for chunk in microphone.chunks():
                    recorded = time.monotonic() - microphone.backlog_seconds
                    self.feed(0 * chunk if self._mute[0] <= recorded <= self._mute[1] else chunk)
                    if microphone.overflows:
                        self.trouble = "The system lost some audio before it reached Phonebeam."
        except PhonebeamError as error:
            self.trouble = str(error)

    def _follow_settings(self) -> None:
        """New hotwords, lessons, options and the LLM act from the next sentence, and the context at once."""
        speaker = self._speaker
        # Audio must not wait for the LLM's download.
        settings = (
            speaker.options,
            speaker.uses_llm and speaker.models.llm.is_ready,
            speaker.hotword_text,
            speaker.learned,
        )
        if settings != self._settings:
            options = replace(speaker.options, adapt=False, llm_live=speaker.options.llm_live and not self._file)
            session = speaker.session(speaker.models.decoder(options, settings[1]))
            current = self._stream.session
            self._sessions_with_llm = {current: self._sessions_with_llm.get(current, False), session: settings[1]}
            self._stream.switch_to(session)
            self._settings = settings
        for session, has_llm in self._sessions_with_llm.items():
            speaker.update_context(session, has_llm)

    def _take(self, update: Any, is_cut: bool = False) -> None:
        self._frames.extend(update.frames)
        self._frame_count += len(update.frames)
        self._partial, self._draft_frames = update.partial, self._stream.draft_frames
        for sentence in update.sentences:
            self._speaker.add_spoken(self._entry(sentence, is_cut and sentence is update.sentences[-1]))

    def _entry(self, sentence: Sentence, is_cut: bool) -> Entry:
        result, name, self._next_id = sentence.result, self._next_id, new_id()
        first = round(sentence.start / self._frame_seconds) - result.words[0].start
        self._sentence_end = first + result.frames
        place = first - (self._frame_count - len(self._frames))
        frames = np.array(list(self._frames)[place : place + result.frames] if place >= 0 else [])
        return Entry(
            self._file or "Spoken",
            result,
            favoured(self._speaker.hotwords),
            picture_of(frames, self._tokens.names),
            frame_seconds=self._frame_seconds,
            start=first * self._frame_seconds,
            take=self._take_id,
            is_from_file=bool(self._file),
            is_cut=is_cut,
            id=name,
        )
