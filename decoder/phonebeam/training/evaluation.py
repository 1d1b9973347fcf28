"""Decode utterances that have references, and measure the result."""

import logging
from collections.abc import Callable, Iterator, Sequence, Sized
from itertools import groupby
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from tqdm import tqdm

from phonebeam.core.errors import LogitsError, PronunciationError
from phonebeam.core.frames import as_array, time_major_hint, unpad, without_tensors
from phonebeam.core.result import Result
from phonebeam.core.utterance import Utterance
from phonebeam.ctc.decoder import Decoder, decoder_for
from phonebeam.ctc.inputs.columns import MODEL_ORDER, ColumnSource
from phonebeam.ctc.inputs.confusions import parse_phonemes
from phonebeam.decoding.decoder import Outcome
from phonebeam.decoding.hotwords import HotwordSource, as_entries
from phonebeam.io.layouts import utterances_in
from phonebeam.text.readings import closest_reading
from phonebeam.training.confusion_fitting import reference_phonemes
from phonebeam.training.error_rates import Edit, align, character_counts, word_errors
from phonebeam.training.losses import Loss, why_lost
from phonebeam.training.report import evaluation_view
from phonebeam.training.scores import ScoredUtterance, Scores, counted_notices

if TYPE_CHECKING:
    from phonebeam.transducer import TransducerDecoder

AnyDecoder: TypeAlias = "Decoder | TransducerDecoder"

_SHOWN_UTTERANCES = 8


class Evaluation(Scores):
    """The error rates of a decoder, in percent, as `evaluate` returns them. They add up, with `+` or `sum`.

    Attributes:
        utterances: Each utterance's reference, decoded text, alignment, error counts and time.
        notices: Messages about the data as a whole, such as its column order.
    """

    def _repr_html_(self) -> str:
        return evaluation_view(self, None, _SHOWN_UTTERANCES)


def evaluate(
    decoder: AnyDecoder,
    data: Any,
    lengths: Any = None,
    references: Any = None,
    *,
    hotwords: HotwordSource = None,
    context: str | None = None,
    columns: ColumnSource = "auto",
    workers: int | None = None,
    progress: bool = False,
) -> Evaluation:
    """Decode utterances and compare the results with their references.

    Args:
        decoder: A `Decoder` or a `TransducerDecoder`.
        data: A list of `Utterance`, or a padded batch of logits as a training loop has it.
        lengths: For a batch, each item's count of frames.
        references: For a batch, each item's text, as a string or zero-terminated character codes.
        hotwords: Hotwords to use instead of the decoder's.
        context: The LLM's context for utterances that have none.
        columns: The column order of the logits.
        workers: The count of threads, as in `decode_batch`.
        progress: Whether to show a progress bar on a terminal.

    Returns:
        The error rates. Utterances without a reference are left out, with a notice. One that cannot be decoded, as
        when it holds NaN, is logged and listed in `failed`, and all its words count as missing.

    Raises:
        LogitsError: No utterance has a reference, or all have the wrong form.
    """
    utterances, notices = scorable(decoder, _as_utterances(data, lengths, references), columns, strict=False)
    if hotwords is not None:
        hotwords = as_entries(hotwords)
    outcomes = decode_scorable(decoder, utterances, hotwords, context, workers)
    bar = tqdm(outcomes, total=len(utterances), unit=" utterances", disable=None if progress else True, leave=False)
    explain = _explainer(decoder, utterances, hotwords)
    scored = tuple(_scored(decoder, outcome, explain(outcome)) for outcome in bar)
    evaluation = Evaluation(scored, notices + counted_notices(scored))
    if len(evaluation.failed) == len(scored) and not any(map(_has_diverged, utterances)):
        raise LogitsError(f"{scored[0].id}: {scored[0].failure}")  # the call is at fault, and not a trial
    if evaluation.failed:  # a training loop may read only the WER
        logging.getLogger("phonebeam").warning(counted_notices(scored)[0])
    return evaluation


def scorable(
    decoder: AnyDecoder, utterances: Sequence[Utterance], columns: ColumnSource = "auto", strict: bool = True
) -> tuple[list[Utterance], tuple[str, ...]]:
    """Select the utterances that `evaluate` would score, and check them.

    Args:
        decoder: The decoder that they are for.
        utterances: The data.
        columns: The column order of the logits.
        strict: If False, invalid utterances are returned as they are, and all references may be empty.

    Returns:
        Those that have a reference, with their columns in the model's order; and any notices.

    Raises:
        LogitsError: No utterance has a reference, or one has invalid logits or phonemes.
    """
    labelled = [utterance for utterance in utterances if utterance.reference is not None]
    if not labelled or (strict and not any(decoder.normaliser(utterance.reference or "") for utterance in labelled)):
        raise LogitsError("No utterance has a reference. Give the references too.")
    notices: tuple[str, ...] = ()
    unlabelled = len(utterances) - len(labelled)
    if unlabelled:
        notices = (f"{unlabelled:,} of {len(utterances):,} utterances have no reference, and are left out.",)
    if not isinstance(decoder, Decoder):
        return labelled, notices
    reader = decoder.frame_reader(labelled, columns)
    for index, utterance in enumerate(labelled):
        try:
            frames = reader.read(utterance)
        except LogitsError as error:
            if strict:
                raise LogitsError(f"{utterance.id}: {error}") from None
            continue
        if utterance.phonemes is None:
            labelled[index] = utterance._replace(logits=frames)
    return labelled, notices + reader.notices


def decode_scorable(
    decoder: AnyDecoder,
    utterances: Sequence[Utterance],
    hotwords: HotwordSource = None,
    context: str | None = None,
    workers: int | None = None,
) -> Iterator[Outcome]:
    """Decode utterances from `scorable`, so that each has its own time."""
    if not isinstance(decoder, Decoder):
        workers = workers or 1  # the utterances of a transducer's batch would all get the same time
    return decoder.decode_utterances(
        utterances, hotwords=hotwords, context=context, columns="model", workers=workers
    ).outcomes


def _as_utterances(data: Any, lengths: Any, references: Any) -> Sequence[Utterance]:
    if (
        references is None
        and isinstance(data, Sequence)
        and all(isinstance(utterance, Utterance) for utterance in data)
    ):
        return data
    items = unpad(data, lengths)
    try:
        return utterances_in([{"logits": items, "references": without_tensors(references)}], "item")
    except LogitsError as error:
        if not isinstance(references, Sized) or len(references) == len(items):
            raise
        raise LogitsError(f"{error}{time_major_hint(data, len(references))}") from None


def _has_diverged(utterance: Utterance) -> bool:
    return not (as_array(utterance.logits) < np.inf).all()


def _explainer(
    decoder: AnyDecoder, utterances: Sequence[Utterance], hotwords: HotwordSource
) -> Callable[[Outcome], Loss | None]:
    if not isinstance(decoder, Decoder):
        return lambda _: None
    reader = decoder.frame_reader(utterances, MODEL_ORDER)

    def loss_of(outcome: Outcome) -> Loss | None:
        utterance, result, _ = outcome
        if isinstance(result, LogitsError):
            return None
        source = utterance if utterance.models else reader.read(utterance)
        return why_lost(decoder_for(decoder, utterance), source, utterance.reference or "", result, hotwords)

    return loss_of


def _scored(decoder: AnyDecoder, outcome: Outcome, loss: Loss | None) -> ScoredUtterance:
    utterance = outcome.utterance
    result = outcome.result
    failure = None
    if isinstance(result, LogitsError):
        failure = str(result)
        result = Result.empty()
    reference = utterance.reference or ""
    normaliser = decoder.normaliser
    decoded = normaliser(result.text)
    expected = closest_reading(reference, decoded, normaliser)
    alignment = align(expected, decoded)
    characters, character_errors = character_counts(expected, decoded)
    errors = sum(edit.kind != "equal" for edit in alignment)
    nbest = result.nbest if errors else ()
    oracle = min((word_errors(reference, entry.text, normaliser) for entry in nbest), default=errors)
    phonemes = None
    phoneme_errors = None
    sounds = None
    unknown = None
    if isinstance(decoder, Decoder):
        sounds = _phoneme_alignment(decoder, expected, [] if failure else _likeliest_tokens(decoder, utterance))
        if lexicon := decoder.model.lexicon:
            unknown = tuple(word for word in expected if lexicon.find(word) is None)
    if sounds is not None:
        phonemes = sum(edit.kind != "insert" for edit in sounds)
        phoneme_errors = sum(edit.kind != "equal" for edit in sounds)
    return ScoredUtterance(
        id=utterance.id,
        reference=reference,
        text=result.text,
        alignment=tuple(alignment),
        words=len(expected),
        errors=errors,
        oracle_errors=oracle,
        characters=characters,
        character_errors=character_errors,
        phonemes=phonemes,
        phoneme_errors=phoneme_errors,
        out_of_lexicon=unknown,
        milliseconds=1000 * outcome.seconds,
        notices=result.notices,
        guessed=tuple(word.text for word in result.words if word.guessed),
        loss=loss,
        failure=failure,
        confidence=result.confidence,
        metadata=dict(utterance.metadata),
        phoneme_alignment=tuple(sounds or ()),
    )


def _likeliest_tokens(decoder: Decoder, utterance: Utterance) -> list[int]:
    tokens = decoder.model.tokens
    if utterance.phonemes is not None:
        return parse_phonemes(utterance.phonemes, tokens)
    return [token for token, _ in groupby(utterance.logits.argmax(axis=1).tolist()) if token != tokens.blank]


def _phoneme_alignment(decoder: Decoder, words: Sequence[str], predicted: Sequence[int]) -> list[Edit] | None:
    tokens = decoder.model.tokens
    try:
        expected = reference_phonemes(" ".join(words), predicted, decoder.model)
    except PronunciationError:
        return None
    return align(tokens.spell(expected), tokens.spell(predicted))
