"""From what a user gives, logits or a phoneme string, to checked frames in the model's column order."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from phonebeam.core.errors import LogitsError
from phonebeam.core.frames import Frames
from phonebeam.core.utterance import Utterance
from phonebeam.ctc.engines.protocols import Engine, checked_for
from phonebeam.ctc.inputs.column_finder import ColumnFinder, sample_of
from phonebeam.ctc.inputs.columns import MODEL_ORDER, Columns, ColumnSource, stated_columns
from phonebeam.ctc.inputs.confusions import Confusions, parse_phonemes
from phonebeam.ctc.inputs.trust import token_trust, trust_in


class Inputs:
    def __init__(self, engine: Engine, finder: ColumnFinder, confusions: Confusions | None) -> None:
        self._engine, self._model, self.finder, self._fitted = engine, engine.model, finder, confusions
        options = engine.options
        # A fitted model, or a weight that the user chose, already says how far strings can be trusted.
        self._judges_strings = confusions is None and options.adapts_scale and options.has_default("confusion_weight")

    def whole(self, logits: Any) -> Frames:
        """A whole utterance's checked frames."""
        return checked_for(self._engine, logits)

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

    def phoneme_frames(self, phonemes: str, trust: float | None) -> Frames:
        tokens = parse_phonemes(phonemes, self._model.tokens)
        factors = np.ones(len(tokens))
        if self._judges_strings:
            factors = token_trust(tokens, trust or trust_in([tokens], self._model), self._model)
        return self._confusions.frames(tokens, self._engine.options.confusion_weight, factors)

    def trust_in(self, utterances: Sequence[Utterance]) -> float:
        strings = []
        for utterance in utterances if self._judges_strings else ():
            if utterance.phonemes is not None:
                with suppress(LogitsError):  # reported when it is decoded
                    strings.append(parse_phonemes(utterance.phonemes, self._model.tokens))
        return trust_in(strings, self._model)

    def frames_of(self, utterance: Utterance, columns: Columns, trust: float | None) -> Frames:
        if utterance.phonemes is not None:
            return checked_for(self._engine, self.phoneme_frames(utterance.phonemes, trust))
        return (MODEL_ORDER if utterance.models else columns).in_model_order(self.whole(utterance.logits))

    def checked(self, utterance: Utterance, order: Columns) -> Utterance:
        """With its logits in the model's order. A phoneme string stays one."""
        if utterance.phonemes is None:
            return utterance._replace(logits=self.frames_of(utterance, order, None))
        parse_phonemes(utterance.phonemes, self._model.tokens)
        return utterance

    def alone(self, output: Any, columns: ColumnSource) -> tuple[Utterance, tuple[str, ...]]:
        """The same for an output that comes with no file, and any notices about its columns."""
        if isinstance(output, Utterance):
            output = output.logits if output.phonemes is None else output.phonemes
        if isinstance(output, str):
            return self.checked(Utterance.from_phonemes("", output), MODEL_ORDER), ()
        frames = self.whole(output)
        order = self.order_of([frames], columns)
        return Utterance("", order.in_model_order(frames)), order.notices

    def of_each_model(self, outputs: Sequence[Any], columns: ColumnSource) -> tuple[list[Utterance | None], list[str]]:
        models, notices = list[Utterance | None](), list[str]()
        for number, output in enumerate(outputs, 1):
            try:
                one, own_notices = (None, ("it has no output.",)) if output is None else self.alone(output, columns)
            except LogitsError as error:
                raise LogitsError(f"Model {number}: {error}") from None
            models.append(one)
            notices += (f"Model {number}: {notice}" for notice in own_notices)
        return models, notices

    @cached_property
    def _confusions(self) -> Confusions:
        return self._fitted or Confusions.from_similarity(self._model)
