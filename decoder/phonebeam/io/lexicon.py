"""A lexicon file: words and their pronunciations."""

import itertools
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from phonebeam.core.errors import ModelError
from phonebeam.io.files import read_text
from phonebeam.io.tokens import DISAMBIGUATION_SYMBOL
from phonebeam.vocabulary.alphabet import Alphabet
from phonebeam.vocabulary.lexicon import Lexicon
from phonebeam.vocabulary.tokens import Pronunciation, Tokens

MAX_PRONUNCIATION_TOKENS = 200

LANGUAGE_LINE = ";;; language: "

_LANGUAGE = re.compile(rf"\s*{LANGUAGE_LINE}([a-z0-9-]{{2,30}})")
_VARIANT_NUMBER = re.compile(r"(?<=.)\(\d+\)$")
_COMMENT = re.compile(r"(^|\s)#(\s.*|$)")
_PROBABILITY = re.compile(r"-?(\d*\.)?\d+(e[-+]?\d+)?", re.IGNORECASE)
NOT_WORDS = frozenset({"", "<s>", "</s>", "<unk>", "<UNK>"})


def spelled_lexicon(words: Iterable[str], tokens: Tokens) -> Lexicon:
    """Return a lexicon of the words that these letters or word pieces can spell."""
    alphabet = tokens.alphabet or Alphabet(tokens.names, tokens.blank, tokens.silence)
    spellings = {word: alphabet.cut(word) for word in words if word not in NOT_WORDS}
    return Lexicon({word: (spelling,) for word, spelling in spellings.items() if spelling})


def read_word_list(path: Path, tokens: Tokens) -> list[str] | None:
    """The words of a file that lists them on lines or between commas. None if it gives pronunciations."""
    items = []
    for line in read_text(path, ModelError).split("\n"):
        if not line.startswith(";;;"):
            if _has_sounds(line.split()[1:], tokens):
                return None
            items += [item.split() for item in re.split("[,;]", _COMMENT.sub("", line)) if item.strip()]
    # Where most lines are longer, they are pronunciations in other tokens.
    if 2 * sum(len(words) == 1 for words in items) < len(items) or not items:
        return None
    return [" ".join(words).strip('"') for words in items]


def _has_sounds(names: list[str], tokens: Tokens) -> bool:
    """One name alone may be a word, as in "plan b"."""
    try:
        return len(list(map(tokens.id_of, names))) > 1
    except KeyError:
        return False


def read_lexicon(path: Path, tokens: Tokens) -> Lexicon:
    """One pronunciation a line: `word P1 P2 P3 SIL`. The last SIL may be left out."""
    text = read_text(path, ModelError)
    entries: dict[str, tuple[Pronunciation, ...]] = {}
    sound_id = {name: index for index, name in enumerate(tokens.names) if index not in (tokens.blank, tokens.silence)}
    ending = {} if tokens.silence is None else {tokens.names[tokens.silence]: tokens.silence}
    for number, line in enumerate(text.split("\n"), 1):
        fields = line.split()
        pronunciation: Any = (None,)
        # Most lines are a plain word, its sounds and SIL, and reading them is much of the start-up time.
        if 2 < len(fields) <= MAX_PRONUNCIATION_TOKENS:
            word = fields[0]
            if word.isalpha() and ("\t" not in line or line.startswith(word + "\t")):
                pronunciation = (*map(sound_id.get, fields[1:-1]), ending.get(fields[-1]))
        if None in pronunciation:
            try:
                word, pronunciation = _read_entry(line, tokens)
            except ModelError as error:
                raise ModelError(f"{path}, line {number}: {error}") from None
        known = entries.get(word, ())
        # An entry that is all silence, such as Kaldi's !SIL, is not a word.
        if pronunciation and pronunciation not in known:
            entries[word] = (*known, pronunciation)
    if not entries:
        raise ModelError(f"{path} has no words.")
    named = _LANGUAGE.match(text)
    return Lexicon(entries, named[1] if named else "")


def _read_entry(line: str, tokens: Tokens) -> tuple[str, Pronunciation]:
    """The pronunciation is empty if the line holds no word."""
    has_comment = "#" in line and "#" not in tokens.names
    word, names = _word_and_sounds(_COMMENT.sub("", line) if has_comment else line, tokens)
    if word in NOT_WORDS or word.startswith(";;;"):
        return word, ()
    if not 0 < len(names) <= MAX_PRONUNCIATION_TOKENS:
        raise ModelError(
            f"expected a word and 1 to {MAX_PRONUNCIATION_TOKENS} tokens, separated by spaces or tabs, "
            f"but found {line[:60]!r}."
        )
    try:
        return _VARIANT_NUMBER.sub("", word), tokens.pronunciation(names)
    except KeyError as unknown:
        raise ModelError(f"{word!r} uses {unknown}, which is not a sound of the token list.") from None


def _word_and_sounds(line: str, tokens: Tokens) -> tuple[str, list[str]]:
    """Without Kaldi's probabilities before the sounds, and its disambiguation symbol after them."""
    word, *names = line.split() or [""]
    before_tab, _, after_tab = line.strip().partition("\t")
    if after_tab.split() not in ([], ["SIL"], ["|"]) and not re.search(r" \d*(\.|e-)\d+$", before_tab):
        word = " ".join(before_tab.split())  # it can have spaces
        names = after_tab.split()
    names = list(itertools.dropwhile(lambda name: _PROBABILITY.fullmatch(name) and name not in tokens.names, names))
    if names and DISAMBIGUATION_SYMBOL.fullmatch(names[-1]) and names[-1] not in tokens.names:
        names.pop()
    return word, names
