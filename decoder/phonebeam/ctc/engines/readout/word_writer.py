"""From word ids to text: in the user's spelling for hotwords, and as guessed for words that the lexicon lacks.

The ids count the lexicon's words, the unknown word, new hotwords, letters that are spelled aloud, and guesses.
"""

import string
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Self

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.jit import compiled_brief
from phonebeam.ctc.engines.readout.confidence import WordEvidence
from phonebeam.ctc.kernel.records import GuessNode
from phonebeam.ctc.model.hotwords import HotwordSet
from phonebeam.ctc.model.model import Model
from phonebeam.ctc.model.near_hotwords import NearHotwords
from phonebeam.ctc.model.pronouncing import is_acronym, letter_names
from phonebeam.ngram.scoring import MISSING
from phonebeam.text.sentences import packed
from phonebeam.vocabulary.lexicon import UNKNOWN_WORD, Pronunciations

LETTERS = string.ascii_lowercase

_HOTWORD_SHARE = 0.9

_SPACE, _NEWLINE = b" \n"

Choices = Mapping[int, int]  # by word id: the rank of a spelling that is not the likeliest


def first_letter_id(model: Model, hotwords: HotwordSet) -> int:
    """The word id of the letter "a" when it is spelled aloud."""
    return len(model.lexicon) + 1 + len(hotwords.new_words)


class WordWriter:
    """Writes word ids as text, for one model and one set of hotwords."""

    _guesses: Callable[[], NDArray[GuessNode]]

    def __init__(self, model: Model, hotwords: HotwordSet) -> None:
        lexicon = model.lexicon
        self._model = model
        self.unknown = len(lexicon)
        self._words = lexicon.words
        self._extra_texts = dict(enumerate([UNKNOWN_WORD, *hotwords.new_words], self.unknown))
        self.first_letter = first_letter_id(model, hotwords)
        self._first_guess = self.first_letter + len(LETTERS)
        self._letter_ids = frozenset(range(self.first_letter, self._first_guess))
        self._phrases = {words: pieces for words, bonus, pieces in hotwords.long_phrases if bonus >= 0}
        self.hotword_texts = {text for pieces in self._phrases.values() for text, _ in pieces}
        self._suppressed = set()
        for word, bonus in hotwords.word_bonuses.items():
            written = hotwords.word_texts[word]
            if bonus >= 0:
                self._extra_texts[word] = written
                self.hotword_texts.add(written)
            else:
                self._suppressed.add(written.casefold())
        self._hotword_texts = {text.casefold(): text for text in self._extra_texts.values()}
        text, spans = lexicon.spellings
        extra_text, starts, ends = packed(list(self._extra_texts.values()))
        self._text = np.concatenate([text, extra_text])
        self._spans = np.empty((self.first_letter, 2), np.int32)
        self._spans[: len(spans)] = spans
        self._spans[list(self._extra_texts)] = np.stack([starts, ends], axis=1) + len(text)
        self._phrase_prefixes = {words[:length] for words in self._phrases for length in range(1, len(words))}
        self._first_words = {words[0] for words in self._phrases}
        self._near_hotwords = NearHotwords(model, hotwords)
        self._hotwords = hotwords
        self._lm_words = hotwords.lm_words
        # Unlike `_phrase_prefixes`, these include the phrases that are suppressed.
        self._all_prefixes = {words[:size] for words, _, _ in hotwords.long_phrases for size in range(1, len(words))}

    def reading(self, guesses: Callable[[], NDArray[GuessNode]]) -> Self:
        """A copy for one utterance, whose tree of guesses this function gives."""
        writer = object.__new__(type(self))  # `copy.copy` takes several times as long
        vars(writer).update(vars(self))
        writer._guesses = guesses
        return writer

    def is_guess(self, word: int) -> bool:
        return word >= self._first_guess

    def units(self, guess: int) -> tuple[int, ...]:
        """The sounds or letters of a guessed word."""
        guesses = self._guesses()
        index = guess - self._first_guess
        units = []
        parents = guesses["parent"]
        last_units = guesses["unit"]
        while index:
            units.append(int(last_units[index]))
            index = int(parents[index])
        return tuple(reversed(units))

    def spellings(self, guess: int) -> list[tuple[str, float]]:
        """A guess's spellings with their probabilities, best first. A hotword with nearly its sounds leads."""
        units = self.units(guess)
        spellings = self._model.spellings(units)
        spellings = [spelling for spelling in spellings if spelling[0].casefold() not in self._suppressed] or spellings
        if self._model.alphabet:
            return spellings
        hotword = self._near_hotwords.nearest(units)
        if hotword is None:
            return spellings
        others = [(text, share * (1 - _HOTWORD_SHARE)) for text, share in spellings if text.lower() != hotword]
        return [(hotword, _HOTWORD_SHARE), *others]

    def offers(self, guess: int) -> list[tuple[str, float]]:
        """Known words that only sound like a guess. They rank after its spellings, and are slower to find."""
        units = self.units(guess)
        if self._model.alphabet or self._near_hotwords.nearest(units) is not None:
            return []
        return [offer for offer in self._model.offers(units) if offer[0].casefold() not in self._suppressed]

    def _forms(self, guess: int) -> Iterator[tuple[str, float]]:
        yield from self.spellings(guess)
        yield from self.offers(guess)

    def pronunciations(self, word: int) -> Pronunciations:
        """The ways to say a word, for aligning it."""
        model = self._model
        if self.is_guess(word):
            if model.alphabet and model.alphabet.has_pieces:
                return model.alphabet.spaced(model.units.text_of(self.units(word)))
            return (self.units(word),)
        if word >= self.first_letter:
            return letter_names(LETTERS[word - self.first_letter], model)[0].pronunciations
        return model.alignable(self._hotwords.pronunciations.get(word) or model.lexicon.pronunciations[word])

    def lm_word(self, word: int) -> int:
        """The word's id in the n-gram."""
        if word in self._lm_words:
            return self._lm_words[word]
        if word < self.unknown:
            return int(self._model.ngram.word_ids[word])
        return MISSING

    def can_cut(self, ids: Sequence[int], count: int) -> bool:
        """Whether no phrase or spelled word could reach across the end of the first `count` words."""
        if count and self._is_letter(ids[count - 1]):
            return count < len(ids) and not self._is_letter(ids[count])
        return self._all_prefixes.isdisjoint(tuple(ids[start:count]) for start in range(count))

    def word(self, word: int, choices: Choices | None = None) -> str:
        """One word's text. A negative id, which pads a row or ends a sentence, has an empty text."""
        if word < 0:
            return ""
        if self.is_guess(word):
            rank = choices.get(word, 0) if choices else 0
            return self._as_known(next(islice(self._forms(word), rank, None))[0])
        if word >= self.first_letter:
            return LETTERS[word - self.first_letter]
        return self._extra_texts.get(word) or self._words[word]

    def words(self, ids: Sequence[int], choices: Choices | None = None) -> list[str]:
        """The words' texts, with phrases in the user's spelling and runs of letters joined."""
        if self.are_plain(ids):
            return [self.word(word, choices) for word in ids]
        return [text for text, _, _ in self._pieces(ids, choices)]

    def are_plain(self, ids: Sequence[int]) -> bool:
        """Whether each word is written alone, with no phrase and no letters among them."""
        return self._first_words.isdisjoint(ids) and self._letter_ids.isdisjoint(ids)

    def sentences(self, rows: NDArray[np.int32]) -> list[str]:
        """One text for each row of ids, with <unk> for letters and guesses. Negative ids pad a row at both ends."""
        rows = np.where(rows < self.first_letter, rows, np.int32(self.unknown))
        texts = _join_rows(rows, self._text, self._spans).tobytes().decode(errors="surrogatepass").split("\n")[:-1]
        if not self._phrases:
            return texts
        for row, ids in enumerate(rows.tolist()):
            if not self._first_words.isdisjoint(ids):
                texts[row] = " ".join(self.words(ids)).strip()
        return texts

    def merge(
        self, ids: Sequence[int], words: list[WordEvidence], choices: Choices | None = None
    ) -> list[WordEvidence]:
        """Respell phrases and guesses. Words that are written as one, such as "1984" or letters, become one."""
        if self._first_words.isdisjoint(ids) and max(ids, default=0) < self.first_letter:
            return words
        merged = []
        for text, first, end in self._pieces(ids, choices):
            word = min(words[first:end], key=lambda word: word.posterior)
            word = word._replace(text=text, start=words[first].start, end=words[end - 1].end)
            if ids[first] >= self.first_letter:
                word = self._as_spelled(word, ids[first])
            merged.append(word)
        return merged

    def final_count(self, ids: Sequence[int]) -> int:
        """How many of these words are spelled the same whatever follows them."""
        index = 0
        while index < len(ids):
            length, could_grow = self._match(ids, index)
            if could_grow:
                break
            index += length
        return index

    def _as_spelled(self, word: WordEvidence, word_id: int) -> WordEvidence:
        """The evidence for a guess or a run of letters, with the chance of its spelling and whether it is new."""
        if not self._words:  # with no lexicon, every word is spelled out
            return word._replace(spelling=None, guessed=False)
        share = 1.0
        if self.is_guess(word_id):
            share = next((share for text, share in self._forms(word_id) if text.lower() == word.text.lower()), 1.0)
        is_new = word.text.casefold() not in self._hotword_texts and self._model.lexicon.find(word.text) is None
        return word._replace(spelling=share, guessed=is_new)

    def _as_known(self, text: str) -> str:
        """As a hotword or the lexicon writes it, if one has it."""
        hotword = self._hotword_texts.get(text.casefold())
        if hotword:
            return hotword
        if is_acronym(text) and not self._model.alphabet:  # "IT" is not "it"
            return text
        word = self._model.lexicon.find(text)
        if word is None:
            return self._model.cased(text)
        return self._words[word]

    def _is_letter(self, word: int) -> bool:
        return self.first_letter <= word < self._first_guess

    def _pieces(self, ids: Sequence[int], choices: Choices | None) -> Iterator[tuple[str, int, int]]:
        """Each written word, with the start and the end of the ids that it stands for."""
        index = 0
        while index < len(ids):
            length, _ = self._match(ids, index)
            run = ids[index : index + length]
            if self._is_letter(run[0]):
                pieces: Sequence[tuple[str, int]] = [(self._as_known("".join(map(self.word, run))), length)]
            elif length > 1:
                pieces = self._phrases[tuple(run)]
            else:
                pieces = [(self.word(run[0], choices), 1)]
            for text, count in pieces:
                yield text, index, index + count
                index += count

    def _match(self, ids: Sequence[int], index: int) -> tuple[int, bool]:
        """The length of the longest phrase or run of letters at `index`, or 1; and whether it could grow."""
        longest = 1
        end = index + 1
        if self._is_letter(ids[index]):
            while end < len(ids) and self._is_letter(ids[end]):
                end += 1
            return end - index, end == len(ids)
        while ids[index] in self._first_words and tuple(ids[index:end]) in self._phrase_prefixes:
            if end == len(ids):
                return longest, True
            end += 1
            if tuple(ids[index:end]) in self._phrases:
                longest = end - index
        return longest, False


@compiled_brief
def _join_rows(rows: NDArray[np.int32], text: NDArray[np.uint8], spans: NDArray[np.int32]) -> NDArray[np.uint8]:
    """The bytes of a line for each row of ids."""
    size = len(rows)
    for word in rows.flat:
        if word >= 0:
            size += spans[word, 1] - spans[word, 0] + 1
    lines = np.empty(size, np.uint8)
    size = 0
    for row in rows:
        start = size
        for word in row:
            if word >= 0:
                for index in range(np.uint32(spans[word, 0]), np.uint32(spans[word, 1])):
                    lines[size] = text[index]
                    size += 1
                lines[size] = _SPACE
                size += 1
        if size > start:  # the newline replaces the last space
            size -= 1
        lines[size] = _NEWLINE
        size += 1
    return lines[:size]
