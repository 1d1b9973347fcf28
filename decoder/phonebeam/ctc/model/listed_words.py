"""A lexicon for a list of words that has no pronunciations."""

from collections.abc import Iterable
from contextlib import suppress

from phonebeam.core.errors import ModelError, PronunciationError
from phonebeam.ctc.model.pronouncing import Dictionary, SpokenWord, pronounce, without_shouting
from phonebeam.io.lexicon import NOT_WORDS
from phonebeam.text.abbreviations import with_saints
from phonebeam.vocabulary.lexicon import Lexicon
from phonebeam.vocabulary.tokens import Pronunciation, Tokens


def pronounced_lexicon(listed: Iterable[str], source: Dictionary, tokens: Tokens) -> Lexicon:
    """The listed words in `tokens`, as `source` says or guesses them. A phrase or a number gives each of its words."""
    entries: dict[str, tuple[Pronunciation, ...]] = {}
    spellings: dict[str, str] = {}
    if source.normaliser.is_english:
        listed = map(with_saints, listed)
    pieces = [piece for item in listed for piece in item.split() if piece not in NOT_WORDS]
    for written, meant in zip(pieces, without_shouting(" ".join(pieces), source).split(), strict=True):
        try:
            spoken = pronounce(meant, source)
        except PronunciationError as error:
            raise ModelError(f"{error} Give a lexicon file with its sounds.") from None
        for word in spoken:
            form = source.normaliser.form_of(word.text)
            spelling = written if source.normaliser.form_of(written) == form else word.text
            entries[spellings.setdefault(form, spelling)] = _in_tokens(word, source.tokens, tokens)
    if not entries:
        raise ModelError("The list of words is empty.")
    return Lexicon(entries, source.lexicon.language)


def _in_tokens(word: SpokenWord, source: Tokens, tokens: Tokens) -> tuple[Pronunciation, ...]:
    if source == tokens:
        return word.pronunciations
    variants: list[Pronunciation] = []
    for pronunciation in word.pronunciations:
        with suppress(KeyError):  # a small task's tokens may lack a sound
            variants += tokens.stress_patterns(source.spell(pronunciation))
    if not variants:
        sounds = " ".join(source.spell(word.pronunciations[0]))
        raise ModelError(f"{word.text!r} is said {sounds}, but the token list lacks one of those sounds.")
    return tuple(dict.fromkeys(variants))
