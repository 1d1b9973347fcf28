"""Parakeet's own decoder as the second pass of the phoneme search."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor

from phonebeam.audio.pooling.confidence import words_with_confidence
from phonebeam.audio.pooling.pool import Pool
from phonebeam.core.result import Hypothesis, Word
from phonebeam.ctc.engines.protocols import Engine
from phonebeam.ctc.second_pass import FirstPass, Revision
from phonebeam.decoding.conversation import Conversation
from phonebeam.text.english_words import SPELLING_CUES
from phonebeam.text.normalising import spoken_words
from phonebeam.transducer.decoder import TransducerDecoder
from phonebeam.transducer.parakeet import load_english_decoder


def load_transducer_decoder(name: str) -> TransducerDecoder:
    """A Parakeet model's decoder, with all that a first sentence would wait for."""
    decoder = TransducerDecoder.load(load_english_decoder(name), beam_size=8, beam_threshold=12.0, n_best=8)
    silence = torch.zeros(1, decoder.model.encoder_size or 0)
    decoder.decode(silence)
    decoder.model.pieces.encode(spoken_words("1"))
    return decoder


class TransducerPass:
    """One stream's `SecondPass`. Set `states` to an utterance's encoder states before its search finishes."""

    def __init__(self, decoder: TransducerDecoder) -> None:
        self._decoder = decoder
        self.states: Tensor = torch.zeros(0)

    def suits(self, engine: Engine) -> bool:
        """The transducer writes any English word, so it must keep out where the user has chosen the words."""
        options = engine.options
        if options.closed_vocabulary or options.greedy or options.spell_aloud:
            return False
        return engine.model.has_bundled_lexicon

    def revision(self, first_pass: FirstPass, conversation: Conversation) -> Revision:
        heard = first_pass.searched.hypotheses
        states = self.states
        self.states = torch.zeros(0)
        # The transducer invents words in noise, so it is asked only once the phonemes have some.
        if not heard[0].text or not len(states):
            return Revision()
        transduced = self._decoder.decode(states)
        heard_by = (("phonemes", heard[0].text), ("transducer", transduced.text))
        if not transduced.text or _is_spelled_aloud(first_pass):
            return Revision(heard_by=heard_by)
        pool = Pool(first_pass, self._decoder.model, states, transduced)
        sentences = pool.sentences() if pool.is_usable() else []
        if not sentences:
            return Revision(heard_by=heard_by)

        def words_of(index: int, final: Sequence[Hypothesis]) -> tuple[Word, ...]:
            return words_with_confidence(pool.phonemes.evidence(sentences[index][1]), final, heard)

        prunes = first_pass.engine.options.llm_search
        decision = conversation.decide([hypothesis for hypothesis, _ in sentences], words_of, prunes)
        chosen = spoken_words(decision.ranked.hypotheses[0].text)
        forms = (hypothesis.text for hypothesis in transduced.nbest if spoken_words(hypothesis.text) == chosen)
        return Revision(decision, next(forms, transduced.text), heard_by)


def _is_spelled_aloud(first_pass: FirstPass) -> bool:
    """Whether the search joined letters into a word after a cue such as "spelled"."""
    words = first_pass.searched.words_of(0)
    return any(cue.text in SPELLING_CUES and word.spelling is not None for cue, word in pairwise(words))
