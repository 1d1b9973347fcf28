"""What a correction teaches. Each lesson is a hotword: a word with the sounds that were heard, or a phrase."""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

from rapidfuzz.distance import Levenshtein

from phonebeam.core.corrections import PUNCTUATION, differences, with_text
from phonebeam.core.errors import HotwordError, PronunciationError
from phonebeam.core.hotword_entry import MAX_PRONUNCIATIONS, HotwordEntry, make_entry
from phonebeam.core.result import Result
from phonebeam.core.vocabulary import Pronunciation
from phonebeam.ctc.model import Model
from phonebeam.ctc.pronouncing import SpokenWord, pronounce

MAX_LESSONS = 2000  # the oldest go first

# log10. A corrected word becomes about as likely as one of `_USUAL_SCORE`.
_USUAL_SCORE = -2.8
_MOST_WORD_BONUS = 5.0
_LEAST_NEW_BONUS = 3.0  # in a small model, even a word that it lacks scores as a common one
_PHRASE_BONUSES = (1.0, 4.0)
_MARGIN = 0.5
_REPEAT_BONUS = 1.0
_MOST_BONUS = 8.0
_COMMON_SCORE = -4.5
_LONGEST_RUN = 4  # words; a longer change is not learned as a phrase
# Edits for each sound.
_SAME_SOUNDS = 0.2
_OTHER_SOUNDS = 0.5

Key = tuple[str, ...]


def _key_of(text: str, model: Model) -> Key:
    return tuple(model.normaliser(text)) or (text.casefold(),)


def after_correction(
    lessons: Sequence[HotwordEntry], result: Result, text: str, model: Model, lm_weight: float
) -> tuple[HotwordEntry, ...]:
    """The lessons once the user has said that `result` should have been `text`. The newest come last."""
    corrected = with_text(result, text)
    wrong, right = [word.text for word in result.words], _as_written(corrected, result, model)
    phrase_bonus = _phrase_bonus(result, corrected.text, lm_weight)
    kept = {_key_of(lesson.text, model): lesson for lesson in lessons}
    for first, end, instead in differences(wrong, right):
        for misleading in _keys_across(wrong, first, end, model):
            if misleading != _key_of(" ".join(instead), model):
                kept.pop(misleading, None)
    for first, end, instead in differences(wrong, right):
        for lesson in filter(_can_be_saved, _taught(result, first, end, instead, phrase_bonus, model)):
            key = _key_of(lesson.text, model)
            kept[key] = _strengthened(kept.pop(key), lesson) if key in kept else lesson
    return tuple(kept.values())[-MAX_LESSONS:]


def beside(hotwords: Sequence[HotwordEntry], lessons: Sequence[HotwordEntry], model: Model) -> list[HotwordEntry]:
    """Where both have the same words, the hotword counts."""
    taken = {_key_of(hotword.text, model) for hotword in hotwords} if lessons else set()
    return [*hotwords, *(lesson for lesson in lessons if _key_of(lesson.text, model) not in taken)]


def without(lessons: Sequence[HotwordEntry], text: str, model: Model) -> tuple[HotwordEntry, ...]:
    def spaced(words: str) -> str:
        return f" {' '.join(_key_of(words, model))} "

    return tuple(lesson for lesson in lessons if spaced(text) not in spaced(lesson.text))


def _as_written(corrected: Result, decoded: Result, model: Model) -> list[str]:
    """The words, with a capital that the user gave a name, but none that the display would give anyway."""
    unchanged, words = {word.text for word in decoded.words}, []
    typed = corrected.display.split()
    for word, own, before in zip(corrected.words, typed, [".", *typed], strict=False):
        known, own = model.lexicon.find(word.text), own.strip(PUNCTUATION) or own
        if word.text in unchanged:
            words.append(word.text)
        elif known is None:
            words.append(own)
        else:
            is_usual = before[-1] in ".?!" or own.lower() in model.capitals or own.split("'")[0] == "I"
            words.append(model.lexicon.words[known] if is_usual else own)
    return words


def _phrase_bonus(result: Result, text: str, lm_weight: float) -> float:
    """Enough that the same frames give the right sentence, if that was in the list."""
    gap = next((result.nbest[0].score - entry.score for entry in result.nbest if entry.text == text), 0.0)
    least, most = _PHRASE_BONUSES
    return round(min(max(gap / (lm_weight or 1) + _MARGIN, least), most), 1)


def _keys_across(words: list[str], first: int, end: int, model: Model) -> Iterator[Key]:
    """Of the words and phrases that could have led to this mistake."""
    for start in range(max(first - _LONGEST_RUN - 1, 0), end):
        for stop in range(max(start, first) + 1, min(start + _LONGEST_RUN + 2, len(words)) + 1):
            yield _key_of(" ".join(words[start:stop]), model)


def _can_be_saved(lesson: HotwordEntry) -> bool:
    try:
        return make_entry(lesson.text, lesson.bonus).text == lesson.text
    except HotwordError:
        return False


def _strengthened(old: HotwordEntry, new: HotwordEntry) -> HotwordEntry:
    ways = tuple(dict.fromkeys(new.pronunciations + old.pronunciations))[:MAX_PRONUNCIATIONS]
    bonus = min(max(old.bonus or 0, new.bonus or 0) + _REPEAT_BONUS, _MOST_BONUS)
    return HotwordEntry(new.text, bonus, ways)


def _taught(
    result: Result, first: int, end: int, instead: list[str], phrase_bonus: float, model: Model
) -> Iterator[HotwordEntry]:
    before, after = result.words[max(first - 1, 0) : first], result.words[end : end + 1]
    span = range(before[0].end if before else 0, after[0].start if after else result.frames)
    heard = [model.tokens.id_of(name) for name, frame in result.heard if frame in span and name in model.tokens.names]
    spoken = [_spoken(text, model) for text in instead]
    wanted = [_sounds(words, model) for words in spoken]
    if _is_rewording([word.text for word in result.words[first:end]], heard, list(chain(*wanted)), model):
        heard = []
    for text, words, sounds in zip(instead, spoken, _shared_out(heard, wanted), strict=True):
        if lesson := _word_lesson(text, words, sounds, model):
            yield lesson
    texts = [*(word.text for word in before), *instead, *(word.text for word in after)]
    phrase = " ".join(texts)
    if len(instead) <= _LONGEST_RUN and all(_spoken(one, model) for one in texts):
        if len(texts) > 1:
            yield HotwordEntry(phrase, phrase_bonus)
        elif instead and not _bonus_for(spoken[0], model):  # the whole sentence is one common word
            yield HotwordEntry(phrase, _REPEAT_BONUS)


def _word_lesson(text: str, words: list[SpokenWord], heard: list[int], model: Model) -> HotwordEntry | None:
    bonus, way = _bonus_for(words, model), model.tokens.pronunciation([model.tokens.names[token] for token in heard])
    known = [own for word in words for own in word.pronunciations]
    is_new = all(word.word_id is None for word in words)
    is_usable = 2 <= len(heard) <= 2 * len(text) + 2 and len(words) <= 1 and way not in known and not model.alphabet
    if bonus and is_usable and (is_new or not model.has_word_said(way)):
        ways: list[Pronunciation] = [way, *(known if is_new else ())][:MAX_PRONUNCIATIONS]
        return HotwordEntry(text, bonus, tuple(" ".join(model.tokens.spell(one)) for one in ways))
    return HotwordEntry(text, bonus) if bonus and words else None


def _bonus_for(words: list[SpokenWord], model: Model) -> float:
    """A common word gets none: it was the words around it that the model misjudged."""
    score = _score(words, model)
    bonus = round(min(_USUAL_SCORE - score, _MOST_WORD_BONUS), 1) if score < _COMMON_SCORE else 0.0
    return max(bonus, _LEAST_NEW_BONUS) if all(word.word_id is None for word in words) else bonus


def _score(words: list[SpokenWord], model: Model) -> float:
    ngram = model.ngram
    if ngram.is_empty:
        return _USUAL_SCORE - _MOST_WORD_BONUS
    scores = [ngram.missing_score if word.word_id is None else float(ngram.unigrams[word.word_id]) for word in words]
    return sum(scores or [ngram.missing_score])


def _is_rewording(old: list[str], heard: list[int], wanted: list[int], model: Model) -> bool:
    """Whether common words were heard right, and the user wrote something else: "Rex" for "my dog"."""
    spoken = [_spoken(text, model) for text in old]
    said = [token for words in spoken for token in _sounds(words, model)]
    were_common = all(_score(words, model) >= _COMMON_SCORE for words in spoken)
    were_heard = Levenshtein.normalized_distance(heard, said) <= _SAME_SOUNDS
    return (
        bool(wanted) and were_common and were_heard and Levenshtein.normalized_distance(heard, wanted) > _OTHER_SOUNDS
    )


def _shared_out(heard: list[int], wanted: list[list[int]]) -> list[list[int]]:
    """Each word's part of what was heard, by lining that up with the sounds that the words should have."""
    expected = list(chain(*wanted))
    places = [0] * (len(expected) + 1)
    for block in Levenshtein.opcodes(expected, heard):
        for step, place in enumerate(range(block.src_start, block.src_end)):
            places[place] = min(block.dest_start + step, block.dest_end)
    edges, count = [0], 0
    for sounds in wanted[:-1]:
        count += len(sounds)
        edges.append(places[count] if count < len(expected) else len(heard))
    return [heard[start:end] for start, end in pairwise([*edges, len(heard)])][: len(wanted)]


def _spoken(text: str, model: Model) -> list[SpokenWord]:
    try:
        return pronounce(text, model)
    except PronunciationError:
        return []


def _sounds(words: list[SpokenWord], model: Model) -> list[int]:
    return [token for word in words for token in word.pronunciations[0] if token != model.tokens.silence]
