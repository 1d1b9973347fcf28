"""A model and hotwords as flashlight-text's trie and LM."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from flashlight.lib.text import decoder as flashlight
from flashlight.lib.text.dictionary import Dictionary

from phonebeam.core.errors import ModelError
from phonebeam.ctc.model.hotwords import HotwordSet
from phonebeam.ctc.model.model import Model
from phonebeam.ngram.scorer import START_STATE, NgramScorer
from phonebeam.ngram.scoring import MISSING, SENTENCE_END
from phonebeam.ngram.word_model import WordModel
from phonebeam.vocabulary.tokens import Pronunciation

HOMOPHONE_LIMIT = 6  # compiled into flashlight-text
_BONUS_FOR_ANY_WORD = 3.0


class FlashlightLexicon(NamedTuple):
    trie: Any
    native_lm: Any  # None where scores are needed that flashlight's own KenLM cannot give
    lm_words: Sequence[int]
    bonuses: Mapping[int, float]
    dropped: tuple[int, ...]  # homophones beyond the limit
    notices: tuple[str, ...] = ()


def build_lexicon(model: Model) -> FlashlightLexicon:
    if model.tokens.silence is None:
        raise ModelError("The flashlight engine needs a token between words (SIL or |). The numba engine does not.")
    if not model.lexicon:
        raise ModelError("The flashlight engine needs a lexicon or an LM. The numba engine does not.")
    trie, dropped = _build_trie(model, {}, {})
    return FlashlightLexicon(trie, _native_lm(model), [*model.ngram.word_ids.tolist(), MISSING], {}, dropped)


def with_hotwords(lexicon: FlashlightLexicon, model: Model, hotwords: HotwordSet) -> FlashlightLexicon:
    """Share the lexicon's trie if it has every pronunciation. Otherwise build another: flashlight cannot add to it."""
    lm_words = hotwords.lm_words
    unigrams = dict(zip(lm_words, model.ngram.unigram_scores(list(lm_words.values())).tolist(), strict=True))
    # Nothing here checks that a hotword was heard, so a larger bonus would cut other words into pieces.
    sounds = {word: min(map(len, variants)) - 1 for word, variants in hotwords.pronunciations.items()}
    wanted = hotwords.word_bonuses.items()
    bonuses = {word: min(bonus, max(_BONUS_FOR_ANY_WORD, sounds[word]), -unigrams[word]) for word, bonus in wanted}
    notices = tuple(hotwords.notices)
    if any(bonuses[word] < bonus for word, bonus in wanted):
        notices = (
            f"The flashlight engine limits a bonus to the word's count of sounds (at least {_BONUS_FOR_ANY_WORD:g}), "
            "and to what lifts its unigram score to 0.",
        )
    trie = lexicon.trie
    known = model.lexicon.pronunciations
    if any(
        word >= len(known) or word in lexicon.dropped or len(variants) > len(known[word])
        for word, variants in hotwords.pronunciations.items()
    ):
        estimates = {word: unigrams[word] + bonuses[word] for word in bonuses}
        trie, _ = _build_trie(model, hotwords.pronunciations, estimates)
    new_lm_words = [lm_words[word] for word in hotwords.new_words.values()]
    return FlashlightLexicon(trie, None, [*lexicon.lm_words, *new_lm_words], bonuses, lexicon.dropped, notices)


def _build_trie(
    model: Model, extra: Mapping[int, tuple[Pronunciation, ...]], extra_estimates: Mapping[int, float]
) -> tuple[Any, tuple[int, ...]]:
    """The likeliest homophones of each pronunciation, and the words left out."""
    estimates = dict(enumerate(model.ngram.unigrams.tolist())) | dict(extra_estimates)
    homophones: dict[Pronunciation, list[int]] = defaultdict(list)
    for word, variants in {**dict(enumerate(model.lexicon.pronunciations)), **extra}.items():
        for tokens in variants:
            homophones[tokens].append(word)
    trie = flashlight.Trie(len(model.tokens), model.tokens.silence)
    dropped: list[int] = []
    for tokens, words in homophones.items():
        words.sort(key=estimates.__getitem__, reverse=True)
        for word in words[:HOMOPHONE_LIMIT]:
            trie.insert(tokens, word, estimates[word])
        dropped += words[HOMOPHONE_LIMIT:]
    trie.smear(flashlight.SmearingMode.MAX)
    return trie, tuple(dropped)


def _native_lm(model: Model) -> Any:
    file, *others = model.ngram.files
    if others or MISSING in model.ngram.word_ids:
        return None
    _, spellings = file.match(model.lexicon.words)
    # "US" and "us" share a word of the LM. flashlight refuses a repeated entry, but reads each only up to a NUL.
    entries = [f"{spelling}\0{word}" for word, spelling in enumerate(spellings)]
    try:
        from flashlight.lib.text.decoder.kenlm import KenLM

        return KenLM(str(file.path), Dictionary(entries))
    except (ImportError, RuntimeError):
        # Some of its wheels lack KenLM, which also reads fewer kinds of ARPA than we do.
        return None


class PythonLM(flashlight.LM):  # type: ignore[misc]
    """Our n-gram with its missing-word score and hotword bonuses, for one utterance."""

    def __init__(self, ngram: WordModel, lexicon: FlashlightLexicon) -> None:
        super().__init__()
        self._ngram = NgramScorer(ngram)
        self._lexicon = lexicon
        self._states: dict[Any, int] = {}

    def start(self, start_with_nothing: bool) -> Any:
        state = flashlight.LMState()
        self._states = {state: START_STATE}
        return state

    def score(self, state: Any, word: int) -> tuple[Any, float]:
        following = state.child(word)
        [score], [self._states[following]] = self._ngram.score([self._states[state]], [self._lexicon.lm_words[word]])
        return following, score + self._lexicon.bonuses.get(word, 0.0)

    def finish(self, state: Any) -> tuple[Any, float]:
        [score], _ = self._ngram.score([self._states[state]], [SENTENCE_END])
        return state.child(-1), score
