"""One utterance: its frames are cut into blocks, and the LLM's thread takes a step for each.

Where a block ends depends on the frames alone, so neither chunking nor timing can change the result.
"""

from collections import deque
from dataclasses import replace

import numpy as np

from phonebeam.core.result import Partial, ScoreParts, Word
from phonebeam.ctc.engines.numba_engine import NumbaEngine, NumbaSearch
from phonebeam.ctc.engines.protocols import NO_SCORE, Vocabulary
from phonebeam.ctc.engines.readout.search_result import SearchResult
from phonebeam.ctc.engines.steered.steps import Settled, Steps, joined
from phonebeam.ctc.inputs.emissions import Emissions
from phonebeam.decoding.conversation import Conversation
from phonebeam.llm.rescoring import Prompt, Rescorer

_FIRST_BLOCK = 28  # sounds
_BLOCK = 16


class SteeredSearch:
    def __init__(
        self, engine: NumbaEngine, vocabulary: Vocabulary, rescorer: Rescorer, conversation: Conversation
    ) -> None:
        self._conversation = conversation
        self._engine, self._vocabulary, self._rescorer = engine, vocabulary, rescorer
        self._steps = Steps(engine, vocabulary)
        width = len(engine.model.tokens)
        self._no_frames = Emissions(np.zeros((0, width), np.float32), np.zeros(0, np.int32), np.zeros(0, np.float32))
        self._blocks: deque[tuple[int, Emissions, Prompt]] = deque()  # numbered, and kept until their step is done
        self._block_count, self._rest = 0, [self._no_frames]
        self._sounds, self._last_token, self._block_end = 0, -1, _FIRST_BLOCK
        self._state = 0, Settled(self._no_frames)  # after that many steps
        self._previewed: tuple[int, tuple[Word, ...]] = -1, ()  # likewise
        self._last_asked: tuple[int, int, Prompt] | None = None
        self._is_wanted = True
        # Partial results cannot wait for the LLM, so their last words come from a search of their own.
        self._quick: NumbaSearch | None = None
        self._unseen: list[Emissions] = []

    def advance(self, frames: Emissions) -> None:
        if not len(frames.times):
            return
        self._unseen.append(frames)
        sounds, start = self._sounds + self._steps.sounds_until(frames, self._last_token), 0
        while (last := int(sounds.searchsorted(self._block_end))) < len(sounds):
            block = joined([*self._rest, frames.rows(start, last + 1)])
            self._blocks.append((self._block_count, block, self._conversation.prompt()))
            self._block_count, self._rest, start = self._block_count + 1, [], last + 1
            self._block_end = sounds[last] + _BLOCK
        self._rest.append(frames.rows(start))
        self._sounds, self._last_token = int(sounds[-1]), int(frames.scores[-1].argmax())

    def partial(self, frames: int) -> Partial:
        quick = self._quick = self._quick or self._engine.start(self._vocabulary, reports_stable=False)
        for unseen in self._unseen:
            quick.advance(unseen)
        self._unseen.clear()
        if self._engine.options.llm_live and self._rescorer.background.is_idle:
            self._keep_busy(quick.is_between_words(frames), self._conversation.prompt())
        (steps, settled), (previewed_at, previewed) = self._state, self._previewed
        likely = previewed if previewed_at == steps else settled.likely
        partial = quick.partial_after(max((word.end for word in (*settled.words[-1:], *likely)), default=0), frames)
        unstable = " ".join([*(word.text for word in likely), partial.unstable_text]).strip()
        return replace(partial, stable_text=" ".join(word.text for word in settled.words), unstable_text=unstable)

    def parts_so_far(self, offset: float) -> ScoreParts:
        return NO_SCORE

    def finish(self, offset: float) -> SearchResult:
        if self._conversation.rescorer is None:  # the session is closing
            return self._finish_without_llm(offset)
        with self._conversation.keeping(lambda: self._finish_without_llm(offset).hypotheses[0].text):
            self._rescorer.background.wait()
            self._catch_up()
            prompt = self._conversation.prompt()
            searched = self._steps.ending(self._state[1], joined(self._rest), offset, self._rescorer, prompt)
        self.abandon()
        return searched

    def abandon(self) -> None:
        self._is_wanted = False
        self._rescorer.end_utterance()
        if self._quick:
            self._quick.abandon()
            self._quick = None

    def _finish_without_llm(self, offset: float) -> SearchResult:
        """It does not wait for the LLM's thread either."""
        self.abandon()
        blocks = list(self._blocks.copy())
        steps, settled = self._state
        rest = joined([*(block for number, block, _ in blocks if number >= steps), *self._rest])
        return self._steps.ending(settled, rest, offset, None, Prompt("", ()))

    def _keep_busy(self, may_be_over: bool, prompt: Prompt) -> None:
        asked = self._block_count, self._sounds, prompt
        if self._blocks:
            self._rescorer.background.submit(self._catch_up)
        elif may_be_over and asked != self._last_asked:
            self._last_asked, self._rest = asked, [joined(self._rest)]
            (steps, settled), [rest] = self._state, self._rest

            def preview() -> None:
                self._previewed = steps, self._steps.preview(settled, rest, self._rescorer, prompt)
                self._catch_up()

            self._rescorer.background.submit(preview)

    def _catch_up(self) -> None:
        while self._blocks and self._is_wanted:
            number, block, prompt = self._blocks[0]
            if number == self._state[0]:
                self._state = number + 1, self._steps.after(self._state[1], block, self._rescorer, prompt)
            self._blocks.popleft()
