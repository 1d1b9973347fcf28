"""Reranking a session's n-best lists with an LLM."""

import math
import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from phonebeam.core.concurrency import BackgroundThread
from phonebeam.core.result import Hypothesis, Rescoring, ranking
from phonebeam.llm.prefix_tree import PrefixTree
from phonebeam.llm.pruning import rescore_pruned
from phonebeam.options.ctc import LlmOptions
from phonebeam.text.display import SentenceStyle
from phonebeam.text.sentences import shared_length

if TYPE_CHECKING:
    from phonebeam.llm.language_model import LanguageModel

_SCORED_WORDS = 150  # beyond this, a beginning that all hypotheses share is left out
_OWN_ENDING = re.compile(r"(?<=[^\s.?!])[.?!]+$")  # from a model that punctuates


class Prompt(NamedTuple):
    """What the LLM reads before a sentence."""

    context: str
    earlier: Sequence[str]


class Reranked(NamedTuple):
    hypotheses: Sequence[Hypothesis]
    notices: tuple[str, ...]
    context: str | None = None  # as far as it fitted


class Rescorer:
    """One session's use of the LLM. Its tree of cached prefixes is touched by one thread at a time."""

    def __init__(self, llm: "LanguageModel", options: LlmOptions, style: SentenceStyle) -> None:
        self._llm, self._options, self.style = llm, options, style
        self.background = BackgroundThread("phonebeam-llm")
        self._tree, self._process = PrefixTree(), os.getpid()

    def finish(self, hypotheses: Sequence[Hypothesis], prompt: Prompt, prunes: bool = False) -> Reranked:
        """The final ranking. If the LLM fails, the search's list comes back with a notice."""
        self.background.wait()
        try:
            if not hypotheses or not hypotheses[0].text:
                return Reranked(hypotheses, ())
            return self.rank(hypotheses, self.contenders(hypotheses), prompt, prunes)
        finally:
            self.end_utterance()

    def end_utterance(self) -> None:
        self._tree = PrefixTree()

    def close(self) -> None:
        self.background.close()

    def contenders(self, hypotheses: Sequence[Hypothesis]) -> list[Hypothesis]:
        # The empty sentence would win on shortness alone, and the LLM must never silence the user.
        least = hypotheses[0].score - self._options.llm_threshold
        return [entry for entry in hypotheses if entry.score >= least and entry.text]

    def rank(
        self,
        hypotheses: Sequence[Hypothesis],
        contenders: Sequence[Hypothesis],
        prompt: Prompt,
        prunes: bool = False,
        is_open: bool = False,
    ) -> Reranked:
        """Score the contenders, or if `is_thrifty` those of them that could win. An open sentence gets no ending."""
        if self._process != os.getpid():  # the fork may have come in the middle of a job
            self._tree, self._process = PrefixTree(), os.getpid()
        ranks = {entry.text: rank for rank, entry in enumerate(hypotheses, 1)}
        written = [self.written(entry.text) for entry in contenders]
        beginning, endings = _split_shared_beginning(written)

        def scored(places: Sequence[int]) -> dict[int, Hypothesis]:
            texts, found = [endings[place] for place in places], {}
            for place, judgement in zip(
                places, self._llm.judge(tokens, texts, self._options.llm_batch_size, self._tree, is_open), strict=True
            ):
                if not math.isfinite(judgement.score):
                    raise FloatingPointError("its scores are not finite; try llm_dtype float32")
                entry = contenders[place]
                term = self._options.llm_term(judgement.score, judgement.tokens, entry.parts.ngram)
                display = written[place] + judgement.ending
                details = Rescoring(display, entry.score, judgement.score, judgement.tokens, ranks[entry.text], 0)
                found[place] = Hypothesis(entry.text, entry.score + term, entry.parts._replace(llm=term), details)
            return found

        try:
            earlier = [*prompt.earlier, *beginning]
            tokens, was_cut = self._llm.prompt(prompt.context, earlier, self._options.llm_context_tokens)
            skips = prunes and self._options.llm_threshold < math.inf
            entries = rescore_pruned(contenders, scored) if skips else list(scored(range(len(contenders))).values())
        except Exception as error:  # whatever went wrong, the user keeps their sentence
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
            return Reranked(hypotheses, (f"The LLM failed, so this is the n-gram's result ({cause}).",))
        notices = ("The context is longer than llm_context_tokens, so only its end was used.",) if was_cut else ()
        return Reranked(in_order(entries), notices, self._llm.text_of(tokens))

    def written(self, text: str) -> str:
        """As the LLM reads it, without an ending."""
        return self.style.cased(_OWN_ENDING.sub("", text))


def index_before_rescoring(hypothesis: Hypothesis) -> int:
    """For the first of a final list: its index in the search's list."""
    return hypothesis.rescoring.rank_before - 1 if hypothesis.rescoring else 0


def in_order(entries: Sequence[Hypothesis]) -> list[Hypothesis]:
    """Rescored hypotheses, best first, each with its `rank_after`."""
    ordered = (entries[place] for place in ranking(entries))
    return [
        entry._replace(rescoring=entry.rescoring and entry.rescoring._replace(rank_after=rank))
        for rank, entry in enumerate(ordered, 1)
    ]


def _split_shared_beginning(texts: list[str]) -> tuple[list[str], list[str]]:
    """Of a very long utterance: the beginning to treat as context, if any, and what is left of each text."""
    sentences = [text.split() for text in texts]
    # Cutting in steps keeps the cache useful while the utterance grows.
    cut = (max(map(len, sentences)) - _SCORED_WORDS // 2) // (_SCORED_WORDS // 2) * (_SCORED_WORDS // 2)
    if cut <= 0:
        return [], texts
    cut = min(cut, *(min(shared_length(sentences[0], words), len(words) - 1) for words in sentences))
    return [" ".join(sentences[0][:cut])], [" ".join(words[cut:]) for words in sentences]
