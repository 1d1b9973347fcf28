"""Between a model's tokens and writing, for words that its lexicon lacks."""

from collections.abc import Sequence

from phonebeam.ctc.model import g2p, g2p_training
from phonebeam.vocabulary.arpabet import is_arpabet, unstressed
from phonebeam.vocabulary.lexicon import WordList
from phonebeam.vocabulary.tokens import Pronunciation

_MAX_TRAINING_ENTRIES = 40_000  # more would only slow the start
_MIN_TRAINING_ENTRIES = 20
_KNOWN_ODDS = 5.0  # a spelling that is a word of the lexicon is often that word, said another way


class Respeller:
    """English sounds use the bundled guesser. For any others, one is learned from the model's own lexicon."""

    def __init__(self, model: WordList) -> None:
        self._tokens = model.tokens
        self._lexicon = model.lexicon
        english = g2p.english()
        self.is_english = english.phonemes <= model.tokens.unstressed_names and model.normaliser.is_english
        self._names = model.tokens.names
        if is_arpabet(model.tokens.sounds):
            self._names = tuple(map(unstressed, self._names))
        self._guesser = english if self.is_english else self._train_guesser(model)

    @property
    def can_spell(self) -> bool:
        return self._guesser is not None

    def pronunciations(self, word: str, limit: int, margin: float) -> list[Pronunciation]:
        """Up to `limit` within `margin` (log10) of the best, each in its likeliest stress patterns."""
        if self._guesser is None:
            return []
        guesses = self._guesser.guess(word, limit, margin)
        return list(dict.fromkeys(variant for guess in guesses for variant in self._tokens.stress_patterns(guess)))

    def spellings(self, tokens: Sequence[int]) -> dict[str, float]:
        """Each spelling with its share of their probability. Sounds with no spelling are written as they are."""
        names = [self._names[token] for token in tokens]
        candidates = (self._guesser and self._guesser.spell(names)) or [("".join(names).lower(), 1.0)]
        odds = dict(candidates)
        for text in odds:
            if self._lexicon.find(text) is not None:
                odds[text] *= _KNOWN_ODDS
        total = sum(odds.values())
        return {text: odds[text] / total for text in odds}

    def _train_guesser(self, model: WordList) -> g2p.LetterToSound | None:
        step = len(model.lexicon) // _MAX_TRAINING_ENTRIES + 1
        entries = [
            (word.lower(), [self._names[token] for token in variant if token != model.tokens.silence])
            for word, variants in zip(model.lexicon.words[::step], model.lexicon.pronunciations[::step], strict=True)
            for variant in variants
            if " " not in word
        ]
        # A script with a sign for each syllable cannot be lined up with its sounds.
        aligned = [entry for entry in entries if len(entry[1]) <= 2 * len(entry[0])]
        if len(aligned) < max(0.8 * len(entries), _MIN_TRAINING_ENTRIES):
            return None
        return g2p.LetterToSound(*g2p_training.train(aligned))
