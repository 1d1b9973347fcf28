"""English abbreviations, and the words that they stand for."""

import re

# Nobody says these as they are written, so normalised text has their full forms and a lexicon needs no entry.
READ_IN_FULL = {
    **{"mr": "mister", "mrs": "missus", "mssrs": "messrs", "dr": "doctor", "msgr": "monsignor", "sgt": "sergeant"},
    **{"jr": "junior", "sr": "senior", "wm": "william", "ltd": "limited", "etc": "etcetera"},
    **{"st": "street", "blvd": "boulevard", "ln": "lane", "mt": "mount"},
    **{"feb": "february", "aug": "august", "lb": "pound", "lbs": "pounds", "hz": "hertz"},
    **{"ok": "okay", "vs": "versus"},
}
# These are words with sounds of their own. CMUdict also gives them those of their full forms.
SAID_AS_WRITTEN = {
    **{"tv": "television", "bbq": "barbecue", "fyi": "for your information", "ct": "court"},
    **{"corp": "corporation", "corp's": "corporation's", "rep": "representative", "govs": "governors"},
    **{"ga": "georgia", "penna": "pennsylvania", "aol": "america online", "fnma": "fannie mae"},
    **{"mph": "miles per hour", "mpg": "miles per gallon"},
}

# Other spellings of the same spoken words.
_RESPELLINGS = {"o.k": "okay", "alright": "all right", "per cent": "percent"}

_RESPELLED = re.compile(rf"\b(?<!\.)({'|'.join(map(re.escape, _RESPELLINGS))})\b(?!\.\w)", re.IGNORECASE | re.ASCII)
_ST = re.compile(r"(?<![\w'])st\b\.?(?=[ -]([^\W\d_]+))", re.IGNORECASE)
_LAST_WORD = re.compile(r"(\w+)\.? $")
_MAX_WORD_LENGTH = 30
# Neither a street nor a saint is named by these.
_SMALL_WORDS = {
    *("a", "an", "the", "and", "or", "but", "to", "in", "on", "at", "of", "for", "from", "by", "with", "near"),
    *("i", "you", "he", "she", "it", "we", "they", "there", "that", "this", "then", "is", "was", "please"),
}


def with_usual_spellings(text: str) -> str:
    return _RESPELLED.sub(lambda match: _RESPELLINGS[match[0].lower()], text)


def with_saints(text: str) -> str:
    """The text with "saint" for each "St." that stands before a name. Any other is a street."""
    return _ST.sub(_saint_or_unchanged, text)


def _saint_or_unchanged(match: re.Match[str]) -> str:
    following = match[1]
    if following.lower() in _SMALL_WORDS:
        return match[0]
    before = _LAST_WORD.search(match.string[max(match.start() - _MAX_WORD_LENGTH, 0) : match.start()])
    can_end_a_name = before is not None and before[1].lower() not in _SMALL_WORDS
    is_before_a_name = following[0].isupper() and not following.isupper()
    if is_before_a_name or not can_end_a_name:
        return "saint"
    return match[0]
