"""Decode utterances that have references, and measure the result."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from rapidfuzz.distance import Levenshtein
from tqdm import tqdm

from phonebeam.core.errors import LogitsError, PronunciationError
from phonebeam.core.frames import unpad, without_tensors
from phonebeam.core.utterance import Utterance
from phonebeam.ctc.decoder import Decoder, decoder_for
from phonebeam.ctc.inputs.columns import MODEL_ORDER, ColumnSource
from phonebeam.ctc.inputs.confusions import parse_phonemes
from phonebeam.decoding.decoder import Outcome
from phonebeam.decoding.hotwords import HotwordSource, as_entries
from phonebeam.io.layouts import utterances_in
from phonebeam.training.confusion_fitting import reference_phonemes
from phonebeam.training.error_rates import Edit, align, character_counts, word_errors
from phonebeam.training.losses import Loss, why_lost

if TYPE_CHECKING:
    from phonebeam.transducer import TransducerDecoder

AnyDecoder: TypeAlias = "Decoder | TransducerDecoder"

_RESAMPLES = 2000


@dataclass(frozen=True)
class ScoredUtterance:
    """One decoded utterance beside its reference. The counts that need a lexicon are None for a transducer."""

    id: str
    reference: str
    text: str
    alignment: tuple[Edit, ...]
    words: int
    errors: int
    oracle_errors: int
    characters: int
    character_errors: int
    phonemes: int | None
    phoneme_errors: int | None
    out_of_lexicon: tuple[str, ...] | None
    milliseconds: float
    notices: tuple[str, ...]
    guessed: tuple[str, ...] = ()  # decoded words that were spelled from their sounds
    loss: Loss | None = None


@dataclass(frozen=True)
class Evaluation:
    """The error rates of a decoder, in percent, as `evaluate` returns them.

    Attributes:
        utterances: Each utterance's reference, decoded text, alignment, error counts and time.
        notices: Messages about the data as a whole, such as its column order.
    """

    utterances: tuple[ScoredUtterance, ...]
    notices: tuple[str, ...] = ()

    @property
    def words(self) -> int:
        """The count of words in all references."""
        return sum(scored.words for scored in self.utterances)

    @property
    def wer(self) -> float:
        """The word error rate, in percent."""
        return self._per_word(scored.errors for scored in self.utterances)

    @property
    def cer(self) -> float:
        """The character error rate, in percent. The spaces between words count."""
        total = sum(scored.characters for scored in self.utterances)
        return 100 * sum(scored.character_errors for scored in self.utterances) / max(total, 1)

    @property
    def oracle_wer(self) -> float:
        """The word error rate, in percent, if the closest hypothesis of each n-best list were chosen."""
        return self._per_word(scored.oracle_errors for scored in self.utterances)

    @property
    def wer_interval(self) -> tuple[float, float]:
        """The 95% confidence interval of `wer`, from a bootstrap over utterances."""
        counts = np.array([(scored.errors, scored.words) for scored in self.utterances])
        rng = np.random.default_rng(0)
        totals = np.array([counts[rng.integers(len(counts), size=len(counts))].sum(axis=0) for _ in range(_RESAMPLES)])
        low, high = np.percentile(100 * totals[:, 0] / np.maximum(totals[:, 1], 1), [2.5, 97.5])
        return float(low), float(high)

    @property
    def phoneme_error_rate(self) -> float | None:
        """The error rate in percent of the input's likeliest phonemes, before any search. None for a transducer.

        Word boundaries do not count.
        """
        total = sum(scored.phonemes or 0 for scored in self.utterances)
        if not total:
            return None
        return 100 * sum(scored.phoneme_errors or 0 for scored in self.utterances) / total

    @property
    def out_of_lexicon_rate(self) -> float | None:
        """The percentage of reference words that the lexicon lacks. None if there is no lexicon."""
        if self.utterances[0].out_of_lexicon is None:
            return None
        return self._per_word(len(scored.out_of_lexicon or ()) for scored in self.utterances)

    @property
    def milliseconds(self) -> dict[str, float]:
        """The time to decode one utterance: its "mean", and the percentiles "p50", "p90" and "p99"."""
        times = [scored.milliseconds for scored in self.utterances]
        percentiles = {f"p{share}": float(np.percentile(times, share)) for share in (50, 90, 99)}
        return {"mean": float(np.mean(times)), **percentiles}

    def to_dict(self) -> dict[str, Any]:
        """Return the figures, the notices and every utterance as plain data, ready for `json.dumps`."""
        names = (
            "wer",
            "wer_interval",
            "cer",
            "oracle_wer",
            "phoneme_error_rate",
            "out_of_lexicon_rate",
            "words",
            "milliseconds",
        )
        rows = list(map(_as_dict, self.utterances))
        return {name: getattr(self, name) for name in names} | {"notices": self.notices, "utterances": rows}

    def _per_word(self, counts: Iterable[int]) -> float:
        return 100 * sum(counts) / max(self.words, 1)


def _as_dict(scored: ScoredUtterance) -> dict[str, Any]:
    loss = None
    if scored.loss:
        loss = scored.loss._asdict()
        if scored.loss.parts:
            loss["parts"] = scored.loss.parts._asdict()
    return asdict(scored) | {"alignment": [edit._asdict() for edit in scored.alignment], "loss": loss}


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
        The error rates. Utterances without a reference are left out, with a notice.

    Raises:
        LogitsError: No utterance has a reference, or one cannot be decoded.
    """
    utterances, notices = scorable(decoder, _as_utterances(data, lengths, references), columns)
    if hotwords is not None:
        hotwords = as_entries(hotwords)
    outcomes = decode_scorable(decoder, utterances, hotwords, context, workers)
    bar = tqdm(outcomes, total=len(utterances), unit=" utterances", disable=None if progress else True, leave=False)
    if not isinstance(decoder, Decoder):
        return Evaluation(tuple(_scored(decoder, outcome, None) for outcome in bar), notices)
    reader = decoder.frame_reader(utterances, MODEL_ORDER)

    def loss_of(outcome: Outcome) -> Loss | None:
        utterance = outcome.utterance
        source = utterance if utterance.models else reader.read(utterance)
        return why_lost(
            decoder_for(decoder, utterance), source, utterance.reference or "", outcome.required(), hotwords
        )

    return Evaluation(tuple(_scored(decoder, outcome, loss_of(outcome)) for outcome in bar), notices)


def scorable(
    decoder: AnyDecoder, utterances: Sequence[Utterance], columns: ColumnSource = "auto"
) -> tuple[list[Utterance], tuple[str, ...]]:
    """Select the utterances that `evaluate` would score, and check them.

    Args:
        decoder: The decoder that they are for.
        utterances: The data.
        columns: The column order of the logits.

    Returns:
        Those that have a reference, with their columns in the model's order; and any notices.

    Raises:
        LogitsError: No utterance has a reference, or one has invalid logits or phonemes.
    """
    labelled = [utterance for utterance in utterances if utterance.reference is not None]
    if not any(decoder.normaliser(utterance.reference or "") for utterance in labelled):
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
            raise LogitsError(f"{utterance.id}: {error}") from None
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
    return utterances_in([{"logits": unpad(data, lengths), "references": without_tensors(references)}], "item")


def _scored(decoder: AnyDecoder, outcome: Outcome, loss: Loss | None) -> ScoredUtterance:
    utterance = outcome.utterance
    result = outcome.required()
    reference = utterance.reference or ""
    normaliser = decoder.normaliser
    expected = normaliser(reference)
    decoded = normaliser(result.text)
    alignment = align(expected, decoded)
    characters, character_errors = character_counts(expected, decoded)
    errors = sum(edit.kind != "equal" for edit in alignment)
    nbest = result.nbest if errors else ()
    oracle = min((word_errors(expected, entry.text, normaliser) for entry in nbest), default=errors)
    phonemes = None
    phoneme_errors = None
    unknown = None
    if isinstance(decoder, Decoder):
        phonemes, phoneme_errors = _phoneme_counts(decoder, utterance)
        if lexicon := decoder.model.lexicon:
            unknown = tuple(word for word in expected if lexicon.find(word) is None)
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
    )


def _phoneme_counts(decoder: Decoder, utterance: Utterance) -> tuple[int | None, int | None]:
    tokens = decoder.model.tokens
    if utterance.phonemes is None:
        predicted = [token for token, _ in groupby(utterance.logits.argmax(axis=1).tolist()) if token != tokens.blank]
    else:
        predicted = parse_phonemes(utterance.phonemes, tokens)
    try:
        expected = tokens.spell(reference_phonemes(utterance.reference or "", predicted, decoder.model))
    except PronunciationError:
        return None, None
    return len(expected), Levenshtein.distance(expected, tokens.spell(predicted))
