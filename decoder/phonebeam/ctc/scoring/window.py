"""A few words of a result with their frames: the edits that could replace them, and each one's score."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import chain, takewhile
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.core.hotword_entry import HotwordEntry
from phonebeam.core.result import Result, ScoreParts, Word
from phonebeam.ctc.engines.aligner import timed_words
from phonebeam.ctc.inputs.emissions import Emissions
from phonebeam.ctc.kernel.forced import sentence_scores
from phonebeam.ctc.scoring.given_sentences import ConvertedOutput
from phonebeam.ctc.scoring.rival_search import RivalSearch, words_near
from phonebeam.ctc.scoring.sentence_reader import Reading, SentenceReader
from phonebeam.text.corrections import replacements
from phonebeam.text.edits import Edit
from phonebeam.vocabulary.plain_text import plain_letters

_SEARCHED_MODELS = 2  # of merged ones; all of them score what is found
_NGRAM_CONTEXT = 5  # words on each side
_ALIGNMENT_BEAM = 80.0
_LOWEST_SCORE = -1000.0  # of a text that a model's frames cannot hold
_NEIGHBOUR_COST = 3.0  # for changing a word that the user did not ask about

_VERBS = "are could did do does had has have is might must need should was were would"
_NEGATED = {verb: f"{verb}n't" for verb in _VERBS.split()} | {"can": "can't", "shall": "shan't", "will": "won't"}
_OPPOSITES = _NEGATED | {negated: verb for verb, negated in _NEGATED.items()} | {"cannot": "can"}


class ScoredEdit(NamedTuple):
    edit: Edit
    score: float
    parts: ScoreParts
    sounds: Hashable  # the same for homophones, and for all guesses


class Window:
    """The words of `span`, with the neighbours that an edit may take in, and each model's frames of those."""

    def __init__(
        self, converted: Sequence[ConvertedOutput], result: Result, span: range, hotwords: Sequence[HotwordEntry]
    ) -> None:
        output = converted[0].output
        self.span = span
        self.texts = [word.text for word in result.words]
        self._converted = converted
        self._result = result
        self._hotwords = hotwords
        self._model = output.engine.model
        self._reader = SentenceReader(self._model, output.hotwords.prepared(hotwords).hotwords, output.engine.options)
        # The n-gram reads the words from `_low` up to `_high`, and those from `_first` up to `_end` are aligned.
        self._low = span.start - self._count_readable(self.texts[: span.start][::-1])
        self._high = span.stop + self._count_readable(self.texts[span.stop :])
        self._first = max(span.start - 1, self._low)
        self._end = min(span.stop + 1, self._high)
        self._times = list(map(self._word_times, converted))

    def scored_edits(self) -> list[ScoredEdit]:
        """The edits that change the span, best first, by the frames and the n-gram."""
        found = dict.fromkeys(map(self._trimmed, self._edits()))
        edits = list(filter(self._is_usable, found))
        readings = self._reader.read_all([self.text_with(edit, self._low, self._high) for edit in edits])
        scored = []
        for edit, reading, acoustic in zip(edits, readings, self._acoustic_scores(readings).tolist(), strict=True):
            parts = reading.parts._replace(acoustic=acoustic)
            score = sum(parts) - _NEIGHBOUR_COST * len(self._neighbours(edit.first, edit.end))
            scored.append(ScoredEdit(edit, score, parts, self._sounds(edit)))
        return sorted(scored, key=lambda item: (-item.score, item.edit))

    def opposite(self) -> Edit | None:
        """The word with "n't" added or taken away, if the lexicon has that."""
        opposite = _OPPOSITES.get(" ".join(self.texts[self.span.start : self.span.stop]).lower())
        if opposite is None or (word := self._model.lexicon.find(opposite)) is None:
            return None
        return Edit(self.span.start, self.span.stop, (self._model.lexicon.words[word],))

    def text_with(self, edit: Edit, low: int, high: int) -> str:
        """The words from `low` up to `high`, once the edit is made."""
        return " ".join([*self.texts[low : edit.first], *edit.words, *self.texts[edit.end : high]])

    def _edits(self) -> Iterator[Edit]:
        """The rivals from the n-best list, the words that sound alike, and what a wide search of the frames finds."""
        start = self.span.start
        stop = self.span.stop
        for first, end, text in chain(*replacements(self._result)[start:stop]):
            if first <= start and stop <= end:
                yield Edit(first, end, tuple(text.split()))
        if opposite := self.opposite():
            yield opposite
        reading = self._reader.read(" ".join(filter(self._reader.can_read, self.texts[start:stop])))
        for word in words_near(reading.pronunciations, self._model):
            yield Edit(start, stop, tuple(word.split()))
        for first, end in [(start, stop), (start - 1, stop), (start, stop + 1)]:
            if self._may_replace(first, end):
                yield from self._searched(first, end)

    def _searched(self, first: int, end: int) -> Iterator[Edit]:
        lm_words = self._reader.lm_words(" ".join(self.texts[self._low : first]))
        for model, item in enumerate(self._converted[:_SEARCHED_MODELS]):
            search = RivalSearch.beside(item.output.engine)
            for text in search.texts_in(self._frames(model, first, end), lm_words, self._hotwords):
                words = tuple(text.split())
                if len(words) <= len(self.span) + 1:
                    yield Edit(first, end, words)

    def _trimmed(self, edit: Edit) -> Edit:
        """Without a neighbour that it leaves as it is."""
        first, end, words = edit
        if first < self.span.start and words[:1] == (self.texts[first],):
            first += 1
            words = words[1:]
        if end > self.span.stop and words[-1:] == (self.texts[end - 1],):
            end -= 1
            words = words[:-1]
        return Edit(first, end, words)

    def _comparable(self, words: Sequence[str]) -> str:
        """Without the capitals, and any punctuation that the model wrote."""
        if self._model.alphabet:
            words = list(map(plain_letters, words))
        return " ".join(words).casefold()

    def _is_usable(self, edit: Edit) -> bool:
        """An edit that keeps the span's words, and only adds or changes another beside them, is no answer."""
        if not edit.words or not self._may_replace(edit.first, edit.end):
            return False
        old = self._comparable(self.texts[self.span.start : self.span.stop])
        new = self._comparable(edit.words_in(self.span))
        return f" {old} " not in f" {new} " and all(map(self._reader.can_read, edit.words))

    def _may_replace(self, first: int, end: int) -> bool:
        """A gap takes in no neighbour. Nor is one taken in that has a confidence of 1, which the user put there."""
        if first < self._first or end > self._end:
            return False
        return all(self.span and word.confidence < 1 for word in self._neighbours(first, end))

    def _neighbours(self, first: int, end: int) -> tuple[Word, ...]:
        return self._result.words[first : self.span.start] + self._result.words[self.span.stop : end]

    def _sounds(self, edit: Edit) -> Hashable:
        words = self._reader.words_of(" ".join(edit.words_in(self.span)))
        if self._model.lexicon and any(word.word_id is None for word in words):
            return None
        return tuple(word.pronunciations[0] for word in words)

    def _acoustic_scores(self, readings: Sequence[Reading]) -> NDArray[np.float64]:
        before = len(self._reader.words_of(" ".join(self.texts[self._low : self._first])))
        after = len(self._reader.words_of(" ".join(self.texts[self._end : self._high])))
        aligned = [reading.pronunciations[before : len(reading.words) - after] for reading in readings]
        sentences = self._converted[0].output.engine.aligner.pack(aligned)
        total = np.zeros(len(readings))
        for model, (output, _, _) in enumerate(self._converted):
            frames = self._frames(model, self._first, self._end)
            scores = sentence_scores(sentences, frames, output.engine.options.log_add, _ALIGNMENT_BEAM)
            total += output.weight * np.maximum(scores, _LOWEST_SCORE)
        return total

    def _count_readable(self, texts: Sequence[str]) -> int:
        return len(list(takewhile(self._reader.can_read, texts[:_NGRAM_CONTEXT])))

    def _word_times(self, item: ConvertedOutput) -> list[tuple[int, int]]:
        """The start and end of each word in one model's frames. The result has those of the first model."""
        words = self._result.words
        if item is not self._converted[0] and all(map(self._reader.can_read, self.texts)):
            sentence = item.output.engine.aligner.pack([self._reader.read(self._result.text).pronunciations])
            timed = timed_words(sentence, 0, item.frames)
            if len(timed) == len(words):
                return [(start, end) for start, end, _ in timed]
        scale = item.stream.unpadded_frames / max(self._converted[0].stream.unpadded_frames, 1)
        return [(int(word.start * scale), int(word.end * scale)) for word in words]

    def _frames(self, model: int, first: int, end: int) -> Emissions:
        """One model's frames between the words on both sides of these."""
        frames = self._converted[model].frames
        times = self._times[model]
        start_row = 0
        end_row = len(frames.times)
        if first > 0:
            start_row = int(frames.times.searchsorted(times[first - 1][1]))
        if end < len(times):
            end_row = int(frames.times.searchsorted(times[end][0]))
        return frames.rows(start_row, end_row)
