"""One stream of encoder outputs, decoded as it arrives."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from phonebeam.core.result import Hypothesis, Partial, Result, Status, Word
from phonebeam.decoding.hotwords import HotwordCache
from phonebeam.decoding.session import BaseSession
from phonebeam.llm.rescoring import Rescorer
from phonebeam.options.transducer import TransducerOptions
from phonebeam.transducer.fusion import Scorer
from phonebeam.transducer.readout import PathReadout
from phonebeam.transducer.streams import Stream, run


class TransducerSession(BaseSession[Scorer]):
    """Takes [frames, width] encoder outputs. Get one from `TransducerDecoder.session`."""

    def __init__(
        self,
        options: TransducerOptions,
        hotwords: HotwordCache[Scorer],
        rescorer: Rescorer | None,
        rolling_context: bool,
    ) -> None:
        super().__init__(options, hotwords, rescorer, rolling_context)
        self._begin()

    @staticmethod
    def finish_together(sessions: "Sequence[TransducerSession]", checked: Sequence[Tensor]) -> list[Result]:
        """For the decoder: a whole utterance for each of some new sessions with the same hotwords."""
        for session, outputs in zip(sessions, checked, strict=True):
            session._advance(outputs)
            session._stream.ended = True
        run([session._stream for session in sessions])
        return [session._finish() for session in sessions]

    def _begin(self) -> None:
        self._stream = Stream(self._hotwords)
        self._readout = PathReadout(self._stream)

    def _checked(self, chunk: Any) -> Tensor:
        return self._hotwords.model.checked(chunk, self._stream.frames)

    def _advance(self, frames: Tensor) -> None:
        if not self._stream.frames:
            self._begin()
        self._stream.append(frames)

    def _partial(self) -> Partial:
        run([self._stream])
        return self._improved(self._readout.partial(promises=self._rescorer is None), self._readout)

    def _finish(self) -> Result:
        stream, readout = self._stream, self._readout
        self._begin()
        stream.ended = True
        run([stream])
        if not stream.frames:
            return Result("", (), (), Status.NO_FRAMES, 0)
        pairs = readout.nbest(stream.finished)

        def words_of(place: int, final: Sequence[Hypothesis]) -> tuple[Word, ...]:
            return readout.words(pairs[place][1], final)

        notices = tuple(stream.scorer.booster.notices if stream.scorer.booster else ())
        return self._conclude([hypothesis for hypothesis, _ in pairs], words_of, stream.frames, notices)
