"""What the phonemes, the n-gram and the hotwords make of any sentence."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby

from phonebeam.core.result import ScoreParts
from phonebeam.ctc.engines.aligner import timed_words
from phonebeam.ctc.engines.readout.confidence import WordEvidence, one_for_each_word
from phonebeam.ctc.kernel.forced import sentence_scores
from phonebeam.ctc.scoring.sentence_reader import Reading, SentenceReader
from phonebeam.ctc.second_pass import FirstPass
from phonebeam.text.edits import Words

_ALIGNMENT_BEAM = 80.0
_RARE_UNIGRAM = -5.3  # log10


class PhonemeScorer:
    """Here a sentence is its spoken words in lower case, whichever decoder wrote it and however a hotword is spelled.

    Attributes:
        hotwords: Those that have a positive bonus.
    """

    def __init__(self, first_pass: FirstPass, acronyms: Sequence[str]) -> None:
        """`acronyms` may be said letter by letter, if the lexicon lacks them."""
        engine = first_pass.engine
        hotwords = first_pass.vocabulary.hotwords
        self._first_pass = first_pass
        self._lexicon = engine.model.lexicon
        self._reader = SentenceReader(engine.model, hotwords, engine.options)
        self._new_words = hotwords.new_words
        self._new_texts = {word_id: text for text, word_id in hotwords.new_words.items()}
        self._acronyms = {text.lower(): text for text in acronyms}
        self._id_of = cache(self._find_id)
        self._readings: dict[Words, Reading] = {}
        self._parts: dict[Words, ScoreParts] = {}
        self.hotwords = [tuple(map(self._text_of, phrase.words)) for phrase in hotwords.phrases if phrase.bonus > 0]

    def words_of(self, text: str) -> Words:
        """The words of one of the search's hypotheses, or none if one of them cannot be pronounced again."""
        if not all(map(self._reader.can_read, text.split())):
            return ()
        words = self._reader.words_of(text)
        return tuple(word.text.lower() if word.word_id is None else self._text_of(word.word_id) for word in words)

    def is_known(self, word: str) -> bool:
        return self._id_of(word) is not None

    def has_suppressed(self, words: Words) -> bool:
        """Whether a hotword with a negative bonus is among the words."""
        ids = tuple(map(self._id_of, words))
        phrases = (phrase.words for phrase in self._first_pass.vocabulary.hotwords.phrases if phrase.bonus < 0)
        return any(ids[start : start + len(phrase)] == phrase for phrase in phrases for start in range(len(ids)))

    def is_rare(self, word: str) -> bool:
        word_id = self._lexicon.find(word)
        return word_id is None or bool(self._first_pass.engine.model.ngram.unigrams[word_id] < _RARE_UNIGRAM)

    def can_read(self, words: Sequence[str]) -> bool:
        """Whether each of these can be pronounced, as one word."""
        return all(self._reader.can_read(word) and len(self._reader.words_of(word)) == 1 for word in words)

    def parts(self, sentences: Sequence[Words]) -> list[ScoreParts]:
        """Each sentence's score, as the search would give it."""
        first_pass = self._first_pass
        new = [words for words in dict.fromkeys(sentences) if words not in self._parts]
        readings = self._reader.read_all([" ".join(self._acronyms.get(word, word) for word in words) for words in new])
        packed = first_pass.engine.aligner.pack([reading.pronunciations for reading in readings])
        scores = sentence_scores(packed, first_pass.frames, first_pass.engine.options.log_add, _ALIGNMENT_BEAM)
        for words, reading, score in zip(new, readings, scores.tolist(), strict=True):
            self._readings[words] = reading
            self._parts[words] = reading.parts._replace(acoustic=score)
        return [self._parts[words] for words in sentences]

    def text(self, words: Words) -> str:
        """The sentence with its hotwords in the user's spelling."""
        texts: list[str] = []
        for run, ids in self._runs(words):
            texts += self._first_pass.vocabulary.writer.words(ids) or words[run]
        return " ".join(texts)

    def evidence(self, words: Words) -> Sequence[WordEvidence]:
        """For each word of a scored sentence's `text`: its frames, and how well it fits them."""
        first_pass = self._first_pass
        timed = self._timed(words)
        evidence = []
        for run, ids in self._runs(words):
            texts = [first_pass.vocabulary.writer.word(word_id) for word_id in ids] or words[run]
            rows = zip(texts, timed[run], strict=True)
            run_words = [
                WordEvidence(text, start, end, 1.0, misfit, guessed=not ids) for text, (start, end, misfit) in rows
            ]
            evidence += first_pass.vocabulary.writer.merge(ids, run_words)
        return one_for_each_word(evidence)

    def mismatches(self, words: Words) -> list[float]:
        """How far each word of a scored sentence falls below its frames' best tokens."""
        return [mismatch for _, _, mismatch in self._timed(words)]

    def _timed(self, words: Words) -> list[tuple[int, int, float]]:
        packed = self._first_pass.engine.aligner.pack([self._readings[words].pronunciations])
        return timed_words(packed, 0, self._first_pass.frames)

    def _runs(self, words: Words) -> Iterator[tuple[slice, list[int]]]:
        """Each run of known words with their ids, and each run of unknown ones with none."""
        start = 0
        for _, group in groupby(map(self._id_of, words), lambda word_id: word_id is None):
            ids = list(group)
            yield slice(start, start + len(ids)), [word_id for word_id in ids if word_id is not None]
            start += len(ids)

    def _find_id(self, word: str) -> int | None:
        return self._new_words.get(word, self._lexicon.find(word))

    def _text_of(self, word_id: int) -> str:
        return self._new_texts.get(word_id) or self._lexicon.words[word_id]
