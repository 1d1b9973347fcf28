"""The English names of whole numbers."""

ONES = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    *("eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"),
)
TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
SCALES = {"trillion": 10**12, "billion": 10**9, "million": 10**6, "thousand": 1000, "hundred": 100}

_IRREGULAR = {"one": "first", "two": "second", "three": "third", "five": "fifth", "eight": "eighth", "nine": "ninth"}
_IRREGULAR |= {"twelve": "twelfth"} | {name: f"{name[:-1]}ieth" for name in TENS}
ORDINALS = {name: _IRREGULAR.get(name, f"{name}th") for name in (*ONES, *TENS, *SCALES)}


def cardinal_name(number: int) -> str:
    """Without "and" or hyphens. Libraries that do this take a second to import, and a live sentence cannot wait."""
    if number < len(ONES):
        return ONES[number]
    if number < 100:
        tens, rest = divmod(number, 10)
        name = TENS[tens - 2]
    else:
        scale = next(name for name, value in SCALES.items() if value <= number)
        count, rest = divmod(number, SCALES[scale])
        name = f"{cardinal_name(count)} {scale}"
    if rest:
        return f"{name} {cardinal_name(rest)}"
    return name


def ordinal_name(number: int) -> str:
    *words, last = cardinal_name(number).split()
    return " ".join([*words, ORDINALS[last]])
