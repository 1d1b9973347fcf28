"""The bundled phoneme models: our heads on frozen encoders."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from phonebeam.audio.conformer import SAMPLES_PER_STATE, Conformer
from phonebeam.audio.encoder_states import StateKeepingStream
from phonebeam.audio.head import HeadShape, PhonemeHead
from phonebeam.audio.pooling.second_pass import load_transducer_decoder
from phonebeam.core.frames import Frames
from phonebeam.core.paths import asset_path
from phonebeam.io.tokens import read_tokens
from phonebeam.neural.eight_bits import in_eight_bits
from phonebeam.neural.speech.acoustic import FrameStream, blank_frame
from phonebeam.neural.speech.acoustic_models import ACCURATE, LIGHT, BundledModel
from phonebeam.neural.speech.encoder import LIVE, SAMPLES_PER_FRAME, WHOLE, EncoderStream, load_wav2vec2
from phonebeam.neural.speech.gated_stream import GatedStream
from phonebeam.neural.speech.padded_burst import PaddedBurst
from phonebeam.neural.speech.samples import SAMPLE_RATE, Wave
from phonebeam.neural.speech.windows import FrameModel, Window, WindowedStream
from phonebeam.transducer.decoder import TransducerDecoder
from phonebeam.vocabulary.tokens import Tokens, matching_columns

_DRAFT = Window(before=1.6, hop=0.48, after=0.32)
_FINAL = Window(before=4.0, hop=16.0, after=2.0)
# Most short clips in training were not speech, so the accurate head is too ready to hear a lone word as blank.
_LONE_WORD_SECONDS = 2.5
_LONE_WORD_BLANK_PENALTY = 4.0
_EARLY_STATES = 3  # its first sounds can come this long before a word


class PhonemeModel(ABC):
    """An `AcousticModel`. Inside it, a row holds all the frames of one encoder state, which spans whole samples."""

    sample_rate = SAMPLE_RATE
    only_drafts_live = True
    bundled: BundledModel
    shape: HeadShape
    samples_per_state: int

    def __init__(self, tokens: Tokens) -> None:
        head_tokens = read_tokens(asset_path("english") / "tokens.txt")
        self._columns = matching_columns("the bundled phoneme model", head_tokens, tokens)
        self._quiet = np.tile(blank_frame(tokens), self.shape.frames_per_state)
        self.frame_seconds = self.samples_per_state / self.shape.frames_per_state / SAMPLE_RATE
        self._head = PhonemeHead(self.shape, len(head_tokens)).eval()
        self._head.load_state_dict(load_file(asset_path(self.bundled.head_file)))
        if not self.bundled.is_downloaded:
            logging.getLogger("phonebeam").warning(self.bundled.download_notice)

    def stream(self, live: bool) -> FrameStream:
        rows = GatedStream(partial(self._burst, live), self.samples_per_state, self._quiet)
        return _SplitRows(rows, len(self._columns))

    @abstractmethod
    def _burst(self, live: bool) -> FrameStream: ...

    @torch.inference_mode()
    def _logits(self, states: Tensor) -> Frames:
        logits: Frames = self._head(states[None])[0, :, self._columns].numpy()
        return logits.reshape(len(states), -1)


class LightModel(PhonemeModel):
    bundled = LIGHT
    shape = HeadShape(layers=(6, 8, 10), hidden=768, width=192, convolutions=2, frames_per_state=1)
    samples_per_state = SAMPLES_PER_FRAME

    def __init__(self, tokens: Tokens) -> None:
        super().__init__(tokens)
        self._wav2vec2 = in_eight_bits(load_wav2vec2(max(self.shape.layers)))

    def _burst(self, live: bool) -> FrameStream:
        encoder = EncoderStream(self._wav2vec2, self.shape.layers, LIVE if live else WHOLE)
        stream = _BlockStream(encoder, self._logits, self.shape, len(self._quiet))
        return stream if live else PaddedBurst(stream, SAMPLES_PER_FRAME)


class AccurateModel(PhonemeModel):
    bundled = ACCURATE
    shape = HeadShape(layers=(16, 20, 22, 24), hidden=1024, width=256, convolutions=2, frames_per_state=3)
    samples_per_state = SAMPLES_PER_STATE

    def __init__(self, tokens: Tokens) -> None:
        super().__init__(tokens)
        self._conformer = Conformer(self.bundled.encoder, self.shape.layers)

    @cached_property
    def transducer(self) -> TransducerDecoder:
        """Parakeet's own decoder, which reads the encoder's last layer."""
        return load_transducer_decoder(self.bundled.encoder)

    def stream(self, live: bool) -> FrameStream:
        return super().stream(live) if live else self.final_stream()

    def final_stream(self) -> StateKeepingStream:
        """The stream that is not live."""
        quiet = np.pad(self._quiet, (0, self.shape.hidden))
        model = FrameModel(self._run_final, SAMPLE_RATE, SAMPLES_PER_STATE, len(quiet))

        def burst() -> FrameStream:
            return PaddedBurst(WindowedStream(model, _FINAL), SAMPLES_PER_STATE, _EARLY_STATES)

        rows = GatedStream(burst, SAMPLES_PER_STATE, quiet)
        return StateKeepingStream(rows, len(self._columns), self.shape.frames_per_state, self.shape.hidden)

    def _burst(self, live: bool) -> FrameStream:
        return WindowedStream(FrameModel(self._run_draft, SAMPLE_RATE, SAMPLES_PER_STATE, len(self._quiet)), _DRAFT)

    def _run_draft(self, wave: Wave) -> Frames:
        return self._logits(self._conformer.states(wave))

    def _run_final(self, wave: Wave) -> Frames:
        states = self._conformer.states(wave)
        logits = self._logits(states)
        if len(wave) < _LONE_WORD_SECONDS * SAMPLE_RATE:
            logits[:, self._quiet == 0] -= _LONE_WORD_BLANK_PENALTY
        return np.hstack([logits, states[:, -1].numpy()])


PHONEME_MODELS: dict[str, Callable[[Tokens], PhonemeModel]] = {LIGHT.name: LightModel, ACCURATE.name: AccurateModel}


class _SplitRows:
    def __init__(self, rows: FrameStream, width: int) -> None:
        self._rows = rows
        self._width = width

    def push(self, wave: Wave, last: bool) -> Frames:
        return self._rows.push(wave, last).reshape(-1, self._width)


class _BlockStream:
    """The head reads a few states from before each block, and the block's look-ahead."""

    def __init__(
        self, encoder: EncoderStream, logits_of: Callable[[Tensor], Frames], shape: HeadShape, width: int
    ) -> None:
        self._encoder = encoder
        self._logits_of = logits_of
        self._reach = shape.reach
        self._width = width
        self._before = torch.zeros(0, len(shape.layers), shape.hidden)

    def push(self, wave: Wave, last: bool) -> Frames:
        blocks = [np.zeros((0, self._width), np.float32)]
        for hidden, final in self._encoder.push(torch.tensor(wave), last):
            context_count = len(self._before)
            states = torch.cat([self._before, hidden])
            blocks.append(self._logits_of(states)[context_count : context_count + final])
            self._before = states[: context_count + final][-self._reach :]
        return np.concatenate(blocks)
