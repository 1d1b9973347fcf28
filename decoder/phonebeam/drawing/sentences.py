"""A decoded or aligned sentence, as a notebook shows it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from itertools import islice

from phonebeam.drawing.heat import Heat, TimedWord, heat_map
from phonebeam.drawing.markup import chance_note, note, score_columns, table, warning, word_card
from phonebeam.drawing.style import view

_MAX_WORDS = 500
_MAX_SENTENCES = 5


def result_view(
    text: str,
    chance: float,
    words: Sequence[TimedWord],
    notices: Sequence[str],
    heat: Heat | None,
    hypotheses: Sequence[tuple[str, Mapping[str, float]]],
) -> str:
    """`hypotheses` has the text of each, and the parts of its score."""
    parts = [_head(text, notices)]
    if words:
        parts += [chance_note(chance), _listed(map(_card, words))]
    if heat:
        parts += ["<h3>The likeliest sounds by frame</h3>", heat_map(heat, words)]
    if hypotheses:
        texts, scores = zip(*hypotheses[:_MAX_SENTENCES], strict=True)
        header, rows = score_columns(scores)
        rows = [[escape(text), *row] for text, row in zip(texts, rows, strict=True)]
        parts += ["<h3>Best sentences</h3>", table("Best sentences", ["Sentence", *header], rows, (0,))]
    return view(*parts)


def alignment_view(
    text: str,
    words: Sequence[TimedWord],
    notices: Sequence[str],
    heat: Heat | None,
    tokens: Sequence[tuple[int | None, str]],
) -> str:
    """`tokens` has the index of each one's word, and its name."""
    sounds = defaultdict[int | None, list[str]](list)
    for index, name in tokens:
        sounds[index].append(name)
    cards = (_card(word, note(" ".join(sounds[index]))) for index, word in enumerate(words))
    parts = [_head(text, notices), _listed(cards)]
    if heat:
        parts += ["<h3>Token probabilities by frame</h3>", heat_map(heat, words)]
        parts.append(note("A stronger colour is likelier. Each box spans a word."))
    return view(*parts)


def _head(text: str, notices: Sequence[str]) -> str:
    return f'<p class="pb-text">{escape(text) or "<em>No words</em>"}</p>{"".join(map(warning, notices))}'


def _card(word: TimedWord, below: str = "") -> str:
    return word_card(f"<b>{escape(word.text)}</b>", word.confidence, word.guessed, below)


def _listed(cards: Iterable[str]) -> str:
    return f'<ol class="pb-words">{"".join(islice(cards, _MAX_WORDS))}</ol>'
