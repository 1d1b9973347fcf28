"""One list of sentences from both decoders' hypotheses, each scored under both models.

The transducer's best sentence is the base. Every way in which another hypothesis of either decoder differs from it is
an edit. The list holds the best combinations of those edits, so that one decoder may be right about one word and the
other about the next.
"""

import math
import re
from collections.abc import Iterable, Sequence
from functools import cached_property

from torch import Tensor

from phonebeam.audio.pooling.edits import is_other_reading, towards_hotwords, with_parts
from phonebeam.audio.pooling.phoneme_scores import PhonemeScorer
from phonebeam.audio.pooling.transducer_scores import TransducerScorer
from phonebeam.audio.pooling.written_words import written_words
from phonebeam.core.result import Hypothesis, Result, ScoreParts, ranking
from phonebeam.ctc.second_pass import FirstPass
from phonebeam.text.edits import Edit, Words, edited, edits_towards
from phonebeam.text.english_words import count_negations
from phonebeam.text.normalising import spoken_words
from phonebeam.transducer.model import Transducer

_PHONEME_HYPOTHESES = 30
_EDITS = 20
# The transducer's scores take time, so it gives them only for edits that could win.
_SCORED_EDITS = 8
_USUAL_LOSS = 6.0  # assumed until then, for an edit that it did not list
_HOPELESS = -40.0
_MIN_KNOWN_SHARE = 0.6  # of the words of an English sentence
_COMBINATIONS = 16
_EXACT_MISMATCH = 1.0
_MAX_ACOUSTIC_LOSS = 40.0  # the head is sure even of its mistakes, but not by this much
_ACRONYM = re.compile(r"\b[A-Z]{2,}\b")
_NAME = re.compile(r"(?<=\w )[A-Z][A-Za-z']*")


# The two models' scores replace the search's acoustic one. Its other parts stay, so the options keep their meaning.
PHONEME_WEIGHT = 0.5
TRANSDUCER_WEIGHT = 6.5
NEW_WORD_SCORE = -8.0  # the transducer is too ready to spell words of its own
# The most that one edit can lower the transducer's log-probability. It cannot know how a hotword is spelled.
MAX_LOSS = 12.0
MAX_HOTWORD_LOSS = 1.0
# A rare word in a hotword's position is likely the transducer's try at it. Then it gains this share of the bonus.
RARE_BONUS_SHARE = 0.3


class Pool:
    """One utterance's sentences. `transduced` is the transducer's result for the encoder's `states`."""

    def __init__(self, first_pass: FirstPass, model: Transducer, states: Tensor, transduced: Result) -> None:
        self._first_pass = first_pass
        self._written, self._base = written_words(transduced.words)
        forms = " - ".join(hypothesis.text for hypothesis in transduced.nbest)
        texts = [hypothesis.text for hypothesis in first_pass.searched.hypotheses[:_PHONEME_HYPOTHESES]]
        self.phonemes = PhonemeScorer(first_pass, _ACRONYM.findall(" ".join([forms, *texts])))
        best = transduced.nbest[0].parts.acoustic
        self._transduced = {tuple(spoken_words(entry.text)): entry.parts.acoustic - best for entry in transduced.nbest}
        self._new_words = {word for words in self._transduced for word in words if not self.phonemes.is_known(word)}
        self._heard = list(map(self.phonemes.words_of, texts))
        self._hotwords = {word for hotword in self.phonemes.hotwords for word in hotword}
        self._heard_hotwords = self._hotwords.intersection(self._heard[0])
        cased = {**first_pass.engine.model.capitals, **{name.lower(): name for name in _NAME.findall(forms)}}
        self._transducer = TransducerScorer(model, states, self._written, self._base, cased)

    def is_usable(self) -> bool:
        """Whether the transducer wrote English that the phonemes' frames can hold, and that the user allows."""
        if not self._base or not self._heard[0] or not self.phonemes.can_read(self._base + self._heard[0]):
            return False
        if sum(map(self.phonemes.is_known, self._base)) < _MIN_KNOWN_SHARE * len(self._base):
            return False
        if self.phonemes.has_suppressed(self._base):
            return False
        return self.phonemes.parts([self._base])[0].acoustic > -math.inf

    def _edit_scores(self) -> dict[Edit, float]:
        """The edits that are worth trying, each with the change in the transducer's log-probability."""
        listed: dict[Edit, float] = {}  # by the transducer's own list, which misses some of a rival's alignments
        for words, change in self._transduced.items():
            for edit in edits_towards(self._base, words):
                listed.setdefault(edit, change)
        runs = dict.fromkeys(edit for words in self._heard if words for edit in edits_towards(self._base, words))
        heard = (part for edit in runs for part in with_parts(edit, self._hotwords))
        edits = self._usable([*listed, *heard, *towards_hotwords(self._base, self.phonemes.hotwords)])
        readings = [edit for edit in edits if is_other_reading(edit, self._base, self._written)]
        hopes = {edit: self._gain(edit, listed.get(edit, -_USUAL_LOSS)) for edit in edits if edit not in readings}
        ranked = sorted(hopes, key=lambda edit: -hopes[edit])[:_EDITS]
        close = [edit for edit in ranked[:_SCORED_EDITS] if hopes[edit] > _HOPELESS]
        changes = {edit: listed.get(edit, -MAX_LOSS) for edit in ranked}
        for edit, change in zip(close, self._transducer.changes(close), strict=True):
            changes[edit] = max(change, changes[edit])
        return changes | dict.fromkeys(readings, 0.0)

    def sentences(self) -> list[tuple[Hypothesis, Words]]:
        """The list, best first, with each hypothesis's spoken words."""
        changes = {edit: self._limited(edit, change) for edit, change in self._edit_scores().items()}
        required = self._clear_edits()
        changes = {edit: change for edit, change in changes.items() if not any(map(edit.overlaps, required))}
        changes |= dict.fromkeys(required, 0.0)
        options = [edit for edit in changes if edit not in required]
        by_words: dict[Words, float] = {}
        for edits in self._combinations(options, changes):
            chosen = (*required, *edits)
            by_words.setdefault(edited(self._base, chosen), sum(changes[edit] for edit in chosen))
        by_words.pop((), None)
        self.phonemes.parts(list(by_words))  # all at once, which is quicker
        pairs = []
        for words, change in by_words.items():
            parts = self._parts(words, change)
            if parts.acoustic > -math.inf:
                pairs.append((Hypothesis(self.phonemes.text(words), sum(parts), parts), words))
        order = ranking([hypothesis for hypothesis, _ in pairs])
        return [pairs[index] for index in order[: self._first_pass.engine.options.n_best]]

    def _combinations(self, edits: Sequence[Edit], changes: dict[Edit, float]) -> list[tuple[Edit, ...]]:
        """The best sets of edits, as if their gains added up; then each edit in the best set, as a rival."""
        gains = {edit: self._gain(edit, changes[edit]) for edit in edits}
        beam: list[tuple[Edit, ...]] = [()]
        for edit in sorted(edits, key=lambda edit: -gains[edit]):
            beam += [(*chosen, edit) for chosen in beam if not any(map(edit.overlaps, chosen))]
            beam.sort(key=lambda chosen: -sum(map(gains.__getitem__, chosen)))
            del beam[_COMBINATIONS:]
        rivals = [(*(other for other in beam[0] if not edit.overlaps(other)), edit) for edit in edits]
        return [*beam, *rivals, ()]

    def _usable(self, edits: Iterable[Edit]) -> list[Edit]:
        """Those that change something, and whose words the sounds allow."""
        changing = (edit for edit in dict.fromkeys(edits) if edit.words != self._base[edit.first : edit.end])
        readable = [edit for edit in changing if self.phonemes.can_read(edit.words)]
        base, *parts = self.phonemes.parts([self._base, *(edited(self._base, [edit]) for edit in readable)])
        pairs = zip(readable, parts, strict=True)
        return [edit for edit, new in pairs if base.acoustic - new.acoustic < self._max_acoustic_loss(edit)]

    def _clear_edits(self) -> list[Edit]:
        """The edits that restore words whose sounds were exact, and far from those of the transducer's words."""
        required = []
        for edit in edits_towards(self._base, self._heard[0]):
            words = edited(self._base, [edit])
            base, parts = self.phonemes.parts([self._base, words])
            if parts.acoustic - base.acoustic > self._max_acoustic_loss(edit):
                mismatches = self.phonemes.mismatches(words)[edit.first : edit.first + len(edit.words)]
                if max(mismatches, default=0.0) < _EXACT_MISMATCH:
                    required.append(edit)
        return required

    def _max_acoustic_loss(self, edit: Edit) -> float:
        """How much worse one side of an edit may fit the frames. Clear sounds decide negations and hotwords."""
        old_words = self._base[edit.first : edit.end]
        if count_negations(" ".join(edit.words)) != count_negations(" ".join(old_words)):
            return self._first_pass.engine.options.clear_mismatch
        if self._added_bonus(edit) > 0 and all(self._is_exact[edit.first : edit.end]):
            return self._first_pass.engine.options.clear_mismatch
        return _MAX_ACOUSTIC_LOSS

    def _limited(self, edit: Edit, change: float) -> float:
        """The change in the transducer's score that counts. It has no say against a hotword that the search chose."""
        bonus = self._added_bonus(edit)
        if bonus <= 0:
            return max(change, -MAX_LOSS)
        if any(map(self.phonemes.is_rare, self._base[edit.first : edit.end])):
            return max(change, RARE_BONUS_SHARE * bonus)
        if self._heard_hotwords.intersection(edit.words):
            return max(change, 0.0)
        return max(change, -MAX_HOTWORD_LOSS)

    def _added_bonus(self, edit: Edit) -> float:
        base, parts = self.phonemes.parts([self._base, edited(self._base, [edit])])
        return parts.hotwords - base.hotwords

    @cached_property
    def _is_exact(self) -> list[bool]:
        """For each word of the base, whether the lexicon has it and the frames have exactly its sounds."""
        pairs = zip(self._base, self.phonemes.mismatches(self._base), strict=True)
        return [self.phonemes.is_known(word) and mismatch < _EXACT_MISMATCH for word, mismatch in pairs]

    def _gain(self, edit: Edit, change: float) -> float:
        """What the edit alone adds to the base's score, given the change in the transducer's."""
        return sum(self._parts(edited(self._base, [edit]), self._limited(edit, change))) - self._base_score

    @cached_property
    def _base_score(self) -> float:
        return sum(self._parts(self._base, 0.0))

    def _parts(self, words: Words, change: float) -> ScoreParts:
        [parts] = self.phonemes.parts([words])
        acoustic = PHONEME_WEIGHT * (parts.acoustic + self._first_pass.offset) + TRANSDUCER_WEIGHT * change
        return parts._replace(acoustic=acoustic, unknown=NEW_WORD_SCORE * sum(map(self._new_words.__contains__, words)))
