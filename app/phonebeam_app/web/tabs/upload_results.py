"""A file's utterances, decoded, as the Upload tab's table."""

from collections.abc import Mapping, Sequence
from functools import partial
from html import escape
from typing import Any, NamedTuple

from phonebeam import Decoder, FrameReader, Hotword, Utterance
from phonebeam_app.web.render import views
from phonebeam_app.web.state.entries import Entry, coverage, error_rate
from phonebeam_app.web.state.limits import Problem
from phonebeam_app.web.state.scores import score_columns
from phonebeam_app.web.state.uploads import without_upload_folder
from phonebeam_app.web.state.visitors import Results, UndoStep, Visitor

SCOPE = "results"

_DECODED = "decoded"
_EARLIER = "decoded before"
_WEIGHTS = ("beam_size", "lm_weight", "word_score", "blank_penalty", "adapt")


class Upload(NamedTuple):
    name: str
    utterances: Sequence[Utterance]
    notices: tuple[str, ...] = ()


class _Texts(NamedTuple):
    reference: str | None
    context: str | None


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
            timed = utterance.models[entry.decoded.timed_model or 0] or utterance
            utterance = timed._replace(models=utterance.models)
        return self.reader.read(utterance)

    def decoder_for(self, entry: Entry) -> Decoder:
        utterance = self.utterance(entry)
        if utterance.phonemes is None or utterance.models:
            return self.decoder
        return self.decoder.for_phonemes

    def utterance(self, entry: Entry) -> Utterance:
        return self.upload.utterances[self.entries.index(entry)]

    def settings(self) -> dict[str, Any]:
        options = self.decoder_for(self.entries[0]).options
        llm_alpha = options.llm_alpha if self.decoder.llm else None
        return {**{name: getattr(options, name) for name in _WEIGHTS}, "llm_alpha": llm_alpha}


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
            new.id = old.id  # by which Undo finds it
            new.correct(old.correction)
    elif table and any(entry.is_corrected for entry in table.entries):
        visitor.uploads[_EARLIER] = before
        visitor.undo_steps.append(UndoStep("upload", partial(_bring_back, visitor, table)))
    visitor.uploads[_DECODED] = decoded
    # Merged models make no stream.
    can_replay = not any(utterance.models for utterance in decoded.upload.utterances)
    visitor.tables[SCOPE] = Results(
        decoded.entries,
        partial(_table, decoded.entries, decoded.source, can_replay),
        partial(score_columns, decoded.entries, decoded.settings()),
    )
    visitor.inspect(next(entry for entry in decoded.entries if not entry.failure))


def take_references(visitor: Visitor, decoded: DecodedUpload, utterances: Sequence[Utterance]) -> int:
    """Give the table the references and contexts of these utterances. Returns how many references were replaced."""
    before = _texts_of(decoded.entries, decoded.upload.utterances)
    after = _texts_of(decoded.entries, utterances)
    _set_texts(visitor, after)
    visitor.undo_steps.append(UndoStep("references", partial(_set_texts, visitor, before)))
    return sum(old.reference not in (None, after[entry_id].reference) for entry_id, old in before.items())


def _texts_of(entries: Sequence[Entry], utterances: Sequence[Utterance]) -> dict[str, _Texts]:
    pairs = zip(entries, utterances, strict=True)
    return {entry.id: _Texts(utterance.reference, utterance.context) for entry, utterance in pairs}


def _set_texts(visitor: Visitor, by_id: Mapping[str, _Texts]) -> None:
    entries = visitor.tables[SCOPE].entries
    if entries[0].id not in by_id:
        raise Problem("The table of those references is no longer kept.")
    for entry in entries:
        entry.reference = by_id[entry.id].reference
        entry.correct(entry.correction)  # so that it is drawn again
    if decoded := decoded_by(visitor):
        pairs = zip(decoded.upload.utterances, by_id.values(), strict=True)
        utterances = [utterance._replace(**texts._asdict()) for utterance, texts in pairs]
        visitor.uploads[_DECODED] = decoded._replace(upload=decoded.upload._replace(utterances=utterances))


def _bring_back(visitor: Visitor, table: Results) -> None:
    """Only the last table that was replaced still has its frames."""
    decoded = visitor.uploads.pop(_EARLIER, None)
    if decoded and decoded.entries is not table.entries:
        decoded = None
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
