"""Frames of another phone set, as frames of the model's phonemes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phonebeam.core.frames import Frames
from phonebeam.ctc.inputs.logits import frames_to_logits
from phonebeam.vocabulary.arpabet import unstressed
from phonebeam.vocabulary.phone_sets import PhoneSet
from phonebeam.vocabulary.phone_symbols import NOTHING, SILENCE, Choice
from phonebeam.vocabulary.tokens import Tokens

_TIE_BREAK = 1e-3
_MAX_JOINED_FRAMES = 30
_SURE_LEAD = 5.0


class Folding:
    """A phoneme scores as the best of the columns that can stand for it."""

    def __init__(self, phone_set: PhoneSet, tokens: Tokens) -> None:
        self.phone_set = phone_set
        self.tokens = tokens
        self.ids = {unstressed(name): token for token, name in enumerate(tokens.names)} | {NOTHING: tokens.blank}
        self.ids[SILENCE] = tokens.blank if tokens.silence is None else tokens.silence
        self.width = len(phone_set.tokens)
        self.is_blank = [reading == ((NOTHING,),) for reading in phone_set.readings]
        self.openers = {first for first, _ in phone_set.joins}
        links = sorted(
            (self.ids[phoneme], rank, column)
            for column, reading in enumerate(phone_set.readings)
            for rank, phoneme in enumerate(reading[0] if reading else ())
        )
        targets, ranks, self._columns = np.transpose(links)
        self._targets, self._starts = np.unique(targets, return_index=True)
        self._lacks_silence = self.ids[SILENCE] not in self._targets
        self._costs = (_TIE_BREAK * ranks).astype(np.float32)

    def column_numbers(self) -> list[int]:
        """For each of the model's tokens, the first column that can stand for it, or else the blank's."""
        numbers = np.full(len(self.tokens), self.phone_set.tokens.blank)
        numbers[self._targets] = self._columns[self._starts]
        return list(map(int, numbers))

    def whole(self, frames: Frames) -> Frames:
        """A whole utterance's frames."""
        stream = FoldingStream(self)
        return np.concatenate([stream.feed(frames), stream.finish()])

    def scores(self, logits: Frames) -> Frames:
        """Each frame by itself, with only the first sound of a symbol that has several."""
        lowest = logits.min(axis=1, keepdims=True)
        folded = np.repeat(lowest, len(self.tokens), axis=1)
        best = np.maximum.reduceat(logits[:, self._columns] - self._costs, self._starts, axis=1)
        folded[:, self._targets] = np.maximum(best, lowest)
        if self._lacks_silence:  # an alignment then puts it among the blanks, and not in a sound's place
            folded[:, self.ids[SILENCE]] = np.maximum(folded[:, self.tokens.blank] + lowest[:, 0] / 2, lowest[:, 0])
        return folded

    def later_sound(self, logits: NDArray[np.float32], column: int, choice: Choice) -> NDArray[np.float32]:
        """A frame in which the best column stands for `choice`, and not for its first sound."""
        others = logits.copy()
        others[column] = logits.min()
        [row] = self.scores(others[None])
        for rank, phoneme in enumerate(choice):
            row[self.ids[phoneme]] = -_TIE_BREAK * rank
        return np.asarray(row)


@dataclass
class _Opening:
    """A symbol that the next one may join."""

    column: int
    rows: list[NDArray[np.float32]]  # its own and the blanks after it, which wait for the next symbol


class FoldingStream:
    """Folds one utterance. Chunking changes nothing, since frames that the next symbol can change are held back.

    A symbol for two phonemes gets a frame for each. A later frame that only repeats is dropped, to keep the times.
    """

    def __init__(self, folding: Folding) -> None:
        self.folding = folding
        self._last_column = -1
        self._opening: _Opening | None = None
        self._joined = ""  # the phoneme that the present symbol completes
        self._added_frames = 0
        self._ready: list[NDArray[np.float32]] = []

    def feed(self, frames: Frames) -> Frames:
        """Take checked frames of the phone set, and return those of the model that are ready."""
        logits = frames_to_logits(frames).astype(np.float32)
        folded = self.folding.scores(logits)
        is_padding = (logits.min(axis=1) == 0).tolist()
        for index, column in enumerate(logits.argmax(axis=1).tolist()):
            if is_padding[index]:
                self._release()
                self._ready.append(folded[index])
            else:
                self._add(column, logits[index], folded[index])
        return self._taken()

    def finish(self) -> Frames:
        """Return the frames that were held back."""
        self._release()
        return self._taken()

    def _add(self, column: int, logits: NDArray[np.float32], row: NDArray[np.float32]) -> None:
        folding = self.folding
        reading = folding.phone_set.readings[column]
        is_repeat = column == self._last_column
        self._last_column = column
        if is_repeat and self._added_frames and (logits > -_SURE_LEAD).sum() == 1:
            self._added_frames -= 1
            return
        if not is_repeat:
            self._begin(column)
        if is_repeat and len(reading) > 1:
            row = folding.later_sound(logits, column, reading[-1])
        elif self._joined:
            row[folding.ids[self._joined]] = _TIE_BREAK
        if not is_repeat and len(reading) > 1:
            self._ready.append(row)
            *middle, row = (folding.later_sound(logits, column, choice) for choice in reading[1:])
            self._ready += middle
            self._added_frames += len(reading) - 1
        if self._opening is None:
            self._ready.append(row)
            return
        self._opening.rows.append(row)
        if len(self._opening.rows) > _MAX_JOINED_FRAMES:
            self._release()

    def _begin(self, column: int) -> None:
        folding = self.folding
        self._joined = ""
        if folding.is_blank[column]:
            return
        # Both symbols can be the joined phoneme and keep their own. So neither can be left out.
        if self._opening and (phoneme := folding.phone_set.joins.get((self._opening.column, column))):
            for row in self._opening.rows:
                row[folding.ids[phoneme]] = _TIE_BREAK
            if phoneme != NOTHING:
                self._joined = phoneme
        self._release()
        if column in folding.openers:
            self._opening = _Opening(column, [])

    def _release(self) -> None:
        if self._opening:
            self._ready += self._opening.rows
        self._opening = None

    def _taken(self) -> Frames:
        rows = np.array(self._ready, np.float32).reshape(-1, len(self.folding.tokens))
        self._ready = []
        return rows
