"""Ways in which other hypotheses differ from the transducer's sentence."""

from collections.abc import Collection, Iterator, Sequence
from itertools import combinations, groupby

from rapidfuzz import fuzz, process

from phonebeam.audio.pooling.written_words import WrittenWord
from phonebeam.text.edits import Edit, Words
from phonebeam.text.reading_back import reads_as

_MAX_COVERED_WORDS = 6
_MAX_MISSPELLED_WORDS = 3
_MIN_SIMILARITY = 65  # percent


def with_parts(edit: Edit, hotwords: Collection[str]) -> Iterator[Edit]:
    """The edit and its parts, since the other hypothesis may be right about only some of its words."""
    yield edit
    old_count = edit.end - edit.first
    if old_count and edit.words:
        yield Edit(edit.first, edit.first + 1, edit.words[:1])
        yield Edit(edit.end - 1, edit.end, edit.words[-1:])
    if old_count == len(edit.words):
        yield from (Edit(index, index + 1, (word,)) for index, word in enumerate(edit.words, edit.first))
    for is_hotword, run in groupby(edit.words, hotwords.__contains__):
        if is_hotword and old_count <= _MAX_COVERED_WORDS:
            words = tuple(run)
            yield from (Edit(first, end, words) for first, end in combinations(range(edit.first, edit.end + 1), 2))


def towards_hotwords(words: Words, hotwords: Sequence[Words]) -> Iterator[Edit]:
    """Edits that put a hotword where the words are spelled much like it."""
    spellings = ["".join(hotword) for hotword in hotwords]
    for first, end in combinations(range(len(words) + 1), 2):
        if end - first <= _MAX_MISSPELLED_WORDS:
            letters = "".join(words[first:end])
            for _, _, index in process.extract(
                letters, spellings, scorer=fuzz.ratio, limit=2, score_cutoff=_MIN_SIMILARITY
            ):
                yield Edit(first, end, hotwords[index])


def is_other_reading(edit: Edit, words: Words, written: Sequence[WrittenWord]) -> bool:
    """Whether the edit only says some digits in another way, as "nine one one" does for "nine hundred eleven"."""
    for word in written:
        if word.first <= edit.first and edit.end <= word.end and any(map(str.isdigit, word.text)):
            return reads_as(word.text, words[word.first : edit.first] + edit.words + words[edit.end : word.end])
    return False
