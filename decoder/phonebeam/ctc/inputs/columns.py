"""The order of a user's columns, as the user states it."""

from collections.abc import Sequence
from os import PathLike
from typing import NamedTuple, TypeAlias

from phonebeam.core.errors import OptionError
from phonebeam.core.frames import Frames
from phonebeam.core.paths import StrPath, user_path
from phonebeam.io.tokens import named_tokens, read_tokens
from phonebeam.vocabulary.lexicon import Tokens, matching_columns

COLUMN_ORDERS = (
    "blank-sil-phones",
    "blank-phones-sil",
    "phones-sil-blank",
    "sil-blank-phones",
    "sil-phones-blank",
    "phones-blank-sil",
)


class Columns(NamedTuple):
    """`indices` has the user's column for each of the model's tokens, or is None if they are in order."""

    name: str
    indices: tuple[int, ...] | None = None
    notices: tuple[str, ...] = ()

    def in_model_order(self, frames: Frames) -> Frames:
        return frames if self.indices is None else frames.take(self.indices, axis=1)


ColumnSource: TypeAlias = StrPath | Sequence[str] | Columns

MODEL_ORDER = Columns("model")
GUESSED_ORDER = "That is a guess: state the order of the columns."


def stated_columns(source: ColumnSource, tokens: Tokens) -> Columns | None:
    """None for "auto"."""
    if isinstance(source, Columns):
        return source
    if not isinstance(source, str | PathLike):
        return _own_order("the token list", named_tokens(tuple(source), "The token list"), tokens)
    if source in ("auto", "model"):
        return MODEL_ORDER if source == "model" else None
    if source in COLUMN_ORDERS:
        if tokens.silence is None:
            raise OptionError(f"This model has no silence token, so its logits cannot be in the order {source}.")
        return order_with(*_ends_of(str(source), len(tokens)), tokens)._replace(name=str(source))
    if not (path := user_path(source)).is_file():
        raise OptionError(f"columns must be auto, model, {', '.join(COLUMN_ORDERS)} or a token file, not '{source}'.")
    return _own_order(str(path), read_tokens(path), tokens)


def order_with(blank: int, silence: int | None, tokens: Tokens) -> Columns:
    """The order that has blank and silence in these columns, and the other tokens in the model's order."""
    others = iter(column for column in range(len(tokens)) if column not in (blank, silence))
    special = {tokens.blank: blank} if silence is None else {tokens.blank: blank, tokens.silence: silence}
    indices = [special[token] if token in special else next(others) for token in range(len(tokens))]
    if indices == sorted(indices):
        return MODEL_ORDER
    if silence is None:
        return Columns(f"with the blank in column {blank}", tuple(indices))
    names = {_ends_of(name, len(tokens)): name for name in COLUMN_ORDERS}
    unusual = f"with the blank in column {blank} and the silence in column {silence}"
    return Columns(names.get((blank, silence), unusual), tuple(indices))


def _ends_of(name: str, size: int) -> tuple[int, int]:
    """The columns of blank and silence in one of `COLUMN_ORDERS`."""
    groups = name.split("-")
    blank, silence = (
        groups.index(group) + (size - 3) * (groups.index(group) > groups.index("phones")) for group in ("blank", "sil")
    )
    return blank, silence


def _own_order(name: str, own: Tokens, tokens: Tokens) -> Columns:
    return _columns(name, matching_columns(name, own, tokens))


def _columns(name: str, indices: list[int]) -> Columns:
    return Columns(name, None if indices == sorted(indices) else tuple(indices))
