"""From what a user gives, logits or a phoneme string, to checked frames in the model's column order."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from phonebeam.core.errors import LogitsError
from phonebeam.core.frames import Frames, as_array, checked_frames
from phonebeam.core.utterance import Utterance
from phonebeam.ctc.inputs.column_finder import ColumnFinder, sample_of
from phonebeam.ctc.inputs.column_watch import ColumnOrder, ColumnWatch, StatedOrder
from phonebeam.ctc.inputs.columns import MODEL_ORDER, Columns, ColumnSource, order_that_gives, stated_columns
from phonebeam.ctc.inputs.confusions import Confusions, parse_phonemes
from phonebeam.ctc.inputs.neighbours import Neighbours
from phonebeam.ctc.inputs.trust import token_trust, trust_in
from phonebeam.ctc.model.model import Model
from phonebeam.options.ctc import Options
from phonebeam.vocabulary.tokens import Tokens


class FrameReader(NamedTuple):
    """What `decoder.frame_reader` returns.

    Attributes:
        read: Returns one of the utterances' frames, checked and in the model's column order.
        notices: What the user should be told about the utterances as a whole.
    """

    read: Callable[[Utterance], Frames]
    notices: tuple[str, ...]


def checked_logits(logits: Any, tokens: Tokens, max_frames: int, frames_so_far: int = 0) -> Frames:
    """Logits as frames that can be added to an utterance of at most `max_frames`."""
    if tokens.wider_forms:
        logits = as_array(logits)
        if logits.ndim and (columns := dict(tokens.wider_forms).get(logits.shape[-1])):
            logits = logits.take(columns, axis=-1)
    frames = checked_frames(logits, len(tokens), frames_so_far)
    if frames_so_far + len(frames) > max_frames:
        raise LogitsError(f"This engine takes at most {max_frames:,} frames in one utterance. End it at a pause.")
    return frames


def is_list_of_outputs(given: Any) -> bool:
    """Whether this lists several models' outputs, and not one model's frames."""
    if isinstance(given, Utterance) or not isinstance(given, list | tuple) or len(given) < 2:
        return False
    first = given[0]
    if isinstance(first, str | Utterance | None):
        return True
    if isinstance(first, list | tuple):
        return bool(first) and isinstance(first[0], list | tuple | np.ndarray)
    return getattr(first, "ndim", 0) > 1


class Inputs:
    def __init__(
        self, model: Model, options: Options, max_frames: int, finder: ColumnFinder, confusions: Confusions | None
    ) -> None:
        self._model = model
        self._options = options
        self._max_frames = max_frames
        self.finder = finder
        self._fitted = confusions
        # A fitted model, or a weight that the user chose, already says how far strings can be trusted.
        self._estimates_trust = confusions is None and options.adapts_scale and options.has_default("confusion_weight")

    def whole(self, logits: Any) -> Frames:
        """A whole utterance's checked frames."""
        return checked_logits(logits, self._model.tokens, self._max_frames)

    def order_of(self, checked: Sequence[Frames], columns: ColumnSource) -> Columns:
        return stated_columns(columns, self._model.tokens) or self.finder.find(sample_of(checked))

    def find_columns(self, arrays: Sequence[Any], columns: ColumnSource) -> Columns:
        if stated := stated_columns(columns, self._model.tokens):
            return stated
        usable = []
        for array in sample_of(arrays):
            with suppress(LogitsError):  # reported when it is decoded
                usable.append(self.whole(array))
        return self.finder.find(usable)

    def stream_order(self, columns: ColumnSource) -> ColumnOrder:
        if stated := stated_columns(columns, self._model.tokens):
            return StatedOrder(stated)
        if self.finder.tables:
            return ColumnWatch(self.finder, self.finder.tables)
        return StatedOrder(MODEL_ORDER)

    def reader(self, utterances: Sequence[Utterance], columns: ColumnSource) -> FrameReader:
        logits = [utterance.logits for utterance in utterances if utterance.phonemes is None and not utterance.models]
        order = self.find_columns(logits, columns)
        return FrameReader(partial(self.frames_of, columns=order, trust=self._trust_in(utterances)), order.notices)

    def phoneme_frames(self, phonemes: str, trust: float | None) -> Frames:
        tokens = parse_phonemes(phonemes, self._model.tokens)
        factors = np.ones(len(tokens))
        if self._estimates_trust:
            factors = token_trust(tokens, trust or trust_in([tokens], self._model), self._model)
        confusions = self._confusions
        return confusions.frames(tokens, self._options.confusion_weight, factors, self._neighbours.adjustments(tokens))

    def _trust_in(self, utterances: Sequence[Utterance]) -> float:
        strings = []
        for utterance in utterances:
            if self._estimates_trust and utterance.phonemes is not None:
                with suppress(LogitsError):  # reported when it is decoded
                    strings.append(parse_phonemes(utterance.phonemes, self._model.tokens))
        return trust_in(strings, self._model)

    def frames_of(self, utterance: Utterance, columns: Columns, trust: float | None) -> Frames:
        if utterance.phonemes is not None:
            return self.whole(self.phoneme_frames(utterance.phonemes, trust))
        frames = self.whole(utterance.logits)
        if utterance.models:  # merging has put them in order
            return frames
        return columns.in_model_order(frames)

    def checked(self, utterance: Utterance, order: Columns) -> Utterance:
        """The utterance, checked, with its logits in the model's order. A phoneme string stays a string."""
        if utterance.phonemes is None:
            return utterance._replace(logits=self.frames_of(utterance, order, None))
        parse_phonemes(utterance.phonemes, self._model.tokens)
        return utterance

    def alone(self, output: Any, columns: ColumnSource, heard: Sequence[str] = ()) -> tuple[Utterance, tuple[str, ...]]:
        """One model's output as a checked utterance, and any notices about its columns.

        `heard` has the sounds that an earlier decoding read in it, which may have known the order from more speech.
        """
        if isinstance(output, Utterance):
            output = output.logits if output.phonemes is None else output.phonemes
        if isinstance(output, str):
            return self.checked(Utterance.from_phonemes("", output), MODEL_ORDER), ()
        frames = self.whole(output)
        order = self.order_of([frames], columns)
        if heard and isinstance(columns, str) and columns == "auto":
            order = order_that_gives(heard, frames, order, self._model.tokens)
        return Utterance("", order.in_model_order(frames)), order.notices

    def of_each_model(self, outputs: Sequence[Any], columns: ColumnSource) -> tuple[list[Utterance | None], list[str]]:
        models: list[Utterance | None] = []
        notices = []
        for number, output in enumerate(outputs, 1):
            if output is None:
                models.append(None)
                notices.append(f"Model {number}: it has no output.")
                continue
            try:
                utterance, column_notices = self.alone(output, columns)
            except LogitsError as error:
                raise LogitsError(f"Model {number}: {error}") from None
            models.append(utterance)
            notices += (f"Model {number}: {notice}" for notice in column_notices)
        return models, notices

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self._model)

    @cached_property
    def _confusions(self) -> Confusions:
        return self._fitted or Confusions.from_similarity(self._model)
