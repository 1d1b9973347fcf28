"""A sentence that is misheard exactly as before comes out as the user corrected it then."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import replace

from phonebeam.core.errors import PronunciationError
from phonebeam.core.hotword_entry import HotwordEntry
from phonebeam.core.result import Hypothesis, Result
from phonebeam.ctc.engines.protocols import Engine, Vocabulary
from phonebeam.ctc.engines.steered.steps import joined
from phonebeam.ctc.inputs.emissions import Emissions
from phonebeam.ctc.inputs.heard import HeardTokens
from phonebeam.ctc.kernel.forced import sentence_scores
from phonebeam.ctc.scoring.sentence_reader import Reading, SentenceReader
from phonebeam.text.corrections import differences, with_text
from phonebeam.text.english_words import count_negations
from phonebeam.vocabulary.similarity import edit_cost

RECALLED = "These sounds were corrected before, so this is the corrected sentence."

# Natural logs: how much worse misheard words can fit their frames than the words that came out instead.
_MISHEARD_LOSS = 20.0
_MISHEARD_LOSS_PER_SOUND = 3.0
_MAX_FRAMES = 10_000


class CorrectedSentences:
    """Corrected sentences, by the sounds that were heard. Each sound has a space after it."""

    def __init__(self, lessons: Iterable[HotwordEntry]) -> None:
        self.by_sounds = {_spaced(heard.split()): lesson.text for lesson in lessons for heard in lesson.heard}
        self._ordered = sorted(self.by_sounds)

    def has_prefix(self, sounds: str) -> bool:
        index = bisect_left(self._ordered, sounds)
        return index < len(self._ordered) and self._ordered[index].startswith(sounds)


def _spaced(sounds: Iterable[str]) -> str:
    return " ".join([*sounds, ""])


NO_SENTENCES = CorrectedSentences(())


class Recall:
    """Buffers one utterance's frames for as long as its sounds can still be those of a corrected sentence."""

    def __init__(self, sentences: CorrectedSentences, engine: Engine, vocabulary: Vocabulary) -> None:
        self._sentences = sentences
        self._engine = engine
        self._vocabulary = vocabulary
        self._blocks: list[Emissions] = []
        self._frames = 0
        self._sounds = ""
        self.is_possible = bool(sentences.by_sounds)

    def follow(self, emissions: Emissions, heard: HeardTokens) -> None:
        """`heard` has taken these frames already."""
        if self.is_possible:
            self._blocks.append(emissions)
            self._sounds += _spaced(sound for sound, _ in heard.from_row(self._frames))
            self._frames = heard.rows
            self.is_possible = self._frames <= _MAX_FRAMES and self._sentences.has_prefix(self._sounds)

    def applied_to(self, result: Result) -> Result:
        """The corrected sentence, if the sounds are the same and the frames allow it. Otherwise the result."""
        text = self.is_possible and self._sentences.by_sounds.get(self._sounds)
        if not text or not result.text:
            return result
        corrected = with_text(result, text)
        if corrected.text == result.text or not self._frames_allow(result, corrected.text.split()):
            return result
        # It stands in for the search's best sentence, and so has that one's score.
        first = Hypothesis(corrected.text, result.nbest[0].score, result.nbest[0].parts)
        others = [hypothesis for hypothesis in result.nbest if hypothesis.text != corrected.text]
        nbest = (first, *others)[: self._engine.options.n_best]
        return replace(corrected, nbest=nbest, notices=(*result.notices, RECALLED))

    def _frames_allow(self, result: Result, corrected: list[str]) -> bool:
        reader = SentenceReader(self._engine.model, self._vocabulary.hotwords, self._engine.options)
        words = result.text.split()
        edits = differences(words, corrected)
        texts = [words, *(words[:start] + new + words[end:] for start, end, new in edits)]
        try:
            readings = [reader.read(" ".join(text)) for text in texts]
        except PronunciationError:
            return False
        sentences = self._engine.aligner.pack([reading.pronunciations for reading in readings])
        best, *scores = sentence_scores(sentences, joined(self._blocks), True, math.inf).tolist()
        is_exact = self._is_exact(result, readings[0])
        for (start, end, new), score in zip(edits, scores, strict=True):
            added_negations = count_negations(" ".join(new)) - count_negations(" ".join(words[start:end]))
            if added_negations < 0 and is_exact:
                return False
            if any(word.guessed for word in result.words[start:end]) and not added_negations:
                allowed = math.inf
            elif is_exact or added_negations:
                allowed = self._engine.options.clear_mismatch
            else:
                length = max(self._length(reader, words[start:end]), self._length(reader, new))
                allowed = _MISHEARD_LOSS + _MISHEARD_LOSS_PER_SOUND * length
            if best - score > allowed:
                return False
        return True

    def _is_exact(self, result: Result, reading: Reading) -> bool:
        """Whether the sounds are those of the decoded words. Guessed words are left out, since they match any."""
        spell = self._engine.model.tokens.spell
        expected = []
        for pronunciations, (_, is_guess) in zip(reading.pronunciations, reading.words, strict=True):
            if isinstance(pronunciations, str):
                return True  # a model of word pieces writes what it hears
            if not is_guess:
                expected.append(list(map(spell, pronunciations)))
        guessed_frames = [range(word.start, word.end) for word in result.words if word.guessed]
        heard = [sound for sound, frame in result.heard if not any(frame in span for span in guessed_frames)]
        return edit_cost(heard, expected) == 0

    @staticmethod
    def _length(reader: SentenceReader, words: Sequence[str]) -> int:
        return sum(len(variants[0]) - 1 for variants in reader.read(" ".join(words)).pronunciations)
