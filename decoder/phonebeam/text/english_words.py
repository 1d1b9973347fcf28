"""English words that the decoder treats apart from the others."""

_CONTRACTED = "ai are ca could did does do had has have is might must need ought sha should was were wo would"

NEGATIONS = frozenset(
    {"cannot", "neither", "never", "no", "nobody", "none", "nope", "nor", "not", "nothing", "nowhere", "without"}
    | {verb + ending for verb in _CONTRACTED.split() for ending in ("n't", "nt")}
)

# The names of letters that follow one of these are joined into a word.
SPELLING_CUES = frozenset({"spell", "spelled", "spelling", "spelt"})


def count_negations(text: str) -> int:
    return sum(word in NEGATIONS for word in text.lower().split())
