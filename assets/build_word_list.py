"""List the words that the bundled lexicon has beyond CMUdict: python assets/build_word_list.py DATA

DATA needs american-english and american-english-large, from Debian's wamerican and wamerican-large.
"""

import re
import sys
from collections import Counter
from pathlib import Path

from phonebeam import spoken_words
from phonebeam.io import read_prose, text_files

_CARE_TEXTS = ("mts_dialog", "primock57", "aac_train")
_MIN_CARE_USES = 2  # a word that no list has and that is seen once is often a slip
_WORD = re.compile(r"[a-z]{4,}('s)?")  # shorter ones are mostly abbreviations


def listed(path: Path) -> set[str]:
    entries = (word for word in path.read_text(encoding="utf-8").split() if not word.isupper() or len(word) > 4)
    return {words[0] for words in map(spoken_words, entries) if len(words) == 1}


def main() -> None:
    data = Path(sys.argv[1])
    anywhere = set[str]()
    in_care = Counter[str]()
    for file in text_files([data / "text"]):
        counts = Counter(word for line in read_prose(file) for word in spoken_words(line))
        anywhere |= counts.keys()
        if file.name.startswith(_CARE_TEXTS):
            in_care += counts
    words = {word for word in listed(data / "american-english") if not word.endswith("'s")}
    words |= listed(data / "american-english-large") & anywhere
    words |= {word for word, count in in_care.items() if count >= _MIN_CARE_USES}
    (data / "more_words.txt").write_text("".join(f"{word}\n" for word in sorted(filter(_WORD.fullmatch, words))))


if __name__ == "__main__":
    main()
