"""How English a text's words are, by the bundled n-gram."""

import itertools
from collections.abc import Callable, Collection, Sequence

from phonebeam.core.errors import TextError
from phonebeam.io.model_folder import bundled_lm
from phonebeam.ngram.scoring import MISSING
from phonebeam.ngram.word_model import WordModel
from phonebeam.training.estimators import Text
from phonebeam.vocabulary.lexicon import Lexicon

_SAMPLED_SENTENCES = 5000  # of each text
_MIN_SENTENCE_WORDS = 3  # a shorter line may be a name
_MIN_FOREIGN_WORDS = 6
_COMMON_SCORE = -4.0  # log10; about a thousand English words score more
# English has about four common words in five. Other languages share only a few, such as "no", "me" and "was".
_MAX_COMMON_SHARE = 0.4
_MIN_UNKNOWN_SHARE = 0.2
_SHORT_WORD = 3  # letters
_MIN_SHORT_SHARE = 0.1
_REFUSED_SHARE = 0.5
_REPORTED_SHARE = 0.05
_EXAMPLE_WORDS = 8
_REMEDY = "For another language, name it (--language), or give its own tokens and lexicon (--tokens and --lexicon)."


def english_words(words: Collection[str], min_score: float) -> set[str]:
    """Return those of the words whose log10 probability in English is at least `min_score`."""
    ngram = WordModel.load(bundled_lm(), [])
    ids = ngram.add_words(list(words))
    scored = zip(words, ids, ngram.unigram_scores(ids), strict=True)
    return {word for word, word_id, score in scored if word_id != MISSING and score >= min_score}


def check_english(texts: Sequence[Text], lexicon: Lexicon, tell: Callable[[str], None]) -> None:
    """Refuse texts that are mostly not English, and report a smaller part that is not."""
    lines = (line for text in texts for line in itertools.islice(text.sentences(), _SAMPLED_SENTENCES))
    sentences = [line.split() for line in lines]
    common = english_words({word for sentence in sentences for word in sentence}, _COMMON_SCORE)
    uncommon = [
        sentence
        for sentence in sentences
        if len(sentence) >= _MIN_SENTENCE_WORDS
        and sum(word in common for word in sentence) <= _MAX_COMMON_SHARE * len(sentence)
    ]
    suspects = [word for sentence in uncommon for word in sentence]
    unknown = {word for word in set(suspects) if lexicon.find(word) is None}
    # A lexicon that has these words is of their language, or they are English terms.
    is_unknown = sum(word in unknown for word in suspects) >= _MIN_UNKNOWN_SHARE * len(suspects)
    # Any language has short words, and a list of names or medicines has hardly any.
    is_prose = sum(len(word) <= _SHORT_WORD for word in suspects) >= _MIN_SHORT_SHARE * len(suspects)
    share = len(suspects) / sum(map(len, sentences))
    if len(suspects) < _MIN_FOREIGN_WORDS or not (is_unknown and is_prose) or share < _REPORTED_SHARE:
        return
    example = " ".join(max(uncommon, key=lambda sentence: len(unknown.intersection(sentence)))[:_EXAMPLE_WORDS])
    finding = f'{share:.0%} of the text does not look like English, such as "{example}", but the lexicon is English'
    if share > _REFUSED_SHARE:
        raise TextError(f"{finding}. {_REMEDY} If the text is a list of names, put each on a line of its own.")
    tell(f"{finding}. That part gets English sounds and numbers. {_REMEDY}")
