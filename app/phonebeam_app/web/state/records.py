"""A sentence as JSON, for the tab's session storage and for this computer's disk."""

import json
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from phonebeam import Hypothesis, Result, Status, Word
from phonebeam_app.web.state.entries import Entry

Name = Annotated[str, Field(pattern=r"^\w{1,40}$")]
Seconds = Annotated[float, Field(ge=0, le=1e9)]

_DIGITS = 3


class Record(BaseModel):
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

    @model_validator(mode="after")
    def _has_its_words(self) -> Self:
        is_timed = all(0 <= word.start <= word.end <= 10**9 for word in self.words)
        if len(self.written.split()) != len(self.words) or not is_timed:
            raise ValueError("its words do not match its text")
        return self


_SHARED = {"id", "created", "label", "take", "start", "frame_seconds", "correction", "typed", "is_from_file", "is_cut"}


def record_of(entry: Entry) -> dict[str, Any]:
    """Without its frames, and without the LLM's context, which may quote a line that is deleted later."""
    result = entry.decoded
    scored = json.loads(json.dumps([result.words, result.nbest]), parse_float=lambda text: round(float(text), _DIGITS))
    own = {"frames": result.frames, "written": result.display, "words": scored[0], "nbest": scored[1]}
    lists = {"notices": list(result.notices), "hotwords": list(entry.hotwords)}
    return {name: getattr(entry, name) for name in _SHARED} | own | lists


def entry_of(stored: object) -> Entry:
    """Raises ValidationError."""
    record = Record.model_validate(stored)
    text = " ".join(word.text for word in record.words)
    parts = tuple(record.words), tuple(record.nbest), Status.OK, record.frames, tuple(record.notices)
    result = Result(text, *parts, written=record.written)
    return Entry(decoded=result, hotwords=record.hotwords, **record.model_dump(include=_SHARED))
