"""Train the bundled RNN-T on cached wav2vec2 states."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from phonebeam.neural.optimiser import Optimiser
from phonebeam.transducer.small_encoder import STRIDE, WIDTH, Adapter

from .phoneme_head import Example
from .transducer_loss import rnnt_loss

ACTIVATION = "relu"

_PREDICTOR = 128
_JOINT = 128
_BATCH = 4
_LEARNING_RATE = 3e-3
_CTC_WEIGHT = 0.3
_CHANNEL_DROPOUT = 0.15
_MASK_FRAMES = 5  # of 20 ms; hiding short stretches makes the predictor worth listening to
_MASKED_SHARE = 0.06


class SmallTransducer(nn.Module):
    """Its parts have the names of a transducer file's tensors."""

    def __init__(self, token_count: int, blank: int) -> None:
        super().__init__()
        self.blank = blank
        self.adapter = Adapter()
        self.embedding = nn.Embedding(token_count, _PREDICTOR)
        self.lstm = nn.LSTM(_PREDICTOR, _PREDICTOR, batch_first=True)
        self.prediction_projection = nn.Linear(_PREDICTOR, _JOINT)
        self.encoder_projection = nn.Linear(WIDTH, _JOINT)
        self.output = nn.Linear(_JOINT, token_count)
        self.ctc = nn.Linear(WIDTH, token_count)  # only for training

    def loss(self, batch: Sequence[Example], ctc_only: bool) -> Tensor:
        """The batch's mean loss per label."""
        encoded = self.adapter(_masked(pad_sequence([example.states for example in batch], batch_first=True).float()))
        targets = pad_sequence([example.targets for example in batch], batch_first=True)
        frames = torch.tensor([len(example.states) // STRIDE for example in batch])
        labels = torch.tensor([len(example.targets) for example in batch])
        ctc_scores = self.ctc(encoded).log_softmax(2).transpose(0, 1)
        ctc = functional.ctc_loss(ctc_scores, targets, frames, labels, self.blank, "sum", zero_infinity=True)
        if ctc_only:
            return ctc / labels.sum()
        predicted, _ = self.lstm(self.embedding(functional.pad(targets, (1, 0), value=self.blank)))
        prediction = self.prediction_projection(functional.dropout(predicted, 0.2))
        logits = self.output((self.encoder_projection(encoded)[:, :, None] + prediction[:, None]).relu_())
        return (rnnt_loss(logits, targets, frames, labels, self.blank).sum() + _CTC_WEIGHT * ctc) / labels.sum()


def train_small_transducer(
    examples: Sequence[Example], token_count: int, blank: int, ctc_epochs: int, epochs: int
) -> dict[str, Tensor]:
    """The first `ctc_epochs` train the encoder alone, which is cheaper than the full lattice."""
    torch.manual_seed(0)
    model = SmallTransducer(token_count, blank)
    by_length = sorted(examples, key=lambda example: len(example.states))
    batches = [by_length[start : start + _BATCH] for start in range(0, len(by_length), _BATCH)]
    with Optimiser(model, _LEARNING_RATE, (ctc_epochs + epochs) * len(batches), weight_decay=0.1) as optimiser:
        for epoch in range(ctc_epochs + epochs):
            for index in torch.randperm(len(batches)).tolist():
                optimiser.step(model.loss(batches[index], ctc_only=epoch < ctc_epochs))
    return {name: weight for name, weight in model.state_dict().items() if not name.startswith("ctc.")}


def _masked(states: Tensor) -> Tensor:
    batch, frames, channels = states.shape
    starts = (torch.rand(batch, 1, frames) < _MASKED_SHARE / _MASK_FRAMES).float()
    hidden = functional.max_pool1d(starts, _MASK_FRAMES, 1, _MASK_FRAMES // 2).transpose(1, 2)
    return states.mul_(torch.rand(batch, 1, channels) > _CHANNEL_DROPOUT).mul_(1 - hidden)
