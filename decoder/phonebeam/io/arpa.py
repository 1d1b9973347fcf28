"""An ARPA file as a table of n-grams."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from phonebeam.errors import ModelError
from phonebeam.io.files import read_lines

MAX_NGRAMS = 20_000_000

_HEADER_BYTES = 10_000
_COUNT = re.compile(r"ngram\s+\d{1,3}\s*=\s*(\d{1,18})")
_SECTION = re.compile(r"\\(\d{1,3})-grams:")


def promised_ngrams(path: Path) -> int:
    """How many n-grams a plain ARPA's header announces; 0 for any other file."""
    with path.open("rb") as file:
        return sum(map(int, _COUNT.findall(file.read(_HEADER_BYTES).decode("latin1").partition("-grams:")[0])))


def read_ngrams(path: Path) -> Iterator[tuple[list[str], float, float]]:
    """Each n-gram's symbols, log10 probability and back-off weight, shortest first."""
    order = promised = found = 0
    for number, raw in enumerate(read_lines(path, ModelError), 1):
        line = raw.strip(" \t\n")
        if line == "\\end\\":
            if found != promised:
                raise ModelError(f"{path} has {found:,} n-grams, but its header says {promised:,}.")
            return
        if (section := _SECTION.fullmatch(line)) and int(section[1]) == order + 1:
            order += 1
        elif not order:
            promised += int(count[1]) if (count := _COUNT.fullmatch(line)) else 0
        elif line:
            fields = re.split("[ \t]+", line)
            try:
                score, backoff, *_ = map(float, (fields[0], *fields[order + 1 :], "0"))
            except ValueError:
                score = backoff = math.nan
            if not order < len(fields) <= order + 2 or not (score <= 0 and backoff < math.inf):
                raise ModelError(f"{path}, line {number}: expected a score and {order} symbol(s), not {line[:60]!r}.")
            found += 1
            if order > 1 and max(found, promised) > MAX_NGRAMS:
                raise ModelError(f"{path} has more n-grams than the limit of {MAX_NGRAMS:,}. Prune it.")
            yield fields[1 : order + 1], max(score, -99), max(backoff, -99)
    raise ModelError(f"{path} is truncated: it has no \\end\\." if order else f"{path} is not an ARPA file.")
