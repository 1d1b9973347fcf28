"""Loading neural models."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from phonebeam.errors import ModelError, OptionError, PhonebeamError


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


def usable_device(name: str | None, setting: str) -> torch.device:
    """By default CUDA if there is one."""
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise OptionError(f"{setting} {name!r} cannot be used: {str(error).splitlines()[0]}") from error
    return device
