"""A model of a predicted string's substitutions, insertions and deletions, which turns it into frames."""

import json
import re
from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from phonebeam.core.errors import LogitsError, ModelError
from phonebeam.core.paths import StrPath, user_path
from phonebeam.ctc.inputs.neighbours import Adjustments
from phonebeam.ctc.model.model import Model
from phonebeam.io.files import read_text
from phonebeam.io.outputs import write_text
from phonebeam.vocabulary.arpabet import SOUNDS, VOWELS, unstressed
from phonebeam.vocabulary.phone_sets import is_ipa
from phonebeam.vocabulary.phone_strings import english_sounds, has_silent_closures, ipa_in_tokens
from phonebeam.vocabulary.phone_symbols import NOTHING, SILENCE, Choice, nearest_arpabet
from phonebeam.vocabulary.similarity import distance
from phonebeam.vocabulary.tokens import Tokens

FRAMES_PER_PHONEME = 3
MAX_PHONEMES = 100_000
MAX_CONFUSED_TOKENS = 500
VERSION = 1

_SUBSTITUTION = 0.12
_DELETION = 0.03
_INSERTION = 0.02
_STEEPNESS = 2.0  # a substitution's log-probability falls by this much for each unit of distance
_MAX_DISTANCE = 3.2
_VOWEL_FACTOR = 3.0  # a vowel is replaced this much more often than a consonant
_MAX_SUBSTITUTION = 0.5
_MAX_SHARE = 0.4  # of the mean rate, for any one pair of sounds
# Models find word ends much more reliably than sounds. These scale the chances of mistakes in them.
_MISSED_BOUNDARY = 0.03
_ADDED_BOUNDARY = 0.2
_MIN_MISTAKE = 3.0  # the neighbours bring a mistake's log-probability no nearer than this to the right token's
_MIN_TRUSTED_MISTAKE = 4.5  # and in a word that is trusted twice as much or more, none is nearer than this
_UNMARKED_BOUNDARY = 0.5
_TIE_BREAK = 0.01
_MAX_BYTES = 20_000_000
_LIST_PUNCTUATION = re.compile(r"""[,;'"\[\]]""")


class Confusions:
    """The probabilities of the substitutions, insertions and deletions in a model's phoneme strings.

    Get one from `phonebeam.training.fit_confusions` or `Confusions.load`, and give it to `Decoder.load`.

    Attributes:
        tokens: The model's tokens.
        table: `table[said, predicted]` is a probability. The blank stands for nothing, so its column holds the
            deletions and its row the insertions.
    """

    def __init__(self, tokens: Tokens, table: NDArray[np.float64]) -> None:
        self.tokens = tokens
        self.table = table

    @classmethod
    def from_similarity(
        cls,
        model: Model,
        substitution: float = _SUBSTITUTION,
        deletion: float = _DELETION,
        insertion: float = _INSERTION,
    ) -> Self:
        """Return default confusions, in which a sound is most often mistaken for a similar and common one.

        Args:
            model: A decoder's `model`.
            substitution: The probability that a sound is replaced.
            deletion: The probability that a sound is left out.
            insertion: The probability that a sound is added.
        """
        tokens = model.tokens
        if len(tokens) > MAX_CONFUSED_TOKENS:
            raise ModelError(f"Phoneme strings need a model of at most {MAX_CONFUSED_TOKENS} tokens.")
        names = list(tokens.names)
        if model.lexicon.language:
            names = [nearest_arpabet(name) if name in tokens.sounds else name for name in names]
        distances = [[distance(said, predicted) for predicted in names] for said in names]
        table = np.exp(-_STEEPNESS * np.minimum(distances, _MAX_DISTANCE))
        uses = model.token_pairs.sum(axis=0)
        table *= uses / uses.sum() + 0.1 / len(tokens)
        table[:, tokens.blank] = 0
        np.fill_diagonal(table, 0)
        rates = np.where([unstressed(name) in VOWELS for name in names], _VOWEL_FACTOR, 1.0)
        rates = np.minimum(substitution * rates / np.average(rates, weights=uses), _MAX_SUBSTITUTION)
        table *= rates[:, None] / np.maximum(table.sum(axis=1, keepdims=True), 1e-9)
        table = np.minimum(table, substitution * _MAX_SHARE)
        table[:, tokens.blank] = deletion
        table[tokens.blank] = insertion / len(tokens)
        if tokens.silence is not None:
            table[tokens.silence] *= _MISSED_BOUNDARY
            table[:, tokens.silence] *= _MISSED_BOUNDARY
            table[tokens.blank, tokens.silence] = _ADDED_BOUNDARY * insertion / len(tokens)
        np.fill_diagonal(table, 0)
        np.fill_diagonal(table, 1 - table.sum(axis=1))
        return cls(tokens, table)

    @classmethod
    def load(cls, path: StrPath, tokens: Tokens) -> Self:
        """Read confusions from a file that `save` or `phonebeam fit-confusions` wrote.

        Args:
            path: The file.
            tokens: The tokens of the model that will use them: `decoder.model.tokens`.

        Raises:
            ModelError: The file is damaged, or was fitted for other tokens.
        """
        file = user_path(path)
        text = read_text(file, ModelError, _MAX_BYTES)
        try:
            stored = json.loads(text)
            version = stored["version"]
            names = tuple(stored["tokens"])
            table = np.array(stored["table"], float)
        except (ValueError, KeyError, TypeError, RecursionError, OverflowError) as error:
            raise ModelError(f"{file} is not a file from `phonebeam fit-confusions`.") from error
        if version != VERSION:
            raise ModelError(f"{file} was written by a later version of Phonebeam.")
        columns = dict(tokens.wider_forms).get(len(names), range(len(names)))
        if tuple(names[column] for column in columns) != tokens.names:
            raise ModelError(f"{file} was fitted for other tokens than this model's.")
        if table.shape != (len(names), len(names)) or not ((table > 0) & (table <= 1)).all():
            raise ModelError(f"{file} is damaged: its table must have a probability for each pair of tokens.")
        return cls(tokens, table[np.ix_(columns, columns)])

    def save(self, path: StrPath) -> None:
        """Write the confusions to `path` as JSON."""
        rows = [[float(f"{value:.4g}") for value in row] for row in self.table]
        write_text(user_path(path), json.dumps({"version": VERSION, "tokens": self.tokens.names, "table": rows}) + "\n")

    def frames(
        self, predicted: Sequence[int], weight: float, trust: NDArray[np.float64], around: Adjustments | None = None
    ) -> NDArray[np.float32]:
        """Return a string's frames: one for each predicted token, between two that allow a deleted token.

        Args:
            predicted: The string's token ids.
            weight: A factor on all scores.
            trust: A further factor for each token.
            around: What the neighbours of each token add to its mistakes' log-probabilities.
        """
        silence = self.tokens.silence
        scores = np.log(np.maximum(self.table, 1e-12))
        gap = scores[:, self.tokens.blank].copy()
        # A string without word ends can have one anywhere, unless it is trusted as one word.
        if silence is not None and silence not in predicted[1:-1] and not (trust > 1).any():
            gap[silence] = np.log(_UNMARKED_BOUNDARY) / weight
        frames = np.tile(gap, (FRAMES_PER_PHONEME * len(predicted), 1))
        frames[1::FRAMES_PER_PHONEME] = scores.T[predicted]
        if around:
            added = np.stack([around.gaps[:-1], around.tokens, around.gaps[1:]], axis=1).reshape(frames.shape)
            highest = np.maximum(frames, frames.max(axis=1, keepdims=True) - _MIN_MISTAKE)
            frames = np.minimum(frames + added, highest)
        factors = trust.repeat(FRAMES_PER_PHONEME)[:, None]
        best = frames.max(axis=1, keepdims=True)
        limits = best - _MIN_TRUSTED_MISTAKE * np.minimum(factors - 1, 1)
        frames = np.where(frames < best, np.minimum(frames, limits), frames)
        return np.asarray(weight * factors * frames, np.float32)


def with_choices(frames: NDArray[np.float32], choices: Sequence[Sequence[int]]) -> NDArray[np.float32]:
    """A string's frames, in which each token that a symbol can stand for scores nearly as the first does."""
    for index, (first, *others) in enumerate(choices):
        if others:
            row = frames[FRAMES_PER_PHONEME * index + 1]
            row[others] = np.maximum(row[others], row[first] - _TIE_BREAK)
    return frames


def parse_phonemes(phonemes: str, tokens: Tokens) -> list[int]:
    """Token ids, without blanks."""
    return [choice[0] for choice in parse_choices(phonemes, tokens)]


def parse_choices(phonemes: str, tokens: Tokens) -> list[tuple[int, ...]]:
    """For each sound, the tokens that it can be. A model of English also reads IPA and TIMIT's names."""
    if not isinstance(phonemes, str):
        raise LogitsError(f"A phoneme string must be text, not {type(phonemes).__name__}.")
    names = phonemes[: 10 * MAX_PHONEMES].replace("|", " | ").split()
    if len(phonemes) > 10 * MAX_PHONEMES or len(names) > MAX_PHONEMES:
        raise LogitsError(f"The string is longer than the limit of {MAX_PHONEMES:,} phonemes.")
    sounds = None
    if tokens.unstressed_names >= SOUNDS:
        sounds = None if _are_own(names, tokens) else english_sounds(phonemes)
    elif is_ipa(tokens) and not _are_own(names, tokens):
        names = ipa_in_tokens(phonemes, tokens) or names
    if sounds is None:
        return [(token,) for token in _own_tokens(names, tokens)]
    return [_tokens_of(choice, tokens) for choice in sounds if tokens.silence is not None or choice != (SILENCE,)]


def _are_own(names: Sequence[str], tokens: Tokens) -> bool:
    try:
        _own_tokens(names, tokens)
    except LogitsError:
        return False
    return not has_silent_closures(names)


def _tokens_of(choice: Choice, tokens: Tokens) -> tuple[int, ...]:
    special = {NOTHING: tokens.blank, SILENCE: tokens.silence}
    ids: list[int] = []
    for phoneme in choice:
        token = special.get(phoneme)
        if token is None:
            ids += (index for index, name in enumerate(tokens.names) if unstressed(name) == phoneme)
        else:
            ids.append(token)
    return tuple(ids)


def _own_tokens(names: Sequence[str], tokens: Tokens) -> list[int]:
    """Case, stress digits, and the commas, quotes and brackets of a list do not matter."""
    ids = []
    for name in names:
        parts = [name] if tokens.covers(frozenset([name])) else _LIST_PUNCTUATION.split(name)
        for part in filter(None, parts):
            try:
                ids.append(tokens.id_of(part))
            except KeyError:
                raise LogitsError(
                    f"{part[:30]!r} is not one of the model's phonemes. Write them with spaces, as in `HH AY SIL`."
                ) from None
    return [token for token in ids if token != tokens.blank]
