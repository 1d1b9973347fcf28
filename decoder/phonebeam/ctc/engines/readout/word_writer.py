"""From word ids to text: in the user's spelling for hotwords, and as guessed for words that the lexicon lacks.

The ids count the lexicon's words, the unknown word, new hotwords, letters that are spelled aloud, and guesses.
"""

import copy
import string
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.jit import Records, compiled_brief
from phonebeam.ctc.engines.readout.confidence import WordEvidence
from phonebeam.ctc.model.hotwords import HotwordSet
from phonebeam.ctc.model.model import Model
from phonebeam.ctc.model.near_hotwords import NearHotwords
from phonebeam.ctc.model.pronouncing import letter_names
from phonebeam.ngram.scoring import MISSING
from phonebeam.text.sentences import packed
from phonebeam.vocabulary.lexicon import UNKNOWN_WORD, Pronunciations

LETTERS = string.ascii_lowercase

_HOTWORD_SHARE = 0.9

_SPACE, _NEWLINE = b" \n"

Choices = Mapping[int, int]  # by word id: the place of a spelling that is not the likeliest


def first_letter_id(model: Model, hotwords: HotwordSet) -> int:
    return len(model.lexicon) + 1 + len(hotwords.new_words)


class WordWriter:
    _guesses: Callable[[], Records]

    def __init__(self, model: Model, hotwords: HotwordSet) -> None:
        lexicon, self._model = model.lexicon, model
        self.unknown, self._words = len(lexicon), lexicon.words
        self._own_texts = dict(enumerate([UNKNOWN_WORD, *hotwords.new_words], self.unknown))
        self.first_letter = first_letter_id(model, hotwords)
        self._first_guess = self.first_letter + len(LETTERS)
        self._letter_ids = frozenset(range(self.first_letter, self._first_guess))
        self._phrases: dict[tuple[int, ...], tuple[tuple[str, int], ...]] = {}
        for words, bonus, pieces in hotwords.phrases:
            if bonus >= 0 and len(words) == 1:
                self._own_texts[words[0]] = pieces[0][0]
            elif bonus >= 0:
                self._phrases[words] = pieces
        self._hotword_texts = {text.casefold(): text for text in self._own_texts.values()}
        (text, spans), (own_text, starts, ends) = lexicon.spellings, packed(list(self._own_texts.values()))
        self._text, self._spans = np.concatenate([text, own_text]), np.empty((self.first_letter, 2), np.int32)
        self._spans[: len(spans)] = spans
        self._spans[list(self._own_texts)] = np.stack([starts, ends], axis=1) + len(text)
        self._beginnings = {words[:length] for words in self._phrases for length in range(1, len(words))}
        self._first_words = {words[0] for words in self._phrases}
        self._near_hotwords = NearHotwords(model, hotwords)
        self._hotwords, self._lm_words = hotwords, hotwords.lm_words(model)
        self._any_beginnings = {words[:size] for words, _, _ in hotwords.phrases for size in range(1, len(words))}

    def reading(self, guesses: Callable[[], Records]) -> Self:
        """A copy for one utterance, whose tree of guesses this function gives."""
        writer = copy.copy(self)
        writer._guesses = guesses
        return writer

    def is_guess(self, word: int) -> bool:
        return word >= self._first_guess

    def units(self, guess: int) -> tuple[int, ...]:
        guesses, place, units = self._guesses(), guess - self._first_guess, []
        parents, own = guesses["parent"], guesses["unit"]
        while place:
            units.append(int(own[place]))
            place = int(parents[place])
        return tuple(reversed(units))

    def spellings(self, guess: int) -> list[tuple[str, float]]:
        """Best first, each with its probability. A hotword with nearly these sounds comes before all others."""
        units = self.units(guess)
        spellings = self._model.spellings(units)
        hotword = self._near_hotwords.nearest(units)
        if hotword is None:
            return spellings
        others = [(text, share * (1 - _HOTWORD_SHARE)) for text, share in spellings if text != hotword]
        return [(hotword, _HOTWORD_SHARE), *others]

    def said(self, word: int) -> Pronunciations:
        model = self._model
        if self.is_guess(word):
            return self.spellings(word)[0][0] if model.units.letters else (self.units(word),)
        if word >= self.first_letter:
            return letter_names(LETTERS[word - self.first_letter], model)[0].pronunciations
        return model.said(self._hotwords.pronunciations.get(word) or model.lexicon.pronunciations[word])

    def lm_word(self, word: int) -> int:
        if word in self._lm_words:
            return self._lm_words[word]
        return int(self._model.ngram.word_ids[word]) if word < self.unknown else MISSING

    def can_cut(self, ids: Sequence[int], count: int) -> bool:
        """Whether no phrase or spelled word could reach across the end of the first `count` words."""
        if count and self._is_letter(ids[count - 1]):
            return count < len(ids) and not self._is_letter(ids[count])
        return self._any_beginnings.isdisjoint(tuple(ids[start:count]) for start in range(count))

    def word(self, word: int, choices: Choices | None = None) -> str:
        """A negative id, which pads a row or ends a sentence, has an empty text."""
        if word < 0:
            return ""
        if self.is_guess(word):
            return self._as_known(self.spellings(word)[choices.get(word, 0) if choices else 0][0])
        if word >= self.first_letter:
            return LETTERS[word - self.first_letter]
        return self._own_texts.get(word) or self._words[word]

    def words(self, ids: Sequence[int], choices: Choices | None = None) -> list[str]:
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
        for row, ids in enumerate(rows.tolist() if self._phrases else ()):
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
                share = dict(self.spellings(ids[first])).get(text.lower(), 1.0) if self.is_guess(ids[first]) else 1.0
                is_new = text.casefold() not in self._hotword_texts and self._model.lexicon.find(text) is None
                word = word._replace(spelling=share if self._words else None, guessed=is_new and bool(self._words))
            merged.append(word)
        return merged

    def final_count(self, ids: Sequence[int]) -> int:
        """How many of these words are spelled the same whatever follows them."""
        place = 0
        while place < len(ids):
            length, could_grow = self._match(ids, place)
            if could_grow:
                break
            place += length
        return place

    def _as_known(self, text: str) -> str:
        """As a hotword or the lexicon writes it, if one has it."""
        word = self._model.lexicon.find(text)
        return self._hotword_texts.get(text.casefold()) or (
            self._model.cased(text) if word is None else self._words[word]
        )

    def _is_letter(self, word: int) -> bool:
        return self.first_letter <= word < self._first_guess

    def _pieces(self, ids: Sequence[int], choices: Choices | None) -> Iterator[tuple[str, int, int]]:
        place = 0
        while place < len(ids):
            length, _ = self._match(ids, place)
            run = ids[place : place + length]
            if self._is_letter(run[0]):
                pieces: Sequence[tuple[str, int]] = [(self._as_known("".join(map(self.word, run))), length)]
            else:
                pieces = self._phrases[tuple(run)] if length > 1 else [(self.word(run[0], choices), 1)]
            for text, count in pieces:
                yield text, place, place + count
                place += count

    def _match(self, ids: Sequence[int], place: int) -> tuple[int, bool]:
        """The length of the longest phrase or run of letters at `place`, or 1; and whether it could grow."""
        longest, end = 1, place + 1
        if self._is_letter(ids[place]):
            while end < len(ids) and self._is_letter(ids[end]):
                end += 1
            return end - place, end == len(ids)
        while ids[place] in self._first_words and tuple(ids[place:end]) in self._beginnings:
            if end == len(ids):
                return longest, True
            end += 1
            if tuple(ids[place:end]) in self._phrases:
                longest = end - place
        return longest, False


@compiled_brief
def _join_rows(rows: NDArray[np.int32], text: NDArray[np.uint8], spans: NDArray[np.int32]) -> NDArray[np.uint8]:
    """The bytes of a line for each row of ids."""
    size = len(rows)
    for word in rows.flat:
        size += spans[word, 1] - spans[word, 0] + 1 if word >= 0 else 0
    lines, size = np.empty(size, np.uint8), 0
    for row in rows:
        start = size
        for word in row:
            if word >= 0:
                for place in range(np.uint32(spans[word, 0]), np.uint32(spans[word, 1])):
                    lines[size] = text[place]
                    size += 1
                lines[size] = _SPACE
                size += 1
        size -= size > start
        lines[size] = _NEWLINE
        size += 1
    return lines[:size]
