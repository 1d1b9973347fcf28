"""Which utterances of several models' files are the same one."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from phonebeam.core.errors import LogitsError
from phonebeam.core.utterance import Utterance

_SAMPLE = 20
_LEAST_LIKENESS = 0.35  # of two texts' letters; unrelated sentences have about 0.25
_MOST_UNLIKE = 0.35  # the share of the sample

Row = list[Utterance | None]
# For one file: what checks each utterance and puts it in the model's column order, and any notices.
Checker = Callable[[Sequence[Utterance]], tuple[Callable[[Utterance], Utterance], tuple[str, ...]]]


class Merged(NamedTuple):
    utterances: list[Utterance]
    notices: tuple[str, ...]


def merged_files(
    files: Mapping[str, Sequence[Utterance]], checker: Checker, text_of: Callable[[Utterance], str]
) -> Merged:
    """An utterance that no file has in a usable form stays as it was, so that decoding it reports the cause."""
    rows, notices = _paired(files), list[str]()
    firsts = [next(filter(None, row)) for row in rows]
    for place, (name, utterances) in enumerate(files.items()):
        (checked, own_notices), causes = checker(utterances), []
        for row, first in zip(rows, firsts, strict=True):
            own, row[place], cause = row[place], None, "it is not in the file."
            try:
                row[place] = own and checked(own)
            except LogitsError as error:
                cause = str(error)
            if row[place] is None:
                causes.append(f"{first.id}: {cause}")
        if len(causes) == len(rows):
            raise LogitsError(f"Nothing in {name} can be decoded. {' '.join(causes[:1])}")
        notices += (f"{name}: {notice}" for notice in own_notices)
        if causes:
            notices.append(f"{name} lacks {len(causes):,} of the utterances, so the others decode them. {causes[0]}")
    _check_alike(rows, list(files), text_of)
    return Merged([_as_one(row) or first for row, first in zip(rows, firsts, strict=True)], tuple(notices))


def _paired(files: Mapping[str, Sequence[Utterance]]) -> list[Row]:
    """By id, in the first file's order. A file with other ids and as many utterances goes by position."""
    (first_name, first), columns = next(iter(files.items())), []
    ids = dict.fromkeys(one.id for one in first)
    for name, utterances in files.items():
        own = {one.id: one for one in utterances}
        if len(own) < len(utterances):
            raise LogitsError(f"{name} has an id twice, so it cannot be merged.")
        if 2 * len(own.keys() & ids.keys()) < min(len(own), len(ids)):
            if len(utterances) != len(first):
                raise LogitsError(f"{name} and {first_name} hold different utterances: their ids and counts differ.")
            own = {known.id: one._replace(id=known.id) for known, one in zip(first, utterances, strict=True)}
        ids |= dict.fromkeys(own)
        columns.append(own)
    return [[column.get(name) for column in columns] for name in ids]


def _check_alike(rows: Sequence[Row], names: Sequence[str], text_of: Callable[[Utterance], str]) -> None:
    """Compare each file with the first, on utterances from all over it."""
    for place, name in list(enumerate(names))[1:]:
        pairs = [(first, own) for row in rows if (first := row[0]) and (own := row[place])]
        texts = [(text_of(first), text_of(own)) for first, own in pairs[:: len(pairs) // _SAMPLE + 1]]
        likeness = [Levenshtein.normalized_similarity(*pair) for pair in texts if all(pair)]
        if sum(value < _LEAST_LIKENESS for value in likeness) > _MOST_UNLIKE * len(likeness):
            first_text, own_text = min(filter(all, texts), key=lambda pair: Levenshtein.normalized_similarity(*pair))
            raise LogitsError(
                f"{name} and {names[0]} hold different utterances, or hold them in another order: "
                f"one says {own_text[:60]!r} where the other says {first_text[:60]!r}."
            )


def _as_one(row: Row) -> Utterance | None:
    """It has the first model's id and frames, and any model's reference and context."""
    present = [one for one in row if one]
    reference = next((one.reference for one in present if one.reference is not None), None)
    context = next((one.context for one in present if one.context), None)
    return present[0]._replace(reference=reference, context=context, models=tuple(row)) if present else None
