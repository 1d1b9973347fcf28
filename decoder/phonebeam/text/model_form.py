"""A model's own capitals, punctuation and digits, kept where they agree with the spoken words."""

import re
from collections.abc import Sequence

from phonebeam.text.alignment import first_words
from phonebeam.text.normalising import spoken_words
from phonebeam.text.number_runs import number_runs
from phonebeam.text.pieces import Piece, covering, has_digits, overlap
from phonebeam.text.reading_back import reads_as

_PARTS = re.compile(r"([\"\u201c(\[]*)(.*?)([.,;:?!\"\u201d)\]\u2026]*)", re.DOTALL)


def with_model_form(
    form: str, words: Sequence[str], cased: Sequence[str], numbers: Sequence[Piece], allows_digits: bool
) -> list[Piece]:
    """Pieces for all the `words`: the model's where they agree, and otherwise our `numbers` and `cased` words."""
    tokens = form.split()
    starts = [*first_words(tokens, words), len(words)]
    inside_numbers = {index for run in number_runs(words) for index in range(run.start + 1, run.end)}
    agreed = []
    before: dict[int, str] = {}
    after: dict[int, str] = {}
    for token, start, end in zip(tokens, starts, starts[1:], strict=False):
        opening, core, closing = _PARTS.fullmatch(token).groups()  # type: ignore[union-attr]
        if start == end:
            continue
        agreeing = (last for last in range(end, start, -1) if _agrees(core, words[start:last]))
        if last := next(agreeing, None):
            end = last
            cuts_number = not inside_numbers.isdisjoint((start, end))
            if not has_digits(core) or (allows_digits and not cuts_number):
                agreed.append(Piece(start, end, core))
        before[start] = opening
        after[end] = closing

    # A word with a capital of its own is a hotword, and has the user's spelling.
    agreed = [piece for piece in agreed if all(word == word.lower() for word in words[piece.first : piece.end])]
    ours = [number for number in numbers if _is_free(number, agreed, after)]
    theirs = [piece for piece in agreed if not any(overlap(piece, number) for number in ours)]
    return [
        piece._replace(text=before.get(piece.first, "") + _closed(piece.text, after.get(piece.end, "")))
        for piece in covering(cased, [*ours, *theirs])
    ]


def _agrees(core: str, words: Sequence[str]) -> bool:
    if has_digits(core):
        return reads_as(core, words)
    are_letters = all(len(word) == 1 for word in words) and core.isupper()
    if are_letters and core.replace(".", "").lower() == "".join(words).lower():
        return True
    return bool(core) and spoken_words(core) == spoken_words(" ".join(words))


def _is_free(number: Piece, agreed: Sequence[Piece], after: dict[int, str]) -> bool:
    """Whether the model left these words plain: with no digits, no mark among them and no hyphen to another word."""
    if any(after.get(index) for index in range(number.first + 1, number.end)):
        return False
    inside = (piece for piece in agreed if overlap(piece, number))
    return all(
        number.first <= piece.first and piece.end <= number.end and not has_digits(piece.text) for piece in inside
    )


def _closed(text: str, closing: str) -> str:
    if closing and text.endswith(closing[0]):
        return text + closing[1:]
    return text + closing
