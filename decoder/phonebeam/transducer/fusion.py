"""The calls of the models: the joint's logits, and each transcript's bonuses from the LMs and the hotwords."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from phonebeam.core.errors import ModelError
from phonebeam.decoding.hotwords import Hotword
from phonebeam.options.transducer import TransducerOptions
from phonebeam.transducer.arcs import AES, ALSD, GREEDY, MIN_SCORE, NAN_MESSAGE, SETTINGS, SearchSettings
from phonebeam.transducer.boosting import Booster
from phonebeam.transducer.model import Transducer
from phonebeam.transducer.protocols import TokenModel
from phonebeam.transducer.row_table import Rows

Scores = NDArray[np.float32]

_SEARCHES = {"greedy": GREEDY, "alsd": ALSD, "aes": AES}
_MORE_LABELS_FOR_AES = 2


class _TensorPredictor:
    """A predictor or an LM that takes tensors, though it may answer in NumPy."""

    def __init__(self, model: TokenModel, device: torch.device) -> None:
        self._model = model
        self._device = None if device.type == "cpu" else device

    def initial_state(self, rows: int) -> Sequence[Tensor]:
        return list(map(torch.as_tensor, self._model.initial_state(rows)))

    def predict(self, tokens: NDArray[np.int64], state: Sequence[Tensor]) -> tuple[Tensor, Sequence[Tensor]]:
        ids = torch.from_numpy(tokens)
        if self._device:
            ids = ids.to(self._device)
        output, new_state = self._model.predict(ids, tuple(state))
        return _as_tensor(output), list(map(_as_tensor, new_state))


class Scorer:
    """Calls the transducer and its LMs. It holds nothing that changes, so any number of utterances can share one."""

    def __init__(
        self,
        model: Transducer,
        lm: TokenModel | None,
        lodr_lm: TokenModel | None,
        booster: Booster | None,
        options: TransducerOptions,
    ) -> None:
        self.model = model
        self.booster = booster
        self.options = options
        alpha = options.lm_alpha if lm else 0.0
        lms: list[tuple[TokenModel, float]] = []
        if lm is not None and alpha:
            lms.append((lm, alpha))
        if lodr_lm is not None and options.lm_type == "lodr" and options.lm_beta:
            lms.append((lodr_lm, -options.lm_beta))
        self._lm_weights = [weight for _, weight in lms]
        self._predictors: list[Any] = [model.network]
        if not model.takes_arrays:
            self._predictors = [_TensorPredictor(model.network, model.device)]
        for token_lm, _ in lms:
            self._predictors.append(_TensorPredictor(token_lm, torch.device(getattr(token_lm, "device", model.device))))
        self._state_sizes = [len(predictor.initial_state(1)) for predictor in self._predictors]
        self._is_on_cpu = model.device.type == "cpu"
        self._ilme_weight = options.lm_beta if options.lm_type == "ilme" else 0.0
        self.has_bonuses = bool(lms or self._ilme_weight)
        self._joint_width = len(model.tokens) + len(model.durations)
        self.durations = np.array(model.durations or [0], np.int64)
        self.settings = _search_settings(model, options, alpha)

    @property
    def active(self) -> Sequence[Hotword]:
        """The hotwords in use."""
        return self.booster.hotwords if self.booster else ()

    def initial_states(self) -> list[Rows]:
        """The parts of the predictor's state, and then those of each LM's."""
        return [part for predictor in self._predictors for part in predictor.initial_state(1)]

    def predict(self, tokens: NDArray[np.int64], states: Sequence[Rows]) -> tuple[list[Rows], list[Rows]]:
        """Give the predictor and the LMs one more token for each row. Returns their outputs and their new states."""
        outputs = []
        new_states: list[Rows] = []
        for index, predictor in enumerate(self._predictors):
            start = len(new_states)
            output, state = predictor.predict(tokens, states[start : start + self._state_sizes[index]])
            outputs.append(output)
            new_states += state
        if not self._is_on_cpu:
            outputs[0] = outputs[0].to(self.model.device)
        return outputs, new_states

    def add_bonuses(self, bonuses: Scores, outputs: Sequence[Rows], zero_frame: Rows) -> None:
        """Add the LMs' terms for each next label, from the outputs of `predict`."""
        prediction = outputs[0]
        blank = self.model.pieces.blank
        size = len(self.model.tokens)
        for weight, scores in zip(self._lm_weights, outputs[1:], strict=True):
            _add_weighted(bonuses, weight, _on_host(scores), blank)
        if self._ilme_weight:
            internal = torch.tensor(self.joint(zero_frame[[0] * len(prediction)], prediction)[:, :size])
            internal[:, blank] = -torch.inf
            internal[:, self.model.pieces.unknown] = -torch.inf
            _add_weighted(bonuses, -self._ilme_weight, internal.log_softmax(1).numpy(), blank)

    def joint(self, frames: Rows, prediction: Rows) -> Scores:
        """The joint's [rows, tokens + durations] logits, on the CPU."""
        expected = (frames.shape[0], self._joint_width)
        if not expected[0]:
            return np.empty(expected, np.float32)
        logits = _on_host(self.model.network.joint(frames, prediction))
        if logits.shape != expected:
            raise ModelError(
                f"The vocabulary does not match: the joint gave the shape {list(logits.shape)}, not {list(expected)} "
                f"for {len(self.model.tokens)} tokens and {len(self.model.durations)} durations."
            )
        return logits


def _search_settings(model: Transducer, options: TransducerOptions, lm_alpha: float) -> NDArray[SearchSettings]:
    search = _SEARCHES[options.search]
    beam_size = 1 if search == GREEDY else options.beam_size
    labels_tried = beam_size
    if search == AES:
        labels_tried += _MORE_LABELS_FOR_AES
    settings = np.zeros(1, SETTINGS)
    settings["search"] = search
    settings["blank"] = model.pieces.blank
    settings["unknown"] = model.pieces.unknown
    settings["token_count"] = len(model.tokens)
    settings["beam_size"] = beam_size
    settings["labels_tried"] = min(labels_tried, len(model.tokens) - 1)
    settings["beam_threshold"] = options.beam_threshold
    settings["aes_margin"] = options.aes_margin
    if options.blank_scoring == "scaled":
        settings["blank_weight"] = lm_alpha
    settings["log_add"] = options.log_add
    settings["prunes_early"] = options.pruning == "early" and search != GREEDY
    return settings


def _as_tensor(values: Tensor) -> Tensor:
    """A user's model may answer in NumPy."""
    if type(values) is Tensor:
        return values
    return torch.as_tensor(values)


def _on_host(scores: Rows) -> Scores:
    if type(scores) is np.ndarray:
        return np.ascontiguousarray(scores, np.float32)
    tensor = _as_tensor(scores)
    if tensor.dtype is not torch.float32:
        tensor = tensor.float()
    return np.ascontiguousarray(tensor.numpy(force=True))


def _add_weighted(bonuses: Scores, weight: float, scores: Scores, blank: int) -> None:
    if scores.shape != bonuses.shape:
        raise ModelError(f"The LM gave scores of the shape {list(scores.shape)}, not {list(bonuses.shape)}.")
    terms = np.maximum(scores, np.float32(MIN_SCORE))
    terms[:, blank] = 0
    if np.isnan(terms.max()):
        raise ModelError(NAN_MESSAGE)
    terms *= np.float32(weight)
    bonuses += terms
