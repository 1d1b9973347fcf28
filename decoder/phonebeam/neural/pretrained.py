"""Loading neural models."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from phonebeam.core.errors import ModelError, OptionError, PhonebeamError


@contextmanager
def loading(what: str) -> Iterator[None]:
    """Turn whatever a failed download or a damaged file raises into one message. Download progress still shows."""
    from transformers.utils import logging as transformers_logging  # slow, and a saved transducer does without

    verbosity = transformers_logging.get_verbosity()
    transformers_logging.set_verbosity(logging.ERROR)
    try:
        yield
    except PhonebeamError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:400] or type(error).__name__
        raise ModelError(f"Cannot load {what}: {cause}") from error
    finally:
        transformers_logging.set_verbosity(verbosity)


def pretrained_model(
    model_class: Any, name: str, dtype: torch.dtype = torch.float32, **config: Any
) -> tuple[Any, list[str]]:
    """A transformers model, and the names of the tensors that its files lacked."""
    # Left to itself, transformers fetches compiled kernels from the Hub, also any that a model's config names.
    no_code: dict[str, Any] = {"trust_remote_code": False, "use_kernels": False}
    no_code |= dict.fromkeys(("attn_implementation", "experts_implementation"))
    model, report = model_class.from_pretrained(name, dtype=dtype, output_loading_info=True, **no_code, **config)
    return model, sorted(report["missing_keys"])


def usable_device(name: str | None, setting: str) -> torch.device:
    """By default CUDA if it works, and otherwise the CPU."""
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        square = torch.ones(2, 2, device=device)
        (square @ square).sum().item()  # a card that this torch has no kernels for fails only here
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).strip().partition("\n")[0]
        if name:
            raise OptionError(f"{setting} {name!r} cannot be used: {cause}") from error
        logging.getLogger("phonebeam").warning("The GPU cannot be used (%s), so this runs on the CPU.", cause)
        return torch.device("cpu")
    return device
