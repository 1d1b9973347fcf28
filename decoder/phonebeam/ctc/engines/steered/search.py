"""One utterance: its frames are cut into blocks, and the LLM's thread takes a step for each.

Where a block ends depends on the frames alone, so neither chunking nor timing can change the result.
"""

import math
from collections import deque
from dataclasses import replace
from typing import NamedTuple, TypeGuard

import numpy as np

from phonebeam.core.result import Partial, ScoreParts, Word
from phonebeam.ctc.engines.numba_engine import NumbaEngine, NumbaSearch
from phonebeam.ctc.engines.protocols import NO_SCORE, Engine, Vocabulary
from phonebeam.ctc.engines.readout.search_result import SearchResult
from phonebeam.ctc.engines.steered.steps import Settled, Steps, joined
from phonebeam.ctc.inputs.emissions import Emissions
from phonebeam.decoding.conversation import Conversation
from phonebeam.llm.rescoring import Prompt, Rescorer

_FIRST_BLOCK_SOUNDS = 28
_BLOCK_SOUNDS = 16


class _Block(NamedTuple):
    """The frames of one step, and the prompt at the time that they were complete."""

    number: int
    frames: Emissions
    prompt: Prompt


def can_steer(engine: Engine) -> TypeGuard[NumbaEngine]:
    """Whether an LLM, if there is one, steers this engine's search."""
    options = engine.options
    if not options.llm_search or options.greedy or options.unk_score > -math.inf:
        return False
    return isinstance(engine, NumbaEngine)


class SteeredSearch:
    def __init__(
        self, engine: NumbaEngine, vocabulary: Vocabulary, rescorer: Rescorer, conversation: Conversation
    ) -> None:
        self._conversation = conversation
        self._engine = engine
        self._vocabulary = vocabulary
        self._rescorer = rescorer
        self._steps = Steps(engine, vocabulary)
        self._is_abandoned = False

        width = len(engine.model.tokens)
        no_frames = Emissions(np.zeros((0, width), np.float32), np.zeros(0, np.int32), np.zeros(0, np.float32))
        self._blocks: deque[_Block] = deque()  # each stays until its step is done
        self._block_count = 0
        self._rest = [no_frames]  # the frames after the last block
        self._sounds = 0
        self._last_token = -1
        self._block_end = _FIRST_BLOCK_SOUNDS

        # The LLM's thread writes these two. Each has its count of steps with it, so that one read gets both.
        self._state = (0, Settled(no_frames))
        self._preview: tuple[int, tuple[Word, ...]] = (-1, ())
        self._last_request: tuple[int, int, Prompt] | None = None

        # Partial results cannot wait for the LLM, so their last words come from a plain search.
        self._plain_search: NumbaSearch | None = None
        self._plain_backlog: list[Emissions] = []

    def advance(self, frames: Emissions) -> None:
        if not len(frames.times):
            return
        self._plain_backlog.append(frames)
        sounds = self._sounds + self._steps.sounds_until(frames, self._last_token)
        start = 0
        while (last := int(sounds.searchsorted(self._block_end))) < len(sounds):
            block = joined([*self._rest, frames.rows(start, last + 1)])
            self._blocks.append(_Block(self._block_count, block, self._conversation.prompt()))
            self._block_count += 1
            self._block_end = sounds[last] + _BLOCK_SOUNDS
            self._rest = []
            start = last + 1
        self._rest.append(frames.rows(start))
        self._sounds = int(sounds[-1])
        self._last_token = int(frames.scores[-1].argmax())

    def partial(self, frames: int) -> Partial:
        plain_search = self._updated_plain_search()
        if self._engine.options.llm_live and self._rescorer.background.is_idle:
            self._submit_job(plain_search.is_between_words(frames), self._conversation.prompt())
        steps, settled = self._state
        preview_steps, preview = self._preview
        next_words = preview if preview_steps == steps else settled.next_words
        last_frame = max((word.end for word in (*settled.words[-1:], *next_words)), default=0)
        partial = plain_search.partial_after(last_frame, frames)
        unstable = " ".join([*(word.text for word in next_words), partial.unstable_text]).strip()
        return replace(partial, stable_text=" ".join(word.text for word in settled.words), unstable_text=unstable)

    def parts_so_far(self, offset: float) -> ScoreParts:
        return NO_SCORE

    def finish(self, offset: float) -> SearchResult:
        if self._conversation.rescorer is None:  # the session is closing
            return self._finish_without_llm(offset)
        with self._conversation.saving_if_interrupted(lambda: self._finish_without_llm(offset).hypotheses[0].text):
            self._rescorer.background.wait()
            self._catch_up()
            prompt = self._conversation.prompt()
            searched = self._steps.ending(self._state[1], joined(self._rest), offset, self._rescorer, prompt)
        self.abandon()
        return searched

    def abandon(self) -> None:
        self._is_abandoned = True
        self._rescorer.end_utterance()
        if self._plain_search:
            self._plain_search.abandon()
            self._plain_search = None

    def _updated_plain_search(self) -> NumbaSearch:
        if self._plain_search is None:
            self._plain_search = self._engine.start(self._vocabulary, reports_stable=False)
        for frames in self._plain_backlog:
            self._plain_search.advance(frames)
        self._plain_backlog.clear()
        return self._plain_search

    def _finish_without_llm(self, offset: float) -> SearchResult:
        """Finish from the last completed step, without waiting for the LLM's thread."""
        self.abandon()
        blocks = self._blocks.copy()  # before the state, since that thread drops a block after its step
        steps, settled = self._state
        pending = [block.frames for block in blocks if block.number >= steps]
        return self._steps.ending(settled, joined(pending + self._rest), offset, None, Prompt("", ()))

    def _submit_job(self, is_between_words: bool, prompt: Prompt) -> None:
        """Give the LLM's idle thread the waiting blocks, or else a preview of the sentence as if it ended now."""
        request = (self._block_count, self._sounds, prompt)
        if self._blocks:
            self._rescorer.background.submit(self._catch_up)
        elif is_between_words and request != self._last_request:
            self._last_request = request
            rest = joined(self._rest)
            self._rest = [rest]
            steps, settled = self._state

            def preview() -> None:
                self._preview = (steps, self._steps.preview(settled, rest, self._rescorer, prompt))
                self._catch_up()

            self._rescorer.background.submit(preview)

    def _catch_up(self) -> None:
        while self._blocks and not self._is_abandoned:
            block = self._blocks[0]
            steps, settled = self._state
            if block.number == steps:
                self._state = (steps + 1, self._steps.after(settled, block.frames, self._rescorer, block.prompt))
            self._blocks.popleft()
