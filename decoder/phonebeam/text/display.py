"""A sentence as it is shown: with capitals and an ending."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from phonebeam.text.sentences import sentence_case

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


class SentenceStyle(NamedTuple):
    """How a model's sentences are written. `capitals` has its names, by their lower case."""

    capitals: Mapping[str, str]
    is_english: bool = True

    def cased(self, text: str) -> str:
        return sentence_case(text, self.capitals, self.is_english)

    def written(self, text: str) -> str:
        """An English sentence that begins as questions do gets a question mark. A script without case gets nothing."""
        if text.lower() == text.upper() or not (text[-1].isalnum() or text[-1] in "'+#"):
            return self.cased(text)
        if self.is_english and _QUESTION.match(text):
            return self.cased(text) + "?"
        return self.cased(text) + "."
