"""Which utterances of several models' files are the same one."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from phonebeam.core.errors import LogitsError
from phonebeam.core.utterance import Utterance
from phonebeam.text.normalising import spoken_words

_SAMPLE = 20
_MIN_SIMILARITY = 0.35  # of two texts' letters; unrelated sentences have about 0.25
_MIN_REFERENCE_SIMILARITY = 0.85  # two labs may spell a word of one sentence differently
_MAX_DISSIMILAR = 0.35  # the share of the sample

Row = list[Utterance | None]
# For one file: what checks each utterance and puts it in the model's column order, and any notices.
Checker = Callable[[Sequence[Utterance]], tuple[Callable[[Utterance], Utterance], tuple[str, ...]]]


class Merged(NamedTuple):
    """What `Decoder.merged` returns.

    Attributes:
        utterances: One utterance for each set of paired ones, which it holds in `models`.
        notices: What the user should be told about the files, such as utterances that one of them lacks.
    """

    utterances: list[Utterance]
    notices: tuple[str, ...]


def merged_files(
    files: Mapping[str, Sequence[Utterance]], checker: Checker, text_of: Callable[[Utterance], str]
) -> Merged:
    """An utterance that no file has in a usable form stays as it was, so that decoding it reports the cause."""
    rows = _paired(files)
    _check_references(rows, list(files))
    notices: list[str] = []
    firsts = [next(filter(None, row)) for row in rows]
    for column, (name, utterances) in enumerate(files.items()):
        check, file_notices = checker(utterances)
        causes = []
        for row, first in zip(rows, firsts, strict=True):
            utterance = row[column]
            if utterance is None:
                causes.append(f"{first.id}: it is not in the file.")
                continue
            try:
                row[column] = check(utterance)
            except LogitsError as error:
                row[column] = None
                causes.append(f"{first.id}: {error}")
        if len(causes) == len(rows):
            raise LogitsError(f"Nothing in {name} can be decoded. {' '.join(causes[:1])}")
        notices += (f"{name}: {notice}" for notice in file_notices)
        if causes:
            notices.append(f"{name} lacks {len(causes):,} of the utterances, so the others decode them. {causes[0]}")
    _check_alike(rows, list(files), text_of)
    return Merged([_combined(row) or first for row, first in zip(rows, firsts, strict=True)], tuple(notices))


def _paired(files: Mapping[str, Sequence[Utterance]]) -> list[Row]:
    """By id, in the first file's order. A file with other ids and as many utterances goes by position."""
    first_name, first = next(iter(files.items()))
    columns = []
    ids = dict.fromkeys(utterance.id for utterance in first)
    for name, utterances in files.items():
        by_id = {utterance.id: utterance for utterance in utterances}
        if len(by_id) < len(utterances):
            raise LogitsError(f"{name} has an id twice, so it cannot be merged.")
        if 2 * len(by_id.keys() & ids.keys()) < min(len(by_id), len(ids)):
            if len(utterances) != len(first):
                raise LogitsError(f"{name} and {first_name} hold different utterances: their ids and counts differ.")
            by_id = {
                known.id: utterance._replace(id=known.id) for known, utterance in zip(first, utterances, strict=True)
            }
        ids |= dict.fromkeys(by_id)
        columns.append(by_id)
    return [[column.get(name) for column in columns] for name in ids]


def _check_references(rows: Sequence[Row], names: Sequence[str]) -> None:
    """Ids that merely count the rows match in any order, so utterances that are paired by id are checked too."""
    known = {_letters(utterance.reference) for row in rows if (utterance := row[0]) and utterance.reference}
    for row in rows:
        texts = [(name, one.reference) for name, one in zip(names, row, strict=True) if one and one.reference]
        for (name, text), (other_name, other) in pairwise(texts):
            letters = _letters(text)
            other_letters = _letters(other)
            is_another_rows = letters != other_letters and {letters, other_letters} <= known
            if is_another_rows or Levenshtein.normalized_similarity(letters, other_letters) < _MIN_REFERENCE_SIMILARITY:
                raise LogitsError(
                    f"{other_name} and {name} hold different utterances, or hold them in another order: "
                    f"one has the reference {other[:60]!r} where the other has {text[:60]!r}."
                )


def _letters(reference: str) -> str:
    return "".join(filter(str.isalnum, "".join(spoken_words(reference)).casefold()))


def _check_alike(rows: Sequence[Row], names: Sequence[str], text_of: Callable[[Utterance], str]) -> None:
    """Compare each file with the first, on utterances from all over it."""
    for column, name in list(enumerate(names))[1:]:
        pairs = [(first, other) for row in rows if (first := row[0]) and (other := row[column])]
        texts = [(text_of(first), text_of(other)) for first, other in pairs[:: len(pairs) // _SAMPLE + 1]]
        similarities = [Levenshtein.normalized_similarity(*pair) for pair in texts if all(pair)]
        if sum(value < _MIN_SIMILARITY for value in similarities) > _MAX_DISSIMILAR * len(similarities):
            first_text, other_text = min(filter(all, texts), key=lambda pair: Levenshtein.normalized_similarity(*pair))
            raise LogitsError(
                f"{name} and {names[0]} hold different utterances, or hold them in another order: "
                f"one says {other_text[:60]!r} where the other says {first_text[:60]!r}."
            )


def _combined(row: Row) -> Utterance | None:
    """One utterance with the first model's id and frames, and any model's reference, context and other keys."""
    present = [utterance for utterance in row if utterance]
    if not present:
        return None
    reference = next((utterance.reference for utterance in present if utterance.reference is not None), None)
    context = next((utterance.context for utterance in present if utterance.context), None)
    metadata = {key: value for utterance in reversed(present) for key, value in utterance.metadata.items()}
    return present[0]._replace(reference=reference, context=context, models=tuple(row), metadata=metadata)
