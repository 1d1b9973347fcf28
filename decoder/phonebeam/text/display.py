"""A sentence as it is shown: with capitals, digits and punctuation."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from phonebeam.core.result import Conventions
from phonebeam.core.scripts import has_unspaced
from phonebeam.text.acronyms import acronyms
from phonebeam.text.dates_and_times import lone_months
from phonebeam.text.dictation import joined_with_marks, spoken_marks
from phonebeam.text.model_form import with_model_form
from phonebeam.text.names import with_names
from phonebeam.text.pieces import Piece, covering, overlap
from phonebeam.text.sentences import sentence_case
from phonebeam.text.word_classes import EDGE
from phonebeam.text.written_numbers import written_numbers

# Takes the pieces of a sentence and its ending, and gives the pieces back with commas.
CommaPlacer = Callable[[Sequence[str], str], list[str]]

_SUBJECT = r"(i|you|he|she|it|we|they|there|this|that|these|those|the|my|your|his|her|our|any\w+|some\w+|every\w+)"
_VERB = r"(am|is|are|was|were|does|did|has|can|could|will|would|shall|should|may|might|must)(n?'t)?|won't"
_ASKING = r"(what|where|when|why|who|which|whose|how)"
# "Do it" and "have the soup" are requests, and "what a day" and "when I am home" are no questions either.
_QUESTION = re.compile(
    rf"(({_VERB}) {_SUBJECT}|(do|have|haven't) (i|you|we|they)|don't (i|we|they))\b(?!')"
    rf"|{_ASKING}('s|'re|'d|'ll)\b|{_ASKING}( (?!{_SUBJECT}\b|a\b)\w+){{0,2}} ({_VERB}|do|have)\b"
    rf"|.* (how|what|where|why) (are|do|did|can|would) you\b"
    rf"|(what|how) (about|come|happened)\b|(what|where|when|why|who|how)$|why (not|don't)\b|who \w+(s|ed)\b",
    re.IGNORECASE,
)
_LAST_SENTENCE = re.compile(r"(.*([.?!] |\n))?(?P<last>.*)", re.DOTALL)
_ENDING = re.compile(r"([.?!\u2026]|\n)[\"\u201d)]*\Z")


class SentenceStyle(NamedTuple):
    """How a model's sentences are written. `capitals` has its names, by their lower case."""

    capitals: Mapping[str, str]
    is_english: bool = True
    numbers_as_words: bool = False
    spoken_punctuation: bool = False

    @property
    def conventions(self) -> Conventions:
        return Conventions(self.is_english, self.numbers_as_words, self.spoken_punctuation)

    def cased(self, text: str) -> str:
        """The same words, with their capitals."""
        return " ".join(with_names(sentence_case(text, self.capitals, self.is_english).split(), self.capitals))

    def written(
        self, text: str, model_form: str | None = None, ending: str | None = None, commas: CommaPlacer | None = None
    ) -> str:
        """Without an `ending`, an English sentence that begins as questions do gets a question mark."""
        cased = self.cased(text).split()
        marks = spoken_marks(cased) if self.spoken_punctuation and self.is_english else []
        is_punctuated = not text or not (text[-1].isalnum() or text[-1] in "'+#")  # by the model itself
        has_case = text.lower() != text.upper()
        is_unspaced = has_unspaced(text.rpartition(" ")[2])  # an English ending would not suit it
        if (is_punctuated and not marks) or not (has_case or ending) or is_unspaced:
            return " ".join(cased)
        words = text.lower().split() if text.isupper() and " " in text else text.split()
        special = [] if is_punctuated else self._special_pieces(words, marks)
        if model_form and self.is_english:
            pieces = with_model_form(model_form, words, cased, special, not self.numbers_as_words)
        else:
            pieces = covering(cased, special)
        if marks:
            return self._ended(joined_with_marks(pieces, marks), ending, is_dictated=True)
        texts = [piece.text for piece in pieces]
        if model_form:
            ending = next((mark for mark in ".?!" if model_form.endswith(mark)), ending)
            texts[0] = sentence_case(texts[0], {}, self.is_english)
        elif commas and self.is_english and not self.spoken_punctuation:
            texts = commas(texts, ending or ".")
        return self._ended(" ".join(texts), ending, is_dictated=False)

    def is_question(self, text: str) -> bool:
        return self.is_english and bool(_QUESTION.match(text))

    def _special_pieces(self, words: Sequence[str], marks: Sequence[Piece]) -> list[Piece]:
        """The pieces that are not written word for word: numbers, acronyms, and months that are also words."""
        if not self.is_english:
            return []
        words = list(words)
        for mark in marks:
            words[mark.first : mark.end] = [EDGE] * (mark.end - mark.first)
        pieces = written_numbers(words)
        if self.numbers_as_words:
            pieces = [piece for piece in pieces if piece.text.lower() == words[piece.first]]
        letters = [acronym for acronym in acronyms(words) if not any(overlap(acronym, piece) for piece in pieces)]
        return letters + lone_months(words) + pieces

    def _ended(self, text: str, ending: str | None, is_dictated: bool) -> str:
        is_time = text.endswith(("a.m.", "p.m."))
        if (_ENDING.search(text) and not is_time) or (is_dictated and text[-1] in ",:;-(\u2013\u201c"):
            return text
        last_sentence = _LAST_SENTENCE.fullmatch(text)["last"] if is_dictated else text  # type: ignore[index]
        if is_dictated or not ending:
            ending = "?" if self.is_question(last_sentence) else "."
        if is_time and ending == ".":
            return text
        return text.rstrip(",;:") + ending
