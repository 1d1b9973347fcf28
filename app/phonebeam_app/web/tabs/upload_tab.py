"""Decode a file of logits or phoneme strings, and look into any of its utterances."""

import time
from collections.abc import Iterator, Sequence
from functools import partial

import gradio as gr

from phonebeam import (
    COLUMN_ORDERS,
    ENGINES,
    Decoder,
    LogitsError,
    PhonebeamError,
    Result,
    Status,
    Utterance,
    fake_logits,
    read_utterances,
    with_references,
)
from phonebeam.io import UTTERANCE_ENDINGS
from phonebeam.training import why_lost
from phonebeam_app.web.render import views
from phonebeam_app.web.render.heat_map import Heat
from phonebeam_app.web.render.messages import for_the_page
from phonebeam_app.web.state import limits
from phonebeam_app.web.state.entries import Entry, favoured
from phonebeam_app.web.state.limits import Problem
from phonebeam_app.web.state.own_model import OwnModel, model_files
from phonebeam_app.web.state.uploads import uploaded
from phonebeam_app.web.state.visitors import Visitor
from phonebeam_app.web.studio import Event, Studio, Updates
from phonebeam_app.web.tabs.replay import replay
from phonebeam_app.web.tabs.upload_results import SCOPE, DecodedUpload, Upload, decoded_by, replace_table, show

_SAMPLE = (
    "Could you open the window a little?",
    "My back hurts when I sit for too long.",
    "Tell Xiomara that I will see her on Friday.",
    "I would like to watch the game tonight.",
)
_PROGRESS_SECONDS = 0.5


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
            self._folder = (
                None
                if studio.hosted
                else gr.Textbox(label="Or a model folder on this computer", max_lines=1, submit_btn="Load")
            )
        again = gr.Button("Decode again with the present settings", size="md")
        self._status = gr.HTML(elem_id="upload-status")
        self._screen = gr.HTML(elem_id="upload-text")
        table = studio.add_table("upload-table", SCOPE)
        studio.store_in_tab(self._engine, self._columns, self._frame)

        controls = [self._engine, self._columns, self._frame]
        steps = [
            ([self._file.upload], self._read, [self._file]),
            ([self._several.upload], self._read_several, [self._several]),
            ([self._references.upload], self._add_references, [self._references]),
            ([sample.click], self._take_sample, []),
            ([self._model.upload], self._take_model, [self._model]),
            ([reset.click], self._drop_model, []),
            ([again.click], self._decode_again, []),
            ([self._engine.input, self._columns.input], self._decode_if_any, []),
            *([([self._folder.submit], self._open_folder, [self._folder])] if self._folder else []),
        ]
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
        for entry, utterance in zip(decoded.entries, utterances, strict=True):
            entry.reference = utterance.reference
        replace_table(event.visitor, decoded._replace(upload=decoded.upload._replace(utterances=utterances)))
        has_contexts = any(one.context for one in utterances)
        said = " To use its contexts, decode again with the LLM." if has_contexts else ""
        yield {self._status: views.note(f"Added the references of {file.name}.{said}")}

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
        files = uploads.get("model files", {}) | model_files(event.values[self._model], self._studio.hosted)
        uploads["model files"] = files  # even if they do not load, since the rest may be still to come
        try:
            uploads["model"] = OwnModel.from_files(files)
        except PhonebeamError as error:
            names = ", ".join(file.name for file in files.values())
            raise Problem(
                f"{error} So far there is {names}: upload what is missing, or a file to replace one."
            ) from None
        yield from self._follow_model(event)

    def _open_folder(self, event: Event) -> Iterator[Updates]:
        yield {self._status: views.busy("Loading your model…")}
        folder = (event.values[self._folder] or "").strip()
        event.visitor.uploads["model"] = OwnModel(Decoder.load(folder), folder)
        event.visitor.uploads.pop("model files", None)
        yield from self._follow_model(event)

    def _drop_model(self, event: Event) -> Iterator[Updates]:
        for name in ("model", "model files"):
            event.visitor.uploads.pop(name, None)
        yield from self._follow_model(event)

    def _follow_model(self, event: Event) -> Iterator[Updates]:
        """A model that does not fit the present file stays, since its own file may be the next to come."""
        try:
            yield from self._decode_if_any(event)
        except Problem as error:
            raise Problem(f"{error} The next file will be decoded with {_model_name(event.visitor)}.") from None

    def _decoder(self, event: Event) -> Decoder:
        visitor, engine = event.visitor, event.values[self._engine]
        if own := visitor.uploads.get("model"):
            return visitor.models.adjusted(own.with_engine(engine), visitor.options, visitor.uses_llm)
        return visitor.models.decoder(visitor.options, visitor.uses_llm, engine)

    def _decode_if_any(self, event: Event) -> Iterator[Updates]:
        if decoded_by(event.visitor):
            yield from self._decode_again(event)
        else:
            yield {self._status: views.note(f"Ready, with {_model_name(event.visitor)}. Now upload logits.")}

    def _decode_again(self, event: Event) -> Iterator[Updates]:
        yield from self._decode(event, _required(event.visitor).upload)

    def _decode(self, event: Event, upload: Upload) -> Iterator[Updates]:
        visitor, utterances = event.visitor, upload.utterances
        yield {self._status: views.busy(f"Decoding {upload.name}…")}
        decoder, hotwords = self._decoder(event), visitor.hotwords
        columns = decoder.find_columns(
            [one.logits for one in utterances if not one.models], event.values[self._columns]
        )
        decoding = decoder.decode_utterances(
            utterances,
            hotwords=hotwords,
            context=visitor.context,
            earlier=[] if visitor.rolls_context else None,
            columns=columns,
            workers=1,  # visitors share the cores
        )
        entries, marked, seconds, told = [], favoured(hotwords), 0.0, time.monotonic()
        for utterance, result, own_seconds in decoding.outcomes:
            if isinstance(result, LogitsError):
                entry = Entry(utterance.id, Result("", (), (), Status.NO_FRAMES, 0), failure=for_the_page(str(result)))
            else:
                entry = Entry(utterance.id, result, marked, frame_seconds=(event.values[self._frame] or 20) / 1000)
                entry.picture, entry.explain = partial(_picture, visitor, entry), partial(_loss, visitor, entry)
            entry.reference, entry.normaliser = utterance.reference, decoder.normaliser
            entries.append(entry)
            seconds += own_seconds
            if time.monotonic() - told > _PROGRESS_SECONDS:
                yield {self._status: views.busy(f"Decoded {len(entries):,} of {len(utterances):,} of {upload.name}…")}
                told = time.monotonic()
        problems = [f"{entry.label}: {entry.failure}" for entry in entries if entry.failure]
        if len(problems) == len(entries):
            raise Problem(f"Nothing in {upload.name} could be decoded. {problems[0]}")
        with_llm = ", and the LLM" if decoder.llm else ""
        how = f"the {event.values[self._engine]} engine and {_model_name(visitor)}{with_llm}"
        source = f"From {upload.name}, with {how}."
        show(
            visitor,
            DecodedUpload(upload, decoder, decoder.frame_reader(utterances, columns), entries, source, hotwords),
        )
        summary = (
            f"{len(entries) - len(problems):,} of {len(entries):,} utterances in {1000 * seconds:,.0f} ms, with {how}."
        )
        notices = [
            views.warning(for_the_page(notice)) for notice in (*upload.notices, *columns.notices, *decoder.notices)
        ]
        yield {
            self._status: "".join([views.note(summary), *notices, *map(views.problem, problems[:3])]),
            self._screen: "",
        }

    def _replay(self, event: Event) -> Iterator[Updates]:
        visitor, decoded = event.visitor, _required(event.visitor)
        entry = visitor.find(event.data.get("entry") if isinstance(event.data, dict) else None)
        if entry not in decoded.entries:
            raise Problem("That result is no longer kept.")
        visitor.inspect(entry)
        decoder = decoded.decoder_for(entry)
        session = decoder.session(hotwords=visitor.hotwords, context=entry.decoded.llm_context, columns="model")
        result = yield from replay(decoded.frames(entry), decoder, session, self._screen)
        is_same = result.text == entry.decoded.text
        yield {self._screen: views.final_text(entry if is_same else Entry(entry.label, result, entry.hotwords))}


def _read_files(paths: Sequence[str]) -> dict[str, list[Utterance]]:
    """By name. The limit on frames is for all of them together."""
    files: dict[str, list[Utterance]] = {}
    size = 0
    for number, path in enumerate(paths, 1):
        with uploaded(path) as file:
            utterances = read_utterances(file)
        size += sum(len(one.phonemes) if one.phonemes else one.logits.size // 41 for one in utterances)
        if len(utterances) > limits.UTTERANCES or size > limits.FRAMES:
            raise Problem(
                f"{file.name} is over the limit of {limits.UTTERANCES:,} utterances or {limits.FRAMES:,} frames. "
                "Use `phonebeam evaluate` or `phonebeam decode`."
            )
        files[f"{file.name} ({number})" if file.name in files else file.name] = utterances
    return files


def _loss(visitor: Visitor, entry: Entry) -> str:
    """Like its picture, this is worked out when the row is looked at."""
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
    return Heat.of(decoded.frames(entry), decoded.decoder.tokens) if decoded and entry in decoded.entries else None


def _required(visitor: Visitor) -> DecodedUpload:
    if decoded := decoded_by(visitor):
        return decoded
    raise Problem(f"Upload logits or phonemes first. A file is kept for {limits.IDLE_SECONDS // 60} idle minutes.")


def _model_name(visitor: Visitor) -> str:
    return f"your model ({visitor.uploads['model'].name})" if "model" in visitor.uploads else "the app's model"
