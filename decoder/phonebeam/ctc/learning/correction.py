"""One correction as evidence: which words changed, what was heard there, and what that teaches."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from operator import itemgetter

from phonebeam.core.errors import HotwordError
from phonebeam.core.hotword_entry import MAX_PRONUNCIATIONS, HotwordEntry, make_entry
from phonebeam.core.result import Result
from phonebeam.ctc.learning.limits import MAX_PHRASE_BONUS, LessonLimits
from phonebeam.text.alignment import display_words
from phonebeam.text.corrections import PUNCTUATION, as_said, words_like
from phonebeam.text.edits import Edit, edits_towards
from phonebeam.text.sentences import split_sentences
from phonebeam.vocabulary.similarity import Sounds, edit_cost

MAX_PHRASE_WORDS = 7

_MAX_CONTEXT_WORDS = 3  # on each side
_PHRASE_MARGIN = 1.0  # log10, beyond what the n-gram holds against the corrected words
# New words that fit the sounds worse than the old ones by more than this were not misheard, but reworded.
_MISHEARD_COST = 2.2
_MISHEARD_COST_PER_SOUND = 0.3
_MAX_MISHEARD_WORDS = 12


class Correction:
    """The user says that `result` should have been `text`."""

    def __init__(self, result: Result, text: str, limits: LessonLimits) -> None:
        self._result = result
        self._text = " ".join(text.split())
        self._limits = limits
        self.words = [word.text for word in result.words]
        self.edits = edits_towards(self.words, self._typed_words())

    def lessons(self) -> Iterator[HotwordEntry]:
        """For each edit its new words and a phrase, and last the whole sentence if it may have been misheard."""
        for index, edit in enumerate(self.edits):
            for word in edit.words:
                yield from self._word_lesson(word, edit)
            yield from self._phrase_lesson(index)
        heard = " ".join(sound for sound, _ in self._result.heard)
        if heard and self.edits and self.misheard_edits == self.edits:
            yield from _storable(self._text, bonus=0.0, heard=[heard])

    @cached_property
    def misheard_edits(self) -> list[Edit]:
        return list(filter(self._may_be_misheard, self.edits))

    def _may_be_misheard(self, edit: Edit) -> bool:
        """Whether the sounds are near enough to the new words. If not, the user wrote something else than they said."""
        if max(edit.end - edit.first, len(edit.words)) > _MAX_MISHEARD_WORDS:
            return False
        start = max(edit.first - 1, 0)
        end = min(edit.end + 1, len(self.words))
        before = self._decoded_sounds(start, edit.first)
        old = self._decoded_sounds(edit.first, edit.end)
        new = self._sounds(edit.words)
        after = self._decoded_sounds(edit.end, end)
        heard = self._heard_between(start, end)
        loss = edit_cost(heard, before + new + after) - edit_cost(heard, before + old + after)
        length = max(sum(len(pronunciations[0]) for pronunciations in words) for words in (old, new))
        return loss <= _MISHEARD_COST + _MISHEARD_COST_PER_SOUND * length

    def _typed_words(self) -> list[str]:
        """The words as the decoder would write them, but with a capital that only the user gave."""
        shown = [piece for piece in display_words(self._result) if piece.end - piece.first == 1]
        as_decoded = {piece.text.strip(PUNCTUATION): self.words[piece.first] for piece in shown}
        said = as_said(self._result, self._text)
        words = []
        for sentence in split_sentences(said + " "):
            for index, typed in enumerate(words_like(self._result, sentence)):
                bare = typed.strip(PUNCTUATION) or typed
                is_title = typed == f"{bare}." and bare.istitle() and not said.endswith(typed)
                if bare in as_decoded:
                    words.append(as_decoded[bare])
                elif is_title:
                    words.append(typed)
                else:
                    words.append(self._as_written(bare, is_first=index == 0))
        return words

    def _as_written(self, word: str, is_first: bool) -> str:
        model = self._limits.model
        known = model.lexicon.find(word)
        if is_first and word.istitle() and word.lower() in self.words:
            return word.lower()
        has_usual_capital = is_first or word.lower() in model.capitals or word.split("'")[0] == "I"
        if known is not None and has_usual_capital:
            return model.lexicon.words[known]
        return word

    def _word_lesson(self, word: str, edit: Edit) -> Iterator[HotwordEntry]:
        limits = self._limits
        bonus = limits.word_bonus(word)
        spoken = limits.spoken(word)
        expected = [tuple(sounds) for part in spoken for sounds in limits.sounds_of(part)]
        heard = self._heard_between(edit.first, edit.end)
        pronunciations = []
        if len(edit.words) == 1 and heard not in expected and self._is_new_pronunciation(word, heard, edit):
            # A given pronunciation replaces a new word's guessed ones.
            guessed = expected if all(part.word_id is None for part in spoken) else []
            pronunciations = [" ".join(sounds) for sounds in [heard, *guessed][:MAX_PRONUNCIATIONS]]
        if bonus and (spoken or pronunciations):
            # "Dr. Baker" must not give every baker a capital.
            text = word if limits.is_rare(word) else self._as_written(word, is_first=True)
            yield from _storable(text, bonus=bonus, pronunciation=pronunciations)

    def _is_new_pronunciation(self, word: str, heard: Sounds, edit: Edit) -> bool:
        """Sounds are the new word's if they are near its own, and no known word that was replaced is nearer."""
        model = self._limits.model
        if model.alphabet or not 2 <= len(heard) <= 2 * len(word) + 2 or not self._limits.can_sound_like(word, heard):
            return False
        old = self._result.words[edit.first : edit.end]
        new = self._sounds([word])
        if any(replaced.guessed or (not new and self._limits.is_rare(replaced.text)) for replaced in old):
            return True
        return edit_cost(heard, new) <= edit_cost(heard, self._decoded_sounds(edit.first, edit.end))

    def _phrase_lesson(self, index: int) -> Iterator[HotwordEntry]:
        """The new words with as much of their context as it takes to make them specific."""
        limits = self._limits
        edit = self.edits[index]
        first = self.edits[index - 1].end if index else 0
        last = len(self.words)
        if index + 1 < len(self.edits):
            last = self.edits[index + 1].first
        left = self.words[max(edit.first - _MAX_CONTEXT_WORDS, first) : edit.first]
        right = self.words[edit.end : min(edit.end + _MAX_CONTEXT_WORDS, last)]
        # A deletion shows only between two words.
        min_right = 0 if edit.words else 1
        contexts = [(left[len(left) - count :], right[:min_right]) for count in range(min_right, len(left) + 1)]
        contexts += [(left, right[:count]) for count in range(min_right + 1, len(right) + 1)]
        for before, after in contexts:
            words = [*before, *edit.words, *after]
            phrase = " ".join(words)
            if 1 < len(words) <= MAX_PHRASE_WORDS and all(map(limits.spoken, words)) and limits.is_specific(phrase):
                yield from _storable(phrase, bonus=self._phrase_bonus(left, edit, right))
                return

    def _phrase_bonus(self, left: list[str], edit: Edit, right: list[str]) -> float:
        old = self._limits.ngram_scores(" ".join(left + self.words[edit.first : edit.end] + right))
        new = self._limits.ngram_scores(" ".join([*left, *edit.words, *right]))
        return round(min(max(sum(old) - sum(new), 0) + _PHRASE_MARGIN, MAX_PHRASE_BONUS), 1)

    def _heard_between(self, start: int, end: int) -> tuple[str, ...]:
        """The sounds between the neighbours of these words."""
        words = self._result.words
        first_frame = words[start - 1].end if start else 0
        end_frame = words[end].start if end < len(words) else self._result.frames
        heard = self._result.heard
        first = bisect_left(heard, first_frame, key=itemgetter(1))
        last = bisect_left(heard, end_frame, key=itemgetter(1))
        return tuple(sound for sound, _ in heard[first:last] if sound in self._limits.model.tokens.names)

    def _sounds(self, words: Sequence[str]) -> list[list[Sounds]]:
        return [self._limits.sounds_of(spoken) for word in words for spoken in self._limits.spoken(word)]

    def _decoded_sounds(self, start: int, end: int) -> list[list[Sounds]]:
        """The pronunciations of these words. One that the lexicon lacks has the sounds that were heard."""
        sounds: list[list[Sounds]] = []
        for index in range(start, end):
            if self._limits.model.lexicon.find(self.words[index]) is None:
                sounds.append([self._heard_between(index, index + 1)])
            else:
                sounds += self._sounds([self.words[index]])
        return sounds


def _storable(text: str, **fields: object) -> Iterator[HotwordEntry]:
    """The lesson, unless a hotword file could not hold it."""
    with suppress(HotwordError):
        yield make_entry(text, fields)
