import pickle
from types import SimpleNamespace

import pytest
import torch
from torch import nn

from phonebeam.neural import cpu_speed
from phonebeam.neural.eight_bits import in_eight_bits
from phonebeam.neural.rounded_weights import working_engine


@pytest.fixture
def lose_operators(monkeypatch):
    """Call it to get a torch that has renamed its private operators."""

    def lose():
        monkeypatch.setattr(torch.ops, "mkldnn", SimpleNamespace())
        cpu_speed._works.cache_clear()

    yield lose
    cpu_speed._works.cache_clear()


@pytest.mark.parametrize("bias", [True, False])
@torch.inference_mode()
def test_layers_give_the_same_outputs_with_or_without_the_private_operators(lose_operators, bias, caplog):
    torch.manual_seed(0)
    layer = nn.Linear(400, 300, bias)
    inputs = torch.randn(5, 400)
    packed = cpu_speed.speed_up_on_cpu(nn.Sequential(layer))
    can_pack = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    assert (packed[0] is not layer) == can_pack
    pickled = pickle.dumps(packed)
    outputs = [packed(inputs), pickle.loads(pickled)(inputs)]

    lose_operators()
    assert cpu_speed.speed_up_on_cpu(nn.Sequential(layer))[0] is layer
    assert ("will be slower" in caplog.text) == can_pack
    for output in (*outputs, pickle.loads(pickled)(inputs)):
        assert torch.allclose(output, layer(inputs), atol=1e-5)


def test_eight_bits_are_close_for_rows_of_any_size_and_survive_pickling(eight_bit_engine):
    torch.manual_seed(0)
    for layer, inputs in (
        (nn.Linear(400, 300), torch.randn(3, 400)),
        (nn.Conv1d(200, 200, 3, 2), torch.randn(3, 200, 9)),
    ):
        nn.init.zeros_(layer.bias)
        inputs[0] *= 1000
        expected = layer(inputs).flatten(1)
        rounded = in_eight_bits(nn.Sequential(layer))
        assert rounded[0] is not layer
        for model in (rounded, pickle.loads(pickle.dumps(rounded))):
            assert ((model(inputs).flatten(1) - expected).norm(dim=1) < 0.03 * expected.norm(dim=1)).all()


def test_an_engine_is_found_without_changing_torchs_choice(eight_bit_engine):
    before = torch.backends.quantized.engine
    assert working_engine() == eight_bit_engine
    assert before in ("none", torch.backends.quantized.engine)


def test_without_any_engine_layers_keep_their_precision_and_the_log_says_so(eight_bit_engine, monkeypatch, caplog):
    monkeypatch.setattr(torch._C, "_get_qengine", lambda: 0)
    monkeypatch.setattr(torch._C, "_supported_qengines", list)
    layer = nn.Linear(400, 300)
    inputs = torch.randn(3, 400)
    assert torch.allclose(in_eight_bits(nn.Sequential(layer))(inputs), layer(inputs), atol=1e-5)
    assert "no 8-bit operators" in caplog.text
