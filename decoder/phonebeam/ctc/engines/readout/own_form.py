"""A search's texts and words, written as the model writes them."""

from bisect import bisect_left, bisect_right
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from typing import Any

from phonebeam.core.result import Hypothesis, Partial, Word
from phonebeam.core.scripts import has_unspaced, split_words
from phonebeam.ctc.inputs.emissions import EmissionStream
from phonebeam.decoding.conversation import Decision
from phonebeam.vocabulary.restoring import Letter, joined, restored


class OwnForm:
    """Puts back the form that one utterance's search did not see. For most models, it changes nothing."""

    def __init__(self, stream: EmissionStream, hotwords: Container[str]) -> None:
        self._columns = stream.plain_columns
        self._alphabet = None
        if self._columns and self._columns.alphabet.has_form:
            self._alphabet = self._columns.alphabet
        self._hotwords = hotwords
        # The stable text is written once. These say where the rest begins, in the search's text and in the model's.
        self._stable = ""
        self._offset = 0
        self._heard_offset = 0
        self._gap = ""

    def text(self, text: str) -> str:
        if not self._alphabet:
            return text
        return joined(self._letters(text, self._heard()))

    def words(self, words: Sequence[Word]) -> tuple[Word, ...]:
        """One for each word of the written sentence, or in a script without spaces for each character."""
        if not self._alphabet:
            return tuple(words)
        letters = self._letters(" ".join(word.text for word in words), self._heard())
        text = joined(letters)
        positions = [end - 1 for end in accumulate(len(letter.gap) + 1 for letter in letters[:-1])]
        starts = [0, *accumulate(len(word.text) + 1 for word in words)]
        written: list[Word] = []
        end = 0
        for piece in split_words(text):
            start = text.index(piece, end)
            end = start + len(piece)
            offsets = [letter.offset for letter in letters[bisect_left(positions, start) : bisect_left(positions, end)]]
            if offsets:
                written.append(_word(piece, words, starts, offsets[0], offsets[-1]))
            else:  # a sign that stands alone
                frame = written[-1].end if written else min((word.start for word in words), default=0)
                written.append(Word(piece, frame, frame, 1.0))
        return tuple(written)

    def hypotheses(self, plain: Sequence[Hypothesis]) -> Sequence[Hypothesis]:
        if not self._alphabet:
            return plain
        return _WrittenList(plain, self)

    def decision(self, decision: Decision) -> Decision:
        if not self._alphabet:
            return decision
        ranked = decision.ranked._replace(hypotheses=self.hypotheses(decision.ranked.hypotheses))
        return Decision(ranked, self.words(decision.words))

    def partial(self, partial: Partial) -> Partial:
        """The last stable word waits for the next, since punctuation can still follow it."""
        if not self._alphabet:
            return partial
        stable = partial.stable_text
        completed = " ".join(filter(None, [stable, partial.unstable_text]))
        rest = completed[self._offset :]
        heard = self._heard()[self._heard_offset :].rstrip("\ufffd")  # a character's last bytes may be still to come
        letters = self._letters(f"{rest} {partial.word_in_progress}", heard)
        if self._offset:
            letters[0] = letters[0]._replace(gap=self._gap)
        count = sum(letter.offset < len(rest) for letter in letters)
        cut = next((index for index in range(count - 1, 0, -1) if self._can_cut(letters, index, stable)), 0)
        unstable = joined(letters[cut:count]) + _closing(letters[count].gap) if count else ""
        if cut:
            closing = _closing(letters[cut].gap)
            self._stable += joined(letters[:cut]) + closing
            self._gap = letters[cut].gap[len(closing) :]
            self._offset += letters[cut].offset
            self._heard_offset += letters[cut].heard_offset or 0
            unstable = unstable[len(closing) :]
        in_progress = joined(letters[count:-1])[len(_closing(letters[count].gap)) :].strip()
        return replace(partial, stable_text=self._stable, unstable_text=unstable.strip(), word_in_progress=in_progress)

    def _can_cut(self, letters: list[Letter], index: int, stable: str) -> bool:
        """Whether a stable word begins here, where the search and the model agree."""
        letter = letters[index]
        offset = self._offset + letter.offset
        is_edge = " " in letter.gap or has_unspaced(letter.character)
        return is_edge and letter.heard_offset is not None and offset < len(stable) and stable[offset - 1] == " "

    def _heard(self) -> str:
        assert self._columns
        return self._columns.written.decode(errors="replace")

    def _letters(self, text: str, heard: str) -> list[Letter]:
        assert self._alphabet
        return restored(text, heard, self._alphabet, self._hotwords)


class _WrittenList(Sequence[Hypothesis]):
    """Hypotheses in the model's form. All but the first are written only when they are read."""

    def __init__(self, plain: Sequence[Hypothesis], form: OwnForm) -> None:
        self._plain = plain
        self._form = form

    def __len__(self) -> int:
        return len(self._all)

    def __getitem__(self, index: Any) -> Any:
        return self._written(self._plain[0]) if index == 0 else self._all[index]

    def __iter__(self) -> Iterator[Hypothesis]:
        return iter(self._all)

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (self._all,)

    @cached_property
    def _all(self) -> tuple[Hypothesis, ...]:
        """Words that are cut differently can be written alike, and then the better sentence stands for both."""
        distinct: dict[str, Hypothesis] = {}
        for hypothesis in map(self._written, self._plain):
            distinct.setdefault(hypothesis.text, hypothesis)
        return tuple(distinct.values())

    def _written(self, hypothesis: Hypothesis) -> Hypothesis:
        return hypothesis._replace(text=self._form.text(hypothesis.text))


def _closing(gap: str) -> str:
    """The part of a gap that belongs to the word before it."""
    return gap.rpartition(" ")[0] if " " in gap else gap


def _word(text: str, words: Sequence[Word], starts: Sequence[int], first_offset: int, last_offset: int) -> Word:
    """The written word that has these letters of the search's words. A part of a word gets its share of the time."""
    first = bisect_right(starts, first_offset) - 1
    last = bisect_right(starts, last_offset) - 1
    start = _frame_at(words[first], first_offset - starts[first])
    end = max(_frame_at(words[last], last_offset + 1 - starts[last]), start + 1)
    covered = words[first : last + 1]
    return Word(text, start, end, min(word.confidence for word in covered), any(word.guessed for word in covered))


def _frame_at(word: Word, offset: int) -> int:
    return word.start + (word.end - word.start) * offset // len(word.text)
