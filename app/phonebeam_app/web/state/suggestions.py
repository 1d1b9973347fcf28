"""What the view to talk with offers for a word, for a gap between words, and for a whole sentence."""

from difflib import SequenceMatcher
from itertools import groupby
from typing import Literal

from pydantic import BaseModel, Field

from phonebeam import Replacement, display_replacements, display_words
from phonebeam_app.web.state.actions import as_shown
from phonebeam_app.web.state.entries import Entry
from phonebeam_app.web.state.rewording import inside_a_sentence, replaced
from phonebeam_app.web.state.visitors import Visitor

_WORDS = 6
_SENTENCES = 4
_SHORT_SENTENCE_WORDS = 10
_MAX_SPOKEN_WORDS = 3  # that `suggest` takes at once


class Question(BaseModel):
    """`index` counts the words of the sentence, which the page shows as `was`. A gap is the one before that word."""

    key: str
    entry: str
    was: str
    kind: Literal["word", "gap", "sentence"]
    index: int = Field(0, ge=0)


def suggestions(visitor: Visitor, question: Question) -> list[tuple[str, str]]:
    """Each choice's caption, and the sentence that it makes."""
    entry = as_shown(visitor, question.entry, question.was)
    sentence = entry.result.display
    decoder = visitor.models.decoder(visitor.choices, False)
    if question.kind == "sentence":
        decoded = entry.decoded
        texts = [decoded.display, *(decoder.written(other.text, decoded.display) for other in decoded.nbest[1:])]
        others = [text for text in dict.fromkeys(texts) if text and text != sentence]
        return [(_where_it_differs(text, sentence), text) for text in others[:_SENTENCES]]
    changes = _from_frames(visitor, entry, question)
    if question.kind == "word":
        for rivals in display_replacements(entry.result, decoder.written)[question.index : question.index + 1]:
            changes += rivals
    captions = {sentence: ""}
    for change in changes:
        captions.setdefault(replaced(entry.result, change, decoder), change.text)
    return [(caption, text) for text, caption in captions.items() if caption][:_WORDS]


def _where_it_differs(text: str, sentence: str) -> str:
    """A long sentence without most of the words that it shares with another."""
    words = text.split()
    if len(words) <= _SHORT_SENTENCE_WORDS:
        return text
    groups = SequenceMatcher(None, sentence.split(), words, autojunk=False).get_grouped_opcodes(2)
    near = {index for group in groups for *_, start, end in group for index in range(start, end)}
    runs = groupby(range(len(words)), near.__contains__)
    return " ".join(" ".join(words[index] for index in run) if is_near else "…" for is_near, run in runs)


def _from_frames(visitor: Visitor, entry: Entry, question: Question) -> list[Replacement]:
    """The decoder's suggestions, in written form and for written words. One of those can be several spoken words."""
    frames = entry.frames
    result = entry.result
    shown = display_words(result)
    first = len(result.words)
    end = first
    if question.index < len(shown):
        first = shown[question.index].first
        end = first if question.kind == "gap" else shown[question.index].end
    if frames is None or end - first > _MAX_SPOKEN_WORDS:
        return []
    decoder = entry.decoder or visitor.models.decoder(visitor.choices, False)
    with visitor.session(decoder) as session:
        hotwords = [*session.get_hotwords(), *session.get_learned()]
    spoken = [word.text for word in result.words]
    changes = []
    for found in decoder.suggest(frames, result, slice(first, end), _WORDS, hotwords=hotwords, columns="model"):
        covered = [index for index, word in enumerate(shown) if word.first < found.end and found.first < word.end]
        words = [str(found)]
        span = (question.index, question.index)
        if covered:
            words = [*spoken[shown[covered[0]].first : found.first], found, *spoken[found.end : shown[covered[-1]].end]]
            span = (covered[0], covered[-1] + 1)
        changes.append(Replacement(*span, inside_a_sentence(" ".join(words), decoder)))
    return changes
