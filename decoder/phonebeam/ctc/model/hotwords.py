"""Tie hotwords to a model: word ids, pronunciations and bonuses."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.core.errors import HotwordError
from phonebeam.core.hotword_entry import HotwordEntry
from phonebeam.ctc.model.hotword_pronouncer import HotwordPronouncer, SpokenForm
from phonebeam.ctc.model.model import Model
from phonebeam.ctc.model.units import Runs
from phonebeam.decoding.hotwords import Hotword
from phonebeam.ngram.scoring import MISSING
from phonebeam.vocabulary.tokens import Pronunciation

COMMON_SCORE = -4.5  # log10; the n-gram knows such a word's contexts well, and it stays in the beam unaided

_CACHED_SETS = 8
_MAX_NOTICES = 3


class Phrase(NamedTuple):
    """One or more word ids. Each piece of the user's spelling stands for a count of them."""

    words: tuple[int, ...]
    bonus: float
    pieces: tuple[tuple[str, int], ...]


@dataclass
class HotwordSet:
    """Word ids count the lexicon's words, the unknown word, and then `new_words`. Decoders share it once it is made."""

    hotwords: list[Hotword] = field(default_factory=list)
    # The hotwords and their other forms: those of one word by its id, and then the others.
    word_bonuses: dict[int, float] = field(default_factory=dict)
    word_texts: dict[int, str] = field(default_factory=dict)
    long_phrases: list[Phrase] = field(default_factory=list)
    new_words: dict[str, int] = field(default_factory=dict)
    pronunciations: dict[int, tuple[Pronunciation, ...]] = field(default_factory=dict)
    lm_words: dict[int, int] = field(default_factory=dict)  # the n-gram's ids, in the order of `pronunciations`
    units: Runs = field(default_factory=lambda: Runs.of([]))  # of every pronunciation, in that order too
    notices: list[str] = field(default_factory=list)

    @cached_property
    def variant_counts(self) -> NDArray[np.int64]:
        """How many of `units` each word of `pronunciations` has."""
        return np.fromiter(map(len, self.pronunciations.values()), np.int64)

    @cached_property
    def phrases(self) -> list[Phrase]:
        """All of them, of one word or more."""
        words = (Phrase((word,), bonus, ((self.word_texts[word], 1),)) for word, bonus in self.word_bonuses.items())
        return [*words, *self.long_phrases]


def resolve(entries: Iterable[HotwordEntry], model: Model, default_bonus: float) -> HotwordSet:
    return model.shared(_latest_sets)(tuple(entries), default_bonus)


def _latest_sets(model: Model) -> Callable[[tuple[HotwordEntry, ...], float], HotwordSet]:
    return lru_cache(_CACHED_SETS)(partial(_new_set, model))


def _new_set(model: Model, entries: tuple[HotwordEntry, ...], default_bonus: float) -> HotwordSet:
    """This runs whenever a list changes, so it only gathers what the model remembers of each hotword."""
    builder = _Builder(len(model.lexicon) + 1)
    resolved = builder.resolved
    pronounce = model.shared(HotwordPronouncer).pronounce
    with_other_forms = []
    for entry in entries:
        if entry.is_only_sentence:
            continue
        pronounced = pronounce(entry, default_bonus)
        hotword, form, other_forms, notices = pronounced
        if earlier := builder.add(form, hotword):
            if earlier.entry[:3] == entry[:3]:
                continue
            raise HotwordError(f"{entry.location}{entry.text!r} repeats {earlier.text!r}. Keep one of them.")
        resolved.hotwords.append(hotword)
        if notices:
            resolved.notices += notices
        if other_forms:
            with_other_forms.append(pronounced)
    for hotword, _, other_forms, _ in with_other_forms:
        for form in other_forms:
            builder.add(form, hotword)
    del resolved.notices[_MAX_NOTICES:]
    resolved.lm_words = _lm_words(resolved, model)
    resolved.units = model.units.of_runs(Runs.joined(builder.packed.values()))
    return resolved


class _Builder:
    def __init__(self, first_new_word: int) -> None:
        self.resolved = HotwordSet()
        self.packed: dict[int, bytes] = {}  # `resolved.pronunciations`
        self._first_new_word = first_new_word
        self._owners: dict[tuple[int, ...], Hotword] = {}

    def add(self, form: SpokenForm, hotword: Hotword) -> Hotword | None:
        """Add the form's pronunciations, and its bonus unless an earlier hotword has its words. Returns that one."""
        resolved = self.resolved
        ids: tuple[int, ...] = ()
        for text, word_id, pronunciations, packed in form.words:
            if word_id is None:
                word_id = resolved.new_words.setdefault(text, self._first_new_word + len(resolved.new_words))
            ids += (word_id,)
            if word_id in resolved.pronunciations:
                self._add_variants(word_id, pronunciations)
            else:
                resolved.pronunciations[word_id] = pronunciations
                self.packed[word_id] = packed
        if ids in self._owners:
            return self._owners[ids]
        self._owners[ids] = hotword
        if len(ids) > 1:
            resolved.long_phrases.append(Phrase(ids, hotword.bonus, form.pieces))
        else:
            resolved.word_bonuses[ids[0]] = hotword.bonus
            resolved.word_texts[ids[0]] = form.pieces[0][0]
        return None

    def _add_variants(self, word_id: int, pronunciations: tuple[Pronunciation, ...]) -> None:
        known = self.resolved.pronunciations[word_id]
        if pronunciations != known:
            known = tuple(dict.fromkeys(known + pronunciations))
            self.resolved.pronunciations[word_id] = known
            self.packed[word_id] = Runs.packed(known)


def _lm_words(resolved: HotwordSet, model: Model) -> dict[int, int]:
    added = model.ngram.add_words(list(resolved.new_words))
    by_word = np.concatenate([model.ngram.word_ids, [MISSING, *added]], dtype=np.int32)
    words = list(resolved.pronunciations)
    return dict(zip(words, by_word[words].tolist(), strict=True))
