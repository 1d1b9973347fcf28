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
    """The counts that need a lexicon are None for a transducer."""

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
    """Rates are in percent."""

    utterances: tuple[ScoredUtterance, ...]
    notices: tuple[str, ...] = ()

    @property
    def words(self) -> int:
        return sum(one.words for one in self.utterances)

    @property
    def wer(self) -> float:
        return self._per_word(one.errors for one in self.utterances)

    @property
    def cer(self) -> float:
        """The character error rate."""
        total = sum(one.characters for one in self.utterances)
        return 100 * sum(one.character_errors for one in self.utterances) / max(total, 1)

    @property
    def oracle_wer(self) -> float:
        """If the closest sentence of each n-best list were chosen."""
        return self._per_word(one.oracle_errors for one in self.utterances)

    @property
    def wer_interval(self) -> tuple[float, float]:
        """95%, by resampling utterances."""
        counts, rng = np.array([(one.errors, one.words) for one in self.utterances]), np.random.default_rng(0)
        totals = np.array([counts[rng.integers(len(counts), size=len(counts))].sum(axis=0) for _ in range(_RESAMPLES)])
        low, high = np.percentile(100 * totals[:, 0] / np.maximum(totals[:, 1], 1), [2.5, 97.5])
        return float(low), float(high)

    @property
    def phoneme_error_rate(self) -> float | None:
        """Of the input's likeliest phonemes, before any search. Word boundaries do not count."""
        total = sum(one.phonemes or 0 for one in self.utterances)
        return 100 * sum(one.phoneme_errors or 0 for one in self.utterances) / total if total else None

    @property
    def out_of_lexicon_rate(self) -> float | None:
        known = self.utterances[0].out_of_lexicon is not None
        return self._per_word(len(one.out_of_lexicon or ()) for one in self.utterances) if known else None

    @property
    def milliseconds(self) -> dict[str, float]:
        """For one utterance."""
        times = [one.milliseconds for one in self.utterances]
        return {"mean": float(np.mean(times))} | {
            f"p{share}": float(np.percentile(times, share)) for share in (50, 90, 99)
        }

    def to_dict(self) -> dict[str, Any]:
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


def _as_dict(one: ScoredUtterance) -> dict[str, Any]:
    loss = one.loss and one.loss._asdict() | {"parts": one.loss.parts and one.loss.parts._asdict()}
    return asdict(one) | {"alignment": [edit._asdict() for edit in one.alignment], "loss": loss}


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
    """`data` is a list of `Utterance`; or a padded batch with its `lengths` and `references`, as a training loop has.

    `context` is for the utterances that have none of their own. `workers` is as in `decode_batch`.
    """
    utterances, notices = scorable(decoder, _as_utterances(data, lengths, references), columns)
    hotwords = None if hotwords is None else as_entries(hotwords)
    outcomes = decode_scorable(decoder, utterances, hotwords, context, workers)
    bar = tqdm(outcomes, total=len(utterances), unit=" utterances", disable=None if progress else True, leave=False)
    if not isinstance(decoder, Decoder):
        return Evaluation(tuple(_scored(decoder, outcome, None) for outcome in bar), notices)
    reader = decoder.frame_reader(utterances, MODEL_ORDER)

    def loss_of(outcome: Outcome) -> Loss | None:
        one = outcome.utterance
        source = one if one.models else reader.read(one)
        return why_lost(decoder_for(decoder, one), source, one.reference or "", outcome.required(), hotwords)

    return Evaluation(tuple(_scored(decoder, outcome, loss_of(outcome)) for outcome in bar), notices)


def scorable(
    decoder: AnyDecoder, utterances: Sequence[Utterance], columns: ColumnSource = "auto"
) -> tuple[list[Utterance], tuple[str, ...]]:
    """Those that have a reference, checked and with their columns in the model's order; and any notices."""
    kept = [one for one in utterances if one.reference is not None]
    if not any(decoder.normaliser(one.reference or "") for one in kept):
        raise LogitsError("No utterance has a reference. Give them with `references`.")
    notices: tuple[str, ...] = ()
    if lacking := len(utterances) - len(kept):
        notices = (f"{lacking:,} of {len(utterances):,} utterances have no reference, and are left out.",)
    if not isinstance(decoder, Decoder):
        return kept, notices
    reader = decoder.frame_reader(kept, columns)
    for place, one in enumerate(kept):
        try:
            frames = reader.read(one)
        except LogitsError as error:
            raise LogitsError(f"{one.id}: {error}") from None
        kept[place] = one._replace(logits=frames) if one.phonemes is None else one
    return kept, notices + reader.notices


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
    if references is None and isinstance(data, Sequence) and all(isinstance(one, Utterance) for one in data):
        return data
    return utterances_in([{"logits": unpad(data, lengths), "references": without_tensors(references)}], "item")


def _scored(decoder: AnyDecoder, outcome: Outcome, loss: Loss | None) -> ScoredUtterance:
    utterance, result = outcome.utterance, outcome.required()
    reference = utterance.reference or ""
    normaliser = decoder.normaliser
    wanted, got = normaliser(reference), normaliser(result.text)
    alignment = align(wanted, got)
    characters, character_errors = character_counts(wanted, got)
    errors = sum(edit.kind != "equal" for edit in alignment)
    rivals = result.nbest if errors else ()
    oracle = min((word_errors(wanted, entry.text, normaliser) for entry in rivals), default=errors)
    phonemes = phoneme_errors = unknown = None
    if isinstance(decoder, Decoder):
        phonemes, phoneme_errors = _phoneme_counts(decoder, utterance)
        if lexicon := decoder.model.lexicon:
            unknown = tuple(word for word in wanted if lexicon.find(word) is None)
    return ScoredUtterance(
        id=utterance.id,
        reference=reference,
        text=result.text,
        alignment=tuple(alignment),
        words=len(wanted),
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
        said = tokens.spell(reference_phonemes(utterance.reference or "", predicted, decoder.model))
    except PronunciationError:
        return None, None
    return len(said), Levenshtein.distance(said, tokens.spell(predicted))
