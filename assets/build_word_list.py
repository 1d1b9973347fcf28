"""Write the words and the synthetic text that english.yaml reads into DATA: python assets/build_word_list.py DATA

DATA needs cmudict.dict, and american-english and american-english-large from Debian's wamerican and wamerican-large.

The word files in words/ have a word on each line, with its usual capitals, and then its sounds:

    [a heading] a sentence with _ for each word below; another
    baclofen B AE K L AH F EH N, B AE K L OW F EH N    these replace CMUdict's; | is a pause
    morphine                                           CMUdict's sounds are right
    ALS                                                its letters, run together or apart
    MRSA M ER S AH, =                                  = also stands for the letters
    splint/s                                           its plural too
    +US                                                a word of its own, beside "us"
"""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from phonebeam import spoken_words
from phonebeam.ctc.model.model import model_folder, read_dictionary
from phonebeam.ctc.model.pronouncing import Dictionary, acronym_sounds, with_s_ending
from phonebeam.io import read_prose, text_files
from phonebeam.vocabulary.tokens import Pronunciation

WORDS = Path(__file__).parent / "words"
WORD_FILES = ("medicines.txt", "care.txt", "today.txt")

_CARE_TEXTS = ("mts_dialog", "primock57", "aac_train")
_MIN_CARE_USES = 2  # a word that no list has and that is seen once is often a slip
_WORD = re.compile(r"[a-z]{4,}('s)?")  # shorter ones are mostly abbreviations
_ENTRY = re.compile(r"(?P<beside>\+)?(?P<written>[A-Za-z']+)(?P<plural>/s)?(?: (?P<sounds>.+))?")
_LETTERS = "="

Entries = dict[str, tuple[Pronunciation, ...]]


class ListedWord(NamedTuple):
    written: str
    pronunciations: tuple[Pronunciation, ...]
    is_homograph: bool
    sentences: list[str]


def lines_of(name: str) -> list[str]:
    lines = (WORDS / name).read_text(encoding="utf-8").splitlines()
    return [line for line in lines if not line.startswith("#")]


def listed_words(cmudict: Dictionary) -> Iterator[ListedWord]:
    patterns: list[str] = []
    for line in (line for name in WORD_FILES for line in lines_of(name)):
        if line.startswith("["):
            patterns = re.findall(r"[^;]+", line.partition("]")[2])
            continue
        entry = _ENTRY.fullmatch(line)
        if entry is None:
            raise ValueError(f"Not a word and its sounds: {line}")
        written = entry["written"]
        sounds = _sounds(written, entry["sounds"], cmudict)
        sentences = [pattern.replace("_", written).strip() for pattern in patterns]
        yield ListedWord(written, sounds, bool(entry["beside"]), sentences)
        if entry["plural"]:
            yield ListedWord(written + "s", _plural(sounds, cmudict), False, [f"the {written}s"])


def _sounds(written: str, given: str | None, cmudict: Dictionary) -> tuple[Pronunciation, ...]:
    if given is None and sum(map(str.isupper, written)) < 2:
        word_id = cmudict.lexicon.find(written)
        if word_id is None:
            raise ValueError(f"CMUdict lacks {written}, so it needs sounds.")
        return cmudict.lexicon.pronunciations[word_id]
    variants: list[Pronunciation] = []
    for variant in (given or _LETTERS).split(", "):
        if variant != _LETTERS:
            variants.append(cmudict.tokens.pronunciation(variant.split()))
        elif written.endswith("s"):
            variants += _plural(acronym_sounds(written[:-1], cmudict), cmudict)
        else:
            variants += acronym_sounds(written, cmudict)
    return tuple(variants)


def _plural(sounds: tuple[Pronunciation, ...], cmudict: Dictionary) -> tuple[Pronunciation, ...]:
    return tuple(with_s_ending(variant, cmudict.tokens) for variant in sounds)


def mended_lexicon(cmudict: Dictionary, listed: list[ListedWord], dropped: set[str]) -> Entries:
    lexicon = cmudict.lexicon
    entries = dict(zip(lexicon.words, lexicon.pronunciations, strict=True))
    for word in listed:
        lower = word.written.lower()
        if word.is_homograph:
            entries[word.written] = word.pronunciations
            entries[lower] = tuple(sounds for sounds in entries[lower] if sounds not in word.pronunciations)
        else:
            entries[lower] = word.pronunciations
    return {word: variants for word, variants in entries.items() if word not in dropped}


def answers() -> Iterator[str]:
    count = 1
    for line in lines_of("answers.txt"):
        if line.startswith("["):
            count = int(line.strip("[]"))
        else:
            yield from line.split() * count


def more_words(data: Path) -> set[str]:
    """The words that get guessed pronunciations, unless the lexicon has them."""
    anywhere = set[str]()
    in_care = Counter[str]()
    for file in text_files([data / "text"]):
        counts = Counter(word for line in read_prose(file) for word in spoken_words(line))
        anywhere |= counts.keys()
        if file.name.startswith(_CARE_TEXTS):
            in_care += counts
    words = {word for word in _scowl_words(data / "american-english") if not word.endswith("'s")}
    words |= _scowl_words(data / "american-english-large") & anywhere
    words |= {word for word, count in in_care.items() if count >= _MIN_CARE_USES}
    return set(filter(_WORD.fullmatch, words))


def _scowl_words(path: Path) -> set[str]:
    entries = (word for word in path.read_text(encoding="utf-8").split() if not word.isupper() or len(word) > 4)
    return {words[0] for words in map(spoken_words, entries) if len(words) == 1}


def scowl_forms(data: Path) -> list[str]:
    """The words that SCOWL writes only with a capital, or only without. Chat and headings mislead about those."""
    every_word = set((data / "american-english-large").read_text(encoding="utf-8").split())
    with_capitals = {word.lower() for word in every_word if not word.islower()}
    common = (data / "american-english").read_text(encoding="utf-8").split()
    words = [word for word in common if _WORD.fullmatch(word.lower()) and not word.endswith("'s")]
    names = [word for word in words if word.istitle() and word.lower() not in every_word]
    return names + [word for word in words if word.islower() and word not in with_capitals]


def write_lines(path: Path, lines: Iterable[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def write_listed(data: Path, dropped: set[str]) -> None:
    """Write what comes from words/: the lexicon, the capitals and three synthetic texts."""
    cmudict = read_dictionary(model_folder(None), lexicon=data / "cmudict.dict")
    listed = list(listed_words(cmudict))
    [(commonest, uses)] = Counter(word.written.lower() for word in listed if not word.is_homograph).most_common(1)
    if uses > 1:
        raise ValueError(f"{commonest} is listed more than once.")
    names = cmudict.tokens.names
    write_lines(
        data / "lexicon.txt",
        (
            " ".join([word, *(names[token] for token in sounds)])
            for word, variants in mended_lexicon(cmudict, listed, dropped).items()
            for sounds in variants
        ),
    )
    write_lines(
        data / "capitals.txt", [*scowl_forms(data), *(word.written for word in listed if not word.is_homograph)]
    )
    synthetic = data / "synthetic"
    synthetic.mkdir(exist_ok=True)
    write_lines(synthetic / "sentences.txt", lines_of("sentences.txt"))
    write_lines(synthetic / "patterns.txt", (sentence for word in listed for sentence in word.sentences))
    write_lines(synthetic / "answers.txt", answers())


def main() -> None:
    data = Path(sys.argv[1])
    dropped = {word for line in lines_of("dropped.txt") for word in line.split()}
    write_listed(data, dropped)
    write_lines(data / "more_words.txt", sorted(more_words(data) - dropped))


if __name__ == "__main__":
    main()
