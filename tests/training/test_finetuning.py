import itertools
import json
import math

import pytest
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

from phonebeam import DEFAULT_LLM, ModelError, TextError
from phonebeam.llm.adapters import with_adapter
from phonebeam.llm.loading import load_llm
from phonebeam.training import Source
from phonebeam.training.finetuning import split_sources
from phonebeam_app.cli import main

pytestmark = pytest.mark.slow

LINES = [
    f"{who} {does} {what}."
    for who, does, what in itertools.product(
        ["I", "We", "They"], ["want", "like", "need"], ["tea", "rest", "air", "you"]
    )
]


def test_duplicates_go_and_the_split_comes_before_upsampling(tmp_path):
    (tmp_path / "me.txt").write_text("\n".join(LINES * 2) + "\nis it MONDAY, Dr. Lee? \u201cI\u2019m 21!\u201d Yes")
    (tmp_path / "other.txt").write_text("i want TEA\nOne more. And another.\n")
    sources = [Source("me", tmp_path / "me.txt", 3), Source("other", tmp_path / "other.txt")]
    training, held_out = split_sources(sources, {"monday": "Monday"}, 0.2)
    assert [len(held_out[name]) for name in ("me", "other")] == [8, 1]
    assert len(training) == 3 * 31 + 1 and not set(training) & {*held_out["me"], *held_out["other"]}
    assert {"Is it Monday doctor lee?", "I'm twenty one!", "Yes."} <= {*training, *held_out["me"]}
    (tmp_path / "one.txt").write_text("Hello. Hello!")
    with pytest.raises(TextError, match="at least two"):
        split_sources([Source("one", tmp_path / "one.txt")], {}, 0.2)


def test_the_reported_perplexity_is_what_the_rescorer_gives_the_adapter(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(DEFAULT_LLM)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    for part in (tokenizer, LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), initializer_range=0.3, **sizes))):
        part.save_pretrained("tiny")
    (tmp_path / "me.txt").write_text("\n".join(LINES))
    command = ["finetune", "mine=me.txt", "--llm", "tiny", "--output", "adapter", "--held-out", "0.2"]
    assert main([*command, "--upsample", "me=2"]) == 1 and "one of: mine" in capsys.readouterr().err
    assert main([*command, "--upsample", "mine=4", "--learning-rate", "0.02", "--batch-size", "8"]) == 0
    report = json.loads((tmp_path / "adapter" / "finetuning.json").read_text())
    held_out = split_sources([Source("mine", tmp_path / "me.txt")], {}, 0.2).held_out["mine"]
    for adapter, reported in ((None, report["before"]), ("adapter", report["after"])):
        llm = load_llm("tiny", adapter)
        prompt, _ = llm.prompt("", [], 1)
        sequences = llm.sentence_tokens(prompt, held_out)
        per_token = sum(llm.scorer.score(prompt, sequences, 8, None)) / sum(map(len, sequences))
        assert math.exp(-per_token) == pytest.approx(reported, rel=1e-3)
    assert report["after"] < report["before"] / 2
    assert main(command) == 1 and "--overwrite" in capsys.readouterr().err


def test_an_adapter_acts_in_full_on_its_own_model_alone(tmp_path):
    def tiny(layers):
        torch.manual_seed(0)
        sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2, "vocab_size": 50}
        return LlamaForCausalLM(LlamaConfig(num_hidden_layers=layers, **sizes)).eval()

    adapted = get_peft_model(tiny(2), LoraConfig(r=2, target_modules=["v_proj"], init_lora_weights=False))
    adapted.peft_config["default"].base_model_name_or_path = "maker/tiny"
    adapted.save_pretrained(tmp_path, save_embedding_layers=False)
    for layers, name in ((1, "folder"), (3, "folder"), (2, "maker/tiny-instruct")):
        with pytest.raises(ModelError, match="was trained for maker/tiny"):
            with_adapter(tiny(layers), name, str(tmp_path))
    ids = torch.tensor([[1, 2, 3]])
    assert torch.allclose(
        with_adapter(tiny(2), "mirror/Tiny", str(tmp_path))(ids).logits, adapted(ids).logits, atol=1e-5
    )
    halved = with_adapter(tiny(2).bfloat16(), "folder", str(tmp_path))
    assert {weight.dtype for name, weight in halved.named_parameters() if "lora_" in name} == {torch.float32}
    assert torch.allclose(halved(ids).logits.float(), adapted(ids).logits, atol=1e-2)
