"""What the LLM is asked, and what it answers. They are apart from the model, whose module imports torch."""

from typing import NamedTuple


class Query(NamedTuple):
    """A text to score, without final punctuation. An open one is only the beginning of a sentence."""

    text: str
    is_open: bool


class SentenceScore(NamedTuple):
    """A sentence's likeliest ending, its natural-log probability with that ending, and its count of tokens."""

    ending: str
    score: float
    tokens: int
