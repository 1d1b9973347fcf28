"""One visitor's live audio, from the browser or from this computer's microphone."""

import math
import threading
import time
from collections import deque
from typing import TYPE_CHECKING, Any

import numpy as np

from phonebeam import Partial, PhonebeamError, Result, Sentence, Status, Word
from phonebeam_app.web.state import limits
from phonebeam_app.web.state.entries import Entry, favoured, new_id
from phonebeam_app.web.state.limits import Problem
from phonebeam_app.web.state.pictures import likeliest_phonemes, picture_of
from phonebeam_app.web.state.records import record_of
from phonebeam_app.web.state.speaker import Speaker
from phonebeam_app.web.state.uploaded_audio import UploadedAudio

if TYPE_CHECKING:
    from phonebeam.audio import Microphone, Transcriber

_MAX_FRAMES = 3000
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
        file: UploadedAudio | None = None,
    ) -> None:
        self.file = file
        self.has_read_its_file = False
        self._take_id = new_id()
        self._next_id = new_id()
        self._decoder = transcriber.decoder
        # While the page speaks.
        self._mute_start = 0.0
        self._mute_end = 0.0
        self.name = name
        self.rate = rate
        self._speaker = speaker
        self._streams = streams
        self.received = 0  # chunks
        self.last_chunk_time = time.monotonic()
        self.is_open = True
        self.trouble = ""
        self._microphone: Microphone | None = None
        self._listener: threading.Thread | None = None
        self._lock = threading.RLock()
        self._stream: Any = transcriber.stream(rate, live=not file)
        self._tokens = transcriber.decoder.model.tokens
        self._frame_seconds = transcriber.acoustic.frame_seconds
        self._settings: tuple[Any, ...] = ()
        self._sessions_with_llm: dict[Any, bool] = {}
        self._frames: deque[Any] = deque(maxlen=_MAX_FRAMES)
        self._frame_count = 0
        self._sentence_end = 0
        self._partial = Partial()
        self._draft_frames = self._stream.draft_frames
        if not streams.acquire(blocking=False):
            raise Problem(f"This server takes {limits.STREAMS} recordings at a time, and has them. Try again soon.")
        speaker.follows_speech = True

    @property
    def backlog_seconds(self) -> float:
        """How much of this computer's microphone's audio is waiting."""
        return self._microphone.backlog_seconds if self._microphone else 0.0

    def listen(self, microphone: "Microphone") -> None:
        self._microphone = microphone
        self._listener = threading.Thread(target=self._listen, args=[microphone], daemon=True)
        self._listener.start()

    def feed(self, samples: Any) -> None:
        with self._lock:
            if self.is_open:
                self._follow_settings()
                self._take(self._stream.feed(samples))

    def read_on(self) -> None:
        """Decode a few more seconds of the file."""
        if self.file and (samples := self.file.read()) is not None:
            self.feed(samples)
        elif self.file:
            self.has_read_its_file = True
            self.trouble = " ".join(self.file.notices)
            self.close()

    def mute(self, is_muted: bool) -> None:
        """This computer's microphone is not heard while the page speaks."""
        was_muted = self._mute_end == math.inf
        if is_muted and not was_muted:
            self._mute_start = time.monotonic()
            self._mute_end = math.inf
        elif was_muted and not is_muted:
            self._mute_end = time.monotonic()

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
                    self._stream = None
                    self._sessions_with_llm = {}
                    self._frames.clear()
                    self._streams.release()
                    if self.file:
                        self.file.close()

    def unfinished(self) -> dict[str, Any] | None:
        """The finished words of the sentence under way, as a record that the page keeps in case the server stops."""
        with self._lock:
            line_id = self._next_id
            texts = self._partial.text.split()
            now = self._frame_count + len(self._draft_frames)
        if not texts:
            return None
        self._speaker.profile.begun.add(line_id)
        start = max(self._sentence_end, now - _FRAMES_PER_WORD * len(texts))
        words = tuple(Word(text, index, index + 1, 0.0) for index, text in enumerate(texts))
        written = self._speaker.models.base.written(" ".join(texts)).rstrip(".?")
        result = Result(" ".join(texts), words, (), Status.OK, len(words), written=written)
        times = {
            "start": start * self._frame_seconds,
            "frame_seconds": (now - start) * self._frame_seconds / len(words),
        }
        return record_of(Entry("Spoken", result, take=self._take_id, is_cut=True, id=line_id)) | times

    def partial_and_phonemes(self) -> tuple[Partial, list[str]]:
        """The words and the likeliest phonemes of the sentence under way."""
        with self._lock:
            since_sentence = max(len(self._frames) - (self._frame_count - self._sentence_end), 0)
            frames = [*list(self._frames)[since_sentence:], *self._draft_frames]
            return self._partial, likeliest_phonemes(frames, self._speaker.models.base)

    def _listen(self, microphone: "Microphone") -> None:
        try:
            with microphone:
                for chunk in microphone.chunks():
                    recorded = time.monotonic() - microphone.backlog_seconds
                    if self._mute_start <= recorded <= self._mute_end:
                        chunk = np.zeros_like(chunk)
                    self.feed(chunk)
                    if microphone.overflows:
                        self.trouble = "The system lost some audio before it reached Phonebeam."
        except PhonebeamError as error:
            self.trouble = str(error)

    def _follow_settings(self) -> None:
        """New hotwords, lessons, options and the LLM act from the next sentence, and the context at once."""
        speaker = self._speaker
        uses_llm = speaker.uses_llm and speaker.models.llm.is_ready  # audio must not wait for its download
        settings = (speaker.choices, uses_llm, speaker.hotword_text, speaker.learned)
        if settings != self._settings:
            choices = {**speaker.choices, "adapt": False}  # the checkbox is not for speech
            if self.file:
                choices["llm_live"] = False
            self._decoder = speaker.models.decoder(choices, uses_llm)
            session = speaker.session(self._decoder)
            current = self._stream.session
            self._sessions_with_llm = {current: self._sessions_with_llm.get(current, False), session: uses_llm}
            self._stream.switch_to(session)
            self._settings = settings
        for session, has_llm in self._sessions_with_llm.items():
            speaker.update_context(session, has_llm)

    def _take(self, update: Any, is_cut: bool = False) -> None:
        self._frames.extend(update.frames)
        self._frame_count += len(update.frames)
        self._partial = update.partial
        self._draft_frames = self._stream.draft_frames
        for sentence in update.sentences:
            self._speaker.profile.add_spoken(self._entry(sentence, is_cut and sentence is update.sentences[-1]))

    def _entry(self, sentence: Sentence, is_cut: bool) -> Entry:
        result = sentence.result
        entry_id = self._next_id
        self._next_id = new_id()
        first = round(sentence.start / self._frame_seconds) - result.words[0].start
        self._sentence_end = first + result.frames
        offset = first - (self._frame_count - len(self._frames))
        frames = []
        if offset >= 0:  # else its first frames are no longer kept
            frames = list(self._frames)[offset : offset + result.frames]
        return Entry(
            self.file.name if self.file else "Spoken",
            result,
            favoured(self._speaker.hotwords),
            picture_of(np.array(frames), self._tokens.names),
            frame_seconds=self._frame_seconds,
            start=first * self._frame_seconds,
            take=self._take_id,
            is_from_file=bool(self.file),
            is_cut=is_cut,
            id=entry_id,
            frames=np.array(frames) if frames else None,
            decoder=self._decoder,
        )
