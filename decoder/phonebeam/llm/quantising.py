"""An LLM in 8 bits on a CPU: fitted to one short text when it loads, and checked against float32 on another."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask
from transformers.pytorch_utils import Conv1D

from phonebeam.neural.cpu_speed import MIN_WEIGHTS
from phonebeam.neural.rotated_layers import BLOCK, RotatedLinear, Rotation
from phonebeam.neural.rounded_weights import working_engine

_FITTING_TEXT = (
    "Could you move my pillow a little? I think that it's going to rain on Tuesday, so we stayed at home. The old man "
    "looked at her and said nothing. Yes, thank you! Prices rose by ten percent last year, according to the government."
)
_CHECKING_TEXT = "Where did they put the blue one? My sister doesn't know. She has been in London since March."
_MAX_DIVERGENCE = 0.03  # nats a token; SmolLM2 and GPT-2 have under 0.01
_EXACT_ATTENTION = "phonebeam_float64"


def gains_from_quantising(model: Any) -> bool:
    return model.device.type == "cpu" and bool(_large_layers(model)) and bool(working_engine())


def quantise(model: Any, tokens_of: Callable[[str], list[int]]) -> str | None:
    """Give a float32 model 8-bit layers. If that fails, the model stays as it was, and the reason is returned."""
    if not working_engine():
        return "torch has no 8-bit operators for this processor"
    layers = _large_layers(model)
    attention = model.config._attn_implementation
    with torch.inference_mode():
        checking = tokens_of(_CHECKING_TEXT)
        expected = _log_probabilities(model, checking)
        try:
            for name, layer in _rotated(layers, _inputs_of(layers, model, tokens_of(_FITTING_TEXT))):
                model.set_submodule(name, layer)
            if attention == "sdpa":
                model.set_attn_implementation(_EXACT_ATTENTION)
            errors = expected - _log_probabilities(model, checking)
            divergence = float((expected.exp() * errors).sum(dim=-1).mean())
            if divergence < _MAX_DIVERGENCE:
                return None
            reason = f"its probabilities would be off by {divergence:.2f} nats a token"
        except (AttributeError, RuntimeError, TypeError, ValueError) as error:  # as when it reads a layer's weights
            reason = f"its layers cannot be replaced ({error})"
    for name, layer in layers.items():
        model.set_submodule(name, layer)
    model.set_attn_implementation(attention)
    return reason


def _large_layers(model: Any) -> dict[str, nn.Module]:
    """The linear layers that 8 bits would make faster, by name."""
    return {
        name: layer
        for name, layer in model.named_modules()
        if type(layer) in (nn.Linear, Conv1D)
        and layer.weight.numel() >= MIN_WEIGHTS
        and _weight_of(layer).shape[1] % BLOCK == 0
    }


def _rotated(layers: dict[str, Any], inputs: dict[str, Tensor]) -> Iterator[tuple[str, nn.Module]]:
    """Layers that read the same tensor, as queries, keys and values do, share its rotation."""
    readers = defaultdict(list)
    for name, examples in inputs.items():
        readers[id(examples)].append(name)
    for names in readers.values():
        weights = [_weight_of(layers[name]) for name in names]
        rotation = Rotation(inputs[names[0]].flatten(0, -2), weights)
        for name, weight in zip(names, weights, strict=True):
            yield name, RotatedLinear(weight, layers[name].bias, rotation)


def _inputs_of(layers: dict[str, nn.Module], model: Any, tokens: list[int]) -> dict[str, Tensor]:
    names = {layer: name for name, layer in layers.items()}
    inputs = {}

    def record(layer: nn.Module, arguments: tuple[Tensor, ...]) -> None:
        inputs[names[layer]] = arguments[0]

    hooks = [layer.register_forward_pre_hook(record) for layer in names]
    _log_probabilities(model, tokens)
    for hook in hooks:
        hook.remove()
    return inputs


def _log_probabilities(model: Any, tokens: list[int]) -> Tensor:
    logits: Tensor = model(input_ids=torch.tensor([tokens]), use_cache=False).logits[0]
    return logits.log_softmax(dim=-1)


def _weight_of(layer: Any) -> Tensor:
    """[outputs, inputs]. GPT-2 keeps its weights the other way round."""
    weight: Tensor = layer.weight.detach()
    if type(layer) is Conv1D:
        return weight.T
    return weight


def _exact_attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, attention_mask: Tensor | None, **settings: Any
) -> tuple[Tensor, None]:
    """In float32, the last bit depends on the order of the cache, and rounding to 8 bits magnifies that.

    A stream would then get other scores than the whole utterance.
    """
    if attention_mask is not None and attention_mask.is_floating_point():
        attention_mask = attention_mask.double()
    outputs, _ = sdpa_attention_forward(
        module, query.double(), key.double(), value.double(), attention_mask, **settings
    )
    return outputs.float(), None


AttentionInterface.register(_EXACT_ATTENTION, _exact_attention)
AttentionMaskInterface.register(_EXACT_ATTENTION, sdpa_mask)
