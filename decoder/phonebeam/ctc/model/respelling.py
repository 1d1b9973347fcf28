"""Between a model's tokens and writing, for words that its lexicon lacks."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from phonebeam.ctc.model import g2p, g2p_training
from phonebeam.vocabulary.arpabet import is_arpabet, unstressed
from phonebeam.vocabulary.lexicon import Pronunciation, WordList

_MOST_LEARNED_ENTRIES = 40_000  # more would only slow the start
_LEAST_LEARNED_ENTRIES = 20
_KEPT_SPELLINGS = 20_000
_KNOWN_ODDS = 5.0  # a spelling that is a word of the lexicon is often that word, said another way


class Respeller:
    """English sounds use the bundled guesser. For any others, one is learned from the model's own lexicon."""

    def __init__(self, model: WordList) -> None:
        self._tokens, self._lexicon, english = model.tokens, model.lexicon, g2p.english()
        self.is_english = english.phonemes <= model.tokens.unstressed_names and model.normaliser.is_english
        self._names = [unstressed(name) if is_arpabet(model.tokens.sounds) else name for name in model.tokens.names]
        self._guesser = english if self.is_english else self._learned(model)
        self.spellings = lru_cache(_KEPT_SPELLINGS)(self._spellings)

    @property
    def can_spell(self) -> bool:
        return self._guesser is not None

    def pronunciations(self, word: str, limit: int, margin: float) -> list[Pronunciation]:
        """Up to `limit` within `margin` (log10) of the best, each in its likeliest stress patterns."""
        guesses = self._guesser.guess(word, limit, margin) if self._guesser else []
        return list(dict.fromkeys(way for guess in guesses for way in self._tokens.stress_patterns(guess)))

    def _spellings(self, tokens: Sequence[int]) -> list[tuple[str, float]]:
        """Best first, each with its share of their probability. Sounds with no spelling are written as they are."""
        names = [self._names[token] for token in tokens]
        found = (self._guesser and self._guesser.spell(names)) or [("".join(names).lower(), 1.0)]
        odds = Counter(
            {text: share * (1 if self._lexicon.find(text) is None else _KNOWN_ODDS) for text, share in found}
        )
        return [(text, own / odds.total()) for text, own in odds.most_common()]

    def _learned(self, model: WordList) -> g2p.LetterToSound | None:
        step = len(model.lexicon) // _MOST_LEARNED_ENTRIES + 1
        entries = [
            (word.lower(), [self._names[token] for token in way if token != model.tokens.silence])
            for word, ways in zip(model.lexicon.words[::step], model.lexicon.pronunciations[::step], strict=True)
            for way in ways
            if " " not in word
        ]
        # A script with a sign for each syllable cannot be lined up with its sounds.
        aligned = [entry for entry in entries if len(entry[1]) <= 2 * len(entry[0])]
        if len(aligned) < max(0.8 * len(entries), _LEAST_LEARNED_ENTRIES):
            return None
        return g2p.LetterToSound(*g2p_training.train(aligned))
