"""Search for the best options with Optuna. Needs the "tune" extra."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.core.errors import MissingExtraError, OptionError
from phonebeam.core.hotword_entry import HotwordEntry
from phonebeam.core.paths import StrPath, user_path
from phonebeam.core.result import Result
from phonebeam.core.utterance import Utterance
from phonebeam.ctc.decoder import Decoder
from phonebeam.ctc.inputs.columns import ColumnSource
from phonebeam.decoding.hotwords import HotwordSource, as_entries
from phonebeam.options.group import OptionGroup, choice, option
from phonebeam.training import llm_sweep
from phonebeam.training.cross_validation import cross_validate
from phonebeam.training.error_rates import word_errors
from phonebeam.training.evaluation import AnyDecoder, decode_scorable, scorable
from phonebeam.training.merge_weights import tried_weights
from phonebeam.training.search_space import LLM_WEIGHTS, Measurement, Space, default_space, grid, read_space

_PROBES = 3
_DISPLAY_OPTIONS = ("llm_commas", "numbers_as_words", "spoken_punctuation")  # they change no word
_STUDY_VERSION = "6"


@dataclass(frozen=True, kw_only=True)
class TuneOptions(OptionGroup):
    """How `tune` samples its trials, and the objective that it minimises."""

    sampler: str = choice("how to choose the next trial", "tpe", "grid", "random")
    trials: int = option(40, "finished trials to reach, over all workers and runs; a grid ignores it", 1, 1_000_000)
    wer_weight: float = option(1.0, "the objective's weight on WER, in percent", 0, 1e6)
    time_weight: float = option(0.002, "and on milliseconds an utterance", 0, 1e6)
    seed: int = option(0, "of the sampler", 0, 2**31 - 1)


class Tuned(NamedTuple):
    """What `tune` found. Rates are in percent, for the last stage that ran: merge weights, search or LLM weights.

    Attributes:
        options: The changes to make. It is empty unless their gain held on held-out utterances.
        wer: The WER with them on the utterances that were tuned on, which is optimistic.
        held_out_wer: The cross-validated WER of choosing the best options, even if those are not in `options`.
        present_wer: The WER with the present options.
        trials: The count of finished trials.
    """

    options: dict[str, Any]
    wer: float
    held_out_wer: float
    present_wer: float
    trials: int


class _Stage(NamedTuple):
    """The outcome of one stage of tuning: the fields of `Tuned`, as counts of word errors."""

    options: dict[str, Any]
    errors: float
    held_out_errors: float
    present_errors: float


def tune(
    decoder: AnyDecoder,
    utterances: Sequence[Utterance],
    work: StrPath,
    *,
    space: StrPath | None = None,
    storage: str | None = None,
    study: str = "phonebeam",
    hotwords: HotwordSource = None,
    context: str | None = None,
    columns: ColumnSource = "auto",
    tell: Callable[[str], None] = lambda _: None,
    **options: Any,
) -> Tuned:
    """Find the options with the lowest WER: first those of the search without the LLM, and then the LLM's weights.

    Calling it again resumes the study, and several processes can share one.

    Args:
        decoder: The decoder to tune, which is not changed.
        utterances: The data. Those without a reference are left out.
        work: A folder for the study and the cache of LLM scores.
        space: A YAML file of the options to try and their ranges. By default, the weights that suit the input.
        storage: A database URL at which to keep the study instead.
        study: The study's name.
        hotwords: Hotwords to use instead of the decoder's.
        context: The LLM's context for utterances that have none.
        columns: The column order of the logits.
        tell: Called with each progress message.
        **options: Fields of `TuneOptions`.

    Returns:
        The `options` to change, which are none unless their gain survives cross-validation; the `wer`,
        `held_out_wer` and `present_wer` in percent; and the count of `trials`.

    Raises:
        OptionError: The space is invalid, or the study was begun with other data, models or settings.
    """
    settings = TuneOptions().with_changes(options)
    entries = decoder.hotwords if hotwords is None else as_entries(hotwords)
    data, notices = scorable(decoder, utterances, columns)
    for notice in notices:
        tell(notice)
    search_space, llm_space = _spaces(decoder, data, space)
    stages = []
    trials = 0
    if isinstance(decoder, Decoder) and data[0].models:
        stages.append(_merge_stage(decoder.without_llm(), data, entries))
        decoder = decoder.with_options(**stages[0].options)
    plain = _without_llm(decoder)
    references = [utterance.reference or "" for utterance in data]
    words = sum(len(decoder.normaliser(reference)) for reference in references)

    def measure(changes: dict[str, Any]) -> Measurement:
        errors = []
        seconds = 0.0
        outcomes = decode_scorable(plain.with_options(**changes), data, entries)
        for reference, outcome in zip(references, outcomes, strict=True):
            errors.append(word_errors(reference, outcome.required().text, decoder.normaliser))
            seconds += outcome.seconds
        return Measurement(errors, 1000 * seconds / len(data))

    folder = user_path(work)
    folder.mkdir(parents=True, exist_ok=True)
    identity = {
        "version": _STUDY_VERSION,
        "data": _digest(part for utterance in data for part in _content(utterance)),
        "model or options": _digest(
            [*_probe(plain, data), _fixed(plain, search_space), [entry[:3] for entry in entries]]
        ),
        "space or objective": _digest([search_space, settings.sampler, settings.wer_weight, settings.time_weight]),
    }
    best = dict(stages[0].options) if stages else {}
    if search_space:
        try:
            from phonebeam.training.study import SharedStudy
        except ImportError as error:
            raise MissingExtraError("Tuning", "tune") from error
        shared = SharedStudy(storage or folder / "study.db", study, identity, search_space, plain.options)
        while trial := shared.next_trial(settings.sampler, settings.trials, settings.seed):
            measured = measure(trial.changes)
            wer = 100 * sum(measured.errors) / words
            shared.report(trial, settings.wer_weight * wer + settings.time_weight * measured.milliseconds, measured)
            shown = ", ".join(f"{name} {value}" for name, value in trial.changes.items())
            tell(f"Trial {trial.number}: WER {wer:.2f}%, {measured.milliseconds:.1f} ms; {shown}")
        results = shared.results(measure)
        stages.append(_search_stage([({}, measure({})), *results], settings, words))
        trials = len(results)
        if stages[-1].options:
            best |= _keeping_estimates(decoder) | stages[-1].options
    if llm_space:
        chosen = decoder.with_options(**best)
        if isinstance(chosen, Decoder):  # a steered search's list depends on the very weights that are tried
            chosen = chosen.with_options(llm_search=False)
        key = _digest([identity, best, context, _fixed(chosen, llm_space, llm=True), *_probe(chosen, data)])

        def decode(utterance: Utterance) -> Result:
            return next(decode_scorable(chosen, [utterance], entries, context)).required()

        lists = llm_sweep.scored_lists(data, decode, decoder.normaliser, folder / "llm_scores.jsonl", key)
        weights, row, errors = llm_sweep.sweep(lists, chosen.options, grid(llm_space, chosen.options))
        stages.append(_stage(weights, row, errors, np.zeros(len(errors))))
        best |= stages[-1].options
    wer, held_out_wer, present_wer = (float(100 * count / words) for count in stages[-1][1:])
    return Tuned(best, wer, held_out_wer, present_wer, trials)


def _without_llm(decoder: AnyDecoder) -> AnyDecoder:
    """Drop the LLM, but keep the beam that the search has with it, and any adapting."""
    if not isinstance(decoder, Decoder):
        return decoder.without_llm()
    beam: dict[str, Any] = {}
    if decoder.llm:
        beam = {name: getattr(decoder.options, name) for name in ("beam_size", "beam_threshold", "token_beam_size")}
    return decoder.with_options(**beam, **_keeping_estimates(decoder)).without_llm()


def _keeping_estimates(decoder: AnyDecoder) -> dict[str, Any]:
    """A trial's weights would replace the estimates of a decoder that makes them all, unless `adapt` is given."""
    if isinstance(decoder, Decoder) and decoder.options.adapt and not decoder.options.replaces_an_estimate:
        return {"adapt": True}
    return {}


def _merge_stage(decoder: Decoder, data: Sequence[Utterance], hotwords: Sequence[HotwordEntry]) -> _Stage:
    candidates, errors = tried_weights(decoder, data, hotwords)
    row = int(errors.sum(axis=1).argmin())
    return _stage({"merge_weights": candidates[row]}, row, errors, np.zeros(len(errors)))


def _search_stage(results: Sequence[tuple[dict[str, Any], Measurement]], settings: TuneOptions, words: int) -> _Stage:
    errors = np.array([measured.errors for _, measured in results])
    errors_per_millisecond = settings.time_weight / max(settings.wer_weight, 1e-9) * words / 100
    costs = errors_per_millisecond * np.array([measured.milliseconds for _, measured in results])
    row = int(np.argmin(errors.sum(axis=1) + costs))
    return _stage(results[row][0], row, errors, costs)


def _stage(best: dict[str, Any], row: int, errors: NDArray[np.int64], costs: NDArray[np.float64]) -> _Stage:
    """`errors` and `costs` are as for `cross_validate`, and `row` is that of the `best` options."""
    held_out, gain_survives = cross_validate(errors, costs)
    present = errors[0].sum()
    if gain_survives:
        return _Stage(best, errors[row].sum(), held_out, present)
    return _Stage({}, present, held_out, present)


def _spaces(decoder: AnyDecoder, data: Sequence[Utterance], path: StrPath | None) -> tuple[Space, Space]:
    has_lm = isinstance(decoder, Decoder) or decoder.lm is not None
    phonemes = data[0].phonemes is not None
    spells = isinstance(decoder, Decoder) and bool(decoder.model.alphabet) and not decoder.options.closed_vocabulary
    defaults = default_space(
        decoder.options, phonemes=phonemes, spells=spells, has_lm=has_lm, has_llm=decoder.llm is not None
    )
    space = defaults if path is None else read_space(path, decoder.options, decoder.llm is not None)
    if not space:
        raise OptionError("There is nothing to tune: greedy search without an LM has no weights.")
    if "merge_weights" in space:
        raise OptionError("merge_weights is fitted whenever models are merged, and takes no range.")
    for name in space:
        if name.startswith("llm_") and not decoder.llm:
            raise OptionError(f"{name} cannot be tuned: no LLM is loaded.")
        if name.startswith("llm_") and name not in LLM_WEIGHTS:
            raise OptionError(f"{name} cannot be tuned: it is not a weight.")
    return (
        {name: values for name, values in space.items() if name not in LLM_WEIGHTS},
        {name: values for name, values in (defaults | space).items() if name in LLM_WEIGHTS},
    )


def _fixed(decoder: AnyDecoder, space: Space, llm: bool = False) -> dict[str, Any]:
    values = [(name, value) for name, value in asdict(decoder.options).items() if name not in _DISPLAY_OPTIONS]
    return {name: value for name, value in values if name not in space and (llm or not name.startswith("llm_"))}


def _probe(decoder: AnyDecoder, data: Sequence[Utterance]) -> list[Any]:
    """A model's files may be 50 GB and lie elsewhere on each machine, so it is known by its answers."""
    answers = []
    for outcome in decode_scorable(decoder, data[:_PROBES], hotwords=()):
        for best in outcome.required().nbest[:1]:
            llm_score = best.rescoring.llm_score if best.rescoring else 0
            answers.append((best.text, round(best.parts.acoustic), round(best.parts.ngram, 1), round(llm_score, 1)))
    return answers


def _content(utterance: Utterance) -> list[Any]:
    others = (part for output in utterance.models if output for part in (output.logits, output.phonemes))
    return [utterance.logits, utterance.phonemes, utterance.reference, utterance.context, *others]


def _digest(parts: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.tobytes() if isinstance(part, np.ndarray) else ascii(part).encode())
    return digest.hexdigest()[:20]
