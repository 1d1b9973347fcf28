"""A model's token list, as the field's toolkits write it."""

import json
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from phonebeam.core.errors import ModelError
from phonebeam.io.files import read_text
from phonebeam.vocabulary.alphabet import are_pieces
from phonebeam.vocabulary.tokens import Tokens

MAX_TOKENS = 65_536
DISAMBIGUATION_SYMBOL = re.compile(r"#(\d+|nonterm.*)")

_MAX_BYTES = 50_000_000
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


def read_tokens(path: Path, blank: str | None = None, silence: str | None = None) -> Tokens:
    """One token a line, in the order of the logits' columns; "token index" lines; or JSON."""
    listed = _read_names(path, blank, silence)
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
    has_pieces = are_pieces(names)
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


def _read_names(path: Path, blank: str | None, silence: str | None) -> list[str]:
    text = read_text(path, ModelError, _MAX_BYTES)
    if path.suffix.lower() == ".json":
        return _json_names(text, path)
    return _line_names(text, path, blank, silence)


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


def _json_names(text: str, path: Path) -> list[str]:
    """A list, or a vocab.json, whose tokenizer keeps its later tokens in a file beside it."""
    stored = _parsed(text, path)
    if isinstance(stored, dict) and len(stored) == 1:  # by language
        [stored] = stored.values()
    if isinstance(stored, list) and all(isinstance(name, str) for name in stored):
        return stored
    if isinstance(stored, dict) and (added := path.with_name("added_tokens.json")).is_file():
        added_tokens = _parsed(read_text(added, ModelError, _MAX_BYTES), added)
        if isinstance(added_tokens, dict):
            stored |= added_tokens
    if not isinstance(stored, dict) or not all(type(index) is int for index in stored.values()):
        raise ModelError(f"{path} must hold a list of tokens, or each token with its index.")
    return _in_order(list(stored.items()), path, has_blank=False)


def _parsed(text: str, path: Path) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ModelError(f"{path} is not JSON: {error}") from None


def _in_order(pairs: list[tuple[str, int]], path: Path, has_blank: bool) -> list[str]:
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
