"""Finding the merged models that did not hear the same utterance as the rest."""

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
_MIN_DIFFERENCE = 3  # working models often differ by fewer, even in a short answer
_MIN_CUT = 5
_MIN_CUT_WORD = 3  # where a whole word is missing, which is a rare mistake
_MAX_TRIM = 8  # enough to reach past the mistakes near an end

_MIN_SIMILARITY = 0.38  # unrelated sentences have about 0.2, and weak models 0.8
_MIN_LENGTH = 0.75  # as a share of the other model's sounds
_SCORE_PER_LETTER = 5.0  # a letter of real speech costs about half of this score, and one read into noise more
_STRETCH = 5  # letters
_END_LETTERS = 3  # the end of a sentence costs about as much as these
_CLEAR_MISFIT = 0.2  # for each letter; a brain-to-text model usually has 0.5
_FIRST_CHARACTER = 0x10000  # none from here on is a space


class Cause(StrEnum):
    """Why a model is left out of a merge."""

    NOTHING = "heard nothing"
    PART = "heard only a part of the utterance"
    OTHER = "heard something else"


class ModelSummary(NamedTuple):
    """What one model heard when it was searched alone."""

    sounds: str  # a character for each, and a space between words; empty if it heard nothing
    text: str
    misfit: float  # how far the text's sounds score below the frames' best tokens
    evidence: float  # grows with each word of real speech, and falls below 0 for noise


def summarise(frames: Emissions, offset: float, best: Hypothesis, model: Model) -> ModelSummary:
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
    evidence = _SCORE_PER_LETTER * (letters + _END_LETTERS) + best.score - offset
    return ModelSummary(" ".join(sounds.split()), best.text, offset - best.parts.acoustic, evidence)


def find_outliers(summaries: Sequence[ModelSummary]) -> dict[int, Cause]:
    """The index of each model that differs from the reference, with the cause.

    The reference is the model that most others agree with. A tie goes to one whose sounds are not just a part of
    another's, and then to the one with the most evidence of speech.
    """
    causes = {index: Cause.NOTHING for index, summary in enumerate(summaries) if not summary.sounds}
    conflicts: dict[int, list[int]] = {index: [] for index in range(len(summaries)) if index not in causes}
    if not conflicts:
        return {}
    for first, second in combinations(conflicts, 2):
        # Stray spikes change the sounds alone, and the n-gram's choices the text alone.
        sounds_differ = _differ(summaries[first].sounds, summaries[second].sounds)
        if sounds_differ and _differ(summaries[first].text, summaries[second].text):
            conflicts[first].append(second)
            conflicts[second].append(first)

    def priority(index: int) -> tuple[int, bool, float]:
        speech = [summaries[other].sounds for other in conflicts[index] if summaries[other].evidence > 0]
        is_whole = not any(_is_part(summaries[index].sounds, sounds) for sounds in speech)
        return -len(conflicts[index]), is_whole, summaries[index].evidence

    reference = max(conflicts, key=priority)
    for index in conflicts[reference]:
        if _is_part(summaries[index].sounds, summaries[reference].sounds):
            causes[index] = Cause.PART
        else:
            causes[index] = Cause.OTHER
    return causes


def find_overruling_model(summaries: Mapping[int, ModelSummary], merged_text: str) -> int | None:
    """The index of a model that has turned the merge away from a sentence which all the others heard clearly."""
    for index, suspect in summaries.items():
        others = [summary for other, summary in summaries.items() if other != index]
        texts = {summary.text for summary in others}
        is_clear = all(summary.misfit <= _CLEAR_MISFIT * len(summary.text) for summary in others)
        if len(others) > 1 and len(texts) == 1 and is_clear and not texts & {merged_text, suspect.text}:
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
    if distance < _MIN_DIFFERENCE:
        return False
    if distance > (1 - _MIN_SIMILARITY) * len(longer):
        return True
    if len(shorter) + _MIN_DIFFERENCE < _MIN_LENGTH * len(longer):
        return True
    before, after = _overhangs(shorter, longer)
    missed = (longer[:before], longer[len(longer) - after :])
    return any(len(part) >= (_MIN_CUT_WORD if " " in part else _MIN_CUT) for part in missed)


def _comparable(first: str, second: str) -> tuple[str, str]:
    """Some models mark no word ends."""
    if " " in first and " " in second:
        return first, second
    return first.replace(" ", ""), second.replace(" ", "")


def _overhangs(sounds: str, other: str) -> tuple[int, int]:
    """How many edits are saved by trimming the start of `other`, and by trimming its end."""
    distance = Levenshtein.distance(sounds, other)
    trims = range(min(_MAX_TRIM, len(other)) + 1)
    without_start = min(Levenshtein.distance(sounds, other[count:]) for count in trims)
    without_end = min(Levenshtein.distance(sounds, other[: len(other) - count]) for count in trims)
    return distance - without_start, distance - without_end


def _is_part(sounds: str, whole: str) -> bool:
    """Whether most of the sounds are the start or the end of `whole`."""
    ends = (whole[: len(sounds)], whole[-len(sounds) :])
    return len(sounds) < len(whole) and any(Levenshtein.normalized_similarity(sounds, end) > 0.5 for end in ends)
