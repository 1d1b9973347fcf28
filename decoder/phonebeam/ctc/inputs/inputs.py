"""From what a user gives, logits or a phoneme string, to checked frames in the model's column order."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from phonebeam.core.errors import LogitsError, OptionError
from phonebeam.core.frames import Frames, as_array, checked_frames
from phonebeam.core.utterance import Utterance
from phonebeam.ctc.inputs.blank_column import BlankEvidence, blank_order
from phonebeam.ctc.inputs.column_finder import ColumnFinder, sample_of
from phonebeam.ctc.inputs.column_watch import BlankWatch, ColumnOrder, ColumnWatch, StatedOrder
from phonebeam.ctc.inputs.columns import MODEL_ORDER, Columns, ColumnSource, order_that_gives, stated_columns
from phonebeam.ctc.inputs.confusions import Confusions, parse_choices, parse_phonemes, with_choices
from phonebeam.ctc.inputs.folding import Folding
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


def checked_input(logits: Any, model: Model, max_frames: int, frames_so_far: int = 0) -> Frames:
    """The same, in the model's tokens or else, if they have another width, in those of its phone set."""
    tokens = model.tokens
    if model.folded_set:
        logits = as_array(logits)
        if logits.shape[-1:] != (len(tokens),):
            tokens = model.folded_set.tokens
    return checked_logits(logits, tokens, max_frames, frames_so_far)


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
        self.folding = Folding(model.folded_set, model.tokens) if model.folded_set else None
        self._fitted = confusions
        # A fitted model, or a weight that the user chose, already says how far strings can be trusted.
        self._estimates_trust = confusions is None and options.adapts_scale and options.has_default("confusion_weight")

    def whole(self, logits: Any) -> Frames:
        """A whole utterance's checked frames."""
        frames = checked_input(logits, self._model, self._max_frames)
        if self.folding and frames.shape[1] == self.folding.width:
            return self.folding.whole(frames)
        return frames

    def order_of(self, checked: Sequence[Frames], columns: ColumnSource) -> Columns:
        return self.stated(columns) or self._found(sample_of(checked))

    def stated(self, columns: ColumnSource) -> Columns | None:
        stated = stated_columns(columns, (self._model.phone_set or self._model).tokens)
        if not self.folding:
            return stated
        if stated and stated.indices:
            raise OptionError("Tokens that are mapped onto the lexicon's must be listed in the logits' own order.")
        return MODEL_ORDER

    def _found(self, sample: Sequence[Frames]) -> Columns:
        if self.finder.tables or not self._model.alphabet:
            return self.finder.find(sample)
        evidence = [BlankEvidence(self._model) for _ in sample]
        for one, frames in zip(evidence, sample, strict=True):
            one.see(frames)
        return blank_order(evidence, self._model)

    def find_columns(self, arrays: Sequence[Any], columns: ColumnSource) -> Columns:
        if stated := self.stated(columns):
            return stated
        usable = []
        for array in sample_of(arrays):
            with suppress(LogitsError):  # reported when it is decoded
                usable.append(self.whole(array))
        return self._found(usable)

    def stream_order(self, columns: ColumnSource) -> ColumnOrder:
        if stated := self.stated(columns):
            return StatedOrder(stated)
        if self.finder.tables:
            return ColumnWatch(self.finder, self.finder.tables)
        if self._model.alphabet:
            return BlankWatch(self._model)
        return StatedOrder(MODEL_ORDER)

    def reader(self, utterances: Sequence[Utterance], columns: ColumnSource) -> FrameReader:
        logits = [utterance.logits for utterance in utterances if utterance.phonemes is None and not utterance.models]
        order = self.find_columns(logits, columns)
        return FrameReader(partial(self.frames_of, columns=order, trust=self._trust_in(utterances)), order.notices)

    def phoneme_frames(self, phonemes: str, trust: float | None) -> Frames:
        choices = parse_choices(phonemes, self._model.tokens)
        tokens = [choice[0] for choice in choices]
        factors = np.ones(len(tokens))
        if self._estimates_trust:
            factors = token_trust(tokens, trust or trust_in([tokens], self._model), self._model)
        around = self._neighbours.adjustments(tokens)
        return with_choices(self._confusions.frames(tokens, self._options.confusion_weight, factors, around), choices)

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
        if heard and isinstance(columns, str) and columns == "auto" and not self.folding:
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
