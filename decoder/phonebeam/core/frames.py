"""Checks on users' logits, the same for every engine."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from phonebeam.core.errors import LogitsError

MAX_FRAMES = 10_000_000

Frames = NDArray[np.float32]
Item = TypeVar("Item")


def without_tensors(values: Any, depth: int = 3) -> Any:
    """With NumPy arrays in place of torch tensors, also inside lists."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        return np.asarray(values.float() if values.is_floating_point() else values)  # NumPy has no bfloat16
    if depth and isinstance(values, list | tuple) and values and not isinstance(values[0], int | float):
        return [without_tensors(item, depth - 1) for item in values]
    return values


def without_batch_axis(frames: Any) -> Any:
    """A batch of one, with the batch first or second, as [frames, width]."""
    if frames.ndim == 3 and 1 in frames.shape[:2]:
        return frames[0] if frames.shape[0] == 1 else frames[:, 0]
    return frames


def as_array(values: Any, name: str = "Logits") -> NDArray[Any]:
    """Real numbers from a NumPy array, a torch tensor on any device, or nested lists."""
    try:
        array = np.asarray(without_tensors(values))
    except ValueError as error:
        raise LogitsError(f"{name} must be a rectangular array: {error}") from error
    if array.dtype.kind not in "fiu":
        raise LogitsError(f"{name} must be an array of real numbers, not {type(values).__name__} of {array.dtype}.")
    return array


def checked_frames(logits: Any, width: int, first_frame: int = 0) -> Frames:
    """A finite, contiguous [frames, width] array. Messages count frames from `first_frame`."""
    array: NDArray[Any] = without_batch_axis(as_array(logits))
    if array.shape == (0,):
        array = array.reshape(0, width)
    if array.ndim != 2:
        hints = {1: f" A single frame has the shape [1, {width}].", 3: " This is a batch, not one utterance."}
        hint = hints.get(array.ndim, "")
        raise LogitsError(f"Logits must have the shape [frames, {width}], not {list(array.shape)}.{hint}")
    if array.shape[1] != width:
        if array.shape[0] == width:
            raise LogitsError(f"Logits of shape {list(array.shape)} look transposed: expected [frames, {width}].")
        raise LogitsError(f"Logits have {array.shape[1]} columns, but the model has {width} tokens.")
    if len(array) > MAX_FRAMES:
        raise LogitsError(f"There are {len(array):,} frames; the limit is {MAX_FRAMES:,} at once.")
    frames = array
    if array.dtype != np.float32 or not array.flags.carray:
        with np.errstate(over="ignore"):
            frames = np.array(array, np.float32, order="C")
    if not np.isfinite(frames).all():
        frame, column = np.argwhere(~np.isfinite(frames))[0]
        value = frames[frame, column]
        problem = "NaN." if np.isnan(value) else "infinite."
        if value == -np.inf:
            problem += " Clip log-probabilities first, for example at -100."
        raise LogitsError(f"Frame {first_frame + frame}, column {column} is {problem}")
    return frames


def checked_items(items: Iterable[Any], check: Callable[[Any], Item]) -> list[Item]:
    checked: list[Item] = []
    for item in items:
        try:
            checked.append(check(item))
        except LogitsError as error:
            raise LogitsError(f"Item {len(checked)} of the batch: {error}") from None
    return checked


def time_major_hint(padded: Any, count: int) -> str:
    """A sentence to add to a message, if `count` items would fit the batch's second axis."""
    shape = list(getattr(padded, "shape", ()))
    if len(shape) != 3 or shape[1] != count:
        return ""
    return f" The shape {shape} looks time-major, as torch's CTC loss takes it. Pass logits.swapaxes(0, 1)."


def unpad(padded: Any, lengths: Any) -> list[NDArray[Any]]:
    """The items of a [batch, frames, tokens] array or of a list of arrays, each cut to its length."""
    if isinstance(padded, list | tuple):
        items = [without_batch_axis(as_array(item)) for item in padded]
    else:
        batch = as_array(padded)
        if batch.ndim != 3:
            raise LogitsError(f"A batch must have the shape [batch, frames, tokens], not {list(batch.shape)}.")
        items = list(batch)
    if lengths is None:
        return items
    counts = as_array(lengths, "Lengths")
    if counts.shape != (len(items),):
        problem = f"Expected one length for each of {len(items)} items, not shape {list(counts.shape)}."
        raise LogitsError(problem + time_major_hint(padded, counts.size))
    for index, (item, count) in enumerate(zip(items, counts.tolist(), strict=True)):
        available = len(item) if item.ndim else 0
        if not 0 <= count <= available or count != int(count) or not item.ndim:
            raise LogitsError(f"Length {count} of item {index} must be a whole number from 0 to {available}.")
    return [item[: int(count)] for item, count in zip(items, counts.tolist(), strict=True)]
