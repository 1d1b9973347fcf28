"""Reranking a session's n-best lists with an LLM, also while frames still arrive."""

import math
import os
import re
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, Protocol

from rapidfuzz.distance import Levenshtein

from phonebeam.core.display import Style
from phonebeam.core.options import LlmOptions
from phonebeam.core.result import Hypothesis, Partial, Rescoring, ranking
from phonebeam.core.text import shared_length
from phonebeam.llm.prefix_tree import PrefixTree

if TYPE_CHECKING:
    from phonebeam.llm.language_model import LanguageModel

_SCORED_WORDS = 150  # beyond this, a beginning that all hypotheses share is left out
_OWN_ENDING = re.compile(r"(?<=[^\s.?!])[.?!]+$")  # from a model that punctuates


class Previewable(Protocol):
    def preview(self, frames: int) -> Sequence[Hypothesis]:
        """The n-best list if the utterance ended now, or an empty one."""


class Reranked(NamedTuple):
    hypotheses: Sequence[Hypothesis]
    notices: tuple[str, ...]
    context: str | None = None  # as far as it fitted


class _Opinion(NamedTuple):
    """What the LLM made of an unfinished utterance."""

    searched: list[str]
    preferred: list[str]


class Rescorer:
    """One session's use of the LLM. Its tree of cached prefixes is touched by one thread at a time."""

    _job: Future[None] | None
    _last_asked: list[str]

    def __init__(self, llm: "LanguageModel", options: LlmOptions, style: Style) -> None:
        self._llm, self._options, self._style = llm, options, style
        self._opinion: _Opinion | None = None
        self._start_worker()

    def improve(self, partial: Partial, search: Previewable, context: str, earlier: Sequence[str]) -> Partial:
        """Apply the LLM's latest opinion, and ask for a new one if it is idle. Never waits."""
        if not self._options.llm_live:
            return partial
        self._recover_from_fork()
        if (self._job is None or self._job.done()) and (hypotheses := search.preview(partial.frames)):
            texts = [hypothesis.text for hypothesis in self._contenders(hypotheses)]
            if texts != self._last_asked:
                self._last_asked = texts
                self._job = self._worker.submit(self._form_opinion, hypotheses, context, earlier)
        if (opinion := self._opinion) is None:
            return partial
        words = _corrected(partial.text.split(), opinion)[len(partial.stable_text.split()) :]
        return replace(partial, unstable_text=" ".join(words))

    def finish(self, hypotheses: Sequence[Hypothesis], context: str, earlier: Sequence[str]) -> Reranked:
        """The final ranking. If the LLM fails, the search's list comes back with a notice."""
        self._recover_from_fork()
        wait([self._job] if self._job else [])
        try:
            return self._rerank(hypotheses, context, earlier)
        finally:
            self._job, self._last_asked, self._opinion = None, [], None
            self._tree.clear()

    def close(self) -> None:
        """Let the thread end and free the cache, without waiting for a job under way."""
        self._recover_from_fork()
        self._worker.shutdown(wait=False, cancel_futures=True)

    def _start_worker(self) -> None:
        self._process = os.getpid()
        self._tree = PrefixTree()
        self._worker = ThreadPoolExecutor(1, "phonebeam-llm")  # its thread starts with the first job
        self._job, self._last_asked = None, []

    def _recover_from_fork(self) -> None:
        """A forked child has no copy of the worker's thread, so it would wait for ever for that thread's job."""
        if self._process != os.getpid():
            self._start_worker()

    def _form_opinion(self, hypotheses: Sequence[Hypothesis], context: str, earlier: Sequence[str]) -> None:
        reranked = self._rerank(hypotheses, context, earlier).hypotheses
        self._opinion = _Opinion(hypotheses[0].text.split(), reranked[0].text.split())

    def _contenders(self, hypotheses: Sequence[Hypothesis]) -> list[Hypothesis]:
        return [entry for entry in hypotheses if entry.score >= hypotheses[0].score - self._options.llm_threshold]

    def _rerank(self, hypotheses: Sequence[Hypothesis], context: str, earlier: Sequence[str]) -> Reranked:
        if not hypotheses or not hypotheses[0].text:
            return Reranked(hypotheses, ())
        options = self._options
        ranks = {entry.text: rank for rank, entry in enumerate(hypotheses, 1)}
        # The empty sentence would win on shortness alone, and the LLM must never silence the user.
        contenders = [entry for entry in self._contenders(hypotheses) if entry.text]
        written = [self._style.cased(_OWN_ENDING.sub("", entry.text)) for entry in contenders]
        beginning, endings = _split_shared_beginning(written)
        try:
            prompt, was_cut = self._llm.prompt(context, [*earlier, *beginning], options.llm_context_tokens)
            judgements = self._llm.judge(prompt, endings, options.llm_batch_size, self._tree)
            if not all(math.isfinite(judgement.score) for judgement in judgements):
                raise FloatingPointError("its scores are not finite; try llm_dtype float32")
        except Exception as error:  # whatever went wrong, the user keeps their sentence
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
            return Reranked(hypotheses, (f"The LLM failed, so this is the n-gram's result ({cause}).",))

        scored = []
        for entry, text, (ending, llm_score, tokens) in zip(contenders, written, judgements, strict=True):
            term = options.llm_term(llm_score, tokens, entry.parts.ngram)
            details = Rescoring(text + ending, entry.score, llm_score, tokens, ranks[entry.text], 0)
            scored.append((Hypothesis(entry.text, entry.score + term, entry.parts._replace(llm=term)), details))
        ordered = (scored[place] for place in ranking([entry for entry, _ in scored]))
        return Reranked(
            [
                entry._replace(rescoring=details._replace(rank_after=rank))
                for rank, (entry, details) in enumerate(ordered, 1)
            ],
            ("The context is longer than llm_context_tokens, so only its end was used.",) if was_cut else (),
            self._llm.text_of(prompt),
        )


def _split_shared_beginning(texts: list[str]) -> tuple[list[str], list[str]]:
    """Of a very long utterance: the beginning to treat as context, if any, and what is left of each text."""
    sentences = [text.split() for text in texts]
    # Cutting in steps keeps the cache useful while the utterance grows.
    cut = (max(map(len, sentences)) - _SCORED_WORDS // 2) // (_SCORED_WORDS // 2) * (_SCORED_WORDS // 2)
    if cut <= 0:
        return [], texts
    cut = min(cut, *(min(shared_length(sentences[0], words), len(words) - 1) for words in sentences))
    return [" ".join(sentences[0][:cut])], [" ".join(words[cut:]) for words in sentences]


def _corrected(words: list[str], opinion: _Opinion) -> list[str]:
    """Make the LLM's changes, as far as `words` still begin as they did when it was asked."""
    agreed = shared_length(words, opinion.searched)
    for change in reversed(Levenshtein.opcodes(opinion.searched, opinion.preferred)):
        if change.tag != "equal" and change.src_end <= agreed:
            words[change.src_start : change.src_end] = opinion.preferred[change.dest_start : change.dest_end]
    return words
