"""A frozen encoder's states for the training scenes, cached on disk."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor
from tqdm import tqdm

from phonebeam.neural.speech.encoder import LIVE, WHOLE, EncoderStream
from phonebeam.neural.speech.samples import Wave

from .scenes import Scenes

Encode = Callable[[Wave, int], Tensor]  # a scene and its number -> [states, layers, hidden]

_WHOLE_EVERY = 4  # scenes; the others are encoded in live blocks


def wav2vec2_states(wav2vec2: Any, layers: Sequence[int], wave: Wave, number: int) -> Tensor:
    stream = EncoderStream(wav2vec2, layers, LIVE if number % _WHOLE_EVERY else WHOLE)
    return torch.cat([hidden[:final] for hidden, final in stream.push(torch.tensor(wave), last=True)])


def cache_states(encode: Encode, layers: Sequence[int], scenes: Scenes, numbers: Iterable[int], folder: Path) -> None:
    """Write one file for each scene. Files already there are kept, so an interrupted run resumes."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in tqdm(numbers, desc="Encoding"):
        path = _file(folder, number)
        if not path.exists():
            by_layer = encode(scenes.wave(number), number).half().unbind(1)
            tensors = {str(layer): states.contiguous() for layer, states in zip(layers, by_layer, strict=True)}
            save_file(tensors, path.with_suffix(".partial"))
            path.with_suffix(".partial").rename(path)


def cached_states(folder: Path, number: int, layers: Sequence[int]) -> Tensor:
    with safe_open(_file(folder, number), "pt") as file:
        return torch.stack([file.get_tensor(str(layer)) for layer in layers], dim=1)


def _file(folder: Path, number: int) -> Path:
    return folder / f"{number}.safetensors"
