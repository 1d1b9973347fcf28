"""A transducer, whatever it was loaded from."""

import math
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from phonebeam.core.errors import AudioError, LogitsError, ModelError
from phonebeam.core.frames import MAX_FRAMES, as_array, without_batch_axis
from phonebeam.transducer.pieces import Pieces
from phonebeam.transducer.protocols import TransducerModel

if TYPE_CHECKING:
    from phonebeam.neural.speech.windows import FrameModel

MAX_DURATION = 1000

_SEAM = ("tokens", "blank", "initial_state", "predict", "joint")


class Transducer:
    """Plain RNN-T has no `durations`. `load_encoder` is given where the model can start from audio."""

    def __init__(
        self,
        network: TransducerModel,
        tokenizer: str | None = None,
        frame_seconds: float | None = None,
        load_encoder: "Callable[[], FrameModel] | None" = None,
    ) -> None:
        if lacking := [name for name in _SEAM if not hasattr(network, name)]:
            raise ModelError(f"{type(network).__name__} is not a transducer model: it has no {', '.join(lacking)}.")
        if isinstance(network, nn.Module) and network.training:
            raise ModelError("The model is in training mode, where dropout changes its scores. Call eval() first.")
        self.network, self._load_encoder = network, load_encoder
        self._encoder: FrameModel | None = None
        self.pieces = Pieces(network.tokens, network.blank, tokenizer or getattr(network, "tokenizer", None))
        self.frame_seconds: float | None = frame_seconds or getattr(network, "frame_seconds", None)
        self.encoder_size: int | None = getattr(network, "encoder_size", None)
        self.durations: tuple[int, ...] = tuple(getattr(network, "durations", None) or ())
        if not all(type(frames) is int and 0 <= frames <= MAX_DURATION for frames in self.durations):
            raise ModelError(f"durations must be whole numbers from 0 to {MAX_DURATION}, not {self.durations!r:.60}.")
        if self.frame_seconds is not None and not 0 < self.frame_seconds < math.inf:
            raise ModelError(f"frame_seconds must be above 0, not {self.frame_seconds}.")
        self._may_have_time_last: bool = getattr(network, "may_have_time_last", False)
        weight = next(network.parameters(), None) if isinstance(network, nn.Module) else None
        self.device = torch.device(getattr(network, "device", "cpu" if weight is None else weight.device))
        self._dtype = torch.float32 if weight is None else weight.dtype

    def __getstate__(self) -> dict[str, Any]:
        """The encoder is loaded again when it is needed."""
        return vars(self) | {"_encoder": None}

    @property
    def tokens(self) -> tuple[str, ...]:
        return self.pieces.names

    def encode(self, samples: Any, sample_rate: float) -> Tensor:
        """The [frames, width] encoder outputs of [samples] or [samples, channels] audio."""
        return self.encode_chunks([samples], sample_rate)

    def encode_chunks(self, chunks: Iterable[Any], sample_rate: float) -> Tensor:
        """The same for a recording that comes in pieces, of which only half a minute is held at a time."""
        if self._load_encoder is None:
            raise AudioError("This model has no encoder, so it cannot take audio. Give its encoder outputs.")
        from phonebeam.transducer.audio import encode  # needs the "audio" extra

        self._encoder = self._encoder or self._load_encoder()
        return encode(self._encoder, chunks, sample_rate)

    def checked(self, outputs: Any, first_frame: int = 0) -> Tensor:
        """Encoder outputs as a finite [frames, width] tensor on the model's device."""
        if not isinstance(outputs, Tensor):
            outputs = torch.from_numpy(as_array(outputs, "Encoder outputs").astype("float32"))
        frames: Tensor = self.with_time_first(without_batch_axis(outputs.detach().to(self.device, self._dtype)))
        width, shape = self.encoder_size, list(frames.shape)
        if shape == [0]:
            return frames.reshape(0, width or 0)
        if frames.ndim != 2 or width not in (None, shape[1]):
            hint = {3: " Give a batch to decode_batch."}.get(frames.ndim, "")
            hint = " They look transposed." if frames.ndim == 2 and shape[0] == width else hint
            if self._may_have_time_last and not hint:
                hint = " NeMo puts time last, and a padded batch must be transposed before it is saved."
            raise LogitsError(f"Encoder outputs must have the shape [frames, {width or 'width'}], not {shape}.{hint}")
        if len(frames) > MAX_FRAMES:
            raise LogitsError(f"There are more frames at once than the limit of {MAX_FRAMES:,}.")
        if not frames.isfinite().all():
            frame, column = (~frames.isfinite()).nonzero()[0].tolist()
            raise LogitsError(f"Frame {first_frame + frame}, column {column} of the encoder outputs is not finite.")
        return frames

    def with_time_first(self, outputs: Any) -> Any:
        """NeMo's encoders give [..., width, frames]."""
        if not self._may_have_time_last or getattr(outputs, "shape", ())[-2:-1] != (self.encoder_size,):
            return outputs
        if outputs.shape[-1] == self.encoder_size:
            raise LogitsError(
                f"These encoder outputs have {self.encoder_size} rows and as many columns, so it is not clear which "
                "is time. Repeat their last frame."
            )
        return outputs.swapaxes(-1, -2)

    def project(self, outputs: Tensor) -> Tensor:
        if not hasattr(self.network, "project") or not len(outputs):
            return outputs
        return torch.as_tensor(self.network.project(outputs), device=self.device)
