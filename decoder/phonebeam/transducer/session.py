"""One stream of encoder outputs, decoded as it arrives."""

from collections.abc import Callable, Sequence
from typing import Any

from phonebeam.conversation import Conversation
from phonebeam.hotwords.resolve import Hotword, HotwordSource
from phonebeam.rescoring import Rescorer
from phonebeam.result import Hypothesis, Partial, Result, Status, Word
from phonebeam.transducer.fusion import Scorer
from phonebeam.transducer.readout import Readout
from phonebeam.transducer.streams import Stream, run
from phonebeam.transducer_options import TransducerOptions


class TransducerSession(Conversation):
    """Carries the beam, the predictor and the LMs across chunks. Get one from `TransducerDecoder.session`."""

    def __init__(
        self,
        options: TransducerOptions,
        prepare_scorer: Callable[[HotwordSource], Scorer],
        rescorer: Rescorer | None,
        rolling_context: bool,
    ) -> None:
        super().__init__(options, rescorer, rolling_context)
        self._options, self._prepare_scorer = options, prepare_scorer
        self._scorer = prepare_scorer(None)
        self._stream = Stream(self._scorer, options)

    def get_hotwords(self) -> tuple[Hotword, ...]:
        return tuple(self._scorer.booster.hotwords if self._scorer.booster else ())

    def set_hotwords(self, hotwords: HotwordSource) -> tuple[Hotword, ...]:
        """Replace this session's hotwords, from its next utterance on. After an error the old ones remain."""
        self._scorer = self._prepare_scorer(hotwords)
        return self.get_hotwords()

    def clear_hotwords(self) -> None:
        self.set_hotwords(None)

    def feed(self, chunk: Any) -> Partial:
        """Decode [frames, width] encoder outputs. A refused chunk leaves the session as it was."""
        with self._lock:
            self._append(chunk)
            run([self._stream])
            readout = Readout(self._stream, self._options)
            return self._improved(readout.partial(promises=self._rescorer is None), readout)

    def finish(self, last_chunk: Any = None) -> Result:
        """End the utterance. The next feed starts another."""
        with self._lock:
            if last_chunk is not None:
                self._append(last_chunk)
            stream, self._stream = self._stream, Stream(self._scorer, self._options)
            stream.ended = True
            run([stream])
            return self.result_of(stream)

    def result_of(self, stream: Stream) -> Result:
        """For a stream that has run to its end, perhaps in a batch."""
        if not stream.frames:
            return Result("", (), (), Status.NO_FRAMES, 0)
        readout = Readout(stream, self._options)
        pairs = readout.nbest(stream.search.finished.values())

        def words_of(place: int, final: Sequence[Hypothesis]) -> tuple[Word, ...]:
            return readout.words(pairs[place][1], final)

        notices = tuple(stream.scorer.booster.notices if stream.scorer.booster else ())
        return self._conclude([hypothesis for hypothesis, _ in pairs], words_of, stream.frames, notices)

    def _append(self, chunk: Any) -> None:
        outputs = self._scorer.model.checked(chunk, self._stream.frames)
        if not self._stream.frames:
            self._stream = Stream(self._scorer, self._options)
        self._stream.append(outputs)
