"""Choosing the LLM. Its module imports torch, so that waits until one is asked for."""

from os import PathLike
from typing import TYPE_CHECKING

from phonebeam.core.errors import MissingExtraError, OptionError
from phonebeam.core.paths import StrPath, user_path

if TYPE_CHECKING:
    from phonebeam.llm.language_model import LanguageModel

DEFAULT_LLM = "HuggingFaceTB/SmolLM2-135M"
"""The Hugging Face Hub name of the LLM that `llm="default"` loads."""


def load_llm(
    name: "StrPath | LanguageModel | None",
    adapter: StrPath | None = None,
    device: str | None = None,
    dtype: str | None = None,
    cache_dir: StrPath | None = None,
) -> "LanguageModel | None":
    """Load an LLM, which any number of decoders can share through `llm=` or `with_llm`.

    Args:
        name: A causal model on the Hugging Face Hub or in a folder, or "default". An LLM that is already loaded,
            or None, is returned as it is.
        adapter: A LoRA adapter for that model.
        device: A torch device. By default, CUDA if it works.
        dtype: "float32", "float16", "bfloat16" or "int8". By default, int8 on a CPU, bfloat16 on a GPU that
            has it, and otherwise float32.
        cache_dir: The folder to keep a Hub model in, instead of the standard Hugging Face cache.

    Raises:
        MissingExtraError: The "llm" extra is not installed.
        ModelError: The model or the adapter cannot be loaded.
    """
    if not isinstance(name, str | PathLike):
        if adapter or device or dtype:
            raise OptionError("llm_adapter, llm_device and llm_dtype need the name of an llm.")
        return name
    try:
        from phonebeam.llm.language_model import LanguageModel
    except ImportError as error:
        raise MissingExtraError("LLM rescoring", "llm") from error
    adapter = None if adapter is None else _expanded(adapter)
    cache_dir = None if cache_dir is None else str(user_path(cache_dir))
    return LanguageModel.load(llm_name(name), device, dtype, adapter, cache_dir)


def llm_name(name: StrPath) -> str:
    return DEFAULT_LLM if name == "default" else _expanded(name)


def _expanded(name: StrPath) -> str:
    """A Hub name stays as it is."""
    if str(name).startswith("~"):
        return str(user_path(name))
    return str(name)
