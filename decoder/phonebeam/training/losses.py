"""Why a reference lost: either the search missed it, or the models liked another sentence better."""

import math
from typing import Any, Literal, NamedTuple

from phonebeam.core.errors import PhonebeamError
from phonebeam.core.result import Result, ScoreParts
from phonebeam.ctc.decoder import Decoder
from phonebeam.decoding.hotwords import HotwordSource
from phonebeam.text.readings import closest_reading

_PART_NAMES = ("the frames", "the n-gram", "hotwords", "word_score", "unk_score", "the LLM")
_ROUNDING = 0.01


class Loss(NamedTuple):
    """Why a reference was not decoded. `str(loss)` explains it in a sentence.

    Attributes:
        cause: "search" if the reference scores higher but was pruned, "model" if it scores lower, or "lexicon" if
            the lexicon lacks one of its words.
        lead: How far the decoded sentence scores above the reference, if both have a score.
        parts: That difference for each part of the score.
    """

    cause: Literal["search", "model", "lexicon"]
    lead: float | None = None
    parts: ScoreParts | None = None

    def __str__(self) -> str:
        if self.cause == "lexicon":
            return "Lexicon error: the reference has a word that the lexicon lacks."
        if self.lead is None or self.parts is None:
            return "Model error: the reference has more sounds than the frames can hold."
        if self.cause == "search":
            return f"Search error: the reference scores {-self.lead:.1f} higher, so a wider search could find it."
        largest, name = max(zip(self.parts, _PART_NAMES, strict=True))
        return f"Model error: the reference scores {self.lead:.1f} lower, and loses most on {name} ({largest:.1f})."


def why_lost(
    decoder: Decoder, source: Any, reference: str, result: Result, hotwords: HotwordSource = None
) -> Loss | None:
    """Tell a search error from a model error, by scoring the reference beside the decoded sentence.

    Args:
        decoder: The decoder that gave `result`.
        source: What was decoded, as `decoder.score` takes it, in the model's column order.
        reference: What was said.
        result: What was decoded from `source`.
        hotwords: The hotwords that it was decoded with, if they were not the decoder's own.

    Returns:
        The cause, or None if the result is right, empty or greedy, or the reference cannot be scored.
    """
    decoded_words = decoder.normaliser(result.text)
    words = closest_reading(reference, decoded_words, decoder.normaliser)
    if not result.nbest or words == decoded_words or decoder.options.greedy:
        return None
    try:
        scored_reference, decoded = decoder.score(
            source, [" ".join(words), result.text], hotwords=hotwords, context=result.llm_context, columns="model"
        )
    except PhonebeamError:
        return None
    if any(word.guessed for word in scored_reference.words) and not decoder.model.alphabet:
        return Loss("lexicon")
    if scored_reference.score == -math.inf:
        return Loss("model")
    # A guess's spelling may not give back the sounds that were heard, and then only the search knows its score.
    winner = result.nbest[0] if any(word.guessed for word in result.words) else decoded
    parts = ScoreParts(
        *(winning - losing for winning, losing in zip(winner.parts, scored_reference.parts, strict=True))
    )
    return Loss("search" if sum(parts) < -_ROUNDING else "model", sum(parts), parts)
