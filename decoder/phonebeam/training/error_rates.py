"""Word and character errors. Both sides are normalised, so case and punctuation never count."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from phonebeam.core.scripts import UNSPACED
from phonebeam.text.normalising import ENGLISH, Normaliser, spoken_words
from phonebeam.text.readings import closest_reading

_UNWRITTEN_SPACE = re.compile(f"(?<=[{UNSPACED}]) | (?=[{UNSPACED}])")


class Edit(NamedTuple):
    """One step of a word alignment.

    Attributes:
        kind: "equal", "replace", "delete" or "insert".
        reference: The reference's word, which is empty for an insertion.
        hypothesis: The decoded word, which is empty for a deletion.
    """

    kind: str
    reference: str
    hypothesis: str


def align(reference: Sequence[str], hypothesis: Sequence[str]) -> list[Edit]:
    """Align two lists of words with the fewest edits, and return an `Edit` for each step, matches included."""
    edits = []
    for block in Levenshtein.opcodes(reference, hypothesis):
        expected = reference[block.src_start : block.src_end]
        decoded = hypothesis[block.dest_start : block.dest_end]
        pairs = zip(expected or [""] * len(decoded), decoded or [""] * len(expected), strict=True)
        edits += [Edit(block.tag, *pair) for pair in pairs]
    return edits


def word_errors(reference: str, text: str, normaliser: Normaliser = ENGLISH) -> int:
    return _word_counts(reference, text, normaliser)[0]


def _word_counts(reference: str, text: str, normaliser: Normaliser) -> tuple[int, int]:
    """The errors, and the reference's words."""
    decoded = normaliser(text)
    expected = closest_reading(reference, decoded, normaliser)
    return Levenshtein.distance(expected, decoded), len(expected)


def character_counts(reference: Sequence[str], hypothesis: Sequence[str]) -> tuple[int, int]:
    """The reference's characters, and the errors in them. The spaces between words count."""
    expected = _UNWRITTEN_SPACE.sub("", " ".join(reference))
    decoded = _UNWRITTEN_SPACE.sub("", " ".join(hypothesis))
    return len(expected), Levenshtein.distance(expected, decoded)


def word_error_rate(references: Iterable[str], hypotheses: Iterable[str], normaliser: Normaliser = ENGLISH) -> float:
    """Return the word errors of all hypotheses, in percent of all reference words.

    Args:
        references: What was said, one text for each utterance.
        hypotheses: What was decoded, in the same order.
        normaliser: Applied to both sides, so that case and punctuation never count. For a language other than
            English, give `decoder.normaliser`.
    """
    return oracle_error_rate(references, ([text] for text in hypotheses), normaliser)


def oracle_error_rate(
    references: Iterable[str], nbest_lists: Iterable[Sequence[str]], normaliser: Normaliser = ENGLISH
) -> float:
    """The word error rate of choosing the closest sentence from each list."""
    errors = 0
    words = 0
    for reference, texts in zip(references, nbest_lists, strict=True):
        fewest, length = min(_word_counts(reference, text, normaliser) for text in texts or [""])
        errors += fewest
        words += length
    return 100 * errors / max(words, 1)


def listed_error_rates(
    references: Iterable[str], texts: Iterable[str], lists: Iterable[Collection[str]]
) -> list[float]:
    """B-WER and U-WER: errors on listed and on other words. An insertion counts by the inserted word."""
    errors = Counter[bool]()
    totals = Counter[bool]()
    for reference, text, hotwords in zip(references, texts, lists, strict=True):
        listed = {word for hotword in hotwords for word in spoken_words(hotword)}
        for edit in align(spoken_words(reference), spoken_words(text)):
            is_listed = (edit.reference or edit.hypothesis) in listed
            if edit.kind != "insert":
                totals[is_listed] += 1
            if edit.kind != "equal":
                errors[is_listed] += 1
    return [100 * errors[is_listed] / max(totals[is_listed], 1) for is_listed in (True, False)]
