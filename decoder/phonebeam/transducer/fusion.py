"""The calls of the models: the joint's logits, and each transcript's bonuses from the LMs and the hotwords."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from phonebeam.core.errors import ModelError
from phonebeam.decoding.hotwords import Hotword
from phonebeam.neural.stepped_layers import State
from phonebeam.options.transducer import TransducerOptions
from phonebeam.transducer.arcs import AES, ALSD, GREEDY, MIN_SCORE, NAN_MESSAGE, SETTINGS, SearchSettings
from phonebeam.transducer.boosting import Booster
from phonebeam.transducer.model import Transducer
from phonebeam.transducer.protocols import TokenModel

Scores = NDArray[np.float32]

_SEARCHES = {"greedy": GREEDY, "alsd": ALSD, "aes": AES}
_MORE_LABELS_FOR_AES = 2


class TranscriptRows(NamedTuple):
    """The outputs of the predictor and the LMs, with one row for each transcript."""

    prediction: Tensor
    states: list[State]  # of the predictor, and of each LM
    bonuses: Scores  # for each next label, from the LMs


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
        self._predictors: list[TokenModel] = [model.network]
        self._lm_weights: list[float] = []  # of the predictors after the first
        if lm is not None and alpha:
            self._predictors.append(lm)
            self._lm_weights.append(alpha)
        if lodr_lm is not None and options.lm_type == "lodr" and options.lm_beta:
            self._predictors.append(lodr_lm)
            self._lm_weights.append(-options.lm_beta)
        devices = [model.device]
        devices += [torch.device(getattr(token_lm, "device", model.device)) for token_lm in self._predictors[1:]]
        self._devices = [None if device.type == "cpu" else device for device in devices]  # that tokens must move to
        self._ilme_weight = options.lm_beta if options.lm_type == "ilme" else 0.0
        self._joint_width = len(model.tokens) + len(model.durations)
        self.durations = np.array(model.durations or [0], np.int64)

        self.settings = _search_settings(model, options, alpha)

    @property
    def active(self) -> Sequence[Hotword]:
        """The hotwords in use."""
        return self.booster.hotwords if self.booster else ()

    def initial_states(self) -> list[State]:
        return [tuple(map(torch.as_tensor, predictor.initial_state(1))) for predictor in self._predictors]

    def predict(self, tokens: Tensor, states: Sequence[State], zero_frame: Tensor) -> TranscriptRows:
        """Give the predictor and the LMs one more token for each row."""
        outputs = []
        new_states = []
        for predictor, device, state in zip(self._predictors, self._devices, states, strict=True):
            output, new_state = predictor.predict(tokens.to(device) if device else tokens, state)
            outputs.append(output)
            new_states.append(tuple(map(_as_tensor, new_state)))
        prediction = _as_tensor(outputs[0])
        size = len(self.model.tokens)
        if self._devices[0]:
            prediction = prediction.to(self._devices[0])

        bonuses = np.zeros((tokens.shape[0], size), np.float32)
        for weight, scores in zip(self._lm_weights, outputs[1:], strict=True):
            _add_weighted(bonuses, weight, _on_host(scores), self.model.pieces.blank)
        if self._ilme_weight:
            internal = torch.tensor(self.joint(zero_frame.expand(len(tokens), -1), prediction)[:, :size])
            internal[:, self.model.pieces.blank] = -torch.inf
            _add_weighted(bonuses, -self._ilme_weight, internal.log_softmax(1).numpy(), self.model.pieces.blank)
        return TranscriptRows(prediction, new_states, bonuses)

    def joint(self, frames: Tensor, prediction: Tensor) -> Scores:
        """The joint's [rows, tokens + durations] logits, on the CPU."""
        logits = _on_host(self.model.network.joint(frames, prediction))
        expected = (frames.shape[0], self._joint_width)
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


def _on_host(scores: Tensor) -> Scores:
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
