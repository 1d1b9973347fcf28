"""The tokens of a tokenizer: transformers' and SentencePiece's files, and the objects that load them."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from phonebeam.core.errors import MissingExtraError, ModelError
from phonebeam.io.files import read_text, require_file

MAX_TOKEN_FILE_BYTES = 50_000_000
TOKENIZER_SETTINGS = ("added_tokens.json", "special_tokens_map.json", "tokenizer_config.json", "config.json")
"""The files that are read with a transformers vocabulary, if they lie beside it."""

_NAMED_BLANKS = ("<blank>", "<blk>", "<ctc>", "<pad>", "[pad]")


class Tokenizer(Protocol):
    """A tokenizer of transformers or tokenizers. A processor that holds one, or SentencePiece's, will also do."""

    def get_vocab(self) -> Mapping[str, int]: ...


class TokenTable(NamedTuple):
    """Tokens with their indices, and what their tokenizer says about them."""

    pairs: list[tuple[str, int]]
    pad: str | None = None
    delimiter: str | None = None
    width: int = 0  # of the model's logits, if it is stated
    blank_follows: bool = False  # unlisted, in the column after these


def is_tokenizer(source: object) -> bool:
    return any(hasattr(source, name) for name in ("get_vocab", "id_to_piece", "tokenizer"))


def tokenizer_table(tokenizer: Any) -> TokenTable:
    tokenizer = getattr(tokenizer, "tokenizer", tokenizer)
    if hasattr(tokenizer, "id_to_piece"):
        return pieces_table([tokenizer.id_to_piece(index) for index in range(tokenizer.get_piece_size())])
    if not hasattr(tokenizer, "get_vocab"):
        raise ModelError(f"The tokens of a {type(tokenizer).__name__} cannot be read. Give them as a list.")
    pad = _content(getattr(tokenizer, "pad_token", None))
    delimiter = _content(getattr(tokenizer, "word_delimiter_token", None))
    return TokenTable(_without_gaps(tokenizer.get_vocab()), pad, delimiter)


def pieces_table(pieces: list[str]) -> TokenTable:
    """SentencePiece knows no blank. Unless one was added by name, models put it after the pieces."""
    has_blank = any(piece.casefold() in _NAMED_BLANKS for piece in pieces)
    return listed_table(pieces)._replace(blank_follows=not has_blank)


def listed_table(names: list[str]) -> TokenTable:
    return TokenTable([(name, index) for index, name in enumerate(names)])


def sentencepiece_table(path: Path) -> TokenTable:
    try:
        from sentencepiece import SentencePieceProcessor
    except ImportError as error:
        raise MissingExtraError("Reading a SentencePiece model, unlike its .vocab file,", "transducer") from error
    require_file(path)
    try:
        return tokenizer_table(SentencePieceProcessor(model_proto=path.read_bytes() or b"?"))
    except (RuntimeError, UnicodeDecodeError) as error:
        raise ModelError(f"{path} is truncated, damaged or not a SentencePiece model.") from error


def json_table(text: str, path: Path) -> TokenTable:
    """From a list, pyctcdecode's alphabet.json, a vocab.json or a tokenizer.json."""
    stored = _parsed(text, path)
    settings: dict[str, Any] = {}
    for name in ("special_tokens_map.json", "tokenizer_config.json"):
        settings |= read_settings(path.with_name(name))
    vocabulary = _vocabulary(stored, settings.get("target_lang"), path)
    width = read_settings(path.with_name("config.json")).get("vocab_size")
    if type(width) is not int:
        width = 0
    if isinstance(vocabulary, list) and all(isinstance(name, str) for name in vocabulary):
        return listed_table(vocabulary)._replace(width=width)
    if not _has_indices(vocabulary):
        raise ModelError(f"{path} must hold a list of tokens, or each token with its index.")
    taken = set(vocabulary.values())
    added = {name: index for name, index in _added_tokens(path, settings).items() if index not in taken}
    pad = _content(settings.get("pad_token"))
    return TokenTable(_without_gaps(added | vocabulary), pad, _content(settings.get("word_delimiter_token")), width)


def _vocabulary(stored: Any, language: object, path: Path) -> Any:
    """The list of tokens, or each token with its index."""
    match stored:
        case {"labels": list(labels)}:
            return labels
        case {"model": {"vocab": list() | dict() as vocabulary}, "added_tokens": list(added)}:
            with suppress(KeyError, TypeError, ValueError):
                if isinstance(vocabulary, list):  # a unigram model's pieces, with their scores
                    vocabulary = {piece: index for index, (piece, _) in enumerate(vocabulary)}
                return vocabulary | {token["content"]: token["id"] for token in added}
        case dict() if stored and all(isinstance(value, dict | list) for value in stored.values()):
            return _of_language(stored, language, path)
    return stored


def _of_language(vocabularies: dict[str, Any], language: object, path: Path) -> Any:
    if len(vocabularies) == 1:
        return next(iter(vocabularies.values()))
    if isinstance(language, str) and language in vocabularies:
        return vocabularies[language]
    raise ModelError(
        f"{path} has the tokens of {len(vocabularies):,} languages ({', '.join(list(vocabularies)[:5])}). Name one of "
        'them as "target_lang" in a tokenizer_config.json beside it, or give a tokenizer that is set to it as `tokens`.'
    )


def _added_tokens(path: Path, settings: Mapping[str, Any]) -> dict[str, int]:
    """transformers keeps later tokens apart from the vocabulary, in either of two files."""
    added = read_settings(path.with_name("added_tokens.json"))
    by_index = settings.get("added_tokens_decoder")
    if isinstance(by_index, dict):
        added |= {_content(token) or "": int(index) for index, token in by_index.items() if index.isdecimal()}
    if not _has_indices(added):
        raise ModelError(f"The added_tokens.json beside {path} must hold each token with its index.")
    return added


def _has_indices(vocabulary: object) -> bool:
    return isinstance(vocabulary, dict) and all(type(index) is int for index in vocabulary.values())


def _without_gaps(vocabulary: Mapping[str, int]) -> list[tuple[str, int]]:
    """A token that was deleted from a vocabulary still has its column."""
    indices = set(vocabulary.values())
    pairs = list(vocabulary.items())
    if 0 in indices and max(indices) < 2 * len(indices):
        pairs += [(f"<unused{index}>", index) for index in range(max(indices)) if index not in indices]
    return pairs


def _content(token: object) -> str | None:
    """A special token is saved as its text, or as a record with that text."""
    if isinstance(token, dict):
        token = token.get("content")
    return token if isinstance(token, str) else None


def read_settings(path: Path) -> dict[str, Any]:
    """The keys and values of a JSON file, or none if it does not exist."""
    if not path.is_file():
        return {}
    stored = _parsed(read_text(path, ModelError, MAX_TOKEN_FILE_BYTES), path)
    if not isinstance(stored, dict):
        raise ModelError(f"{path} must hold names with their values.")
    return stored


def _parsed(text: str, path: Path) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ModelError(f"{path} is not JSON: {error}") from None
