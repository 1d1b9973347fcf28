"""Records that were saved under flat keys, such as `ID_logits` and `ID_length`, `logits_ID`, or `ID/logits`."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from phonebeam.io import roles

Records = dict[str, dict[str, Any]]

_SEPARATORS = re.compile(r"[_/.:\- ]+")
_MAX_KEY_LENGTH = 500
_ROLES = frozenset((*roles.LENGTH, *roles.REFERENCE, *roles.CONTEXT))


class _Cut(NamedTuple):
    id: str
    name: str


def logits_records(flat: Mapping[str, Any]) -> Records | None:
    """Each utterance's record by its id. None if the keys are plain ids."""
    keys = [key for key, value in flat.items() if _are_frames(value)]
    anchors = _named(keys, roles.LOGITS)
    is_named = bool(anchors) and (len(keys) < len(flat) or all("/" in key for key in anchors))
    if not is_named:
        anchors = _unnamed(keys)
    records = _records(flat, anchors)
    has_roles = any(roles.plain(name) in _ROLES for record in records.values() for name in record)
    # A lone number or text cannot be an utterance, so it describes the others.
    has_only_notes = len(keys) < len(flat) and all(map(_is_note, (flat[key] for key in flat.keys() - set(keys))))
    if records and (is_named or has_roles or has_only_notes or any("/" in key for key in keys)):
        return records
    return None


def text_records(flat: Mapping[str, Any]) -> Records | None:
    """Each text's record by its id. None if the keys are plain ids."""
    anchors = _named(flat, roles.REFERENCE)
    if not anchors or (len(anchors) == len(flat) and not all("/" in key for key in anchors)):
        return None
    if all(isinstance(value, str) for value in flat.values()) and not all("/" in key for key in flat):
        return None
    return _records(flat, anchors)


def _named(keys: Collection[str], names: Collection[str]) -> dict[str, _Cut]:
    """The keys that begin or end with one of these names."""
    anchors = {}
    for key in keys:
        if cuts := [cut for cut in _cuts(key) if roles.plain(cut.name) in names]:
            anchors[key] = max(cuts, key=lambda cut: len(cut.name))
    return anchors


def _unnamed(keys: list[str]) -> dict[str, _Cut]:
    """A key is its own id, unless every group has a member of that one name."""
    names = {key.rpartition("/")[2] for key in keys}
    if len(keys) > 1 and len(names) == 1 and re.fullmatch("[a-z_]+", names.pop()):
        return {key: _Cut(key.rpartition("/")[0], "logits") for key in keys}
    return {key: _Cut(key, "logits") for key in keys}


def _records(flat: Mapping[str, Any], anchors: dict[str, _Cut]) -> Records:
    """A key that names no id holds for all those in its group."""
    records: Records = {cut.id: {} for cut in anchors.values()}
    shared: Records = {}
    for key, value in flat.items():
        cuts = [cut for cut in _cuts(key) if cut.id in records]
        cut = anchors.get(key) or max(cuts, key=lambda cut: len(cut.id), default=None)
        if cut:
            records[cut.id][cut.name] = value
        elif _is_note(value):
            group, _, name = key.rpartition("/")
            shared.setdefault(group, {})[name] = value
    for identity, record in records.items():
        group = identity
        while group and shared:
            group = group.rpartition("/")[0]
            for name, value in shared.get(group, {}).items():
                if roles.plain(name) not in roles.ID:
                    record.setdefault(name, value)
    return records


def _cuts(key: str) -> Iterator[_Cut]:
    for separator in _SEPARATORS.finditer(key[:_MAX_KEY_LENGTH]):
        before = key[: separator.start()]
        after = key[separator.end() :]
        if before and after:
            yield _Cut(before, after)
            yield _Cut(after, before)


def _are_frames(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim > 1 and value.dtype.kind in "fiu"


def _is_note(value: Any) -> bool:
    return isinstance(value, str | int | float | np.generic) or (isinstance(value, np.ndarray) and not value.ndim)
