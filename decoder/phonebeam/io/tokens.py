"""A model's token list, as the field's toolkits write it."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TypeAlias, cast

from phonebeam.core.errors import ModelError
from phonebeam.core.paths import StrPath, user_path
from phonebeam.io.files import read_text
from phonebeam.io.model_folder import find_tokens
from phonebeam.io.token_layouts import text_table
from phonebeam.io.tokenizer_files import (
    MAX_TOKEN_FILE_BYTES,
    Tokenizer,
    TokenTable,
    is_tokenizer,
    json_table,
    listed_table,
    sentencepiece_table,
    tokenizer_table,
)
from phonebeam.vocabulary.spelling import word_mark
from phonebeam.vocabulary.tokens import Tokens

TokenSource: TypeAlias = StrPath | Iterable[str] | Tokenizer | Tokens

MAX_TOKENS = 65_536
DISAMBIGUATION_SYMBOL = re.compile(r"#(\d+|nonterm.*)")

_BLANK = "<blank>"
_SPACE = "<space>"
_EPSILON = "<eps>"
# In order of preference, compared without case. ARPAbet has no lone "_" or "-", and letters have no "SIL".
_ONLY_BLANK_NAMES = ("blank", _BLANK, "<blk>", "<ctc>")
_BLANK_NAMES = (*_ONLY_BLANK_NAMES, "<pad>", "[pad]", _EPSILON, "_", "-", "<s>")
_NEVER_SOUNDS = (_BLANK, "<blk>", "<ctc>", "<pad>", "[pad]", _EPSILON, "<s>")  # fairseq lists <pad>, but emits <s>
_SILENCE_NAMES = ("sil", "|", "<sil>", _SPACE)
_FAIRSEQ_START = ("<s>", "<pad>", "</s>", "<unk>")
_INDEX = re.compile("[0-9]{1,15}")
_QUOTED_SPACE = re.compile(r"""^(["']) \1""")


def given_tokens(source: TokenSource, blank: str | None = None, silence: str | None = None) -> Tokens:
    """The tokens of a file, a list, a mapping from token to index, or a tokenizer."""
    if isinstance(source, Tokens):
        return source
    if isinstance(source, str | PathLike):
        path = user_path(source)
        return read_tokens(find_tokens(path) if path.is_dir() else path, blank, silence)
    if isinstance(source, Mapping):
        return _table_tokens(listed_table(sorted(source, key=source.__getitem__)), "The token list", blank, silence)
    if is_tokenizer(source):
        return _table_tokens(tokenizer_table(source), "The tokenizer", blank, silence)
    return named_tokens(tuple(cast(Iterable[str], source)), "The token list", blank, silence)


def read_tokens(path: Path, blank: str | None = None, silence: str | None = None) -> Tokens:
    """One token a line, in the order of the logits' columns; "token index" lines; or a toolkit's own file."""
    if path.suffix.lower() == ".model":
        return _table_tokens(sentencepiece_table(path), path, blank, silence)
    text = read_text(path, ModelError, MAX_TOKEN_FILE_BYTES)
    if path.suffix.lower() == ".json":
        return _table_tokens(json_table(text, path), path, blank, silence)
    if table := text_table(text, path):
        return _table_tokens(table, path, blank, silence)
    return _listed_tokens(_line_names(text, path, blank, silence), path, blank, silence)


def _listed_tokens(listed: list[str], path: Path | str, blank: str | None, silence: str | None) -> Tokens:
    # A symbol table goes on after the columns, and its <eps> stands before the blank.
    end = _first_graph_symbol(listed)
    token_rows = [index for index, name in enumerate(listed) if index < end or not _is_graph_symbol(name)]
    wider = {len(listed): token_rows}
    if listed[:1] == [_EPSILON] and blank != _EPSILON and (blank or _has_any(listed, _ONLY_BLANK_NAMES)):
        wider = {len(listed): token_rows[1:], len(token_rows): list(range(1, len(token_rows)))}
        token_rows = token_rows[1:]
    tokens = named_tokens(tuple(listed[index] for index in token_rows), str(path), blank, silence)
    wider_forms = tuple((width, tuple(columns)) for width, columns in wider.items() if width > len(token_rows))
    return replace(tokens, wider_forms=wider_forms)


def named_tokens(names: tuple[str, ...], path: str, blank: str | None = None, silence: str | None = None) -> Tokens:
    """Find the blank and the silence by their usual names, unless they are given. Messages begin with `path`."""
    names = tuple(str(name).strip() or (_SPACE if name else _BLANK) for name in names)
    if silence == " ":
        silence = _SPACE
    if not 2 <= len(names) <= MAX_TOKENS:
        raise ModelError(f"{path} lists {len(names)} tokens; a model needs from 2 to {MAX_TOKENS:,}.")
    name, uses = Counter(names).most_common(1)[0]
    if uses > 1:
        raise ModelError(f"{path} lists the token {name!r} {uses} times.")
    for setting, given in (("blank_token", blank), ("sil_token", silence)):
        if given is not None and given not in names:
            raise ModelError(f"{setting} is {given!r}, but {path} has no such token.")
    if blank is not None and blank == silence:
        raise ModelError(f"blank_token and sil_token are both {blank!r}.")
    # Among word pieces, "sil", "-" and "blank" are pieces like any other.
    has_pieces = word_mark(names) is not None
    silence_id = None
    if silence is not None:
        silence_id = names.index(silence)
    elif not has_pieces:
        silence_id = _first_named(names, _SILENCE_NAMES, but=blank)
    if blank is not None:
        return Tokens(names, names.index(blank), silence_id)
    blank_id = _first_named(names, _NEVER_SOUNDS if has_pieces else _BLANK_NAMES, but=silence)
    if has_pieces and "BLANK" in names:
        blank_id = names.index("BLANK")
    # NeMo and pyctcdecode leave the blank of letters or pieces unlisted, in the last column.
    if blank_id is None and (has_pieces or (_SPACE in names and sum(len(name) > 1 for name in names) < 4)):
        blank_id = len(names)
        names = (*names, _BLANK)
    if blank_id is None:
        raise ModelError(f"{path} has no blank token. Call it BLANK, or say which token is the blank.")
    others = (token for token, name in enumerate(names) if name.casefold() in _NEVER_SOUNDS)
    return Tokens(names, blank_id, silence_id, tuple(token for token in others if token not in (blank_id, silence_id)))


def _table_tokens(table: TokenTable, path: Path | str, blank: str | None, silence: str | None) -> Tokens:
    names = _in_order(table.pairs, path, has_blank=bool(blank or table.pad))
    if table.blank_follows and blank not in names:
        names.append("")
    has_named_blank = "" in names or _has_any(names, _ONLY_BLANK_NAMES)
    if blank is None and table.pad in names and not (has_named_blank or _has_any([table.pad], _NEVER_SOUNDS)):
        blank = table.pad
    if silence is None and table.delimiter in names and table.delimiter != blank:
        silence = table.delimiter
    count = _count_without_added(names, blank or table.pad)
    tokens = _listed_tokens(names[:count], path, blank, silence)
    if len(tokens) != count:
        return _listed_tokens(names, path, blank, silence)
    widths = sorted({*range(count, len(names) + 1), table.width})
    return replace(tokens, wider_forms=tuple((width, tuple(range(count))) for width in widths if width > count))


def _count_without_added(names: list[str], blank: str | None) -> int:
    """transformers adds its special tokens to a vocabulary that lacks them, and the model may have no such columns."""
    added = {"<s>", "</s>"}
    if blank in names:
        added = set(_FAIRSEQ_START) - {blank}
    elif not _has_any(names, ("", "<pad>", "[pad]", *_ONLY_BLANK_NAMES)):
        return len(names)
    return max((index + 1 for index, name in enumerate(names) if name not in added), default=0)


def _line_names(text: str, path: Path, blank: str | None, silence: str | None) -> list[str]:
    lines = [_QUOTED_SPACE.sub(_SPACE, line) for line in text.split("\n")]
    rows = [line.split() for line in lines]
    filled = [row for row in rows if row]
    if all(len(row) == 1 for row in filled):
        # Beside another silence, a line that is one space is what an editor left.
        has_silence = silence not in (None, " ", _SPACE) or _has_any([name for [name] in filled], _SILENCE_NAMES)
        if not has_silence and lines.count(" ") == 1:
            rows[lines.index(" ")] = [_SPACE]
        return [row[0] for row in rows if row]
    for side in (-1, 0):
        if all(len(row) <= 2 and _INDEX.fullmatch(row[side]) for row in filled):
            pairs = [(row[-1 - side] if len(row) == 2 else _SPACE, int(row[side])) for row in filled]
            return _in_order(pairs, path, has_blank=bool(blank))
    odd = next((row for row in filled if len(row) != len(filled[0])), filled[0])
    raise ModelError(f"{path}: expected one token a line, or `token index`, but found {' '.join(odd)[:60]!r}.")


def _in_order(pairs: list[tuple[str, int]], path: Path | str, has_blank: bool) -> list[str]:
    ordered = sorted(pairs, key=lambda pair: pair[1])
    names = [name for name, _ in ordered]
    numbers = [number for _, number in pairs]
    has_blank = has_blank or _has_any(names, (*_ONLY_BLANK_NAMES, *_NEVER_SOUNDS))
    end = _first_graph_symbol(names)
    indices = [index for _, index in ordered[:end]]
    if indices == list(range(end)):
        return names
    if indices == list(range(1, end + 1)):  # ESPnet and EESEN leave 0 to a blank that they do not list
        return names if has_blank else [_BLANK, *names]
    if not has_blank and "|" in names and numbers == sorted(numbers, reverse=True):  # fairseq's are counts
        return [*_FAIRSEQ_START, *(name for name, _ in pairs)]
    raise ModelError(f"{path}: the indices must run from 0 to {end - 1}, each used once.")


def _first_graph_symbol(names: list[str]) -> int:
    return names.index("#0") if "#0" in names else len(names)


def _is_graph_symbol(name: str) -> bool:
    return name in ("<s>", "</s>") or bool(DISAMBIGUATION_SYMBOL.fullmatch(name))


def _has_any(names: list[str], wanted: tuple[str, ...]) -> bool:
    return any(name.casefold() in wanted for name in names)


def _first_named(names: tuple[str, ...], wanted: tuple[str, ...], but: str | None) -> int | None:
    folded = ["" if name == but else name.casefold() for name in names]
    return next((folded.index(name) for name in wanted if name in folded), None)
