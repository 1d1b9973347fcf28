"""One stream of encoder outputs, decoded as it arrives."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from phonebeam.core.result import Hypothesis, Partial, Result, Word
from phonebeam.decoding.conversation import Conversation
from phonebeam.decoding.hotwords import HotwordCache, HotwordSource
from phonebeam.decoding.session import BaseSession
from phonebeam.transducer.fusion import Scorer
from phonebeam.transducer.readout import PathReadout
from phonebeam.transducer.streams import Stream, run


class TransducerSession(BaseSession[Scorer]):
    """A stream of [frames, width] encoder outputs. Get one from `TransducerDecoder.session`.

    With an LLM, no word of a partial result is stable, because the LLM rescores the list when the utterance ends.
    """

    def __init__(self, conversation: Conversation, cache: HotwordCache[Scorer], hotwords: HotwordSource) -> None:
        super().__init__(conversation, cache, hotwords)
        self._begin()

    def _begin(self) -> None:
        self._stream = Stream(self._hotwords)
        self._readout = PathReadout(self._stream)

    def _checked(self, chunk: Any) -> Tensor:
        return self._hotwords.model.checked(chunk, self._stream.frames)

    def _advance(self, frames: Tensor) -> None:
        if not self._stream.frames:  # the hotwords may have changed since the stream was made
            self._begin()
        self._stream.append(frames)

    def _partial(self) -> Partial:
        run([self._stream])
        return self._readout.partial(reports_stable=self._conversation.rescorer is None)

    def _finish(self) -> Result:
        stream = self._stream
        readout = self._readout
        self._begin()
        return finish_streams([stream], [readout], [self._conversation])[0]


def finish_streams(
    streams: Sequence[Stream], readouts: Sequence[PathReadout], conversations: Sequence[Conversation]
) -> list[Result]:
    """End utterances that have the same hotwords. They share each call of the joint."""
    for stream in streams:
        stream.ended = True
    run(list(streams))
    return list(map(_result_of, streams, readouts, conversations))


def _result_of(stream: Stream, readout: PathReadout, conversation: Conversation) -> Result:
    if not stream.frames:
        return Result.empty()
    pairs = readout.nbest(stream.finished)

    def words_of(index: int, final: Sequence[Hypothesis]) -> tuple[Word, ...]:
        return readout.words(pairs[index][1], final)

    decision = conversation.decide([hypothesis for hypothesis, _ in pairs], words_of)
    notices = tuple(stream.scorer.booster.notices) if stream.scorer.booster else ()
    return conversation.conclude(decision, stream.frames, notices)
