"""A file's utterances, decoded, as the Upload tab's table."""

from collections.abc import Sequence
from functools import partial
from html import escape
from typing import Any, NamedTuple

from phonebeam import Decoder, FrameReader, Hotword, Utterance
from phonebeam_app.web.render import views
from phonebeam_app.web.render.messages import for_the_page
from phonebeam_app.web.state.entries import Entry, coverage, error_rate
from phonebeam_app.web.state.limits import Problem
from phonebeam_app.web.state.visitors import Results, UndoStep, Visitor

SCOPE = "results"

_DECODED, _EARLIER = "decoded", "decoded before"


class Upload(NamedTuple):
    name: str
    utterances: Sequence[Utterance]
    notices: tuple[str, ...] = ()


class DecodedUpload(NamedTuple):
    """What a table came from. It has an entry for each utterance."""

    upload: Upload
    decoder: Decoder
    reader: FrameReader
    entries: list[Entry]
    source: str  # the file, the engine and the model, in words
    hotwords: Sequence[Hotword]

    def frames(self, entry: Entry) -> Any:
        return self.reader.read(self.utterance(entry))

    def decoder_for(self, entry: Entry) -> Decoder:
        utterance = self.utterance(entry)
        return self.decoder if utterance.phonemes is None or utterance.models else self.decoder.for_phonemes

    def utterance(self, entry: Entry) -> Utterance:
        return self.upload.utterances[self.entries.index(entry)]


def decoded_by(visitor: Visitor) -> DecodedUpload | None:
    """None also once an idle visitor's frames have been freed."""
    decoded: DecodedUpload | None = visitor.uploads.get(_DECODED)
    return decoded


def show(visitor: Visitor, decoded: DecodedUpload) -> None:
    """Corrections go on to a new table of the same file. Those of another file can be brought back."""
    before, table = decoded_by(visitor), visitor.tables.get(SCOPE)
    if before and before.upload is decoded.upload:
        for old, new in zip(before.entries, decoded.entries, strict=True):
            new.correct(old.correction)
    elif table and any(entry.is_corrected for entry in table.entries):
        visitor.uploads[_EARLIER] = table.id, table, before
        visitor.undo_steps.append(UndoStep("upload", partial(_bring_back, visitor, table.id)))
    replace_table(visitor, decoded)
    visitor.inspect(next(entry for entry in decoded.entries if not entry.failure))


def replace_table(visitor: Visitor, decoded: DecodedUpload) -> None:
    visitor.uploads[_DECODED] = decoded
    can_replay = not any(one.models for one in decoded.upload.utterances)  # merged models make no stream
    visitor.tables[SCOPE] = Results(decoded.entries, partial(_table, decoded.entries, decoded.source, can_replay))


def _bring_back(visitor: Visitor, wanted: str) -> None:
    name, table, decoded = visitor.uploads.get(_EARLIER, ("", None, None))
    if name != wanted:
        raise Problem("That table is no longer kept.")
    visitor.tables[SCOPE], visitor.uploads[_DECODED], visitor.inspected = table, decoded, None


def _table(entries: Sequence[Entry], source: str, can_replay: bool) -> str:
    rate = error_rate(entries)
    title = f"Word error rate: {rate}{coverage(entries)}" if rate else "No references, so no error rate"
    header = ["Id", "Text", "WER", "Look"] if rate else ["Id", "Text", "Look"]
    rows = (_row(entry, bool(rate), can_replay) for entry in entries)
    head = f'<div class="pb-head"><h3>{escape(title)}</h3><div>{views.downloads(SCOPE)}</div></div>'
    return head + views.note(source) + views.table("Utterances", header, rows, (0, 1))


def _row(entry: Entry, with_rate: bool, can_replay: bool) -> list[str]:
    text = f"<em>Failed: {escape(entry.failure)}</em>" if entry.failure else views.marked_text(entry)
    if entry.is_corrected:
        text += " <small>(corrected)</small>"
    if entry.reference is not None and any(edit.kind != "equal" for edit in entry.alignment(entry.decoded)):
        text += f"<br><small>Reference: {escape(entry.reference)}</small>"
    text += "".join(f"<br><small>Note: {escape(for_the_page(notice))}</small>" for notice in entry.result.notices)
    names = () if entry.failure else ("Inspect", "Replay")[: 2 if can_replay else 1]
    buttons = (views.button(name, name.lower(), f"{name} {entry.label[:60]}", entry=entry.id) for name in names)
    return [escape(entry.label), text, *([error_rate([entry])] if with_rate else []), " ".join(buttons)]
