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
from phonebeam.transducer.row_table import Rows

if TYPE_CHECKING:
    from phonebeam.neural.speech.windows import FrameModel

MAX_DURATION = 1000

_REQUIRED_ATTRIBUTES = ("tokens", "blank", "initial_state", "predict", "joint")


class Transducer:
    """A loaded RNN-T or TDT model. Get one from `load_transducer`.

    Args:
        network: The predictor and the joint.
        tokenizer: The text of a tokenizer.json. By default, the network's.
        frame_seconds: The length of an encoder frame. By default, the network's.
        load_encoder: Loads the encoder, where the model can start from audio.

    Attributes:
        pieces: The tokens as pieces of text, as `train_token_lm` takes them.
        durations: A TDT's frame counts. Plain RNN-T has none.
        encoder_size: The width of the encoder outputs, if the model states it.
        frame_seconds: The length of an encoder frame, if the model states it.
        device: The torch device that the model is on.
        takes_arrays: Whether the network takes NumPy arrays in place of tensors, as an ONNX export does.
    """

    def __init__(
        self,
        network: TransducerModel,
        tokenizer: str | None = None,
        frame_seconds: float | None = None,
        load_encoder: "Callable[[], FrameModel] | None" = None,
    ) -> None:
        if missing := [name for name in _REQUIRED_ATTRIBUTES if not hasattr(network, name)]:
            raise ModelError(f"{type(network).__name__} is not a transducer model: it has no {', '.join(missing)}.")
        if isinstance(network, nn.Module) and network.training:
            raise ModelError("The model is in training mode, where dropout changes its scores. Call eval() first.")
        self.network = network
        self._load_encoder = load_encoder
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
        self.takes_arrays: bool = getattr(network, "takes_arrays", False)
        weight = torch.zeros(0, dtype=torch.float32, device="cpu")
        if isinstance(network, nn.Module):
            weight = next(network.parameters(), weight)
        self.device = torch.device(getattr(network, "device", weight.device))
        self._dtype = weight.dtype

    def __getstate__(self) -> dict[str, Any]:
        """The encoder is loaded again when it is needed."""
        return vars(self) | {"_encoder": None}

    @property
    def tokens(self) -> tuple[str, ...]:
        """Every token's name by id, the blank included."""
        return self.pieces.names

    def encode(self, samples: Any, sample_rate: float) -> Tensor:
        """Return the [frames, width] encoder outputs of [samples] or [samples, channels] audio.

        Raises:
            AudioError: The model has no encoder, or the audio cannot be used.
        """
        return self.encode_chunks([samples], sample_rate)

    def encode_chunks(self, chunks: Iterable[Any], sample_rate: float) -> Tensor:
        """Return the [frames, width] encoder outputs of a recording, holding only half a minute of it at a time.

        Args:
            chunks: Consecutive [samples] or [samples, channels] arrays.
            sample_rate: Their rate, in Hz.

        Raises:
            AudioError: The model has no encoder, or the audio cannot be used.
        """
        if self._load_encoder is None:
            raise AudioError("This model has no encoder, so it cannot take audio. Give its encoder outputs.")
        from phonebeam.transducer.audio import encode  # needs the "audio" extra

        self._encoder = self._encoder or self._load_encoder()
        return encode(self._encoder, chunks, sample_rate)

    def checked(self, outputs: Any, first_frame: int = 0) -> Tensor:
        """Return encoder outputs as a [frames, width] tensor on the model's device.

        Args:
            outputs: One utterance's encoder outputs, or a chunk of them.
            first_frame: The number that a message gives their first frame.

        Raises:
            LogitsError: They have another shape, are too long, or are not finite.
        """
        if not isinstance(outputs, Tensor):
            outputs = torch.from_numpy(as_array(outputs, "Encoder outputs").astype("float32"))
        frames: Tensor = self.with_time_first(without_batch_axis(outputs.detach().to(self.device, self._dtype)))
        width = self.encoder_size
        shape = list(frames.shape)
        if shape == [0]:
            return frames.reshape(0, width or 0)
        if frames.ndim != 2 or width not in (None, shape[1]):
            hint = ""
            if frames.ndim == 3:
                hint = " They look like a batch, not one utterance."
            elif frames.ndim == 2 and shape[0] == width:
                hint = " They look transposed."
            elif self._may_have_time_last:
                hint = " NeMo puts time last, and a padded batch must be transposed before it is saved."
            raise LogitsError(f"Encoder outputs must have the shape [frames, {width or 'width'}], not {shape}.{hint}")
        if len(frames) > MAX_FRAMES:
            raise LogitsError(f"There are more frames at once than the limit of {MAX_FRAMES:,}.")
        if frames.numel() and not frames.abs().amax().isfinite():
            frame, column = (~frames.isfinite()).nonzero()[0].tolist()
            raise LogitsError(f"Frame {first_frame + frame}, column {column} of the encoder outputs is not finite.")
        return frames

    def with_time_first(self, outputs: Any) -> Any:
        """Return encoder outputs as [..., frames, width]. A NeMo export's may come as [..., width, frames]."""
        if not self._may_have_time_last or getattr(outputs, "shape", ())[-2:-1] != (self.encoder_size,):
            return outputs
        if outputs.shape[-1] == self.encoder_size:
            raise LogitsError(
                f"These encoder outputs have {self.encoder_size} rows and as many columns, so it is not clear which "
                "is time. Repeat their last frame."
            )
        return outputs.swapaxes(-1, -2)

    def project(self, outputs: Tensor) -> Rows:
        """Return checked encoder outputs as the joint takes them, after the network's `project` if it has one."""
        if self.takes_arrays:
            return outputs.numpy()
        if not hasattr(self.network, "project") or not len(outputs):
            return outputs
        return torch.as_tensor(self.network.project(outputs), device=self.device)
