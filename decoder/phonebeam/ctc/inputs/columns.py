"""The order of a user's columns, as the user states it."""

from collections.abc import Sequence
from itertools import groupby
from os import PathLike
from typing import NamedTuple, TypeAlias

import numpy as np
from rapidfuzz.distance import Levenshtein

from phonebeam.core.errors import ModelError, OptionError
from phonebeam.core.frames import Frames
from phonebeam.core.paths import StrPath, user_path
from phonebeam.io.tokens import named_tokens, read_tokens
from phonebeam.vocabulary.phone_sets import english_phone_set
from phonebeam.vocabulary.tokens import Tokens, matching_columns

COLUMN_ORDERS = (
    "blank-sil-phones",
    "blank-phones-sil",
    "phones-sil-blank",
    "sil-blank-phones",
    "sil-phones-blank",
    "phones-blank-sil",
)
"""The usual orders of a model's columns, each of which can be given as `columns`."""


class Columns(NamedTuple):
    """An order of the logits' columns, from `Decoder.find_columns`. It can be given as `columns`.

    Attributes:
        name: "model", one of `COLUMN_ORDERS`, or a description of the order.
        indices: The logits' column for each of the model's tokens, or None if they are in the model's order.
        notices: What the user should be told about how the order was found.
    """

    name: str
    indices: tuple[int, ...] | None = None
    notices: tuple[str, ...] = ()

    def in_model_order(self, frames: Frames) -> Frames:
        """Return [frames, tokens] logits that are in this order with their columns in the model's order."""
        if self.indices is None:
            return frames
        return frames.take(self.indices, axis=1)


ColumnSource: TypeAlias = StrPath | Sequence[str] | Columns

MODEL_ORDER = Columns("model")
GUESSED_ORDER = "That is a guess: state the order of the columns."


def stated_columns(source: ColumnSource, tokens: Tokens) -> Columns | None:
    """The order that the user stated, or None for "auto"."""
    if isinstance(source, Columns):
        return source
    if not isinstance(source, str | PathLike):
        return _listed_order("the token list", named_tokens(tuple(source), "The token list"), tokens)
    if source == "auto":
        return None
    if source == "model":
        return MODEL_ORDER
    if source in COLUMN_ORDERS:
        if tokens.silence is None:
            raise OptionError(f"This model has no silence token, so its logits cannot be in the order {source}.")
        return order_with(*_special_columns(str(source), len(tokens)), tokens)._replace(name=str(source))
    if not (path := user_path(source)).is_file():
        raise OptionError(f"columns must be auto, model, {', '.join(COLUMN_ORDERS)} or a token file, not '{source}'.")
    return _listed_order(str(path), read_tokens(path), tokens)


def order_with(blank: int, silence: int | None, tokens: Tokens) -> Columns:
    """The order that has blank and silence in these columns, and the other tokens in the model's order."""
    others = iter(column for column in range(len(tokens)) if column not in (blank, silence))
    special: dict[int | None, int] = {tokens.blank: blank}
    if silence is not None:
        special[tokens.silence] = silence
    indices = [special[token] if token in special else next(others) for token in range(len(tokens))]
    if indices == sorted(indices):
        return MODEL_ORDER
    if silence is None:
        return Columns(f"with the blank in column {blank}", tuple(indices))
    names = {_special_columns(name, len(tokens)): name for name in COLUMN_ORDERS}
    unusual = f"with the blank in column {blank} and the silence in column {silence}"
    return Columns(names.get((blank, silence), unusual), tuple(indices))


def order_that_gives(sounds: Sequence[str], frames: Frames, likeliest: Columns, tokens: Tokens) -> Columns:
    """`likeliest`, unless the frames' best columns come nearer to these sounds in one of the usual orders."""
    if tokens.silence is None or tokens.spare_blanks.size:
        return likeliest
    path = [column for column, _ in groupby(frames.argmax(axis=1).tolist())]

    def errors(order: Columns) -> int:
        path_tokens = np.argsort(order.indices or range(len(tokens)))[path].tolist()
        read = [tokens.names[token] for token in path_tokens if token not in (tokens.blank, tokens.silence)]
        return Levenshtein.distance(read, sounds)

    usual = [order_with(*_special_columns(name, len(tokens)), tokens) for name in COLUMN_ORDERS]
    return min([likeliest, *usual], key=errors)


def _special_columns(name: str, size: int) -> tuple[int, int]:
    """The columns of blank and silence in one of `COLUMN_ORDERS`."""
    columns = name.split("-")
    start = columns.index("phones")
    columns[start : start + 1] = ["phone"] * (size - 2)
    return columns.index("blank"), columns.index("sil")


def _listed_order(name: str, listed: Tokens, tokens: Tokens) -> Columns:
    try:
        indices = matching_columns(name, listed, tokens)
    except ModelError as error:
        if english_phone_set(listed) is None:
            raise
        raise ModelError(f"{error} To have them mapped, load the model with them as its tokens.") from None
    if indices == sorted(indices):
        return Columns(name)
    return Columns(name, tuple(indices))
