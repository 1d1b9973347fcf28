"""Trying a column order by searching some utterances in it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from phonebeam.core.frames import Frames
from phonebeam.ctc.engines.protocols import Engine, Vocabulary
from phonebeam.ctc.inputs.column_finder import OrderTrial
from phonebeam.ctc.inputs.columns import Columns
from phonebeam.ctc.inputs.emissions import EmissionStream
from phonebeam.ctc.model.hotwords import HotwordSet
from phonebeam.ctc.scoring.fit import speech_odds


class OrderTrials:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def __call__(self, order: Columns, sample: Sequence[Frames], may_guess: bool) -> OrderTrial:
        """Any frames fit as guessed words, so those do not count as a fit."""
        trial = _search(*self._closed, order, sample)
        if may_guess and not self._engine.options.closed_vocabulary:
            return _search(*self._open, order, sample)._replace(fits=trial.fits, may_guess=True)
        return trial

    @cached_property
    def _open(self) -> tuple[Engine, Vocabulary]:
        return self._engine, self._engine.prepare(HotwordSet())

    @cached_property
    def _closed(self) -> tuple[Engine, Vocabulary]:
        engine = self._engine.with_options(replace(self._engine.options, closed_vocabulary=True, greedy=False))
        return engine, engine.prepare(HotwordSet())


def _search(engine: Engine, vocabulary: Vocabulary, order: Columns, sample: Sequence[Frames]) -> OrderTrial:
    texts = []
    score = 0.0
    fitting = 0
    odds = -math.inf
    for frames in sample:
        emissions = EmissionStream(engine.model.tokens, engine.options)
        search = engine.start(vocabulary, reports_stable=True)
        search.advance(emissions.convert(order.in_model_order(frames)))
        searched = search.finish(emissions.offset)
        best = searched.hypotheses[0]
        texts.append(best.text)
        score += best.score - emissions.offset
        fitting += not emissions.notices(best.parts.acoustic)
        odds = max(odds, speech_odds(searched.words_of(0), best, emissions, engine))
    return OrderTrial(order, tuple(texts), score, 2 * fitting > len(sample), odds)
