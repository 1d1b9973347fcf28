"""From frames to the scores that both engines search: adapting, temperature, penalties, and frames to skip."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.arithmetic import argmax, sum_of_exponentials
from phonebeam.compiled.dtypes import Bool, Float64, Int64, Struct, dtype_of
from phonebeam.compiled.intrinsics import choose
from phonebeam.compiled.jit import NONE, compiled_in_place, inlined, with_fixed_types
from phonebeam.core.result import Calibration
from phonebeam.ctc.inputs import calibration
from phonebeam.ctc.inputs.calibration import MIN_SOUNDS, Estimates, Targets
from phonebeam.ctc.inputs.logits import to_logits
from phonebeam.ctc.inputs.plain_columns import PlainColumns
from phonebeam.ctc.inputs.sounds import SOUND, SoundRun, begin_sound, copy_sounds, extend_sound
from phonebeam.options.ctc import Options
from phonebeam.vocabulary.tokens import Tokens

TARGETS = Targets()
POOR_FIT = "The input fits no sentence well, so this text may be wrong."

_LOWEST_SCORE = -1e4
_PLAIN_LEAD = 14.0
_QUIET = 0.9
_POOR_FIT_PER_SOUND = 3.0  # real models stay below 1; a wrong column order gives 6 or more
_POOR_FIT_GRACE = 5  # sounds; one odd word in a short utterance is no cause for alarm


class _Tally(Struct):
    """What a stream carries from one frame to the next."""

    frames: Int64
    padding: Int64  # of those, the last ones that were padding
    offset: Float64  # what was subtracted from the scores, all frames together
    sounds: Int64  # times that the best token changed to another one than the blank
    best_token: Int64
    recorded: Int64  # the count of `EmissionStream.sounds`
    recorded_token: Int64
    heard: Bool  # some frame was not plainly blank or silence
    in_blank_run: Bool
    estimates: Estimates
    scale: Float64  # the latest
    adapted: Int64  # frames; the next two are sums over them
    log_temperature: Float64
    blank_score: Float64
    missing_sil_score: Float64  # the latest


_TALLY = dtype_of(_Tally)


class Emissions(NamedTuple):
    """Frames whose best token scores 0, the index of each in its utterance, and each one's `missing_sil_score`."""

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
    shows_spread: bool
    adapts_scale: bool
    adapts_blank: bool
    adapted_sil_score: float
    adapts_missing_silence: bool


class EmissionStream:
    """Converts one utterance's frames. Each depends only on those before it, so chunking changes nothing."""

    def __init__(self, tokens: Tokens, options: Options, first_frame: int = 0) -> None:
        shows_spread = len(tokens) - 2 >= MIN_SOUNDS
        has_silence = tokens.silence is not None
        adapts_sil_score = options.adapts_sil_score and shows_spread and has_silence
        self._settings = _EmissionSettings(
            blank=tokens.blank,
            silence=NONE if tokens.silence is None else tokens.silence,
            temperature=options.temperature,
            blank_score=-math.log(options.blank_penalty),
            sil_score=options.sil_score,
            missing_sil_score=options.missing_sil_score,
            blank_skip_threshold=options.blank_skip_threshold,
            shows_spread=shows_spread,
            adapts_scale=options.adapts_scale and shows_spread,
            adapts_blank=options.adapts_blank and shows_spread,
            adapted_sil_score=TARGETS.sil_score if adapts_sil_score else 0.0,
            adapts_missing_silence=options.adapts_missing_silence and has_silence,
        )
        self._spare_blanks = tokens.spare_blanks
        self._adapts = options.adapt
        self._tallies = np.zeros(1, _TALLY)
        self._tally = self._tallies[0]
        self._tally["frames"] = first_frame
        self._sounds = np.empty(0, SOUND)
        self.plain_columns = None
        if tokens.alphabet:
            self.plain_columns = PlainColumns(tokens.alphabet)

    @property
    def frames(self) -> int:
        return int(self._tally["frames"])

    @property
    def unpadded_frames(self) -> int:
        return self.frames - int(self._tally["padding"])

    @property
    def offset(self) -> float:
        """The sum of what was subtracted from the frames to make their best tokens score 0."""
        return float(self._tally["offset"])

    @property
    def heard(self) -> bool:
        """Whether some frame was not plainly blank or silence."""
        return bool(self._tally["heard"])

    @property
    def shows_spread(self) -> bool:
        """Whether a frame has enough tokens to show its scale, and how clear its best one is."""
        return self._settings.shows_spread

    @property
    def sounds(self) -> NDArray[SoundRun]:
        """The runs of the best token so far, without the blank's. There are none without `shows_spread`."""
        return self._sounds[: self._tally["recorded"]]

    def calibration(self) -> Calibration | None:
        """What adapting has applied so far."""
        if not self._adapts:
            return None
        *_, adapted, log_temperature, blank_score, missing_sil_score = self._tally.item()
        if not self._settings.adapts_missing_silence:
            missing_sil_score = 0.0
        if not adapted:
            return Calibration(1.0, 0.0, 0.0, missing_sil_score)
        sil_score = self._settings.adapted_sil_score
        return Calibration(math.exp(log_temperature / adapted), blank_score / adapted, sil_score, missing_sil_score)

    def forget_scores(self) -> None:
        """Reset the offset and the sounds, for a search that starts at the next frame."""
        self._tally["offset"] = 0
        self._tally["sounds"] = 0
        self._tally["recorded"] = 0

    def notices(self, acoustic_score: float) -> tuple[str, ...]:
        """A warning if the best sentence explains the frames badly."""
        allowed = _POOR_FIT_PER_SOUND * (int(self._tally["sounds"]) + _POOR_FIT_GRACE)
        return (POOR_FIT,) if self.offset - acoustic_score > allowed else ()

    def convert(self, frames: NDArray[np.float32]) -> Emissions:
        """The next frames' emissions, without padding and skipped blanks."""
        count, width = frames.shape
        out = Emissions(np.empty_like(frames), np.empty(count, np.int32), np.empty(count, np.float32))
        self._reserve_sounds(count)
        scratch = np.empty((3, width))
        rows = _convert(frames, self._settings, TARGETS, self._spare_blanks, self._tallies, self._sounds, scratch, out)
        if not self.plain_columns:
            return out.rows(0, rows)
        plain = self.plain_columns.convert(out.scores[:rows])
        return Emissions(plain.scores, out.times[plain.sources], out.missing_silence[plain.sources])

    def _reserve_sounds(self, more: int) -> None:
        used = int(self._tally["recorded"])
        if used + more > len(self._sounds):
            larger = np.empty(2 * used + more, SOUND)
            larger[:used] = self._sounds[:used]
            self._sounds = larger


@with_fixed_types
@compiled_in_place
def _convert(
    frames: NDArray[np.float32],
    settings: _EmissionSettings,
    targets: Targets,
    spare_blanks: NDArray[np.int64],
    tallies: NDArray[_Tally],
    sounds: NDArray[SoundRun],
    scratch: NDArray[np.float64],
    out: Emissions,
) -> int:
    tally = tallies[0]
    row = scratch[0]
    count = 0
    skips_plain_blanks = settings.adapts_scale and settings.blank_skip_threshold <= 0.99 and settings.temperature <= 1
    for index in range(len(frames)):
        tally.frames += 1
        if not to_logits(frames[index], row):
            tally.padding += 1
            continue
        tally.padding = 0
        for spare in spare_blanks:
            if row[spare] > row[settings.blank]:
                row[settings.blank], row[spare] = row[spare], row[settings.blank]
        if settings.adapts_scale or settings.adapts_blank:
            if tally.in_blank_run and skips_plain_blanks and _is_plainly_blank(row, settings.blank, tally.scale):
                continue
            _adapt(row, scratch, settings, targets, tally)
        _log_softmax(row, settings.temperature)
        is_blank = settings.blank_skip_threshold < 1 and math.exp(row[settings.blank]) > settings.blank_skip_threshold
        if not (is_blank and tally.in_blank_run):
            _apply_penalties(row, settings, targets, tally, out.scores[count])
            if settings.shows_spread:
                _record_sound(out.scores[count], settings, tally, sounds, scratch[1])
            out.times[count] = tally.frames - 1
            out.missing_silence[count] = tally.missing_sil_score
            count += 1
        tally.in_blank_run = is_blank
    return count


@inlined
def _is_plainly_blank(row: NDArray[np.float64], blank: int, scale: float) -> bool:
    """Spares the work of adapting for most of the frames that would be skipped anyway."""
    rivals = 0
    threshold = -_PLAIN_LEAD / scale
    for token in range(len(row)):
        rivals += row[token] > threshold
    return bool(rivals == 1 and row[blank] == 0)


@inlined
def _adapt(
    row: NDArray[np.float64], scratch: NDArray[np.float64], settings: _EmissionSettings, targets: Targets, tally: _Tally
) -> None:
    """Rescale a frame whose best token scores 0, and shift its blank and silence. The best then scores 0 again."""
    sounds = scratch[1, : copy_sounds(row, settings.blank, settings.silence, scratch[1])]
    best_sound = -math.inf
    for score in sounds:
        best_sound = choose(score > best_sound, score, best_sound)
    # The blank's bias is judged at the usual scale even if the frame keeps its own. Finding that can change a row.
    measured = row
    if not settings.adapts_scale:
        measured = scratch[2]
        for token in range(len(row)):
            measured[token] = row[token]
    scale = calibration.scale_for(measured, sounds, tally.estimates, targets)
    blank_shift = 0.0
    if settings.adapts_blank:
        lead = scale * (best_sound - measured[settings.blank])
        blank_shift = calibration.blank_score_for(lead, tally.estimates, targets) / scale
    if not settings.adapts_scale:
        scale = 1.0
    row[settings.blank] += blank_shift
    best = max(best_sound, row[settings.blank])
    if settings.silence != NONE:
        row[settings.silence] += settings.adapted_sil_score / scale
        best = max(best, row[settings.silence])
    for token in range(len(row)):
        row[token] = (row[token] - best) * scale
    tally.scale = scale
    tally.adapted += 1
    tally.log_temperature -= math.log(scale)
    tally.blank_score += blank_shift * scale


@inlined
def _log_softmax(row: NDArray[np.float64], temperature: float) -> None:
    for token in range(len(row)):
        row[token] = max(row[token] / temperature, _LOWEST_SCORE)
    log_total = math.log(sum_of_exponentials(row))
    for token in range(len(row)):
        row[token] -= log_total


@inlined
def _apply_penalties(
    row: NDArray[np.float64], settings: _EmissionSettings, targets: Targets, tally: _Tally, out: NDArray[np.float32]
) -> None:
    if not tally.heard:
        silence = 0.0
        if settings.silence != NONE:
            silence = math.exp(row[settings.silence])
        blank = math.exp(row[settings.blank])
        quiet = silence + blank * math.exp(settings.blank_score)
        tally.heard = quiet < _QUIET * (quiet + 1 - blank - silence)
    row[settings.blank] += settings.blank_score
    if settings.silence != NONE:
        row[settings.silence] += settings.sil_score
    best_token = argmax(row)
    if best_token != settings.blank and best_token != tally.best_token:
        tally.sounds += 1
        if best_token == settings.silence:
            calibration.note_silence(tally.estimates, targets)
        else:
            calibration.note_sound(tally.estimates, targets)
    tally.best_token = best_token
    tally.missing_sil_score = settings.missing_sil_score
    if settings.adapts_missing_silence:
        tally.missing_sil_score = max(tally.missing_sil_score, calibration.missing_sil_score(tally.estimates, targets))
    best = row[best_token]
    for token in range(len(row)):
        out[token] = row[token] - best
    tally.offset += best


@inlined
def _record_sound(
    scores: NDArray[np.float32],
    settings: _EmissionSettings,
    tally: _Tally,
    sounds: NDArray[SoundRun],
    scratch: NDArray[np.float64],
) -> None:
    token = tally.best_token
    # The silence's penalties serve the search, and do not mean that it was not heard.
    penalty = settings.sil_score + settings.adapted_sil_score
    if token == settings.blank and settings.silence != NONE and scores[settings.silence] > penalty:
        token = settings.silence
    if token != settings.blank:
        if not tally.recorded or token != tally.recorded_token:
            begin_sound(sounds[tally.recorded], token, tally.frames - 1)
            tally.recorded += 1
        extend_sound(sounds[tally.recorded - 1], tally.frames - 1, scores, settings.blank, settings.silence, scratch)
    tally.recorded_token = token
