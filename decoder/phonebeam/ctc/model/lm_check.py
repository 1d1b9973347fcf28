"""Whether an LM's words are ones that a model's letters or word pieces can make."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from phonebeam.core.errors import ModelError
from phonebeam.core.scripts import has_unspaced
from phonebeam.vocabulary.alphabet import Alphabet
from phonebeam.vocabulary.spelling import SENTENCEPIECE_MARK, is_markup

_SAMPLED_WORDS = 5000
_NEMO_OFFSET = 100  # its token LMs write a token as the character with this much more than its id
_MIN_LETTER_WORDS = 3  # fewer words may all be single letters by chance
_MIN_SCRIPT_SHARE = 0.05
_ADVICE = "Give an n-gram of words, such as `phonebeam train-lm` makes from text."


def check_lm(path: Path, lm_words: Collection[str], names: Sequence[str], alphabet: Alphabet) -> None:
    """Raise ModelError for an LM that is over tokens, or in a script that the model does not write."""
    words = [word for word in _sample(sorted(lm_words)) if word and not is_markup(word)]
    if not words:
        return
    if units := _other_units(words, names, alphabet):
        raise ModelError(f"{path} is an n-gram of {units}, which the CTC search cannot use. {_ADVICE}")
    theirs = _scripts(words)
    ours = _scripts(alphabet.own_texts)
    if theirs and ours and ours.keys().isdisjoint(_main(theirs)):
        raise ModelError(
            f"The tokens can spell no word of {path}, or too few: its script is {_main(theirs)[0]}, "
            f"and theirs is {_main(ours)[0]}."
        )


def unscored_scripts(lexicon_words: Sequence[str], alphabet: Alphabet) -> list[str]:
    """The scripts that many of the tokens are in, and none of the words."""
    known = _scripts(_sample(lexicon_words))
    return [script for script in _main(_scripts(alphabet.own_texts)) if script not in known]


def _other_units(words: Sequence[str], names: Sequence[str], alphabet: Alphabet) -> str | None:
    """What the LM's entries are, if they are not words. In a script without spaces, characters will do."""
    marks = tuple(filter(None, (alphabet.spelling.mark, SENTENCEPIECE_MARK)))
    if sum(word.startswith(marks) for word in words) > _MIN_SCRIPT_SHARE * len(words):
        return "word pieces"
    if all(word.isdecimal() for word in words) and not set(words) <= set(alphabet.own_texts):
        return "token numbers"
    if all(len(word) == 1 or word in ("|", "SIL") for word in words):
        spells_characters = any(has_unspaced(word) and alphabet.cut(word) for word in words)
        are_ids = all(0 <= ord(word[0]) - _NEMO_OFFSET < len(names) for word in words)
        if spells_characters and alphabet.has_unspaced_pieces:
            return "single characters, while the tokens hold several"
        if not spells_characters and (are_ids or len(words) >= _MIN_LETTER_WORDS):
            return "tokens or single letters"
    return None


def _sample(words: Sequence[str]) -> Sequence[str]:
    return words[:: len(words) // _SAMPLED_WORDS + 1]


def _scripts(texts: Iterable[str]) -> Counter[str]:
    """How many of the texts are in each script, going by their first letters."""
    firsts = (next(filter(str.isalpha, text), None) for text in texts)
    return Counter(map(_script_of, filter(None, firsts)))


def _script_of(letter: str) -> str:
    name = unicodedata.name(unicodedata.normalize("NFKC", letter)[0], "unknown").split()[0]
    return "Han" if name == "CJK" else name.title()


def _main(scripts: Counter[str]) -> list[str]:
    return [script for script, count in scripts.most_common() if count >= _MIN_SCRIPT_SHARE * scripts.total()]
