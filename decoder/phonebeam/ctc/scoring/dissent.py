"""Which of several merged models did not hear the same utterance as the rest."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from itertools import combinations
from statistics import median_low
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from phonebeam.core.result import Hypothesis
from phonebeam.ctc.inputs.emissions import Emissions
from phonebeam.ctc.model.model import Model

# These four count sounds and silences, or letters and spaces.
_LEAST_DIFFERENCE = 3  # working models often differ by fewer, even in a short answer
_LEAST_CUT = 5
_LEAST_CUT_WORD = 3  # where a whole word is missing, which is a rare mistake
_LONGEST_TRIM = 8  # enough to reach past the mistakes near an end

_LEAST_LIKENESS = 0.38  # unrelated sentences have about 0.2, and weak models 0.8
_LEAST_LENGTH = 0.75  # as a share of the other model's sounds
_LETTER_WORTH = 5.0  # a letter of real speech costs about half of this score, and one read into noise more
_STRETCH = 5  # letters
_END_LETTERS = 3  # the end of a sentence costs about as much as these
_CLEAR_MISFIT = 0.2  # for each letter; a brain-to-text model usually has 0.5
_FIRST_CHARACTER = 0x10000  # none from here on is a space


class Cause(StrEnum):
    """Why a model is left out of a merge."""

    NOTHING = "heard nothing"
    PART = "heard only a part of the utterance"
    OTHER = "heard something else"


class Account(NamedTuple):
    """What one model heard when it was searched alone."""

    sounds: str  # a character for each, and a space between words; empty if it heard nothing
    text: str
    misfit: float  # how far the text's sounds score below the frames' best tokens
    evidence: float  # grows with each word of real speech, and falls below 0 for noise


def account_of(frames: Emissions, offset: float, best: Hypothesis, model: Model) -> Account:
    """`best` is the first sentence of the model's own search, and `offset` is part of its score."""
    tokens = model.tokens
    path = frames.scores.argmax(axis=1)
    emitted = path[(np.diff(path, prepend=-1) != 0) & (path != tokens.blank)].tolist()
    sounds = ""
    for token in emitted:
        if token == tokens.silence:
            sounds += " "
        elif model.alphabet:  # two models may cut the same letters into different pieces
            sounds += tokens.names[token]
        else:
            sounds += chr(_FIRST_CHARACTER + token)
    # An untrained model repeats itself, so a stretch of letters counts only once.
    letters = len({best.text[start : start + _STRETCH] for start in range(len(best.text))})
    evidence = _LETTER_WORTH * (letters + _END_LETTERS) + best.score - offset
    return Account(" ".join(sounds.split()), best.text, offset - best.parts.acoustic, evidence)


def dissenters(accounts: Sequence[Account]) -> dict[int, Cause]:
    """By index, the models that differ from the one which most agree with.

    A tie goes to one that is no mere part of another's speech, and then to the most evidence.
    """
    causes = {index: Cause.NOTHING for index, one in enumerate(accounts) if not one.sounds}
    conflicts: dict[int, list[int]] = {index: [] for index in range(len(accounts)) if index not in causes}
    if not conflicts:
        return {}
    for first, second in combinations(conflicts, 2):
        one = accounts[first]
        other = accounts[second]
        # Stray spikes change the sounds alone, and the n-gram's choices the text alone.
        if _differ(one.sounds, other.sounds) and _differ(one.text, other.text):
            conflicts[first].append(second)
            conflicts[second].append(first)

    def standing(index: int) -> tuple[int, bool, float]:
        speech = [accounts[other].sounds for other in conflicts[index] if accounts[other].evidence > 0]
        is_whole = not any(_is_part(accounts[index].sounds, sounds) for sounds in speech)
        return -len(conflicts[index]), is_whole, accounts[index].evidence

    anchor = max(conflicts, key=standing)
    for index in conflicts[anchor]:
        causes[index] = Cause.PART if _is_part(accounts[index].sounds, accounts[anchor].sounds) else Cause.OTHER
    return causes


def overruling(accounts: Mapping[int, Account], merged_text: str) -> int | None:
    """The index of a model that has turned the merge away from a sentence which all the others heard clearly."""
    for index, own in accounts.items():
        others = [one for other, one in accounts.items() if other != index]
        texts = {one.text for one in others}
        is_clear = all(one.misfit <= _CLEAR_MISFIT * len(one.text) for one in others)
        if len(others) > 1 and len(texts) == 1 and is_clear and not texts & {merged_text, own.text}:
            return index
    return None


def missed_at_ends(sounds: str, others: Sequence[str]) -> tuple[int, int]:
    """How many sounds most of the other models heard before this model's first one, and after its last."""
    overhangs = [_overhangs(*_comparable(sounds, other)) for other in others] or [(0, 0)]
    return median_low(start for start, _ in overhangs), median_low(end for _, end in overhangs)


def _differ(first: str, second: str) -> bool:
    """Whether they differ by more than two models' mistakes: all over, in length, or by a stretch at one end."""
    shorter, longer = sorted(_comparable(first, second), key=len)
    distance = Levenshtein.distance(shorter, longer)
    if distance < _LEAST_DIFFERENCE:
        return False
    if distance > (1 - _LEAST_LIKENESS) * len(longer):
        return True
    if len(shorter) + _LEAST_DIFFERENCE < _LEAST_LENGTH * len(longer):
        return True
    before, after = _overhangs(shorter, longer)
    missed = (longer[:before], longer[len(longer) - after :])
    return any(len(part) >= (_LEAST_CUT_WORD if " " in part else _LEAST_CUT) for part in missed)


def _comparable(first: str, second: str) -> tuple[str, str]:
    """Some models mark no word ends."""
    if " " in first and " " in second:
        return first, second
    return first.replace(" ", ""), second.replace(" ", "")


def _overhangs(sounds: str, other: str) -> tuple[int, int]:
    """How many edits are saved by trimming the start of `other`, and by trimming its end."""
    distance = Levenshtein.distance(sounds, other)
    trims = range(min(_LONGEST_TRIM, len(other)) + 1)
    without_start = min(Levenshtein.distance(sounds, other[count:]) for count in trims)
    without_end = min(Levenshtein.distance(sounds, other[: len(other) - count]) for count in trims)
    return distance - without_start, distance - without_end


def _is_part(sounds: str, whole: str) -> bool:
    """Whether most of the sounds are the start or the end of `whole`."""
    ends = (whole[: len(sounds)], whole[-len(sounds) :])
    return len(sounds) < len(whole) and any(Levenshtein.normalized_similarity(sounds, end) > 0.5 for end in ends)
