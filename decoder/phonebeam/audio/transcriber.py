"""Audio in, sentences out, through the same search, hotwords and LLM as logits."""

import math
import threading
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from phonebeam.audio.draft import Draft
from phonebeam.audio.encoder_states import StateKeepingStream
from phonebeam.audio.endpointing import Endpointer
from phonebeam.audio.files import AudioFile
from phonebeam.audio.memory import release_free_memory
from phonebeam.audio.phoneme_model import PHONEME_MODELS, AccurateModel
from phonebeam.audio.pooling.second_pass import TransducerPass
from phonebeam.audio.windowed_model import WindowedModel, spelling_tokens
from phonebeam.core.errors import AudioError, OptionError
from phonebeam.core.frames import Frames
from phonebeam.core.paths import StrPath
from phonebeam.core.result import Partial, Status
from phonebeam.core.transcript import DEFAULT_PAUSE_SECONDS, Sentence, Transcript
from phonebeam.ctc.decoder import Decoder, for_bundled_acoustic_model, for_tokens
from phonebeam.ctc.session import Session, set_second_pass
from phonebeam.decoding.hotwords import HotwordSource
from phonebeam.neural.speech.acoustic import AcousticModel
from phonebeam.neural.speech.acoustic_models import DEFAULT_ACOUSTIC_MODEL
from phonebeam.neural.speech.samples import Resampler
from phonebeam.transducer.decoder import TransducerDecoder
from phonebeam.vocabulary.tokens import Tokens

_FILE_CHUNK_SECONDS = 1.0
_MIN_SHARED_TOKENS = 0.7


class Update(NamedTuple):
    """What one chunk of audio brought.

    Attributes:
        sentences: The sentences that ended.
        partial: The sentence under way.
        frames: The acoustic model's new [frames, tokens] logits.
    """

    sentences: tuple[Sentence, ...]
    partial: Partial
    frames: Frames


class Transcriber:
    """Turns audio into sentences. Get one from `Transcriber.load`; any number of threads and streams can share it.

    Attributes:
        decoder: Decodes the acoustic model's frames.
        acoustic: The acoustic model.
        pause_seconds: The length of the pause that ends a sentence.
        transducer: Parakeet's own decoder, if it helps to write the finished sentences, and otherwise None.
    """

    def __init__(
        self,
        decoder: Decoder,
        acoustic: AcousticModel,
        pause_seconds: float = DEFAULT_PAUSE_SECONDS,
        *,
        phonemes_only: bool = False,
    ) -> None:
        if not 0.2 <= pause_seconds <= math.inf:
            raise OptionError(f"pause_seconds must be 0.2 or more, not {pause_seconds}.")
        self.decoder = decoder
        self.acoustic = acoustic
        self.pause_seconds = pause_seconds
        self.transducer: TransducerDecoder | None = None
        if isinstance(acoustic, AccurateModel) and not phonemes_only:
            self.transducer = acoustic.transducer
        self._offline_decoder = decoder
        if decoder.llm:
            self._offline_decoder = decoder.with_options(llm_live=False)

    @classmethod
    def load(
        cls,
        decoder: Decoder | None = None,
        acoustic_model: StrPath | None = None,
        pause_seconds: float = DEFAULT_PAUSE_SECONDS,
        *,
        phonemes_only: bool = False,
    ) -> Self:
        """Load an acoustic model, which is downloaded on first use, and return a transcriber.

        Args:
            decoder: By default, the bundled English one. A model of letters or word pieces uses this decoder's words
                and LM, and without a decoder, no LM.
            acoustic_model: A bundled phoneme model, "accurate" (the default) or "light", or the name or folder of any
                transformers CTC model.
            pause_seconds: The length of the pause that ends a sentence.
            phonemes_only: Whether sentences come from the phoneme search alone. Otherwise the accurate model also
                asks Parakeet's own decoder, unless `decoder` has a lexicon of its own or a closed vocabulary.

        Raises:
            ModelError: The model cannot be loaded, or its tokens are not the decoder's.
        """
        name = DEFAULT_ACOUSTIC_MODEL if acoustic_model is None else str(acoustic_model)
        if name.lower() not in PHONEME_MODELS:
            decoder = _decoder_for(spelling_tokens(name), decoder)
            return cls(decoder, WindowedModel(name, decoder.model.tokens), pause_seconds)
        decoder = decoder or Decoder.load()
        adapted = for_bundled_acoustic_model(decoder)
        return cls(
            adapted, PHONEME_MODELS[name.lower()](decoder.model.tokens), pause_seconds, phonemes_only=phonemes_only
        )

    def stream(
        self, sample_rate: float, *, hotwords: HotwordSource = None, context: str | None = None, live: bool = True
    ) -> "AudioStream":
        """Start a recording, which takes audio in chunks.

        Args:
            sample_rate: The audio's rate, in Hz.
            hotwords: Used in place of the decoder's.
            context: Text that the LLM reads first. Each finished sentence joins it.
            live: Whether words appear while they are said. Otherwise the stream is faster, and its text comes later.
        """
        decoder = self.decoder if live else self._offline_decoder
        session = decoder.session(
            hotwords=hotwords, context=context, rolling_context=decoder.llm is not None, columns="model"
        )
        return AudioStream(self, session, sample_rate, live)

    def transcribe(self, path: StrPath, *, hotwords: HotwordSource = None, context: str | None = None) -> Transcript:
        """Return the sentences of an audio file of any length.

        Args:
            path: A file that `AudioFile` reads.
            hotwords: Used in place of the decoder's.
            context: Text that the LLM reads first. Each finished sentence joins it.

        Raises:
            AudioFileError: The file is not audio, or is truncated or damaged.
        """
        file = AudioFile(path)
        stream = self.stream(file.rate, hotwords=hotwords, context=context, live=False)
        for chunk in file.chunks(_FILE_CHUNK_SECONDS):
            stream.feed(chunk)
        stream.finish()
        return stream.transcript


def _decoder_for(tokens: Tokens | None, decoder: Decoder | None) -> Decoder:
    """A decoder that shares most of the tokens was meant for them, and is kept so that any difference is reported."""
    if decoder is None or tokens is None:
        return decoder or Decoder.load(tokens=tokens)
    decoder_sounds = {name.casefold() for name in decoder.model.tokens.sounds}
    model_sounds = {name.casefold() for name in tokens.sounds}
    if len(model_sounds & decoder_sounds) >= _MIN_SHARED_TOKENS * len(model_sounds | decoder_sounds):
        return decoder
    return for_tokens(decoder, tokens)


class AudioStream:
    """One recording, decoded as it arrives. Get one from `Transcriber.stream`.

    Attributes:
        session: Decodes the sentence under way. Change the hotwords and the context through it.
    """

    def __init__(self, transcriber: Transcriber, session: Session, sample_rate: float, live: bool) -> None:
        acoustic = transcriber.acoustic
        self.session = session
        self._next_session = session
        self._frame_seconds = acoustic.frame_seconds
        self._resampler = Resampler(sample_rate, acoustic.sample_rate)
        self._frames = acoustic.stream(live and not acoustic.only_drafts_live)
        self._second_pass: TransducerPass | None = None
        if transcriber.transducer:
            self._second_pass = TransducerPass(transcriber.transducer)
            set_second_pass(session, self._second_pass)
        self._frame_count = 0
        self._draft: Draft | None = None
        if live and acoustic.only_drafts_live:
            self._draft = Draft(acoustic.stream(live), transcriber.decoder.without_llm())
        self._endpointer = Endpointer(
            transcriber.decoder.model.tokens, acoustic.frame_seconds, transcriber.pause_seconds
        )
        self._sentences: list[Sentence] = []
        self._utterance_frames: list[Frames] = []
        self._partial = Partial()
        self._finished = False
        self._lock = threading.Lock()

    @property
    def transcript(self) -> Transcript:
        """The sentences that have ended."""
        return Transcript(tuple(self._sentences))

    @property
    def draft_frames(self) -> Frames:
        """The rough frames behind the partial text. They follow those of the updates, which will replace them."""
        if self._draft and not self._finished:
            return self._draft.frames
        return np.zeros((0, 0), np.float32)

    def switch_to(self, session: Session) -> None:
        """Decode with another session, and so with its options and LLM, from the next sentence on."""
        with self._lock:
            if self._second_pass:
                set_second_pass(session, self._second_pass)
            self._next_session = session
            if self._endpointer.utterance_start is None:
                self.session = session

    def feed(self, samples: Any) -> Update:
        """Decode more audio, and return what it brought. How the audio is chunked does not change the text.

        Args:
            samples: Any amount of [samples] or [samples, channels] audio, as floats or as 8 to 32-bit PCM.

        Raises:
            AudioError: The samples cannot be used, or the stream is finished.
        """
        with self._lock:
            if self._finished:
                raise AudioError("This stream is finished. Start another for more audio.")
            return self._advance(samples, last=False)

    def finish(self) -> Update:
        """Decode the last audio, end the sentence under way, and return that update. A second call brings nothing."""
        with self._lock:
            if self._finished:
                return Update((), Partial(), np.zeros((0, 0), np.float32))
            self._finished = True
            return self._advance(np.zeros(0, np.float32), last=True)

    def _advance(self, samples: Any, last: bool) -> Update:
        wave = self._resampler.push(samples, last)
        frames = self._frames.push(wave, last)
        self._frame_count += len(frames)
        old_count = len(self._sentences)
        for stretch in self._endpointer.push(frames):
            self._utterance_frames.append(stretch.frames.astype(np.float16))
            if stretch.ends_utterance:
                self._end_utterance(stretch.frames, stretch.utterance_start, stretch.end)
            else:
                self._partial = self.session.feed(stretch.frames)
        if last and self._endpointer.utterance_start is not None:
            self._end_utterance(None, self._endpointer.utterance_start, self._frame_count)
        if isinstance(self._frames, StateKeepingStream):
            self._frames.forget_before(self._endpointer.earliest_start)
        partial = self._partial
        if self._draft and not last:
            partial = self._draft.continued(partial, wave, self._frame_count, self.session)
        return Update(tuple(self._sentences[old_count:]), partial, frames)

    def _end_utterance(self, frames: Frames | None, start: int, end: int) -> None:
        if self._second_pass and isinstance(self._frames, StateKeepingStream):
            self._second_pass.states = self._frames.take(start, end)
        result = self.session.finish(frames)
        self.session = self._next_session
        self._partial = Partial()
        if result.status == Status.OK:
            sentence = Sentence.from_result(result, start * self._frame_seconds, self._frame_seconds)
            self._sentences.append(replace(sentence, frames=np.concatenate(self._utterance_frames)))
        self._utterance_frames.clear()
        release_free_memory()
