"""A causal transformer that scores token sequences, each shared prefix once."""

import inspect
import logging
import math
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers import DynamicCache

from phonebeam.core.concurrency import fork_safe_lock
from phonebeam.llm.prefix_tree import Node, PrefixTree
from phonebeam.text.sentences import shared_length

Tokens = Sequence[int]

_TOKENS_PER_SENTENCE = 12  # turns a batch size in sentences into one in tree nodes
_CACHED_CONTEXTS = 8
_ATTENTION_LAYERS = {"full_attention", "sliding_attention"}
_MIN_TOLERANCE = 5e-5
_EPSILONS_BETWEEN_SHAPES = 10
_NO_SHARING = "This LLM cannot score a beginning once for all the sentences that share it, so it will be slower."


class _Context(NamedTuple):
    tokens: Tokens
    layers: list[tuple[Tensor, Tensor]]  # keys and values, never changed in place


class CausalScorer:
    """Natural-log probabilities of sequences after a context, which is not scored. One call runs at a time."""

    def __init__(self, model: Any) -> None:
        self._model = model.eval()
        self._lock = fork_safe_lock()
        self._contexts: deque[_Context] = deque(maxlen=_CACHED_CONTEXTS)
        config = model.config.get_text_config()
        self.window: int = getattr(config, "max_position_embeddings", None) or 2048
        # A tree mask replaces the model's own, which is the same only within any sliding window.
        self._tree_reach = getattr(config, "sliding_window", None) or self.window
        if "logits_to_keep" in _parameters(model):
            self._last_logits_only = {"logits_to_keep": 1}
        else:
            self._last_logits_only = {}
        self.shares_prefixes = _has_only_plain_attention(model, config) and self._tree_matches_batch()
        if not self.shares_prefixes:
            logging.getLogger("phonebeam").warning(_NO_SHARING)

    def score(
        self, context: Tokens, sequences: Sequence[Tokens], batch_size: int, tree: PrefixTree | None = None
    ) -> list[float]:
        """`context` has at least one token. Passing the same `tree` again reuses the work of earlier calls."""
        fits = len(context) + max(map(len, sequences)) <= self._tree_reach
        return self._score(context, sequences, batch_size, tree or PrefixTree(), self.shares_prefixes and fits)

    def forget_contexts(self) -> None:
        """Call this when the model has changed."""
        self._contexts.clear()

    def _score(
        self, context: Tokens, sequences: Sequence[Tokens], batch_size: int, tree: PrefixTree, as_tree: bool
    ) -> list[float]:
        with self._lock, torch.inference_mode():
            try:
                ends = tree.update(context, sequences)
                if as_tree:
                    self._run_tree(context, tree, batch_size)
                else:
                    self._run_batches(context, tree, batch_size)
            except BaseException:
                tree.clear()
                raise
        return [node.total() for node in ends]

    def _run_tree(self, context: Tokens, tree: PrefixTree, batch_size: int) -> None:
        pending = tree.pending()
        if not pending:
            return
        # The context's last token is the tree's root; the others come first in the cache.
        shared = len(context) - 1
        device = self._model.device
        used = tree.renumber_slots(pending)
        if tree.cache is None:
            tree.cache = _cache_of(self._context_layers(context[:-1]))
        elif tree.cache.get_seq_length() > shared + len(used):
            indices = torch.tensor([*range(shared), *(shared + slot for slot in used)], device=device, dtype=torch.long)
            tree.cache = _cache_of(
                [(layer.keys[:, :, indices], layer.values[:, :, indices]) for layer in tree.cache.layers]
            )

        size = batch_size * _TOKENS_PER_SENTENCE
        for start in range(0, len(pending), size):
            nodes = pending[start : start + size]
            visible = torch.from_numpy(tree.assign_slots(nodes, shared, len(used) + start)).to(device)
            mask = torch.zeros(visible.shape, dtype=self._model.dtype, device=device)
            logits = self._model(
                input_ids=torch.tensor([[node.token for node in nodes]], device=device),
                position_ids=torch.tensor([[shared + node.depth for node in nodes]], device=device),
                attention_mask=mask.masked_fill_(~visible, torch.finfo(mask.dtype).min)[None, None],
                cache=tree.cache,
                use_cache=True,
            ).logits[0]
            _score_children(nodes, logits)

    def _context_layers(self, tokens: Tokens) -> list[tuple[Tensor, Tensor]]:
        """Keys and values, computed only beyond the longest beginning that an earlier context had too."""
        if not tokens:
            return []
        closest = max(self._contexts, key=lambda cached: shared_length(cached.tokens, tokens), default=_Context((), []))
        reused = shared_length(closest.tokens, tokens)
        layers = [(keys[:, :, :reused], values[:, :, :reused]) for keys, values in closest.layers if reused]
        if reused < len(tokens):
            cache = _cache_of(layers)
            new = torch.tensor([tokens[reused:]], device=self._model.device)
            self._model(input_ids=new, cache=cache, use_cache=True, **self._last_logits_only)
            layers = [(layer.keys, layer.values) for layer in cache.layers]
            self._contexts.append(_Context(tokens, layers))
        return layers

    def _run_batches(self, context: Tokens, tree: PrefixTree, batch_size: int) -> None:
        """One padded row for each branch that still lacks a score. Padding comes last, so no token sees it."""
        branches = sorted(tree.unscored_branches(), key=len)
        for start in range(0, len(branches), batch_size):
            rows = branches[start : start + batch_size]
            inputs = [[*context[:-1], *(node.token for node in row), *[0] * (len(rows[-1]) - len(row))] for row in rows]
            wanted = {name: len(rows[-1]) for name in self._last_logits_only}
            ids = torch.tensor(inputs, device=self._model.device)
            logits = self._model(input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False, **wanted).logits
            for row, row_logits in zip(rows, logits[:, -len(rows[-1]) :], strict=True):
                _score_children(row, row_logits[: len(row)])

    def _tree_matches_batch(self) -> bool:
        """Some models accept a mask and positions but ignore them, so compare."""
        context = [5, 6, 7]
        probes = [[30, 31, 32], [30, 33, 34, 35]]
        filler = [*range(10, 22)]
        plain = self._score(context, probes, 8, PrefixTree(), False)
        try:
            before_filler = self._score(context, [*probes, filler], 8, PrefixTree(), True)[:-1]
            after_filler = self._score(context, [filler, *probes], 8, PrefixTree(), True)[1:]
        except (TypeError, ValueError, RuntimeError, AttributeError, IndexError):
            return False
        # In 16 bits, inputs of different shapes round very differently. The two trees have one shape, so their
        # comparison can stay strict.
        epsilon = torch.finfo(self._model.dtype).eps
        ignores_order = _are_close(before_filler, after_filler, epsilon)
        return ignores_order and _are_close(plain, before_filler, _EPSILONS_BETWEEN_SHAPES * epsilon)


def _are_close(scores: Sequence[float], others: Sequence[float], tolerance: float) -> bool:
    tolerance = max(tolerance, _MIN_TOLERANCE)
    return all(math.isclose(score, other, rel_tol=tolerance) for score, other in zip(scores, others, strict=True))


def _parameters(model: Any) -> Any:
    return inspect.signature(model.forward).parameters


def _has_only_plain_attention(model: Any, config: Any) -> bool:
    """Recurrent state would leak between branches, and so would a window that counts positions in the cache."""
    return (
        set(getattr(config, "layer_types", None) or ()) <= _ATTENTION_LAYERS
        and not getattr(model, "_is_stateful", False)
        and not hasattr(config, "attention_types")
        and "position_ids" in _parameters(model)
    )


def _cache_of(layers: list[tuple[Tensor, Tensor]]) -> Any:
    cache = DynamicCache()
    for index, (keys, values) in enumerate(layers):
        cache.update(keys, values, index)
    return cache


def _score_children(nodes: Sequence[Node], logits: Tensor) -> None:
    children = [(row, child) for row, node in enumerate(nodes) for child in node.children.values()]
    rows = [row for row, _ in children]
    tokens = [child.token for _, child in children]
    # In place, since fresh memory for so large a table costs more than the arithmetic.
    logits = logits.float()
    logits -= logits.amax(dim=-1, keepdim=True)
    chosen = logits[rows, tokens]
    scores = (chosen - logits.exp_().sum(dim=-1).log()[rows]).tolist()
    for (_, child), score in zip(children, scores, strict=True):
        child.score = score
