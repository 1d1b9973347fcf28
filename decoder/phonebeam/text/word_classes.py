"""Small classes of English words, which the written form uses as cues."""


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


EDGE = ""  # stands for what lies before the first word and after the last

MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
WEEKDAYS = word_set("monday tuesday wednesday thursday friday saturday sunday")
DETERMINERS = word_set("a an the this that my your his her its our their each every")
SUBJECTS = word_set("i you he she it we they")
# None of these can be what a number before it counts, or a verb.
PHRASE_ENDS = (
    DETERMINERS
    | SUBJECTS
    | WEEKDAYS
    | {EDGE}
    | word_set(
        "and or but so if because when while as then to until till at on in for from with by after before is was would "
        "will works please now today tomorrow tonight yesterday next last instead again already too there sharp okay "
        "i'm i'll it's we're we'll"
    )
)
_UNCOUNTED = word_set("is was has as his its this does us yes perhaps always it's he's she's that's there's works")


def is_plural(word: str) -> bool:
    """Whether a word after a number looks like what is counted."""
    is_regular = word.endswith("s") and not word.endswith(("ss", "'s")) and word not in _UNCOUNTED
    return is_regular or word in ("people", "men", "women", "children", "feet", "percent", "more")
