"""A token n-gram from an ARPA file. Its words are the tokens' names, or stand for their ids."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from phonebeam.core.errors import ModelError
from phonebeam.ngram.arcs import SPECIAL_WORDS
from phonebeam.ngram.arpa import read_arpa
from phonebeam.transducer.token_ngram import FIRST_TOKEN, TokenNgram
from phonebeam.transducer.token_table import MAX_NGRAMS, NEVER, Table, ngram_from_table

_NEMO_OFFSET = 100
_ADVICE = "Make a token-level LM with: phonebeam train-token-lm TEXT... --model MODEL --output lm.safetensors"


def read_token_arpa(path: Path, tokens: Sequence[str], blank: int) -> TokenNgram:
    arpa = read_arpa(path, MAX_NGRAMS)
    ids = _ids_by_word([word for word in arpa.words if word not in SPECIAL_WORDS], tokens, path)
    symbols = {word: token + FIRST_TOKEN for word, token in ids.items()}
    symbols |= {word: symbol for symbol, word in enumerate(SPECIAL_WORDS)}
    symbol_of = np.array([symbols[word] for word in arpa.words])
    table: Table = {}
    for words, scores, backoffs in arpa.orders:
        pairs = zip(scores.clip(NEVER).tolist(), backoffs.clip(NEVER).tolist(), strict=True)
        table.update(zip(map(tuple, symbol_of[words].tolist()), pairs, strict=True))
    return ngram_from_table(table, tokens, blank)


def _ids_by_word(words: Sequence[str], tokens: Sequence[str], path: Path) -> dict[str, int]:
    """By the first naming that has all the words: the tokens' own, TensorFlowASR's numbers or NeMo's characters."""
    by_name = {name: token for token, name in enumerate(tokens)}
    by_number = {str(token): token for token in range(len(tokens))}
    by_character = {chr(token + _NEMO_OFFSET): token for token in range(len(tokens))}
    namings = [by_name, by_number, by_character]
    for ids in namings:
        if words and ids.keys() >= set(words):
            if ids is by_name and _marks_words(tokens) != _marks_words(words):
                raise ModelError(f"{path} is over words: none has the model's mark for the start of a word. {_ADVICE}")
            return ids
    closest = max(namings, key=lambda ids: len(ids.keys() & set(words)))
    unknown = next((word for word in words if word not in closest), "")
    raise ModelError(f"{path} is over words or other tokens: the model has no {unknown[:40]!r}. {_ADVICE}")


def _marks_words(names: Sequence[str]) -> bool:
    return any(name.startswith("\u2581") for name in names)
