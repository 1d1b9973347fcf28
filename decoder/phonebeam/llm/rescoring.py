"""Reranking a session's n-best lists with an LLM."""

import math
import os
import re
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from phonebeam.core.concurrency import BackgroundThread
from phonebeam.core.result import Hypothesis, Rescoring, ranking
from phonebeam.llm.clear_words import with_clear_words_kept
from phonebeam.llm.prefix_tree import PrefixTree
from phonebeam.llm.pruning import rescore_pruned
from phonebeam.llm.sentence_score import Query, SentenceScore
from phonebeam.options.ctc import LlmOptions
from phonebeam.text.display import SentenceStyle
from phonebeam.text.sentences import shared_length

if TYPE_CHECKING:
    from phonebeam.llm.language_model import LanguageModel

_SCORED_WORDS = 150  # beyond this, a beginning that all hypotheses share is left out
_CONTEXT_CUT = "The context is longer than llm_context_tokens, so only its end was used."
_FINAL_PUNCTUATION = re.compile(r"(?<=[^\s.?!])[.?!]+$")  # from a model that punctuates


class Prompt(NamedTuple):
    """What the LLM reads before a sentence."""

    context: str
    earlier: Sequence[str]


class Reranked(NamedTuple):
    hypotheses: Sequence[Hypothesis]
    notices: tuple[str, ...]
    context: str | None = None  # the part of the prompt that fitted


class Rescorer:
    """One session's use of the LLM. Its tree of cached prefixes is touched by one thread at a time."""

    def __init__(self, llm: "LanguageModel", options: LlmOptions, style: SentenceStyle) -> None:
        self._llm = llm
        self._options = options
        self.style = style
        self.background = BackgroundThread("phonebeam-llm")
        self._tree = PrefixTree()
        self._bare_tree = PrefixTree()  # for sentences without their context
        self._process = os.getpid()

    def finish(self, hypotheses: Sequence[Hypothesis], prompt: Prompt, prunes: bool = False) -> Reranked:
        """The final ranking. If the LLM fails, the search's list comes back with a notice."""
        self.background.wait()
        try:
            if not hypotheses or not hypotheses[0].text:
                return Reranked(hypotheses, ())
            return self.rank(hypotheses, self.candidates(hypotheses), prompt, prunes, is_final=True)
        finally:
            self.end_utterance()

    def end_utterance(self) -> None:
        self._tree = PrefixTree()
        self._bare_tree = PrefixTree()

    def close(self) -> None:
        self.background.close()

    def candidates(self, hypotheses: Sequence[Hypothesis]) -> list[Hypothesis]:
        """The hypotheses that are close enough to the best one to be rescored."""
        # The empty sentence would win on shortness alone, and the LLM must never silence the user.
        threshold = hypotheses[0].score - self._options.llm_threshold
        return [hypothesis for hypothesis in hypotheses if hypothesis.score >= threshold and hypothesis.text]

    def rank(
        self,
        hypotheses: Sequence[Hypothesis],
        candidates: Sequence[Hypothesis],
        prompt: Prompt,
        prunes: bool = False,
        is_open: bool = False,
        is_final: bool = False,
    ) -> Reranked:
        """Rescore the candidates, or with `prunes` those that could win. An open sentence gets no ending.

        Where the ranking chooses the user's words, as a pruned or final one does, a context cannot overrule the sounds.
        """
        if self._process != os.getpid():  # the fork may have come in the middle of a job
            self.end_utterance()
            self._process = os.getpid()
        ranks = {hypothesis.text: rank for rank, hypothesis in enumerate(hypotheses, 1)}
        written = [self.written(hypothesis.text) for hypothesis in candidates]
        beginning, endings = _split_shared_beginning(written)
        sentences = [Query(text, is_open) for text in endings]

        def rescored(index: int, llm_score: SentenceScore) -> Hypothesis:
            hypothesis = candidates[index]
            term = self._options.llm_term(llm_score.score, llm_score.tokens, hypothesis.parts.ngram)
            display = written[index] + llm_score.ending
            details = Rescoring(display, hypothesis.score, llm_score.score, llm_score.tokens, ranks[hypothesis.text], 0)
            return Hypothesis(hypothesis.text, hypothesis.score + term, hypothesis.parts._replace(llm=term), details)

        def scores_without_context(indices: Sequence[int]) -> list[float]:
            bare, _ = self._llm.prompt("", beginning, self._options.llm_context_tokens)
            scores = self._scores(bare, self._bare_tree, [sentences[index] for index in indices])
            return [rescored(index, scores[sentences[index]]).score for index in indices]

        try:
            earlier = [*prompt.earlier, *beginning]
            tokens, was_cut = self._llm.prompt(prompt.context, earlier, self._options.llm_context_tokens)
            judge = partial(self._scores, tokens, self._tree)
            if prunes and self._options.llm_threshold < math.inf:
                entries = rescore_pruned(sentences, judge, rescored)
            else:
                scores = judge(sentences)
                entries = {index: rescored(index, scores[sentence]) for index, sentence in enumerate(sentences)}
            if (prunes or is_final) and (prompt.context.strip() or prompt.earlier):
                entries = with_clear_words_kept(entries, scores_without_context, self._options.clear_mismatch)
        except Exception as error:  # whatever went wrong, the user keeps their sentence
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
            return Reranked(hypotheses, (f"The LLM failed, so this is the n-gram's result ({cause}).",))
        notices = (_CONTEXT_CUT,) if was_cut else ()
        return Reranked(in_order(list(entries.values())), notices, self._llm.text_of(tokens))

    def _scores(self, prompt: list[int], tree: PrefixTree, queries: Iterable[Query]) -> dict[Query, SentenceScore]:
        scores = self._llm.answer(prompt, queries, self._options.llm_batch_size, tree)
        if not all(math.isfinite(answer.score) for answer in scores.values()):
            raise FloatingPointError("its scores are not finite; try llm_dtype float32")
        return scores

    def written(self, text: str) -> str:
        """The text as the LLM reads it, without final punctuation."""
        return self.style.cased(_FINAL_PUNCTUATION.sub("", text))


def index_before_rescoring(hypothesis: Hypothesis) -> int:
    """For the first of a final list: its index in the search's list."""
    if hypothesis.rescoring:
        return hypothesis.rescoring.rank_before - 1
    return 0


def in_order(entries: Sequence[Hypothesis]) -> list[Hypothesis]:
    """Rescored hypotheses, best first, each with its `rank_after`."""
    ordered = (entries[index] for index in ranking(entries))
    return [
        hypothesis._replace(rescoring=hypothesis.rescoring and hypothesis.rescoring._replace(rank_after=rank))
        for rank, hypothesis in enumerate(ordered, 1)
    ]


def _split_shared_beginning(texts: list[str]) -> tuple[list[str], list[str]]:
    """Of a very long utterance: the beginning to treat as context, if any, and what is left of each text."""
    sentences = [text.split() for text in texts]
    # Cutting in steps keeps the cache useful while the utterance grows.
    step = _SCORED_WORDS // 2
    cut = (max(map(len, sentences)) - step) // step * step
    if cut <= 0:
        return [], texts
    cut = min(cut, *(min(shared_length(sentences[0], words), len(words) - 1) for words in sentences))
    return [" ".join(sentences[0][:cut])], [" ".join(words[cut:]) for words in sentences]
