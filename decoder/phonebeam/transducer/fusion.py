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
from phonebeam.transducer.arcs import AES, ALSD, GREEDY, LOWEST, NOT_NUMBERS, RULES
from phonebeam.transducer.boosting import Booster
from phonebeam.transducer.model import Transducer
from phonebeam.transducer.protocols import TokenModel

Scores = NDArray[np.float32]

_SEARCHES = {"greedy": GREEDY, "alsd": ALSD, "aes": AES}
_MORE_LABELS_FOR_AES = 2


class TranscriptRows(NamedTuple):
    """What the models made of some transcripts, one row for each."""

    prediction: Tensor
    states: list[State]  # of the predictor, and of each LM
    bonuses: Scores  # for each next label, from the LMs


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
        self.model, self.booster, self.options = model, booster, options
        alpha = options.lm_alpha if lm else 0.0
        weighted = ((lm, alpha), (lodr_lm if options.lm_type == "lodr" else None, -options.lm_beta))
        self._lms = [(one, weight) for one, weight in weighted if one is not None and weight]
        self._readers = [model.network, *(one for one, _ in self._lms)]
        devices = [model.device, *(torch.device(getattr(one, "device", model.device)) for one, _ in self._lms)]
        self._devices = [None if device.type == "cpu" else device for device in devices]  # that tokens must move to
        self._ilme_weight = options.lm_beta if options.lm_type == "ilme" else 0.0
        self._joint_width = len(model.tokens) + len(model.durations)
        self.durations = np.array(model.durations or [0], np.int64)

        search = _SEARCHES[options.search]
        beam_size = 1 if search == GREEDY else options.beam_size
        self.rules = rules = np.zeros(1, RULES)
        rules["search"], rules["blank"], rules["token_count"] = search, model.pieces.blank, len(model.tokens)
        rules["beam_size"], rules["beam_threshold"] = beam_size, options.beam_threshold
        labels_tried = beam_size + _MORE_LABELS_FOR_AES if search == AES else beam_size
        rules["labels_tried"] = min(labels_tried, len(model.tokens) - 1)
        rules["aes_margin"], rules["log_add"] = options.aes_margin, options.log_add
        rules["blank_weight"] = alpha if options.blank_scoring == "scaled" else 0.0
        rules["prunes_early"] = options.pruning == "early" and search != GREEDY

    @property
    def active(self) -> Sequence[Hotword]:
        return self.booster.hotwords if self.booster else ()

    def initial_states(self) -> list[State]:
        return [tuple(map(torch.as_tensor, reader.initial_state(1))) for reader in self._readers]

    def read(self, tokens: Tensor, states: Sequence[State], zero_frame: Tensor) -> TranscriptRows:
        """Give the predictor and the LMs one more token for each row."""
        outputs, new_states = [], []
        for reader, device, state in zip(self._readers, self._devices, states, strict=True):
            output, new_state = reader.predict(tokens.to(device) if device else tokens, state)
            outputs.append(output)
            new_states.append(tuple(map(_as_tensor, new_state)))
        prediction, size = _as_tensor(outputs[0]), len(self.model.tokens)
        if self._devices[0]:
            prediction = prediction.to(self._devices[0])

        bonuses = np.zeros((tokens.shape[0], size), np.float32)
        for (_, weight), scores in zip(self._lms, outputs[1:], strict=True):
            _add_weighted(bonuses, weight, _on_host(scores), self.model.pieces.blank)
        if self._ilme_weight:
            internal = torch.tensor(self.joint(zero_frame.expand(len(tokens), -1), prediction)[:, :size])
            internal[:, self.model.pieces.blank] = -torch.inf
            _add_weighted(bonuses, -self._ilme_weight, internal.log_softmax(1).numpy(), self.model.pieces.blank)
        return TranscriptRows(prediction, new_states, bonuses)

    def joint(self, frames: Tensor, prediction: Tensor) -> Scores:
        logits = _on_host(self.model.network.joint(frames, prediction))
        expected = (frames.shape[0], self._joint_width)
        if logits.shape != expected:
            raise ModelError(
                f"The vocabulary does not match: the joint gave the shape {list(logits.shape)}, not {list(expected)} "
                f"for {len(self.model.tokens)} tokens and {len(self.model.durations)} durations."
            )
        return logits


def _as_tensor(values: Tensor) -> Tensor:
    """A model of the user's own may answer in NumPy."""
    return values if type(values) is Tensor else torch.as_tensor(values)


def _on_host(scores: Tensor) -> Scores:
    tensor = _as_tensor(scores)
    return np.ascontiguousarray((tensor if tensor.dtype is torch.float32 else tensor.float()).numpy(force=True))


def _add_weighted(bonuses: Scores, weight: float, scores: Scores, blank: int) -> None:
    if scores.shape != bonuses.shape:
        raise ModelError(f"The LM gave scores of the shape {list(scores.shape)}, not {list(bonuses.shape)}.")
    terms = np.maximum(scores, np.float32(LOWEST))
    terms[:, blank] = 0
    if np.isnan(terms.max()):
        raise ModelError(NOT_NUMBERS)
    terms *= np.float32(weight)
    bonuses += terms
