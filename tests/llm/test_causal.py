"""Shared prefixes must give the scores of running each sequence alone."""

import json

import numpy as np
import pytest
import torch
import transformers

from phonebeam import load_llm
from phonebeam.llm.causal import CausalScorer
from phonebeam.llm.prefix_tree import PrefixTree
from phonebeam.neural import cpu_speed
from phonebeam.neural.pretrained import pretrained_model

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SMALL = {"vocab_size": 50, "hidden_size": 32, "num_hidden_layers": 2, "initializer_range": 0.3}
ATTENTION = SMALL | {"num_attention_heads": 4, "num_key_value_heads": 2, "intermediate_size": 32}
MODELS = {
    "llama": (ATTENTION, True),
    "gpt2": (SMALL | {"num_attention_heads": 4}, True),
    "mistral": (ATTENTION | {"sliding_window": 20}, True),
    "bloom": (SMALL | {"num_attention_heads": 4}, False),
    "mamba": (SMALL, False),
}


def tiny(name):
    torch.manual_seed(0)
    return transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.for_model(name, **MODELS[name][0])
    ).eval()


def alone(model, context, sequence):
    with torch.no_grad():
        scores = model(torch.tensor([context + sequence])).logits[0, len(context) - 1 :].log_softmax(-1)
    return scores[range(len(sequence)), sequence].sum().item()


@pytest.mark.parametrize("name", MODELS)
def test_any_series_of_calls_on_one_tree_scores_as_plain_runs(name, monkeypatch):
    monkeypatch.setattr(cpu_speed, "MIN_WEIGHTS", 1)
    reference = tiny(name)
    model = cpu_speed.speed_up_on_cpu(tiny(name).to(DEVICE))
    if DEVICE == "cpu" and cpu_speed._works(cpu_speed._PackedLinear):
        assert not any(type(layer) is torch.nn.Linear for layer in model.modules())
    scorer = CausalScorer(model)
    assert scorer.shares_prefixes == MODELS[name][1]
    rng = np.random.default_rng(0)
    tree = PrefixTree()
    for context in ([1], [1, 9, 8, 7], [1, 9, 8, 6, 5], [1, 9], [1, *range(10, 24)]):
        for _ in range(6):
            sequences = [rng.integers(2, 4, rng.integers(1, 9)).tolist() for _ in range(rng.integers(1, 8))]
            expected = [alone(reference, context, sequence) for sequence in sequences]
            assert scorer.score(context, sequences, int(rng.integers(1, 3)), tree) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("ignored", [None, "attention_mask", "position_ids"])
@pytest.mark.parametrize("name", ["llama", "gpt2"])
def test_in_any_precision_prefixes_are_shared_unless_the_model_ignores_an_input(name, ignored, dtype, caplog):
    model = tiny(name).to(DEVICE, dtype)

    def without_it(_, args, kwargs):
        return args, {key: value for key, value in kwargs.items() if key != ignored}

    model.register_forward_pre_hook(without_it, with_kwargs=True)
    assert CausalScorer(model).shares_prefixes == (ignored is None)
    assert ("will be slower" in caplog.text) == (ignored is not None)


@pytest.mark.slow
def test_the_default_llm_shares_prefixes_in_bfloat16():
    assert load_llm("default", dtype="bfloat16").scorer.shares_prefixes


def test_shared_prefixes_and_contexts_run_once():
    model = tiny("llama")
    tree = PrefixTree()
    ran = []
    scorer = CausalScorer(model)
    model.register_forward_pre_hook(lambda _, args, kwargs: ran.append(kwargs["input_ids"].numel()), with_kwargs=True)

    def tokens_run(*arguments):
        ran.clear()
        scorer.score(*arguments)
        return sum(ran)

    context = list(range(1, 21))
    sequences = [[30, 31, 32, 33], [30, 31, 34, 35]]
    assert tokens_run(context, sequences, 8, tree) == 20 + 4
    assert tokens_run(context, sequences, 8, tree) == 0
    assert tokens_run(context, [[30, 31, 32, 33, 36]], 8, tree) == 1
    assert tokens_run(context, sequences, 8) == 1 + 4
    assert tokens_run([*context, 40, 41], sequences, 8) == 3 + 4


def test_a_kernel_that_a_models_config_names_is_not_fetched(tmp_path, monkeypatch):
    tiny("llama").save_pretrained(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text()) | {"attn_implementation": "kernels-community/any"}
    (tmp_path / "config.json").write_text(json.dumps(config))
    asked = []
    monkeypatch.setattr(transformers.modeling_utils, "lazy_import_flash_attention", lambda to, **_: asked.append(to))
    model, missing = pretrained_model(transformers.AutoModelForCausalLM, str(tmp_path))
    assert (asked, missing, model.config._attn_implementation, model.use_kernels) == ([], [], "sdpa", False)
