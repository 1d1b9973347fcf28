"""A file's utterances, decoded, as the Upload tab's table."""

import re
from collections.abc import Sequence
from functools import partial
from html import escape
from typing import Any, NamedTuple

from phonebeam import Decoder, FrameReader, Hotword, Utterance
from phonebeam_app.web.render import views
from phonebeam_app.web.state.entries import Entry, coverage, error_rate
from phonebeam_app.web.state.limits import Problem
from phonebeam_app.web.state.uploads import without_upload_folder
from phonebeam_app.web.state.visitors import Results, UndoStep, Visitor

SCOPE = "results"

_DECODED = "decoded"
_EARLIER = "decoded before"
_TIMED_MODEL = re.compile(r"Word times count the frames of model (\d+)")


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
        """The frames that the entry's word times count."""
        utterance = self.utterance(entry)
        if utterance.models:
            # With `models`, the reader knows that the columns are in order already.
            utterance = self._timed_model(utterance, entry)._replace(models=utterance.models)
        return self.reader.read(utterance)

    def decoder_for(self, entry: Entry) -> Decoder:
        utterance = self.utterance(entry)
        if utterance.phonemes is None or utterance.models:
            return self.decoder
        return self.decoder.for_phonemes

    def utterance(self, entry: Entry) -> Utterance:
        return self.upload.utterances[self.entries.index(entry)]

    def _timed_model(self, merged: Utterance, entry: Entry) -> Utterance:
        """The model that a notice names, or else the first that has frames and a weight."""
        for notice in entry.decoded.notices:
            if match := _TIMED_MODEL.match(notice):
                return merged.models[int(match[1]) - 1] or merged
        weights = self.decoder.options.merge_weights or [1.0] * len(merged.models)
        for model, weight in zip(merged.models, weights, strict=True):
            if model and weight:
                return model
        return merged


def decoded_by(visitor: Visitor) -> DecodedUpload | None:
    """None also once an idle visitor's frames have been freed."""
    decoded: DecodedUpload | None = visitor.uploads.get(_DECODED)
    return decoded


def show(visitor: Visitor, decoded: DecodedUpload) -> None:
    """Corrections go on to a new table of the same file. Those of another file can be brought back."""
    before = decoded_by(visitor)
    table = visitor.tables.get(SCOPE)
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
    # Merged models make no stream.
    can_replay = not any(utterance.models for utterance in decoded.upload.utterances)
    visitor.tables[SCOPE] = Results(decoded.entries, partial(_table, decoded.entries, decoded.source, can_replay))


def _bring_back(visitor: Visitor, wanted: str) -> None:
    name, table, decoded = visitor.uploads.get(_EARLIER, ("", None, None))
    if name != wanted:
        raise Problem("That table is no longer kept.")
    visitor.tables[SCOPE] = table
    visitor.uploads[_DECODED] = decoded
    visitor.inspected = None


def _table(entries: Sequence[Entry], source: str, can_replay: bool) -> str:
    rate = error_rate(entries)
    if rate:
        title = f"Word error rate: {rate}{coverage(entries)}"
        header = ["Id", "Text", "WER", "Look"]
    else:
        title = "No references, so no error rate"
        header = ["Id", "Text", "Look"]
    rows = (_row(entry, bool(rate), can_replay) for entry in entries)
    head = f'<div class="pb-head"><h3>{escape(title)}</h3><div>{views.downloads(SCOPE)}</div></div>'
    return head + views.note(source) + views.table("Utterances", header, rows, (0, 1))


def _row(entry: Entry, with_rate: bool, can_replay: bool) -> list[str]:
    if entry.failure:
        text = f"<em>Failed: {escape(entry.failure)}</em>"
        actions = []
    else:
        text = views.marked_text(entry)
        actions = ["Inspect", "Replay"] if can_replay else ["Inspect"]
    if entry.is_corrected:
        text += " <small>(corrected)</small>"
    if entry.reference is not None and any(edit.kind != "equal" for edit in entry.alignment(entry.decoded)):
        text += f"<br><small>Reference: {escape(entry.reference)}</small>"
    for notice in entry.result.notices:
        text += f"<br><small>Note: {escape(without_upload_folder(notice))}</small>"
    cells = [escape(entry.label), text]
    if with_rate:
        cells.append(error_rate([entry]))
    buttons = [views.button(name, name.lower(), f"{name} {entry.label[:60]}", entry=entry.id) for name in actions]
    return [*cells, " ".join(buttons)]
