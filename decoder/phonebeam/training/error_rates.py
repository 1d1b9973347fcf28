"""Word and character errors. Both sides are normalised, so case and punctuation never count."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from phonebeam.text.normalising import ENGLISH, Normaliser, spoken_words

# Thai, Lao, Burmese, Khmer, Japanese and Chinese are written without spaces.
_UNSPACED = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]"
_UNWRITTEN_SPACE = re.compile(f"(?<={_UNSPACED}) | (?={_UNSPACED})")


class Edit(NamedTuple):
    """One place of an alignment. The side that has no word is empty."""

    kind: str  # "equal", "replace", "delete" or "insert"
    reference: str
    hypothesis: str


def align(reference: Sequence[str], hypothesis: Sequence[str]) -> list[Edit]:
    edits = []
    for block in Levenshtein.opcodes(reference, hypothesis):
        wanted, got = reference[block.src_start : block.src_end], hypothesis[block.dest_start : block.dest_end]
        pairs = zip(wanted or [""] * len(got), got or [""] * len(wanted), strict=True)
        edits += [Edit(block.tag, *pair) for pair in pairs]
    return edits


def word_errors(reference: Sequence[str], text: str, normaliser: Normaliser = ENGLISH) -> int:
    return Levenshtein.distance(reference, normaliser(text))


def character_counts(reference: Sequence[str], hypothesis: Sequence[str]) -> tuple[int, int]:
    """The reference's characters, and the errors in them. The spaces between words count."""
    wanted, got = (_UNWRITTEN_SPACE.sub("", " ".join(words)) for words in (reference, hypothesis))
    return len(wanted), Levenshtein.distance(wanted, got)


def word_error_rate(references: Iterable[str], hypotheses: Iterable[str], normaliser: Normaliser = ENGLISH) -> float:
    """Word errors in percent of the reference words. For another language, give `decoder.normaliser`."""
    return oracle_error_rate(references, ([text] for text in hypotheses), normaliser)


def oracle_error_rate(
    references: Iterable[str], nbest_lists: Iterable[Sequence[str]], normaliser: Normaliser = ENGLISH
) -> float:
    """The word error rate of choosing the closest sentence from each list."""
    errors = words = 0
    for reference, texts in zip(references, nbest_lists, strict=True):
        wanted = normaliser(reference)
        errors += min(word_errors(wanted, text, normaliser) for text in texts or [""])
        words += len(wanted)
    return 100 * errors / max(words, 1)


def listed_error_rates(
    references: Iterable[str], texts: Iterable[str], lists: Iterable[Collection[str]]
) -> list[float]:
    """B-WER and U-WER: errors on listed and on other words. An insertion counts by the inserted word."""
    errors, totals = [0, 0], [0, 0]
    for reference, text, hotwords in zip(references, texts, lists, strict=True):
        listed = {word for hotword in hotwords for word in spoken_words(hotword)}
        for edit in align(spoken_words(reference), spoken_words(text)):
            side = (edit.reference or edit.hypothesis) not in listed
            totals[side] += edit.kind != "insert"
            errors[side] += edit.kind != "equal"
    return [100 * count / max(total, 1) for count, total in zip(errors, totals, strict=True)]
