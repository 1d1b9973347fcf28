"""Finding a token LM, and checking that it belongs to the transducer."""

from os import PathLike
from pathlib import Path
from typing import TypeAlias

from phonebeam.core.errors import ModelError
from phonebeam.core.paths import StrPath, asset_path, user_path
from phonebeam.io.files import require_file
from phonebeam.io.model_folder import ARPA_ENDINGS
from phonebeam.io.tensor_file import opened
from phonebeam.neural.cpu_speed import speed_up_on_cpu
from phonebeam.transducer.model import Transducer
from phonebeam.transducer.protocols import TokenModel
from phonebeam.transducer.token_arpa import read_token_arpa
from phonebeam.transducer.token_fst import read_token_fst
from phonebeam.transducer.token_lstm import TokenLstm
from phonebeam.transducer.token_ngram import TokenNgram

BUNDLED_LMS = {"bundled-ngram": "ngram", "bundled-lstm": "lstm", "bundled-bigram": "bigram"}

LmSource: TypeAlias = StrPath | TokenModel | None

_COMPILED_ENDINGS = (".bin", ".binary", ".klm", ".kenlm", ".fst", ".nemo")
_ADVICE = "Make one for this model with `phonebeam train-token-lm`."


def is_token_fst(path: Path) -> bool:
    """Return whether `load_token_lm` reads a file of this name as an FST in OpenFst's text form."""
    return path.name.lower().endswith((".fst.txt", ".fst.txt.gz"))


def is_token_arpa(path: Path) -> bool:
    """Return whether `load_token_lm` reads a file of this name as an ARPA."""
    return path.name.lower().endswith((*ARPA_ENDINGS, ".lm"))


def load_token_lm(source: StrPath | TokenModel, model: Transducer) -> TokenModel:
    """Load a language model over a transducer's tokens.

    Args:
        source: "bundled-ngram", "bundled-lstm" or "bundled-bigram"; a file saved from `train_token_lm`; a token-level
            ARPA or FST; or an object that meets `TokenModel`, which is only checked.
        model: The transducer that the LM is for.

    Raises:
        ModelError: The source is not a token LM, or has other tokens than the transducer.
    """
    if not isinstance(source, str | PathLike):
        if not all(hasattr(source, name) for name in ("tokens", "blank", "initial_state", "predict")):
            raise ModelError("A token LM needs tokens, blank, initial_state and predict.")
        _check_tokens(type(source).__name__, tuple(source.tokens), source.blank, model)
        return source
    if name := BUNDLED_LMS.get(str(source)):
        source = asset_path("transducer") / f"{name}.safetensors"
    path = user_path(source)
    require_file(path)
    if is_token_fst(path):
        return read_token_fst(path, model.tokens, model.pieces.blank)
    if is_token_arpa(path):
        return read_token_arpa(path, model.tokens, model.pieces.blank)
    if path.suffix.lower() in _COMPILED_ENDINGS:
        raise ModelError(
            f"{path} is a KenLM binary or another compiled LM. Give the ARPA that it was made from. {_ADVICE}"
        )
    with opened(path) as (weights, metadata):
        if metadata.get("kind") not in (TokenNgram.kind, TokenLstm.kind):
            raise ModelError(f"It is not a token LM. {_ADVICE}")
        tokens = tuple(metadata.value("tokens", list))
        blank = metadata.value("blank", int)
        _check_tokens("this LM", tokens, blank, model)
        if metadata["kind"] == TokenNgram.kind:
            return TokenNgram.from_weights(weights, tokens, blank)
        return speed_up_on_cpu(TokenLstm(weights, tokens, blank).to(model.device))


def _check_tokens(name: str, tokens: tuple[str, ...], blank: int, model: Transducer) -> None:
    if difference := model.pieces.difference_from(tokens, blank):
        raise ModelError(f"The vocabulary of {name} is not the transducer's: {difference}. {_ADVICE}")
