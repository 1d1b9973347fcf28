"""8-bit layers, on small random models. test_rescoring.py checks the real one."""

from pathlib import Path

import pytest
import torch
import transformers
from torch import nn

from phonebeam import ModelError, OptionError, load_llm
from phonebeam.llm import quantising
from phonebeam.neural.rotated_layers import RotatedLinear, Rotation
from phonebeam.neural.rounded_weights import working_engine

pytestmark = pytest.mark.skipif(not working_engine(), reason="needs 8-bit operators")


@torch.inference_mode()
def test_huge_channels_do_not_drown_the_others_and_rows_are_independent(eight_bit_engine):
    torch.manual_seed(0)
    layer = nn.Linear(128, 40)
    layer.weight[:, :2] /= 3000
    inputs = torch.randn(60, 128)
    inputs[:, 0] += 3000
    inputs[::30, 1] = 5000
    rounded = RotatedLinear(layer.weight, layer.bias, Rotation(inputs[:30], [layer.weight]))
    new = inputs[30:]
    assert ((rounded(new) - layer(new)).norm(dim=1) < 0.03 * layer(new).norm(dim=1)).all()
    assert torch.equal(torch.cat([rounded(row[None]) for row in new]), rounded(new))


@pytest.fixture(params=["llama", "gpt2"])
def folder(request, tmp_path, monkeypatch):
    monkeypatch.setattr(quantising, "MIN_WEIGHTS", 1)
    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(Path(__file__).parents[1] / "stored" / "0.2" / "llm")
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model(request.param, vocab_size=100, initializer_range=0.1, **sizes)
    for part in (tokenizer, transformers.AutoModelForCausalLM.from_config(config)):
        part.save_pretrained(tmp_path)
    return tmp_path


def score(llm):
    return llm.scorer.score([1, 2], [[3, 4, 5]], 8)[0]


def test_a_cpu_uses_eight_bits_unless_asked_not_to(folder, eight_bit_engine):
    rounded = load_llm(folder, device="cpu")
    exact = load_llm(folder, device="cpu", dtype="float32")
    assert (rounded.dtype, exact.dtype) == ("int8", "float32")
    assert 0 < abs(score(rounded) - score(exact)) < 0.1


def test_a_model_that_eight_bits_would_spoil_says_so_and_stays_exact(folder, monkeypatch, caplog):
    monkeypatch.setattr(quantising, "_MAX_DIVERGENCE", 0)
    llm = load_llm(folder, device="cpu")
    assert llm.dtype == "float32" and "runs in float32" in caplog.text
    assert score(llm) == score(load_llm(folder, device="cpu", dtype="float32"))
    with pytest.raises(ModelError, match="cannot run in int8: its probabilities would be off"):
        load_llm(folder, dtype="int8")
    with pytest.raises(OptionError, match="only on the CPU"):
        load_llm(folder, device="cuda", dtype="int8")
