"""A lexicon for a text in any language that espeak-ng speaks."""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from phonebeam.core.errors import TextError
from phonebeam.ctc.model.pronouncing import Dictionary
from phonebeam.training.corpus import UNKNOWN
from phonebeam.training.espeak import MAX_LINE_LENGTH, Phones, phones_of
from phonebeam.vocabulary.lexicon import Lexicon
from phonebeam.vocabulary.phone_strings import cut_into
from phonebeam.vocabulary.tokens import Pronunciation, Tokens

NO_TOKENS = Tokens(("BLANK", "SIL"), 0, 1)

_SAMPLED_SENTENCES = 2000
_MAX_WORD_LENGTH = 60
_MAX_VARIANTS = 4
_MIN_VARIANT_SHARE = 0.1
_MIN_CHANGED_WORDS = 10
_MIN_CHANGED_SHARE = 0.3
_MIN_SAID_SHARE = 0.5


def with_spoken_words(dictionary: Dictionary, words: Iterable[str], sentences: Iterable[str]) -> Dictionary:
    """Add words as espeak-ng says them, alone and in these sentences. `NO_TOKENS` become the phones that it uses.

    Raises:
        TextError: It cannot say most of the words, or the tokens lack their phones.
    """
    lexicon = dictionary.lexicon
    new = [word for word in dict.fromkeys(words) if lexicon.find(word) is None and len(word) <= _MAX_WORD_LENGTH]
    transcribed = zip(new, phones_of(new, lexicon.language), strict=True)
    alone = {word: phones for word, parts in transcribed if (phones := tuple(itertools.chain(*parts)))}
    if len(alone) < _MIN_SAID_SHARE * len(new) and not lexicon:
        raise TextError(f"espeak-ng cannot say most of the text's words in the language {lexicon.language!r}.")
    variants = _variants(alone, _in_sentences(sentences, lexicon.language))
    tokens = dictionary.tokens
    if tokens == NO_TOKENS:
        used = {phone for ways in variants.values() for phones in ways for phone in phones}
        tokens = Tokens((*tokens.names, *sorted(used)), tokens.blank, tokens.silence)
    entries = {word: ways for word in variants if (ways := _in_tokens(variants[word], tokens))}
    if len(entries) < _MIN_SAID_SHARE * len(variants) and not lexicon:
        lacking = Counter(phone for phones in alone.values() for phone in phones if not cut_into(phone, tokens))
        examples = " ".join(phone for phone, _ in lacking.most_common(8))
        raise TextError(f"The tokens lack phones that espeak-ng gives most of the words: {examples}.")
    entries.update(zip(lexicon.words, lexicon.pronunciations, strict=True))
    return Dictionary(tokens, Lexicon(entries, lexicon.language))


def _in_sentences(sentences: Iterable[str], language: str) -> dict[str, Counter[Phones]]:
    """How each word is said beside others, as Spanish softens a first b and French sounds a last s."""
    usable = (text.strip() for text in sentences if len(text) <= MAX_LINE_LENGTH and UNKNOWN not in text)
    sample = list(itertools.islice(usable, _SAMPLED_SENTENCES))
    heard: dict[str, Counter[Phones]] = {}
    for sentence, said in zip(sample, phones_of(sample, language), strict=True):
        if len(said) == len(sentence.split()):
            for word, phones in zip(sentence.split(), said, strict=True):
                heard.setdefault(word, Counter())[phones] += 1
    return heard


def _variants(alone: Mapping[str, Phones], heard: Mapping[str, Counter[Phones]]) -> dict[str, list[Phones]]:
    """Each word as it is said alone, as it was in sentences, and with the usual changes of a first phone."""
    changes = _first_phone_changes(alone, heard)
    variants = {}
    for word, phones in alone.items():
        counts = heard.get(word, Counter())
        common = [said for said, count in counts.most_common() if count >= _MIN_VARIANT_SHARE * counts.total()]
        # Where espeak-ng joins two words and parts another, the words between get their neighbours' phones.
        near = [said for said in common if len(set(said) ^ set(phones)) <= 4 and set(said) & set(phones)]
        changed = [(first, *phones[1:]) for first in changes.get(phones[0], ())]
        variants[word] = list(dict.fromkeys([phones, *near, *changed]))[:_MAX_VARIANTS]
    return variants


def _first_phone_changes(alone: Mapping[str, Phones], heard: Mapping[str, Counter[Phones]]) -> dict[str, list[str]]:
    words = [word for word in heard if word in alone]
    firsts = Counter(alone[word][0] for word in words)
    pairs = Counter(
        (alone[word][0], said[0]) for word in words for said in heard[word] if said and said[1:] == alone[word][1:]
    )
    changes: dict[str, list[str]] = {}
    for (first, changed), count in pairs.most_common():
        if first != changed and count >= max(_MIN_CHANGED_WORDS, _MIN_CHANGED_SHARE * firsts[first]):
            changes.setdefault(first, []).append(changed)
    return changes


def _in_tokens(variants: Sequence[Phones], tokens: Tokens) -> tuple[Pronunciation, ...]:
    cuts = ([cut_into(phone, tokens) for phone in phones] for phones in variants)
    return tuple(dict.fromkeys(tokens.pronunciation(list(itertools.chain(*cut))) for cut in cuts if all(cut)))
