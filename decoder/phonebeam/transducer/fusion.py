"""Scores for the arcs that leave a batch of paths: the joint, fused with the LMs and the hotwords.

label k: ln p(k) + lm_alpha * (ln(1 - p(blank)) + ln p_LM(k)) - lm_beta * ln p_ILM(k) + hotwords
blank:   (1 + lm_alpha) * ln p(blank)
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from phonebeam.core.errors import ModelError
from phonebeam.core.transducer_options import TransducerOptions
from phonebeam.decoding.hotwords import Hotword
from phonebeam.neural.stepped_layers import State
from phonebeam.transducer.boosting import Booster
from phonebeam.transducer.model import Transducer
from phonebeam.transducer.paths import BeamPath, Memory, Prefix
from phonebeam.transducer.seam import TokenModel

_LOWEST = -1e4  # keeps differences of log-probabilities finite


class Request(NamedTuple):
    """A path to be scored. The labels in `also` are wanted however unlikely they are."""

    path: BeamPath
    also: Sequence[int] = ()


class Label(NamedTuple):
    score: float
    bonus: float  # the part of the score that depends on the transcript alone
    log_probability: float  # among the labels, by the transducer alone


class ScoredArcs(NamedTuple):
    """`durations` has a score for each count of frames; plain RNN-T has only 0, which a blank takes as 1."""

    blank: float
    labels: dict[int, Label]
    durations: list[tuple[int, float]]
    blank_wins_unaided: bool


class Scorer:
    """Holds nothing that changes, so any number of utterances can share one."""

    def __init__(
        self,
        model: Transducer,
        lm: TokenModel | None,
        lodr_lm: TokenModel | None,
        booster: Booster | None,
        options: TransducerOptions,
    ) -> None:
        self.model, self.booster = model, booster
        self._boosts = booster if booster and booster.is_active else None
        alpha, beta = (options.lm_alpha, options.lm_beta) if lm else (0.0, 0.0)
        weighted = ((lm, alpha), (lodr_lm if options.lm_type == "lodr" else None, -beta))
        self._lms = [(one, weight) for one, weight in weighted if one is not None and weight]
        self._ilme_weight = beta if options.lm_type == "ilme" else 0.0
        self._blank_weight = alpha if options.blank_scoring == "scaled" else 0.0
        self._prunes_early = options.pruning == "early" and options.search != "greedy"
        wanted = {"greedy": 1, "alsd": options.beam_size, "aes": options.beam_size + 2}[options.search]
        self._width = min(wanted, len(model.tokens) - 1)

    @property
    def active(self) -> Sequence[Hotword]:
        return self.booster.hotwords if self.booster else ()

    def extend(self, prefix: Prefix, token: int, label: Label) -> Prefix:
        if (child := prefix.children.get(token)) is None:
            child = prefix.children[token] = Prefix(token, prefix.memory, prefix.length + 1)
            child.bonus_total = prefix.bonus_total + label.bonus
            if self._boosts:
                gained, child.hotword_state = self._boosts.step(prefix.hotword_state, token)
                child.hotword_total = prefix.hotword_total + gained
        return child

    def score(self, requests: Sequence[Request], frames: Tensor, zero_frame: Tensor) -> list[ScoredArcs]:
        """One joint call for all rows. `frames` has each request's frame."""
        prefixes = [request.path.prefix for request in requests]
        self._remember(list({prefix: None for prefix in prefixes if prefix.memory is None}), zero_frame)
        memories = [prefix.memory for prefix in prefixes if prefix.memory]
        blank, size = self.model.pieces.blank, len(self.model.tokens)

        # 1. The transducer's own scores: [rows, 1] for blank, [rows, tokens] among the labels.
        logits = self._joint(frames, torch.stack([memory.prediction for memory in memories]))
        labels = logits[:, :size].clamp(min=_LOWEST)
        blank_logit = labels[:, blank, None].clone()
        labels[:, blank] = -math.inf
        own = labels.log_softmax(1)
        best_label = labels.amax(1, keepdim=True)
        label_mass = best_label - own.amax(1, keepdim=True)
        either = torch.cat([blank_logit, label_mass], dim=1).log_softmax(1) * (1 + self._blank_weight)

        # 2. The best labels, [rows, width], and those that were asked for.
        bonuses = [memory.bonus for memory in memories if memory.bonus is not None]
        bonus = torch.stack(bonuses) if bonuses else None
        chosen = (own if bonus is None or self._prunes_early else own + bonus).topk(self._width).indices
        if most := max(len(request.also) for request in requests):
            asked = [[*request.also, *[blank] * (most - len(request.also))] for request in requests]
            chosen = torch.cat([chosen, chosen.new_tensor(asked)], dim=1)
        own = own.gather(1, chosen)
        bonus = torch.zeros_like(own) if bonus is None else bonus.gather(1, chosen)

        # 3. One copy from the device for everything.
        columns = [either, blank_logit - best_label, chosen.float(), bonus, own, logits[:, size:].log_softmax(1)]
        return [self._arcs(row, chosen.shape[1]) for row in torch.cat(columns, dim=1).tolist()]

    def _arcs(self, row: list[float], width: int) -> ScoredArcs:
        blank, any_label, blank_lead = row[:3]
        tokens, bonuses, own = (row[start : start + width] for start in range(3, 3 + 3 * width, width))
        durations = row[3 + 3 * width :]
        if math.isnan(blank + sum(bonuses) + sum(durations)):
            raise ModelError("The transducer or its LM gave scores that are not numbers.")
        labels = {
            int(token): Label(any_label + log_probability + bonus, bonus, log_probability)
            for token, bonus, log_probability in zip(tokens, bonuses, own, strict=True)
            if log_probability > -math.inf
        }
        return ScoredArcs(
            blank, labels, list(zip(self.model.durations or [0], durations or [0.0], strict=True)), blank_lead > 0
        )

    def _joint(self, frames: Tensor, prediction: Tensor) -> Tensor:
        logits = torch.as_tensor(self.model.network.joint(frames, prediction), device=frames.device).float()
        expected = [len(frames), len(self.model.tokens) + len(self.model.durations)]
        if list(logits.shape) != expected:
            raise ModelError(
                f"The vocabulary does not match: the joint gave the shape {list(logits.shape)}, not {expected} for "
                f"{len(self.model.tokens)} tokens and {len(self.model.durations)} durations."
            )
        return logits

    def _remember(self, prefixes: list[Prefix], zero_frame: Tensor) -> None:
        """Run the predictor and the LMs, once for each transcript however many paths spell it."""
        if not prefixes:
            return
        blank, size, rows = self.model.pieces.blank, len(self.model.tokens), len(prefixes)
        tokens = torch.tensor([prefix.token for prefix in prefixes], device=self.model.device)
        outputs, states = [], []
        for index, reader in enumerate([self.model.network, *(lm for lm, _ in self._lms)]):
            before = [prefix.before.states[index] if prefix.before else None for prefix in prefixes]
            output, state = reader.predict(tokens, _stacked(before, reader))
            outputs.append(torch.as_tensor(output, device=tokens.device))
            states.append(list(zip(*(torch.as_tensor(part).unbind() for part in state), strict=True)) or [()] * rows)
        prediction, *lm_scores = outputs

        terms = [weight * scores.clamp(min=_LOWEST) for (_, weight), scores in zip(self._lms, lm_scores, strict=True)]
        if self._ilme_weight:
            internal = self._joint(zero_frame.expand(rows, -1), prediction)[:, :size].clone()
            internal[:, blank] = -math.inf
            terms.append(-self._ilme_weight * internal.log_softmax(1).clamp(min=_LOWEST))
        if self._boosts:
            terms.append(torch.stack([self._boosts.scores(p.hotword_state) for p in prefixes]).to(tokens.device))
        bonuses = sum(terms[1:], terms[0]).unbind() if terms else [None] * rows
        for prefix, row, bonus, *own_states in zip(prefixes, prediction.unbind(), bonuses, *states, strict=True):
            prefix.memory, prefix.before = Memory(row, bonus, tuple(own_states)), None


def _stacked(rows: list[State | None], reader: TokenModel) -> State:
    """One state from its rows, in which None is a transcript's start."""
    initial = reader.initial_state(1) if any(row is None for row in rows) else ()
    start = tuple(torch.as_tensor(part)[0] for part in initial)
    return tuple(map(torch.stack, zip(*(start if row is None else row for row in rows), strict=True)))
