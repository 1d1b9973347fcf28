"""Layers built from stored weights, to be run one token at a time."""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional

from phonebeam.io.tensor_file import Weights

# Any number of tensors, each with one row for each hypothesis in its first dimension.
State = tuple[Tensor, ...]


def linear(weight: Tensor, bias: Tensor | None) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], len(weight), bias is not None, device="meta")
    layer.weight = nn.Parameter(weight, requires_grad=False)
    if bias is not None:
        layer.bias = nn.Parameter(bias, requires_grad=False)
    return layer


def stored_linear(weights: Weights, name: str, outputs: int | None, inputs: int | None) -> nn.Linear:
    weight = weights.take(f"{name}.weight", outputs, inputs)
    if f"{name}.bias" not in weights:
        return linear(weight, None)
    return linear(weight, weights.take(f"{name}.bias", len(weight)))


class SteppedLstm(nn.Module):
    """The weights of a `torch.nn.LSTM` named `lstm`. For a single step, that class is several times slower."""

    def __init__(self, weights: Weights, inputs: int) -> None:
        super().__init__()
        self.width = weights.take("lstm.weight_hh_l0", None, None).shape[1]
        self.gates = nn.ModuleList()
        size = 4 * self.width
        for layer in itertools.count():
            if f"lstm.weight_hh_l{layer}" not in weights:
                break
            from_input = weights.take(f"lstm.weight_ih_l{layer}", size, inputs)
            from_hidden = weights.take(f"lstm.weight_hh_l{layer}", size, self.width)
            bias = weights.take(f"lstm.bias_ih_l{layer}", size) + weights.take(f"lstm.bias_hh_l{layer}", size)
            self.gates.append(linear(torch.cat([from_input, from_hidden], dim=1), bias))
            inputs = self.width
        self.state_shape: tuple[int, ...] = (2 * len(self.gates), self.width)

    def forward(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        """The state is [rows, hidden and cell of each layer, width]."""
        old = state[0].unbind(1)
        new = []
        for layer, gates in enumerate(self.gates):
            raw = gates(torch.cat([inputs, old[2 * layer]], dim=1))
            input_gate, forget_gate, _, output_gate = raw.sigmoid().chunk(4, dim=1)
            candidate = raw[:, 2 * self.width : 3 * self.width].tanh()
            cell = torch.addcmul(forget_gate * old[2 * layer + 1], input_gate, candidate)
            inputs = output_gate * cell.tanh()
            new += [inputs, cell]
        return inputs, (torch.stack(new, dim=1),)


class SteppedContext(nn.Module):
    """A stateless predictor, as in icefall: a convolution named `context` over the last few embeddings, and ReLU."""

    weight: Tensor

    def __init__(self, weights: Weights, inputs: int) -> None:
        super().__init__()
        self.width = inputs
        per_group = weights.take("context.weight", inputs, None, None).shape[1]
        if inputs % per_group:  # no convolution has such groups, so `take` refuses the weight and names a valid shape
            per_group = 1
        self.register_buffer("weight", weights.take("context.weight", inputs, per_group, None))
        self.state_shape: tuple[int, ...] = (inputs, self.weight.shape[2] - 1)

    def forward(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        recent = torch.cat([state[0], inputs[:, :, None]], dim=2)
        outputs = functional.conv1d(recent, self.weight, groups=self.width // self.weight.shape[1])
        return outputs[:, :, 0].relu(), (recent[:, :, 1:],)
