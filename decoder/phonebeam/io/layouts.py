"""The ways that people arrange logits, lengths and texts in arrays, lists and dicts."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phonebeam.core.errors import LogitsError
from phonebeam.core.frames import as_array
from phonebeam.core.utterance import Utterance
from phonebeam.io import roles
from phonebeam.io.flat_keys import logits_records, text_records
from phonebeam.io.pickles import unwrap
from phonebeam.io.yaml_nodes import located

MAX_UTTERANCES = 1_000_000
MAX_LISTED_NUMBERS = 100_000_000

_NAMES = {
    "logits": roles.LOGITS,
    "length": roles.LENGTH,
    "reference": roles.REFERENCE,
    "context": roles.CONTEXT,
    "id": roles.ID,
}
_MAX_DEPTH = 5
_OTHER = "other:"  # with a key after it, the role of a key that has none
_MAX_OTHER_KEYS = 50
_MAX_NOTE_LENGTH = 500

Fields = dict[str, tuple[str, Any]]  # by role: the user's name for it, and its value


def utterances_in(contents: Iterable[Any], stem: str) -> list[Utterance]:
    """Find the utterances in the objects of a file. Those with no id become `stem_0` and so on, or `stem` if alone."""
    utterances: list[Utterance] = []
    for number, content in enumerate(contents, 1):
        location = f"Object {number} of those saved to it: " if number > 1 else ""
        with located(location, LogitsError):
            added = list(itertools.islice(_walk(content, {}, 0), MAX_UTTERANCES + 1))
            if utterances and added and added[0].logits.shape[1:] != utterances[0].logits.shape[1:]:
                raise LogitsError("These are not logits like the first. Save lengths and texts with them, in one dict.")
        utterances += added
        if len(utterances) > MAX_UTTERANCES:
            raise LogitsError(f"It holds more utterances than the limit of {MAX_UTTERANCES:,}.")
    if not utterances:
        raise LogitsError("It holds no logits.")
    return _named(utterances, stem)


def default_ids(stem: str, count: int) -> list[str]:
    if count == 1:
        return [stem]
    return [f"{stem}_{index}" for index in range(count)]


def _named(utterances: list[Utterance], stem: str) -> list[Utterance]:
    names = default_ids(stem, len(utterances))
    return [utterance._replace(id=utterance.id or name) for utterance, name in zip(utterances, names, strict=True)]


def texts_in(content: Any) -> list[dict[str, str]]:
    """Rows of a table, from a list of texts or records, a dict of texts by id, a dict of columns, or one record."""
    content = unwrap(content)
    if isinstance(content, Mapping):
        fields = {_key_text(key): unwrap(value) for key, value in content.items()}
        texts = [value for key, value in fields.items() if roles.plain(key) in roles.TABLE_REFERENCE]
        if not texts and list(fields) == ["arr_0"]:
            content = fields["arr_0"]
        elif not texts:
            fields = text_records(fields) or fields
            return [_cells_of(value) | {"id": key} for key, value in fields.items()]
        elif _is_list(texts[0]):
            lists = {key: value for key, value in fields.items() if _is_list(value) and len(value) == len(texts[0])}
            content = [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    items = content if _is_list(content) else [content]
    if len(items) > MAX_UTTERANCES:
        raise LogitsError(f"It holds more texts than the limit of {MAX_UTTERANCES:,}.")
    return [_cells_of(unwrap(item)) for item in items]


def _cells_of(item: Any) -> dict[str, str]:
    if not isinstance(item, Mapping):
        item = {"text": item}
    cells = {}
    for key, stored in item.items():
        if not isinstance(key, str):
            continue
        value = _scalar(stored)
        name = roles.plain(key)
        if value is None:
            continue
        if name in roles.REFERENCE:
            cells[key] = _text(key, value) or ""
        elif isinstance(value, str):
            cells[key] = _encodable(value)
        elif name in (*roles.PREDICTION, *roles.PHONEMES):
            if isinstance(value, list) and all(isinstance(part, str) for part in value):
                cells[key] = _encodable(" ".join(value))
        elif name not in roles.TABLE_REFERENCE and (note := _note(value)):
            cells[key] = note
    return cells


def _note(value: Any) -> str:
    """A number or a short text, as text. Anything else is empty."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str) and len(value) <= _MAX_NOTE_LENGTH:
        return _encodable(value.strip())
    if isinstance(value, int | float) and abs(value) < 1e30:
        return str(value).removesuffix(".0")
    return ""


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _walk(value: Any, fields: Fields, depth: int, is_padded: bool = False) -> Iterator[Utterance]:
    """`fields` are the lengths and texts that belong to the logits in `value`."""
    value = unwrap(value)
    if depth > _MAX_DEPTH:
        raise LogitsError(f"Its lists and dicts are nested more than {_MAX_DEPTH} levels deep.")
    if isinstance(value, Mapping):
        yield from _walk_mapping(value, fields, depth)
    elif _is_one_utterance(value) and (depth or isinstance(value, np.ndarray) or value):
        yield _utterance(_frames(value), fields, is_padded)
    elif isinstance(value, list | tuple | np.ndarray):
        if not 0 < len(value) <= MAX_UTTERANCES:
            raise LogitsError(f"It holds a list of {len(value):,} utterances; the limits are 1 and {MAX_UTTERANCES:,}.")
        columns = {role: (name, _split(role, name, whole, len(value))) for role, (name, whole) in fields.items()}
        for index, item in enumerate(value):
            item_fields = {role: (name, parts[index]) for role, (name, parts) in columns.items()}
            yield from _walk(item, item_fields, depth + 1, is_padded=isinstance(value, np.ndarray) and len(value) > 1)
    else:
        raise LogitsError(f"Expected logits, but found {type(value).__name__}.")


def _walk_mapping(mapping: Mapping[Any, Any], fields: Fields, depth: int) -> Iterator[Utterance]:
    keys = {roles.plain(key): key for key in mapping if isinstance(key, str)}
    named = {role: [keys[name] for name in names if name in keys] for role, names in _NAMES.items()}
    new_fields = {role: (present[0], mapping[present[0]]) for role, present in named.items() if present}
    others = [key for key in mapping if not any(key in present for present in named.values())]
    if "logits" not in new_fields and "length" in new_fields and len(others) == 1:
        new_fields["logits"] = others[0], mapping[others[0]]
    if "logits" in new_fields and (depth or len(new_fields) > 1 or not _all_utterances(mapping)):
        _, logits = new_fields.pop("logits")
        notes = {f"{_OTHER}{key}": (key, mapping[key]) for key in others[:_MAX_OTHER_KEYS] if isinstance(key, str)}
        yield from _walk(logits, fields | new_fields | notes, depth + 1)
    elif not depth and (records := logits_records({_key_text(key): unwrap(value) for key, value in mapping.items()})):
        yield from _walk_by_id(records)
    elif depth or "length" in new_fields or "reference" in new_fields:
        listed = ", ".join(_key_text(key)[:30] for key in itertools.islice(mapping, 8)) or "none"
        raise LogitsError(f"Expected the key 'logits' or 'decoded_logits'. The keys are: {listed}.")
    else:
        yield from _walk_by_id(mapping)


def _walk_by_id(mapping: Mapping[Any, Any]) -> Iterator[Utterance]:
    pairs = [(_key_text(key), value) for key, value in mapping.items()]
    members = (name.rpartition("/")[2] for name, value in pairs if "/" in name and not isinstance(value, Mapping))
    if any(roles.plain(name) in roles.REFERENCE for name in members):
        raise LogitsError("It holds texts but no logits. Decode your model's outputs, with this file as references.")
    if all(re.fullmatch(r"arr_[0-9]{1,9}", name) for name, _ in pairs):
        pairs.sort(key=lambda pair: int(pair[0][4:]))
    for name, value in pairs:
        try:
            utterances = list(itertools.islice(_walk(value, {}, 1), MAX_UTTERANCES + 1))
        except LogitsError as error:
            raise LogitsError(f"Under {name[:60]!r}: {error} Keys must be ids, or include 'logits'.") from None
        is_whole_file = len(pairs) == 1 and (
            name == "arr_0" or np.ndim(utterances[0].logits) != getattr(value, "ndim", 2)
        )
        if not is_whole_file:
            utterances = _named(utterances, name)
        yield from utterances


def _all_utterances(mapping: Mapping[Any, Any]) -> bool:
    """Whether "logits" is one id among others."""
    return all(isinstance(value, np.ndarray) and value.ndim == 2 for value in mapping.values())


def _is_one_utterance(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim != 3
    if not isinstance(value, list | tuple):
        return False
    if not value:
        return True
    row = unwrap(value[0])
    if isinstance(row, list | tuple):
        return bool(row) and isinstance(row[0], int | float)
    return isinstance(row, np.ndarray) and row.ndim == 1


def _frames(value: Any) -> NDArray[Any]:
    if isinstance(value, np.ndarray):
        return value
    rows = [unwrap(row) for row in value]
    # One list can stand many times in a pickle, so a small file can describe a huge array.
    if sum(map(_row_size, rows)) > MAX_LISTED_NUMBERS:
        raise LogitsError(f"It holds more than {MAX_LISTED_NUMBERS:,} numbers in lists. Store logits as arrays.")
    if not all(map(_is_numeric_row, rows)):
        raise LogitsError("Logits must be a rectangular array of real numbers.")
    return as_array(rows)


def _row_size(row: Any) -> int:
    if isinstance(row, np.ndarray):
        return row.size
    return len(row) if isinstance(row, list | tuple) else 1


def _is_numeric_row(row: Any) -> bool:
    if isinstance(row, list | tuple):
        return all(isinstance(number, int | float) for number in row)
    return isinstance(row, np.ndarray)


def _split(role: str, name: str, whole: Any, count: int) -> Any:
    """One part of a field for each of `count` items."""
    whole = unwrap(whole)
    is_sequence = _is_list(whole)
    if role.startswith(_OTHER):
        return whole if is_sequence and len(whole) == count else [whole] * count
    if whole is None or (count == 1 and (not is_sequence or (role != "length" and _codes(whole) is not None))):
        return [whole] * count
    if not is_sequence or len(whole) != count:
        raise LogitsError(f"{name!r} must have one entry for each of the {count:,} that the logits have.")
    return whole


def _utterance(frames: NDArray[Any], fields: Fields, is_padded: bool) -> Utterance:
    values = {role: (name, _scalar(value)) for role, (name, value) in fields.items()}
    name, length = values.pop("length", ("", None))
    available = len(frames) if frames.ndim else -1
    counts_input = roles.plain(name) in roles.INPUT_LENGTH and isinstance(length, int | float) and length > available
    if length is not None and (is_padded or not counts_input):
        if not isinstance(length, int | float) or not 0 <= length <= available or length != int(length):
            shown = "something else"
            if isinstance(length, int | float) and abs(length) < 1e30:
                shown = f"{length:.6g}"
            raise LogitsError(f"Each of {name!r} must be a whole number from 0 to the {available} frames, not {shown}.")
        frames = frames[: int(length)]
    _, key = values.pop("id", ("", None))
    texts = {role: _text(name, value) for role, (name, value) in values.items() if role in _NAMES}
    notes = {name: _note(value) for role, (name, value) in values.items() if role not in _NAMES}
    metadata = {_encodable(name): note for name, note in notes.items() if note}
    identity = "" if key is None else _key_text(key)
    return Utterance(identity, frames, texts.get("reference"), texts.get("context"), metadata=metadata)


def _scalar(value: Any) -> Any:
    value = unwrap(value)
    if isinstance(value, list | tuple) and len(value) == 1:
        value = unwrap(value[0])
    if isinstance(value, np.generic | np.ndarray) and value.size == 1:
        return value.item()
    return value


def _codes(value: Any) -> list[int] | None:
    """Zero-terminated character codes, if that is what the value is."""
    if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "iuf":
        value = value.tolist()
    if not isinstance(value, list | tuple):
        return None
    codes = list(itertools.takewhile(lambda code: not (isinstance(code, int | float) and code == 0), value))
    if not all(isinstance(code, int | float) and 0 < code < 0x110000 and code == int(code) for code in codes):
        return None
    return [int(code) for code in codes]


def _text(name: str, value: Any) -> str | None:
    codes = _codes([value] if isinstance(value, int) else value)
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    elif codes is not None:
        value = "".join(map(chr, codes))
    if value is not None and not isinstance(value, str):
        raise LogitsError(f"Each of {name!r} must be text or character codes, not {type(value).__name__}.")
    return value and _encodable(value.partition("\0")[0].strip())


def _key_text(key: Any) -> str:
    parts = key[:10] if isinstance(key, list | tuple) else [key]
    if not all(
        isinstance(part, str | np.generic) or (isinstance(part, int | float) and abs(part) < 1e30) for part in parts
    ):
        raise LogitsError(f"An id must be text or a number, not {type(key).__name__}.")
    return _encodable("_".join(map(str, parts)))


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
