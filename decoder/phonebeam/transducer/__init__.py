"""Beam search for RNN-T and TDT models. Needs the "transducer" extra."""

from importlib.util import find_spec

from phonebeam.core.errors import MissingExtraError

if not all(map(find_spec, ("onnx", "onnxruntime", "safetensors", "sentencepiece", "tokenizers", "torch"))):
    raise MissingExtraError("Decoding a transducer", "transducer")

from phonebeam.transducer.decoder import TransducerDecoder
from phonebeam.transducer.files import (
    load_transducer,
    read_transducer_file,
    sample_file,
    save_transducer_file,
)
from phonebeam.transducer.language_models import is_token_arpa, is_token_fst, load_token_lm
from phonebeam.transducer.model import Transducer
from phonebeam.transducer.onnx_export import is_export_file, load_export
from phonebeam.transducer.protocols import TokenModel, TransducerModel
from phonebeam.transducer.session import TransducerSession
from phonebeam.transducer.token_lm_training import train_token_lm

__all__ = [
    "TokenModel",
    "Transducer",
    "TransducerDecoder",
    "TransducerModel",
    "TransducerSession",
    "is_export_file",
    "is_token_arpa",
    "is_token_fst",
    "load_export",
    "load_token_lm",
    "load_transducer",
    "read_transducer_file",
    "sample_file",
    "save_transducer_file",
    "train_token_lm",
]
