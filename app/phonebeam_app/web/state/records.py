"""A sentence as JSON, for the tab's session storage and for this computer's disk."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from phonebeam import Hypothesis, Result, Status, Word
from phonebeam_app.web.state.entries import Entry

Name = Annotated[str, Field(pattern=r"^\w{1,40}$")]
Seconds = Annotated[float, Field(ge=0, le=1e9)]

_DIGITS = 3


class Record(BaseModel):
    """Unlike `Result.to_dict`, it lists words and hypotheses without their field names: a tab has little room."""

    model_config = ConfigDict(allow_inf_nan=False, str_max_length=100_000)

    id: Name
    created: float
    label: str
    take: Name
    start: Seconds
    frame_seconds: Seconds
    frames: int = Field(ge=0, le=10**9)
    written: str
    words: list[Word]
    nbest: list[Hypothesis] = []
    notices: list[str] = []
    hotwords: list[str] = []
    correction: str | None = None
    typed: str = ""
    is_from_file: bool = False
    is_cut: bool = False
    is_confirmed: bool = False
    is_other: bool = False
    edited: float = 0.0
    heard: list[tuple[str, int]] = []
    heard_by: list[tuple[str, str]] = []
    requests: tuple[str, str] | None = None
    training_label: dict[str, Any] | None = None

    @model_validator(mode="after")
    def _has_times(self) -> Self:
        is_timed = all(0 <= word.start <= word.end <= 10**9 for word in self.words)
        if not is_timed:
            raise ValueError("its words have no times")
        return self


_SHARED = {
    *("id", "created", "label", "take", "start", "frame_seconds", "correction", "edited", "typed"),
    *("is_from_file", "is_cut", "is_confirmed", "is_other", "requests", "training_label"),
}


def record_of(entry: Entry) -> dict[str, Any]:
    """The entry without its frames, and without the LLM's context, which may quote a line that is deleted later."""
    result = entry.decoded
    return {name: getattr(entry, name) for name in _SHARED} | {
        "frames": result.frames,
        "written": result.display,
        "words": _rounded(result.words),
        "nbest": _rounded(result.nbest),
        "notices": list(result.notices),
        "hotwords": list(entry.hotwords),
        "heard": result.heard,
        "heard_by": result.heard_by,
    }


def entries_of(records: Iterable[object]) -> list[Entry]:
    """The entries of the records that can be read. A page can send anything."""
    entries = []
    for record in records:
        with suppress(ValidationError):
            entries.append(_entry_of(Record.model_validate(record)))
    return entries


def _entry_of(record: Record) -> Entry:
    result = Result(
        text=" ".join(word.text for word in record.words),
        words=tuple(record.words),
        nbest=tuple(record.nbest),
        status=Status.OK,
        frames=record.frames,
        notices=tuple(record.notices),
        written=record.written,
        heard=tuple(record.heard),
        heard_by=tuple(record.heard_by),
    )
    return Entry(decoded=result, hotwords=record.hotwords, **record.model_dump(include=_SHARED))


def _rounded(values: object) -> Any:
    return json.loads(json.dumps(values), parse_float=lambda text: round(float(text), _DIGITS))
