"""From frames to the scores that both engines search: adapting, temperature, penalties, and frames to skip."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.core.arithmetic import place_of_largest, sum_of_exponentials
from phonebeam.core.intrinsics import choose
from phonebeam.core.jit import Record, Records, compiled_in_place, inlined, record_type, with_fixed_types
from phonebeam.core.options import Options
from phonebeam.core.result import Calibration
from phonebeam.core.vocabulary import Tokens
from phonebeam.ctc.search import calibration
from phonebeam.ctc.search.calibration import ESTIMATES, LEAST_SOUNDS, Targets
from phonebeam.ctc.search.logits import to_logits
from phonebeam.ctc.search.records import NONE

TARGETS = Targets()
POOR_FIT = "The input fits no sentence well, so this text may be wrong."

_LOWEST_SCORE = -1e4
_PLAIN_LEAD = 14.0
_QUIET = 0.9
_POOR_FIT_PER_SOUND = 3.0  # real models stay below 1; a wrong column order gives 6 or more
_POOR_FIT_GRACE = 5  # sounds; one odd word in a short utterance is no cause for alarm

_TALLY = record_type(
    frames="i8",
    padding="i8",  # of those, the last ones that were padding
    offset="f8",  # what was subtracted from the scores, all frames together
    sounds="i8",  # times that the best token changed to another one than the blank
    best_token="i8",
    heard="?",  # some frame was not plainly blank or silence
    in_blank_run="?",
    estimates=ESTIMATES,
    scale="f8",  # the latest
    adapted="i8",  # frames; the next two are sums over them
    log_temperature="f8",
    blank_score="f8",
    missing_sil_score="f8",  # the latest
)


class Emissions(NamedTuple):
    """Frames whose best token scores 0, the place of each in its utterance, and each one's `missing_sil_score`."""

    scores: NDArray[np.float32]
    times: NDArray[np.int32]
    missing_silence: NDArray[np.float32]

    def rows(self, start: int, end: int | None = None) -> "Emissions":
        return Emissions(self.scores[start:end], self.times[start:end], self.missing_silence[start:end])


class _EmissionSettings(NamedTuple):
    blank: int
    silence: int
    temperature: float
    blank_score: float
    sil_score: float
    missing_sil_score: float
    blank_skip_threshold: float
    adapts_silence: bool
    adapts_scores: bool


class EmissionStream:
    """Converts one utterance's frames. Each depends only on those before it, so chunking changes nothing."""

    def __init__(self, tokens: Tokens, options: Options, first_frame: int = 0) -> None:
        self._settings = _EmissionSettings(
            blank=tokens.blank,
            silence=NONE if tokens.silence is None else tokens.silence,
            temperature=options.temperature,
            blank_score=-math.log(options.blank_penalty),
            sil_score=options.sil_score,
            missing_sil_score=options.missing_sil_score,
            blank_skip_threshold=options.blank_skip_threshold,
            adapts_silence=options.adapt and tokens.silence is not None,
            adapts_scores=options.adapt and len(tokens) - 2 >= LEAST_SOUNDS,
        )
        self._spare_blanks, self._adapts = tokens.spare_blanks, options.adapt
        self._tallies = np.zeros(1, _TALLY)
        self._tally = self._tallies[0]
        self._tally["frames"] = first_frame

    @property
    def frames(self) -> int:
        return int(self._tally["frames"])

    @property
    def unpadded_frames(self) -> int:
        return self.frames - int(self._tally["padding"])

    @property
    def offset(self) -> float:
        return float(self._tally["offset"])

    @property
    def heard(self) -> bool:
        return bool(self._tally["heard"])

    def calibration(self) -> Calibration | None:
        """What adapting has applied so far."""
        if not self._adapts:
            return None
        *_, adapted, log_temperature, blank_score, missing_sil_score = self._tally.item()
        if not self._settings.adapts_silence:
            missing_sil_score = 0.0
        if not adapted:
            return Calibration(1.0, 0.0, 0.0, missing_sil_score)
        sil_score = TARGETS.sil_score if self._settings.adapts_silence else 0.0
        return Calibration(math.exp(log_temperature / adapted), blank_score / adapted, sil_score, missing_sil_score)

    def forget_scores(self) -> None:
        """For a search that starts at the next frame."""
        self._tally["offset"] = self._tally["sounds"] = 0

    def notices(self, acoustic_score: float) -> tuple[str, ...]:
        """A warning if the best sentence explains the frames badly."""
        allowed = _POOR_FIT_PER_SOUND * (int(self._tally["sounds"]) + _POOR_FIT_GRACE)
        return (POOR_FIT,) if self.offset - acoustic_score > allowed else ()

    def convert(self, frames: NDArray[np.float32]) -> Emissions:
        count, width = frames.shape
        out = Emissions(np.empty_like(frames), np.empty(count, np.int32), np.empty(count, np.float32))
        kept = _convert(frames, self._settings, TARGETS, self._spare_blanks, self._tallies, np.empty((2, width)), out)
        return Emissions(out.scores[:kept], out.times[:kept], out.missing_silence[:kept])


@with_fixed_types
@compiled_in_place
def _convert(
    frames: NDArray[np.float32],
    settings: _EmissionSettings,
    targets: Targets,
    spare_blanks: NDArray[np.int64],
    tallies: Records,
    scratch: NDArray[np.float64],
    out: Emissions,
) -> int:
    tally, row, kept = tallies[0], scratch[0], 0
    skips_plain_blanks = settings.blank_skip_threshold <= 0.99 and settings.temperature <= 1
    for index in range(len(frames)):
        tally.frames += 1
        if not to_logits(frames[index], row):
            tally.padding += 1
            continue
        tally.padding = 0
        for spare in spare_blanks:
            row[settings.blank], row[spare] = max(row[settings.blank], row[spare]), min(row[settings.blank], row[spare])
        if settings.adapts_scores:
            if tally.in_blank_run and skips_plain_blanks and _is_plainly_blank(row, settings.blank, tally.scale):
                continue
            _adapt(row, scratch[1], settings, targets, tally)
        _log_softmax(row, settings.temperature)
        is_blank = settings.blank_skip_threshold < 1 and math.exp(row[settings.blank]) > settings.blank_skip_threshold
        if not (is_blank and tally.in_blank_run):
            _apply_penalties(row, settings, targets, tally, out.scores[kept])
            out.times[kept], out.missing_silence[kept] = tally.frames - 1, tally.missing_sil_score
            kept += 1
        tally.in_blank_run = is_blank
    return kept


@inlined
def _is_plainly_blank(row: NDArray[np.float64], blank: int, scale: float) -> bool:
    """Spares the work of adapting for most of the frames that would be skipped anyway."""
    rivals, least = 0, -_PLAIN_LEAD / scale
    for token in range(len(row)):
        rivals += row[token] > least
    return bool(rivals == 1 and row[blank] == 0)


@inlined
def _adapt(
    row: NDArray[np.float64], sounds: NDArray[np.float64], settings: _EmissionSettings, targets: Targets, tally: Record
) -> None:
    """Rescale a frame whose best token scores 0, and shift its blank and silence. The best then scores 0 again."""
    count, best_sound = 0, -math.inf
    for token in range(len(row)):
        if token != settings.blank and token != settings.silence:
            sounds[count], best_sound = row[token], choose(row[token] > best_sound, row[token], best_sound)
            count += 1
    scale = calibration.scale_for(row, sounds[:count], tally.estimates, targets)
    blank_score = calibration.blank_score_for(scale * (best_sound - row[settings.blank]), tally.estimates, targets)
    row[settings.blank] += blank_score / scale
    best = max(best_sound, row[settings.blank])
    if settings.silence != NONE:
        row[settings.silence] += targets.sil_score / scale
        best = max(best, row[settings.silence])
    for token in range(len(row)):
        row[token] = (row[token] - best) * scale
    tally.scale = scale
    tally.adapted += 1
    tally.log_temperature -= math.log(scale)
    tally.blank_score += blank_score


@inlined
def _log_softmax(row: NDArray[np.float64], temperature: float) -> None:
    for token in range(len(row)):
        row[token] = max(row[token] / temperature, _LOWEST_SCORE)
    log_total = math.log(sum_of_exponentials(row))
    for token in range(len(row)):
        row[token] -= log_total


@inlined
def _apply_penalties(
    row: NDArray[np.float64], settings: _EmissionSettings, targets: Targets, tally: Record, out: NDArray[np.float32]
) -> None:
    if not tally.heard:
        silence = math.exp(row[settings.silence]) if settings.silence != NONE else 0.0
        blank = math.exp(row[settings.blank])
        quiet = silence + blank * math.exp(settings.blank_score)
        tally.heard = quiet < _QUIET * (quiet + 1 - blank - silence)
    row[settings.blank] += settings.blank_score
    if settings.silence != NONE:
        row[settings.silence] += settings.sil_score
    best_token = place_of_largest(row)
    if best_token != settings.blank and best_token != tally.best_token:
        tally.sounds += 1
        if best_token == settings.silence:
            calibration.note_silence(tally.estimates, targets)
        else:
            calibration.note_sound(tally.estimates, targets)
    tally.best_token, tally.missing_sil_score = best_token, settings.missing_sil_score
    if settings.adapts_silence:
        tally.missing_sil_score = max(tally.missing_sil_score, calibration.missing_sil_score(tally.estimates, targets))
    best = row[best_token]
    for token in range(len(row)):
        out[token] = row[token] - best
    tally.offset += best
