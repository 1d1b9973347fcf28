"""A LoRA adapter on its own model, and on no other."""

import re
from pathlib import Path
from typing import Any

import torch

from phonebeam.core.errors import MissingExtraError, ModelError
from phonebeam.neural.pretrained import loading

_QUANTISED = re.compile(r"(-unsloth)?-bnb-[48]bit$")  # QLoRA trains on such a copy of the same model


def with_adapter(model: Any, name: str, adapter: str) -> Any:
    """Merged in float32. In fewer bits most of its changes would round away, so there it stays beside the weights."""
    try:
        from peft import PeftConfig, PeftModel, get_peft_model_state_dict, load_peft_weights
    except ImportError as error:
        raise MissingExtraError("A LoRA adapter", "llm") from error
    with loading(f"the adapter {adapter} for {name}"):
        if Path(adapter).is_dir() and not (Path(adapter) / "adapter_config.json").is_file():
            raise ModelError(f"{adapter} is not an adapter: it has no adapter_config.json.")
        base = PeftConfig.from_pretrained(adapter).base_model_name_or_path or ""
        refusal = ModelError(f"The adapter {adapter} was trained for {base or 'another model'}, not for {name}.")
        if _is_hub_name(base) and _is_hub_name(name) and _model_name(base) != _model_name(name):
            raise refusal
        stored = load_peft_weights(adapter, device="cpu")
        adapted = PeftModel.from_pretrained(model, adapter)
        own = get_peft_model_state_dict(adapted, save_embedding_layers=False)
        if {key for key in stored if "lora_" in key} != {key for key in own if "lora_" in key}:
            raise refusal
        return adapted.merge_and_unload() if model.dtype == torch.float32 else adapted.get_base_model()


def _is_hub_name(name: str) -> bool:
    """A folder's name says nothing about the model in it."""
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name)) and not Path(name).parent.is_dir()


def _model_name(name: str) -> str:
    """Without the owner, since mirrors differ in that."""
    return _QUANTISED.sub("", name.rpartition("/")[2].lower())
