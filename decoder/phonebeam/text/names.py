"""Names of several words, such as "New York": finding them in a text, and giving them their capitals."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from phonebeam.text.word_classes import word_set

Source = TypeVar("Source")

_MAX_WORDS = 4
_MIN_COUNT = 3
_MIN_SHARE = 0.8
_COMMON_SHARE = 0.1  # a word that is in lower case this often is no name by itself
_MIN_SOURCES = 3
_MIN_COUNT_OF_COMMON_WORDS = 8
_CAPITALISED = r"[A-Z][a-z]+(?:'s)?"
_INSIDE_SENTENCE = re.compile(rf"(?<=[a-z,] ){_CAPITALISED}(?: (?:of )?{_CAPITALISED})+\b")
_WORD_OR_MARK = re.compile(r"[\w']+|[^\w\s]")
# In a title these have capitals too, but "no time" and "I miss Jane" have no names of several words.
_SMALL_WORDS = word_set(
    "a an the and or but if to in on at for from by with up out no not yes oh so all is are was be do can it you we he "
    "she they me my your our his her this that what who how when miss misses will poor dear mr mrs ms dr st"
)
# After these, a "little rock" is a stone.
_INDEFINITE = word_set("a an another any every my your his her our their some this that these those")


def count_names(sources: Sequence[Source], read: Callable[[Source], Iterable[str]]) -> list[str]:
    """The runs of words that nearly always have capitals, and have a word that would get none alone.

    Each source is read twice. A name that has only common words must be in several sources: one about films would
    give "bad boys" capitals for good.
    """
    candidates = Counter[str]()
    for source in sources:
        for line in _cased_lines(read(source)):
            candidates.update(_INSIDE_SENTENCE.findall(line))
    wanted = {name.lower(): name for name, count in candidates.items() if _may_be_name(name, count)}
    first_words = {name.split()[0] for name in wanted}

    words = Counter[str]()
    forms = Counter[str]()
    totals = Counter[str]()
    found_in = defaultdict[str, set[int]](set)
    for index, source in enumerate(sources):
        for line in _cased_lines(read(source)):
            tokens = _WORD_OR_MARK.findall(line)
            words.update(tokens[1:])
            for start, token in enumerate(tokens):
                if token.lower() not in first_words:
                    continue
                for end in range(start + 2, min(start + _MAX_WORDS, len(tokens)) + 1):
                    form = " ".join(tokens[start:end])
                    if form.lower() in wanted:
                        totals[form.lower()] += 1
                        forms[form] += 1
                        found_in[form].add(index)

    names = []
    for key, name in wanted.items():
        parts = [word for word in name.split() if word != "of"]
        common = [word for word in parts if words[word.lower()] > _COMMON_SHARE * words[word]]
        is_widespread = len(found_in[name]) >= _MIN_SOURCES and forms[name] >= _MIN_COUNT_OF_COMMON_WORDS
        if common and (is_widespread or len(common) < len(parts)) and forms[name] >= _MIN_SHARE * totals[key]:
            names.append(name)
    return sorted(names)


def with_names(words: Sequence[str], capitals: Mapping[str, str]) -> list[str]:
    """The words, with the capitals of each name of several words that `capitals` has by its lower case."""
    cased = list(words)
    for start in range(len(words) - 1):
        key = words[start].lower()
        for word in words[start + 1 : start + _MAX_WORDS]:
            key = f"{key} {word.lower()}"
            name = capitals.get(key.removesuffix("'s"))
            if not name or (start and words[start - 1].lower() in _INDEFINITE and _has_only_common(key, capitals)):
                continue
            for index, part in enumerate(name.split(), start):
                if cased[index].islower():
                    cased[index] = part + cased[index][len(part) :]
    return cased


def _has_only_common(name: str, capitals: Mapping[str, str]) -> bool:
    return not any(word in capitals for word in name.split())


def _cased_lines(lines: Iterable[str]) -> Iterator[str]:
    """A line without any capital says nothing about them."""
    return (line.replace("\u2019", "'") for line in lines if not line.islower() and not line.isupper())


def _may_be_name(name: str, count: int) -> bool:
    words = name.lower().split()
    is_possessive = name.endswith("'s")
    return count >= _MIN_COUNT and len(words) <= _MAX_WORDS and _SMALL_WORDS.isdisjoint(words) and not is_possessive
