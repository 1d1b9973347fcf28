"""A causal language model that scores sentences."""

import logging
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from phonebeam.core.concurrency import fork_safe_lock
from phonebeam.core.errors import ModelError, OptionError
from phonebeam.llm.adapters import with_adapter
from phonebeam.llm.causal import CausalScorer
from phonebeam.llm.prefix_tree import PrefixTree
from phonebeam.llm.quantising import gains_from_quantising, quantise
from phonebeam.llm.sentence_score import Query, SentenceScore
from phonebeam.neural.cpu_speed import speed_up_on_cpu
from phonebeam.neural.pretrained import loading, pretrained_model, usable_device

ENDINGS = ".?!"

_INT8 = "int8"
# The type that the weights are read in.
_DTYPES = {"float32": torch.float32, "float16": torch.float16, "bfloat16": torch.bfloat16, _INT8: torch.float32}
_CHARACTERS_PER_TOKEN = 20  # at most, in practice; spares tokenizing a book to keep its last page


class _Source(NamedTuple):
    """The arguments of `LanguageModel.load`."""

    name: str
    device: str | None
    dtype: str | None
    adapter: str | None
    cache_dir: str | None = None


class LanguageModel:
    """An LLM that rescores hypotheses. Get one from `load_llm`. Any number of decoders can share it.

    Attributes:
        dtype: The arithmetic that it runs in, as `llm_dtype` names it.
    """

    def __init__(self, model: Any, tokenizer: Any, source: _Source | None = None) -> None:
        self.scorer = CausalScorer(model)
        self.dtype = str(model.dtype).removeprefix("torch.")
        self._model = model
        self._source = source
        self._tokenizer = tokenizer
        self._tokenizer_lock = fork_safe_lock()
        start = next((token for token in (tokenizer.bos_token_id, tokenizer.eos_token_id) if token is not None), None)
        # Without something before it, the first word would get no score.
        self._start = self.encode(["\n"])[0] if start is None else [start]

    @classmethod
    def load(
        cls,
        name: str,
        device: str | None = None,
        dtype: str | None = None,
        adapter: str | None = None,
        cache_dir: str | None = None,
    ) -> Self:
        """From the Hugging Face Hub or a folder. Code that comes with a model is never run."""
        model, tokenizer = load_causal_model(name, device, dtype, cache_dir)
        if adapter is not None:
            model = with_adapter(model, name, adapter)
        with loading(f"the LLM {name}"):
            source = _Source(_anchored(name), device, dtype, adapter and _anchored(adapter), cache_dir)
            llm = cls(model, tokenizer, source)
            if dtype == _INT8 or (dtype is None and gains_from_quantising(model)):
                llm._quantise(is_required=dtype == _INT8)
            speed_up_on_cpu(model)
            return llm

    def _quantise(self, is_required: bool) -> None:
        obstacle = quantise(self._model, lambda text: self.prompt(text, [], self.scorer.window)[0])
        if obstacle is None:
            self.dtype = _INT8
            self.scorer.forget_contexts()
        elif is_required:
            raise ModelError(f"This LLM cannot run in int8: {obstacle}.")
        else:
            logging.getLogger("phonebeam").warning("This LLM runs in float32, since in int8 %s.", obstacle)

    def __reduce__(self) -> tuple[Any, ...]:
        """A model that was loaded by name is loaded again, so that a pickle does not carry gigabytes of weights."""
        if self._source:
            return _loaded_again, (self._source,)
        return type(self), (self._model, self._tokenizer)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """Tokens of plain text: a user's "<|endoftext|>" stays text."""
        with self._tokenizer_lock:
            encoded = self._tokenizer(list(texts), add_special_tokens=False, split_special_tokens=True, verbose=False)
        return list(encoded["input_ids"])

    def text_of(self, prompt: Sequence[int]) -> str:
        with self._tokenizer_lock:
            return str(self._tokenizer.decode(list(prompt[len(self._start) :]))).strip()

    def prompt(self, context: str, earlier: Sequence[str], budget: int) -> tuple[list[int], bool]:
        """The tokens before a sentence: `context`, then the latest `earlier` sentences that fit.

        Also returns whether the context had to lose its beginning.
        """
        budget = min(budget, self.scorer.window // 2)
        context = context.strip()
        tail = context[-budget * _CHARACTERS_PER_TOKEN :]
        tokens = []
        if tail:
            [tokens] = self.encode([re.sub(r"(?<=\w)$", ".", tail)])  # the last sentence gets an ending
        was_cut = len(tokens) > budget or len(tail) < len(context)
        tokens = tokens[-budget:]
        recent: list[int] = []
        for sentence in reversed(earlier):
            [added] = self._continuations([sentence[-budget * _CHARACTERS_PER_TOKEN :]])
            room = budget - len(tokens) - len(recent)
            if len(added) > room:
                recent = recent or added[len(added) - room :]
                break
            recent = added + recent
        return [*self._start, *tokens, *recent], was_cut

    def sentence_tokens(self, prompt: Sequence[int], sentences: Sequence[str]) -> list[list[int]]:
        if len(prompt) > len(self._start):
            return self._continuations(sentences)
        return self.encode(sentences)

    def judge(
        self,
        prompt: list[int],
        texts: Sequence[str],
        batch_size: int,
        tree: PrefixTree | None = None,
        is_open: bool = False,
    ) -> list[SentenceScore]:
        """Score each text with each of the endings, or with none if the sentence `is_open`."""
        queries = [Query(text, is_open) for text in texts]
        scores = self.answer(prompt, queries, batch_size, tree)
        return [scores[query] for query in queries]

    def answer(
        self, prompt: list[int], queries: Iterable[Query], batch_size: int, tree: PrefixTree | None = None
    ) -> dict[Query, SentenceScore]:
        """Score whole sentences and beginnings together."""
        forms = [(query, ending) for query in dict.fromkeys(queries) for ending in ([""] if query.is_open else ENDINGS)]
        sequences = self.sentence_tokens(prompt, [query.text + ending for query, ending in forms])
        if len(prompt) + max(map(len, sequences)) > self.scorer.window:
            raise ModelError(f"the sentence is longer than the LLM's {self.scorer.window:,} tokens")
        scores = self.scorer.score(prompt, sequences, batch_size, tree)
        best: dict[Query, SentenceScore] = {}
        for (query, ending), score, tokens in zip(forms, scores, sequences, strict=True):
            if query not in best or score > best[query].score:
                best[query] = SentenceScore(ending, score, len(tokens))
        return best

    def _continuations(self, sentences: Sequence[str]) -> list[list[int]]:
        """Tokens as they are after other text. Some tokenizers treat the start of a string differently."""
        anchor, *joined = self.encode([".", *(f". {sentence}" for sentence in sentences)])
        return [tokens[len(anchor) :] for tokens in joined]


def load_causal_model(
    name: str, device: str | None, dtype: str | None, cache_dir: str | None = None
) -> tuple[Any, Any]:
    """The model on its device, and its tokenizer."""
    if dtype == _INT8:
        if device not in (None, "cpu"):
            raise OptionError(f"llm_dtype int8 runs only on the CPU, and llm_device is {device!r}.")
        device = "cpu"
    torch_device = usable_device(device, "llm_device")
    if dtype is None:
        dtype = "float32"
        if torch_device.type == "cuda" and torch.cuda.is_bf16_supported(False):
            dtype = "bfloat16"
    if dtype not in _DTYPES:
        raise OptionError(f"llm_dtype must be one of {', '.join(_DTYPES)}, not {dtype!r}.")
    with loading(f"the LLM {name}"):
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False, cache_dir=cache_dir)
        model, missing = pretrained_model(AutoModelForCausalLM, name, _DTYPES[dtype], cache_dir=cache_dir)
        if missing or _is_masked_lm(model):
            raise ModelError(f"{name} is not a complete causal language model, so its scores would be noise.")
        return model.to(torch_device), tokenizer


@lru_cache(maxsize=1)
def _loaded_again(source: _Source) -> LanguageModel:
    """A pool of processes unpickles its decoder for every task."""
    return LanguageModel.load(*source)


def _anchored(name: str) -> str:
    """A folder's name that means the same from any working directory. A Hub name stays as it is."""
    if Path(name).is_dir():
        return str(Path(name).absolute())
    return name


def _is_masked_lm(model: Any) -> bool:
    return any(name.endswith("MaskedLM") for name in model.config.architectures or ())
