"""What corrections have taught one session. Words and phrases act as hotwords, and whole sentences are recalled."""

from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import replace

from phonebeam.core.hotword_entry import MAX_PRONUNCIATIONS, HotwordEntry
from phonebeam.core.result import Result
from phonebeam.ctc.learning.correction import MAX_PHRASE_WORDS, Correction
from phonebeam.ctc.learning.limits import LessonLimits
from phonebeam.ctc.learning.recall import CorrectedSentences
from phonebeam.ctc.model.hotword_pronouncer import HotwordPronouncer
from phonebeam.decoding.hotwords import Hotword
from phonebeam.text.corrections import with_text
from phonebeam.text.edits import Edit

MAX_LESSONS = 2000  # the oldest go first

Key = tuple[str, ...]


class Lessons:
    """An immutable set of lessons, oldest first. The methods that learn or forget return a new one."""

    def __init__(self, limits: LessonLimits, entries: Iterable[HotwordEntry] = ()) -> None:
        self._limits = limits
        self._words = limits.key_of
        self.entries = tuple(map(limits.limited, entries))
        self.sentences = CorrectedSentences(self.entries)
        self._last_correction: tuple[Result, str] | None = None

    def replaced_by(self, entries: Iterable[HotwordEntry]) -> "Lessons":
        lessons = Lessons(self._limits, entries)
        lessons._last_correction = self._last_correction
        return lessons

    def as_last_corrected(self, result: Result) -> Result:
        """The result as the user sees it, if it is the one that these lessons last learned from."""
        if self._last_correction and self._last_correction[0] is result:
            return with_text(*self._last_correction)
        return result

    def after(self, result: Result, text: str) -> "Lessons":
        """The lessons after `result` is corrected to `text`. An earlier correction of the same result is undone."""
        lessons = self.replaced_by(self._entries_after(self.as_last_corrected(result), text))
        lessons._last_correction = (result, text)
        return lessons

    def _entries_after(self, result: Result, text: str) -> Sequence[HotwordEntry]:
        by_key = {self._key(lesson): lesson for lesson in self.entries}
        correction = Correction(result, text, self._limits)
        if not correction.edits:
            return self.entries
        decoded = _as_decoded(result, self._limits)
        if decoded is not result:
            self._remove_causes(by_key, correction.words, correction.edits)
            correction = Correction(decoded, text, self._limits)
        self._remove_causes(by_key, correction.words, correction.misheard_edits)  # a rewording shows no mistake
        _remove_sentence(by_key, " ".join(sound for sound, _ in result.heard))
        for lesson in correction.lessons():
            if lesson.is_only_sentence and any(other.text == lesson.text and other.bonus for other in by_key.values()):
                continue  # a file has one line for a text
            key = self._key(lesson)
            by_key[key] = _merged(by_key.pop(key), lesson) if key in by_key else lesson
        return list(by_key.values())[-MAX_LESSONS:]

    def without(self, text: str) -> "Lessons":
        """The lessons that do not have these words."""

        def padded(phrase: str) -> str:
            return f" {' '.join(self._words(phrase))} "

        unwanted = padded(text)
        return self.replaced_by(lesson for lesson in self.entries if unwanted not in padded(lesson.text))

    def beside(self, hotwords: Sequence[HotwordEntry]) -> list[HotwordEntry]:
        """The hotwords, and the lessons that act as such. Where both have the same words, the hotword counts."""
        lessons = [lesson for lesson in self.entries if not lesson.is_only_sentence]
        taken = set()
        if lessons:
            taken = {self._words(hotword.text) for hotword in hotwords}
        return [*hotwords, *(lesson for lesson in lessons if self._words(lesson.text) not in taken)]

    def described(self, but: Set[HotwordEntry] = frozenset()) -> tuple[Hotword, ...]:
        return tuple(self._described(lesson) for lesson in self.entries if lesson not in but)

    def _described(self, lesson: HotwordEntry) -> Hotword:
        if lesson.is_only_sentence:
            return Hotword(lesson.text, 0.0, lesson.heard, "sentence", lesson)
        return self._limits.model.shared(HotwordPronouncer).pronounce(lesson, 0.0).hotword

    def _remove_causes(self, by_key: dict[Key, HotwordEntry], words: list[str], edits: list[Edit]) -> None:
        """Remove the lessons that can have led to these mistakes."""
        for edit in edits:
            for phrase in _phrases_across(words, edit):
                by_key.pop(self._words(phrase), None)

    def _key(self, lesson: HotwordEntry) -> Key:
        if lesson.is_only_sentence:
            return ("", lesson.text)
        return self._words(lesson.text)


def _as_decoded(result: Result, limits: LessonLimits) -> Result:
    """The result before any correction by `with_text` or `with_choice`, which leave the scores as they were."""
    best = max(result.nbest, key=lambda hypothesis: hypothesis.score, default=None)
    if best is None or best.text == result.text:
        return result
    decoded = with_text(result, best.text)
    words = (word._replace(guessed=limits.model.lexicon.find(word.text) is None) for word in decoded.words)
    return replace(decoded, words=tuple(words))


def _phrases_across(words: list[str], edit: Edit) -> Iterator[str]:
    """The runs of words that reach into the edit, or across it if it only inserts."""
    for start in range(max(edit.first - MAX_PHRASE_WORDS + 1, 0), edit.end):
        for end in range(max(start, edit.first) + 1, min(start + MAX_PHRASE_WORDS, len(words)) + 1):
            yield " ".join(words[start:end])


def _remove_sentence(by_key: dict[Key, HotwordEntry], heard: str) -> None:
    """Forget what these sounds were corrected to before."""
    for key, lesson in list(by_key.items()):
        if heard in lesson.heard:
            by_key[key] = lesson._replace(heard=tuple(other for other in lesson.heard if other != heard))
            if lesson.is_only_sentence and not by_key[key].heard:
                del by_key[key]


def _merged(old: HotwordEntry, new: HotwordEntry) -> HotwordEntry:
    """The same correction again adds its sounds, and no more bonus."""
    pronunciations = tuple(dict.fromkeys(new.pronunciations + old.pronunciations))
    heard = new.heard + old.heard
    return new._replace(pronunciations=pronunciations[:MAX_PRONUNCIATIONS], heard=heard[:MAX_PRONUNCIATIONS])
