"""Decode a file of logits or phoneme strings, and look into any of its utterances."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape

import gradio as gr

from phonebeam import (
    COLUMN_ORDERS,
    ENGINES,
    Columns,
    Decoder,
    LogitsError,
    Utterance,
    fake_logits,
    read_utterances,
    with_references,
)
from phonebeam.io import UTTERANCE_ENDINGS
from phonebeam_app.web import limits, views
from phonebeam_app.web.entries import Entry, error_rate
from phonebeam_app.web.heat_map import Heat
from phonebeam_app.web.limits import Problem
from phonebeam_app.web.own_model import OwnModel
from phonebeam_app.web.replay import replay
from phonebeam_app.web.stage import action_of
from phonebeam_app.web.studio import Event, Studio, Updates
from phonebeam_app.web.uploads import uploaded
from phonebeam_app.web.visitors import Visitor

_SCOPE = "results"
_SAMPLE = (
    "Could you open the window a little?",
    "My back hurts when I sit for too long.",
    "Tell Xiomara that I will see her on Friday.",
    "I would like to watch the game tonight.",
)
_PROGRESS_SECONDS = 0.5


@dataclass
class _Decoded:
    """What a table of results came from."""

    decoder: Decoder
    columns: Columns
    trust: float
    sources: dict[Entry, Utterance] = field(default_factory=dict)


class UploadTab:
    def __init__(self, studio: Studio) -> None:
        self._studio = studio
        with gr.Row(elem_classes="pb-tools"):
            self._file = gr.UploadButton(
                "Upload logits or phonemes", variant="primary", size="md", elem_id="upload-file"
            )
            self._references = gr.UploadButton("Add references", size="md", elem_id="upload-references")
            sample = gr.Button("Use a synthetic sample", size="md")
        gr.HTML(views.note(f"{', '.join(UTTERANCE_ENDINGS)}; up to {limits.UPLOAD_MB} MB. Nothing in a file is run."))
        with gr.Row():
            self._engine = gr.Radio(list(ENGINES), value=ENGINES[0], label="Engine")
            self._columns = gr.Dropdown(["auto", "model", *COLUMN_ORDERS], value="auto", label="Column order")
            self._frame = gr.Number(20, label="Frame length in ms", minimum=1, maximum=1000, min_width=120)
        with gr.Accordion("Your own model", open=False):
            gr.HTML(
                views.note("Choose tokens.txt, lexicon.txt and a KenLM file together. Any that you leave out is ours.")
            )
            with gr.Row(elem_classes="pb-tools"):
                self._model = gr.UploadButton(
                    "Upload a model", file_count="multiple", size="md", elem_id="upload-model"
                )
                reset = gr.Button("Back to the app's model", size="md")
            self._folder = (
                None
                if studio.hosted
                else gr.Textbox(label="Or a model folder on this computer", max_lines=1, submit_btn="Load")
            )
        again = gr.Button("Decode again with the present settings", size="md")
        self._status = gr.HTML(elem_id="upload-status")
        self._table = studio.clickable("", "upload-table")
        self._screen = gr.HTML(elem_id="upload-text")

        controls = [self._engine, self._columns, self._frame]
        steps = [
            ([self._file.upload], self._read, [self._file]),
            ([self._references.upload], self._add_references, [self._references]),
            ([sample.click], self._take_sample, []),
            ([self._model.upload], self._take_model, [self._model]),
            ([reset.click], self._drop_model, []),
            ([again.click], self._decode, []),
            ([self._engine.input, self._columns.input], self._decode_if_any, []),
            *([([self._folder.submit], self._open_folder, [self._folder])] if self._folder else []),
        ]
        for triggers, step, inputs in steps:
            studio.on(
                triggers,
                step,
                self._status,
                [*inputs, *controls],
                [self._table, self._screen],
                decodes=True,
                shows=True,
                concurrency_id="uploads",
                concurrency_limit=3,
            )
        studio.on([self._table.click], self._pick, self._screen, decodes=True, shows=True)
        # A correction in the inspector changes the table too.
        studio.on([studio.inspector.change], lambda event: [self._table_view(event.visitor)], self._table)

    def _read(self, event: Event) -> Iterator[Updates]:
        with uploaded(event.values[self._file]) as file:
            utterances = read_utterances(file)
        size = sum(len(one.phonemes) if one.phonemes else one.logits.size // 41 for one in utterances)
        if len(utterances) > limits.UTTERANCES or size > limits.FRAMES:
            raise Problem(
                f"{file.name} is over the limit of {limits.UTTERANCES:,} utterances or {limits.FRAMES:,} frames. "
                "Use `phonebeam evaluate` or `phonebeam decode`."
            )
        event.visitor.uploads["utterances"] = utterances
        yield from self._decode(event)

    def _add_references(self, event: Event) -> Iterator[Updates]:
        with uploaded(event.values[self._references]) as file:
            event.visitor.uploads["utterances"] = with_references(_utterances(event.visitor), file)
        yield from self._decode(event)

    def _take_sample(self, event: Event) -> Iterator[Updates]:
        decoder = self._decoder(event)
        event.visitor.uploads["utterances"] = [
            Utterance(f"synthetic_{seed}", fake_logits(text, decoder, 3.0, seed), text)
            for seed, text in enumerate(_SAMPLE, 1)
        ]
        yield from self._decode(event)

    def _take_model(self, event: Event) -> Iterator[Updates]:
        yield {self._status: views.busy("Loading your model…")}
        event.visitor.uploads["model"] = OwnModel.from_uploads(event.values[self._model], self._studio.hosted)
        yield from self._decode_if_any(event)

    def _open_folder(self, event: Event) -> Iterator[Updates]:
        yield {self._status: views.busy("Loading your model…")}
        folder = (event.values[self._folder] or "").strip()
        event.visitor.uploads["model"] = OwnModel(Decoder.load(folder), folder)
        yield from self._decode_if_any(event)

    def _drop_model(self, event: Event) -> Iterator[Updates]:
        event.visitor.uploads.pop("model", None)
        yield from self._decode_if_any(event)

    def _decoder(self, event: Event) -> Decoder:
        visitor, engine = event.visitor, event.values[self._engine]
        if own := visitor.uploads.get("model"):
            return visitor.models.adjusted(own.with_engine(engine), visitor.options, visitor.uses_llm)
        return visitor.models.decoder(visitor.options, visitor.uses_llm, engine)

    def _decode_if_any(self, event: Event) -> Iterator[Updates]:
        if "utterances" in event.visitor.uploads:
            yield from self._decode(event)
        else:
            yield {self._status: views.note(f"Ready, with {_model_name(event.visitor)}. Now upload logits.")}

    def _decode(self, event: Event) -> Iterator[Updates]:
        visitor, utterances = event.visitor, _utterances(event.visitor)
        yield {self._status: views.busy("Decoding…")}
        decoder, frame_seconds = self._decoder(event), (event.values[self._frame] or 20) / 1000
        columns = decoder.find_columns([one.logits for one in utterances], event.values[self._columns])
        decoded = _Decoded(decoder, columns, decoder.trust_in(utterances))
        decoding = decoder.decode_utterances(
            utterances,
            hotwords=visitor.hotwords,
            context=visitor.context,
            earlier=[] if visitor.rolls_context else None,
            columns=decoded.columns,
            workers=1,  # visitors share the cores
        )
        problems, seconds, start, told = [], 0.0, 0.0, time.monotonic()
        for count, (utterance, result, own_seconds) in enumerate(decoding.outcomes):
            if isinstance(result, LogitsError):
                problems.append(f"{utterance.id}: {result}")
                continue
            seconds += own_seconds
            entry = Entry(utterance.id, result, visitor.hotwords, None, utterance.reference, frame_seconds, start)
            entry.normaliser = decoder.normaliser
            decoded.sources[entry], start = utterance, entry.end
            if time.monotonic() - told > _PROGRESS_SECONDS:
                yield {self._status: views.busy(f"Decoded {count + 1:,} of {len(utterances):,}…")}
                told = time.monotonic()
        visitor.uploads["decoded"], visitor.tables[_SCOPE] = decoded, list(decoded.sources)
        if decoded.sources:
            self._inspect(visitor, next(iter(decoded.sources)))
        summary = (
            f"{len(decoded.sources):,} of {len(utterances):,} utterances in {1000 * seconds:,.0f} ms, "
            f"with the {event.values[self._engine]} engine and {_model_name(visitor)}."
        )
        said = [
            views.note(summary),
            *map(views.warning, (*decoded.columns.notices, *decoder.notices)),
            *map(views.problem, problems[:3]),
        ]
        yield {self._status: "".join(said), self._screen: ""} | self._table_view(visitor)

    def _pick(self, event: Event) -> Iterator[Updates]:
        visitor, asked = event.visitor, action_of(event)
        entry = visitor.find(asked.get("entry"))
        frames = self._inspect(visitor, entry)
        if asked["action"] != "replay":
            yield {self._screen: ""}
            return
        decoded: _Decoded = visitor.uploads["decoded"]
        utterance = decoded.sources[entry]
        decoder = decoded.decoder.suited_to(utterance)
        session = visitor.session(decoder)
        session.set_context((utterance.context or visitor.context) if decoder.llm else None)
        result = yield from replay(frames, decoder, session, self._screen)
        yield {self._screen: views.final_text(Entry(entry.label, result, visitor.hotwords))}

    def _inspect(self, visitor: Visitor, entry: Entry) -> object:
        """A row's picture is made when it is looked at. Returns its frames."""
        decoded: _Decoded | None = visitor.uploads.get("decoded")
        if not decoded or entry not in decoded.sources:
            raise Problem("That result is no longer kept. Decode it again.")
        frames = decoded.decoder.frames_of(decoded.sources[entry], decoded.columns, decoded.trust)
        entry.heat, visitor.inspected = Heat.of(frames, decoded.decoder.tokens), entry
        return frames

    def _table_view(self, visitor: Visitor) -> Updates:
        entries = visitor.tables.get(_SCOPE)
        if not entries:
            return {self._table: ""}
        rate = error_rate(entries)
        header = ["Id", "Text", "WER", "Look"] if rate else ["Id", "Text", "Look"]
        title = f"<h3>Word error rate: {rate}</h3>" if rate else "<h3>No references, so no error rate</h3>"
        rows = (_row(entry, bool(rate)) for entry in entries)
        head = f'<div class="pb-head">{title}<div>{views.downloads(_SCOPE)}</div></div>'
        return {self._table: head + views.table("Utterances", header, rows, (0, 1))}


def _row(entry: Entry, with_rate: bool) -> list[str]:
    text = " ".join(views.marked_words(entry)) or "<em>No words</em>"
    if entry.reference is not None and any(edit.kind != "equal" for edit in entry.alignment):
        text += f"<br><small>Reference: {escape(entry.reference)}</small>"
    text += "".join(f"<br><small>Note: {escape(notice)}</small>" for notice in entry.result.notices)
    buttons = (
        views.button(name, name.lower(), f"{name} {entry.label[:60]}", entry=entry.number)
        for name in ("Inspect", "Replay")
    )
    cells = [escape(entry.label), text]
    if with_rate:
        cells.append(error_rate([entry]))
    return [*cells, " ".join(buttons)]


def _utterances(visitor: Visitor) -> list[Utterance]:
    if "utterances" not in visitor.uploads:
        raise Problem(f"Upload logits or phonemes first. A file is kept for {limits.IDLE_SECONDS // 60} idle minutes.")
    return list(visitor.uploads["utterances"])


def _model_name(visitor: Visitor) -> str:
    return f"your model ({visitor.uploads['model'].name})" if "model" in visitor.uploads else "the app's model"
