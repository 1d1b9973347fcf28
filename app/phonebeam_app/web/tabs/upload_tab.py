"""Decode a file of logits or phoneme strings, and look into any of its utterances."""

import time
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import gradio as gr

from phonebeam import (
    COLUMN_ORDERS,
    ENGINES,
    Decoder,
    LogitsError,
    Result,
    Utterance,
    fake_logits,
    read_utterances,
    with_references,
)
from phonebeam.drawing import Heat
from phonebeam.io import UTTERANCE_ENDINGS
from phonebeam.training import why_lost
from phonebeam_app.web.render import views
from phonebeam_app.web.state import limits
from phonebeam_app.web.state.entries import Entry, favoured
from phonebeam_app.web.state.limits import Problem
from phonebeam_app.web.state.own_model import OwnModel, fitting_model, model_files
from phonebeam_app.web.state.pictures import heat_of
from phonebeam_app.web.state.uploads import dropped, uploaded, without_upload_folder
from phonebeam_app.web.state.visitors import Visitor
from phonebeam_app.web.tabs.replay import replay
from phonebeam_app.web.tabs.upload_results import SCOPE, DecodedUpload, Upload, decoded_by, show, take_references
from phonebeam_app.web.wiring.studio import Event, Studio, Updates

_SAMPLE = (
    "Could you open the window a little?",
    "My back hurts when I sit for too long.",
    "Tell Xiomara that I will see her on Friday.",
    "I would like to watch the game tonight.",
)
_PROGRESS_SECONDS = 0.5
_USUAL_COLUMNS = 41
_NAME_LENGTH = 80
_MODEL = "model"
_MODEL_FILES = "model files"  # the newest of each role, also if it did not load


class UploadTab:
    """Its table changes only once a new one has been decoded."""

    def __init__(self, studio: Studio) -> None:
        self._studio = studio
        with gr.Row(elem_classes="pb-tools"):
            self._file = gr.UploadButton(
                "Upload logits or phonemes", variant="primary", size="md", elem_id="upload-file"
            )
            self._references = gr.UploadButton("Add references", size="md", elem_id="upload-references")
            self._several = gr.UploadButton(
                "Merge several models' files", file_count="multiple", size="md", elem_id="upload-several"
            )
            sample = gr.Button("Use a synthetic sample", size="md")
        gr.HTML(views.note(f"{', '.join(UTTERANCE_ENDINGS)}; up to {limits.UPLOAD_MB} MB. Nothing in a file is run."))
        with gr.Row():
            self._engine = gr.Radio(list(ENGINES), value=ENGINES[0], label="Engine")
            self._columns = gr.Dropdown(["auto", "model", *COLUMN_ORDERS], value="auto", label="Column order")
            self._frame = gr.Number(20, label="Frame length in ms", minimum=1, maximum=1000, min_width=120)
        with gr.Accordion("Your own model", open=False):
            gr.HTML(views.note("Tokens, a lexicon and an LM, together or one by one. Any that you leave out is ours."))
            with gr.Row(elem_classes="pb-tools"):
                self._model = gr.UploadButton(
                    "Upload a model", file_count="multiple", size="md", elem_id="upload-model"
                )
                reset = gr.Button("Back to the app's model", size="md")
            self._folder = None
            if not studio.hosted:
                self._folder = gr.Textbox(label="Or a model folder on this computer", max_lines=1, submit_btn="Load")
        with gr.Row(elem_classes="pb-tools"):
            again = gr.Button("Decode again with the present settings", size="md")
        studio.add_view("upload-model-status", _model_status)
        self._status = gr.HTML(elem_id="upload-status")
        self._screen = gr.HTML(elem_id="upload-text")
        table = studio.add_table("upload-table", SCOPE)
        studio.store_in_tab(self._engine, self._columns, self._frame)

        controls = [self._engine, self._columns, self._frame]
        steps: list[tuple[list[Any], Any, list[Any]]] = [
            ([self._file.upload], self._read, [self._file]),
            ([self._several.upload], self._read_several, [self._several]),
            ([self._references.upload], self._add_references, [self._references]),
            ([sample.click], self._take_sample, []),
            ([self._model.upload], self._take_model, [self._model]),
            ([reset.click], self._drop_model, []),
            ([again.click], self._decode_again, []),
            ([self._engine.input, self._columns.input], self._decode_if_any, []),
        ]
        if self._folder:
            steps.append(([self._folder.submit], self._open_folder, [self._folder]))
        for triggers, step, inputs in steps:
            studio.on(
                triggers,
                step,
                self._status,
                [*inputs, *controls],
                [self._screen],
                decodes=True,
                turn="upload",
                concurrency_id="uploads",
                concurrency_limit=3,
            )
        studio.on([table.click], self._replay, self._screen, turn="replay")

    def _read(self, event: Event) -> Iterator[Updates]:
        [(name, utterances)] = _read_files([event.values[self._file]]).items()
        yield from self._decode(event, Upload(name, utterances))

    def _read_several(self, event: Event) -> Iterator[Updates]:
        files = _read_files(event.values[self._several])
        yield {self._status: views.busy(f"Pairing the utterances of {len(files)} files…")}
        utterances, notices = self._decoder(event).merged(files, event.values[self._columns])
        yield from self._decode(event, Upload(f"{' + '.join(files)}, merged", utterances, notices))

    def _add_references(self, event: Event) -> Iterator[Updates]:
        with uploaded(event.values[self._references]) as file:
            decoded = _required(event.visitor)
            utterances = with_references(decoded.upload.utterances, file)
        message = f"Added the references of {file.name}."
        if replaced := take_references(event.visitor, decoded, utterances):
            message += f" They replace {replaced:,} that differed, which Undo brings back."
        if any(utterance.context for utterance in utterances):
            message += " To use its contexts, decode again with the LLM."
        yield {self._status: views.note(message)}

    def _take_sample(self, event: Event) -> Iterator[Updates]:
        decoder = self._decoder(event)
        utterances = [
            Utterance(f"synthetic_{seed}", fake_logits(text, decoder, 3.0, seed), text)
            for seed, text in enumerate(_SAMPLE, 1)
        ]
        yield from self._decode(event, Upload("the synthetic sample", utterances))

    def _take_model(self, event: Event) -> Iterator[Updates]:
        yield {self._status: views.busy("Loading your model…")}
        uploads = event.visitor.uploads
        new = model_files(event.values[self._model], self._studio.hosted)
        earlier = uploads.get(_MODEL_FILES, {})
        uploads[_MODEL_FILES] = earlier | new  # the files that they need may be still to come
        in_use = uploads[_MODEL].files if uploads.get(_MODEL) else {}
        model, notice = fitting_model(new, earlier, in_use)
        yield from self._follow_model(event, model, notice)

    def _open_folder(self, event: Event) -> Iterator[Updates]:
        yield {self._status: views.busy("Loading your model…")}
        folder = (event.values[self._folder] or "").strip()
        model = OwnModel(Decoder.load(folder), folder)
        event.visitor.uploads.pop(_MODEL_FILES, None)
        yield from self._follow_model(event, model)

    def _drop_model(self, event: Event) -> Iterator[Updates]:
        event.visitor.uploads.pop(_MODEL_FILES, None)
        yield from self._follow_model(event, None)

    def _follow_model(self, event: Event, model: OwnModel | None, notice: str = "") -> Iterator[Updates]:
        """A model that does not fit the present file stays, since its own file may be the next to come."""
        visitor = event.visitor
        visitor.uploads[_MODEL] = model
        visitor.notes[_MODEL] = model.name[:_NAME_LENGTH] if model else ""
        visitor.problems[_MODEL] = notice
        try:
            yield from self._decode_if_any(event)
        except Problem as error:
            raise Problem(f"{error} The next file will be decoded with {_model_name(event.visitor)}.") from None

    def _decoder(self, event: Event) -> Decoder:
        visitor = event.visitor
        engine = event.values[self._engine]
        if lost := _lost_model(visitor):
            raise Problem(f"Nothing was decoded. {lost}")
        if model := visitor.uploads.get(_MODEL):
            choices = {**model.choices, **visitor.choices}
            return visitor.models.uploaded_decoder(model.with_engine(engine), choices, visitor.uses_llm)
        return visitor.models.decoder(visitor.choices, visitor.uses_llm, engine)

    def _decode_if_any(self, event: Event) -> Iterator[Updates]:
        if decoded_by(event.visitor):
            yield from self._decode_again(event)
        elif not _lost_model(event.visitor):
            yield {self._status: views.note(f"Ready, with {_model_name(event.visitor)}. Now upload logits.")}

    def _decode_again(self, event: Event) -> Iterator[Updates]:
        yield from self._decode(event, _required(event.visitor).upload)

    def _decode(self, event: Event, upload: Upload) -> Iterator[Updates]:
        visitor = event.visitor
        utterances = upload.utterances
        yield {self._status: views.busy(f"Decoding {upload.name}…")}
        decoder = self._decoder(event)
        hotwords = visitor.hotwords
        columns = decoder.find_columns(
            [utterance.logits for utterance in utterances if not utterance.models], event.values[self._columns]
        )
        decoding = decoder.decode_utterances(
            utterances,
            hotwords=hotwords,
            context=visitor.context,
            earlier=[] if visitor.rolls_context else None,
            columns=columns,
            workers=1,  # visitors share the cores
        )
        entries = []
        marked = favoured(hotwords)
        seconds = 0.0
        last_report = time.monotonic()
        for utterance, result, utterance_seconds in decoding.outcomes:
            if isinstance(result, LogitsError):
                entry = Entry(utterance.id, Result.empty(), failure=without_upload_folder(str(result)))
            else:
                entry = Entry(utterance.id, result, marked, frame_seconds=(event.values[self._frame] or 20) / 1000)
                entry.picture = partial(_picture, visitor, entry)
                entry.explain = partial(_loss, visitor, entry)
            entry.reference = utterance.reference
            entry.normaliser = decoder.normaliser
            entries.append(entry)
            seconds += utterance_seconds
            if time.monotonic() - last_report > _PROGRESS_SECONDS:
                yield {self._status: views.busy(f"Decoded {len(entries):,} of {len(utterances):,} of {upload.name}…")}
                last_report = time.monotonic()
        problems = [f"{entry.label}: {entry.failure}" for entry in entries if entry.failure]
        if len(problems) == len(entries):
            raise Problem(f"Nothing in {upload.name} could be decoded. {problems[0]}")
        how = f"the {event.values[self._engine]} engine and {_model_name(visitor)}"
        if decoder.llm:
            how += ", and the LLM"
        source = f"From {upload.name}, with {how}."
        show(
            visitor,
            DecodedUpload(upload, decoder, decoder.frame_reader(utterances, columns), entries, source, hotwords),
        )
        summary = f"{len(entries) - len(problems):,} of {len(entries):,} utterances in {1000 * seconds:,.0f} ms."
        notices = map(views.warning, (*upload.notices, *columns.notices, *decoder.notices))
        yield {
            self._status: "".join([views.note(summary), *notices, *map(views.problem, problems[:3])]),
            self._screen: "",
        }

    def _replay(self, event: Event) -> Iterator[Updates]:
        visitor = event.visitor
        decoded = _required(event.visitor)
        entry = visitor.find(event.data.get("entry") if isinstance(event.data, dict) else None)
        if entry not in decoded.entries:
            raise Problem("That result is no longer kept.")
        visitor.inspect(entry)
        decoder = decoded.decoder_for(entry)
        session = decoder.session(hotwords=visitor.hotwords, context=entry.decoded.llm_context, columns="model")
        result = yield from replay(decoded.frames(entry), decoder, session, self._screen)
        if result.text != entry.decoded.text:
            entry = Entry(entry.label, result, entry.hotwords)
        yield {self._screen: views.final_text(entry)}


def _read_files(paths: Sequence[str]) -> dict[str, list[Utterance]]:
    """Each file's utterances, by its name. The limit on frames is for all of them together."""
    files: dict[str, list[Utterance]] = {}
    size = 0
    for number, path in enumerate(paths, 1):
        with uploaded(path) as file:
            utterances = read_utterances(file)
        size += sum(map(_size_in_frames, utterances))
        if len(utterances) > limits.UTTERANCES or size > limits.FRAMES:
            raise Problem(
                f"{file.name} is over the limit of {limits.UTTERANCES:,} utterances or {limits.FRAMES:,} frames. "
                "Use `phonebeam evaluate` or `phonebeam decode`."
            )
        name = file.name
        if name in files:
            name += f" ({number})"
        files[name] = utterances
    return files


def _size_in_frames(utterance: Utterance) -> int:
    """A wider frame costs more, so it counts as several."""
    if utterance.phonemes:
        return len(utterance.phonemes)
    return utterance.logits.size // _USUAL_COLUMNS


def _loss(visitor: Visitor, entry: Entry) -> str:
    """Why the reference lost. This is worked out only when the row is inspected."""
    decoded = decoded_by(visitor)
    if not decoded or entry not in decoded.entries or entry.reference is None:
        return ""
    utterance = decoded.utterance(entry)
    source = utterance if utterance.models else decoded.frames(entry)
    loss = why_lost(decoded.decoder_for(entry), source, entry.reference, entry.decoded, decoded.hotwords)
    return str(loss or "")


def _picture(visitor: Visitor, entry: Entry) -> Heat | None:
    """A row's picture is made when it is looked at."""
    decoded = decoded_by(visitor)
    if not decoded or entry not in decoded.entries:
        return None
    return heat_of(decoded.frames(entry), decoded.decoder.model.tokens.names)


def _required(visitor: Visitor) -> DecodedUpload:
    if decoded := decoded_by(visitor):
        return decoded
    raise Problem(f"Upload logits or phonemes first. A file is kept for {limits.IDLE_SECONDS // 60} idle minutes.")


def _model_name(visitor: Visitor) -> str:
    if model := visitor.uploads.get(_MODEL):
        return f"your model ({model.name})"
    return "the app's model"


def _lost_model(visitor: Visitor) -> str:
    """What to say if the page has chosen a model that the server no longer has."""
    name = visitor.notes.get(_MODEL)
    if not name or visitor.uploads.get(_MODEL):
        return ""
    return f"{dropped(f'your model ({name})')} Give it again, or press “Back to the app's model”."


def _model_status(visitor: Visitor) -> str:
    return views.warning(_lost_model(visitor) or visitor.problems.get(_MODEL))
