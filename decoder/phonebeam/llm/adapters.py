"""Loading a LoRA adapter, after checking that it was trained for this model."""

import re
from pathlib import Path
from typing import Any

import torch

from phonebeam.core.errors import MissingExtraError, ModelError
from phonebeam.neural.pretrained import loading

_QUANTISED = re.compile(r"(-unsloth)?-bnb-[48]bit$")  # QLoRA trains on such a copy of the same model


def with_adapter(model: Any, name: str, adapter: str) -> Any:
    """The model with the adapter: merged in float32, and unmerged in 16 bits, where merging would round it away."""
    try:
        from peft import PeftConfig, PeftModel, get_peft_model_state_dict, load_peft_weights
    except ImportError as error:
        raise MissingExtraError("A LoRA adapter", "llm") from error
    with loading(f"the adapter {adapter} for {name}"):
        if Path(adapter).is_dir() and not (Path(adapter) / "adapter_config.json").is_file():
            raise ModelError(f"{adapter} is not an adapter: it has no adapter_config.json.")
        base = PeftConfig.from_pretrained(adapter).base_model_name_or_path or ""
        mismatch = ModelError(f"The adapter {adapter} was trained for {base or 'another model'}, not for {name}.")
        if _is_hub_name(base) and _is_hub_name(name) and _model_name(base) != _model_name(name):
            raise mismatch
        stored = load_peft_weights(adapter, device="cpu")
        adapted = PeftModel.from_pretrained(model, adapter)
        expected = get_peft_model_state_dict(adapted, save_embedding_layers=False)
        if {key for key in stored if "lora_" in key} != {key for key in expected if "lora_" in key}:
            raise mismatch
        if model.dtype == torch.float32:
            return adapted.merge_and_unload()
        return adapted.get_base_model()


def _is_hub_name(name: str) -> bool:
    """A folder's name says nothing about the model in it."""
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name)) and not Path(name).parent.is_dir()


def _model_name(name: str) -> str:
    """Without the owner, since mirrors differ in that."""
    return _QUANTISED.sub("", name.rpartition("/")[2].lower())
