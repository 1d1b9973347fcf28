"""Compare searches and kinds of fusion on a transducer's encoder outputs. Nothing here loads torch until it is used."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

import gradio as gr

from phonebeam import TransducerOptions
from phonebeam.training import tune_fusion
from phonebeam_app.web.render import views
from phonebeam_app.web.state import limits
from phonebeam_app.web.state.limits import Problem
from phonebeam_app.web.state.transducer_files import Outputs, read_upload, sample_outputs
from phonebeam_app.web.state.uploads import dropped, uploaded, uploaded_text
from phonebeam_app.web.state.visitors import Results, UndoStep, Visitor
from phonebeam_app.web.tabs.transducer_results import SCOPE, comparison, decoded_variant, variant_columns
from phonebeam_app.web.wiring.studio import Event, Studio, Updates

if TYPE_CHECKING:
    from phonebeam.transducer import TokenModel

_SEARCHES = {"Greedy": "greedy", "ALSD++": "alsd", "AES++": "aes"}
_FUSIONS = {"No LM": None, "Shallow fusion": "shallow", "ILME": "ilme", "LODR": "lodr"}
_UPLOADED = "My ARPA or LM file"
_LMS = {"Bundled n-gram": "bundled-ngram", "Bundled LSTM": "bundled-lstm", "My text": None, _UPLOADED: None}
_DEFAULTS = TransducerOptions()
_WHAT_TO_UPLOAD = (
    "Upload a transducer file, audio, or an ONNX export with its encoder outputs; and any references and token LMs."
)
# Only while the user types: a reload fills the box too.
_CHOOSE_TEXT = """(text, lm) => {
  if (!document.activeElement?.closest("#own-text")) return { __type__: "update" };
  if (text.trim()) return "My text";
  return lm === "My text" ? "Bundled n-gram" : lm;
}"""
_OUTPUTS = "outputs"
_EARLIER = "outputs before"
_NAME_LENGTH = 80
_WRITING = ("numbers_as_words", "spoken_punctuation", "llm_commas")


class TransducerTab:
    def __init__(self, studio: Studio) -> None:
        with gr.Row(elem_classes="pb-tools"):
            compare = gr.Button("Compare", variant="primary", size="md")
            tune = gr.Button("Tune each fusion", size="md")
            self._file = gr.UploadButton(
                "Upload model outputs", size="md", file_count="multiple", elem_id="transducer-file"
            )
            sample = gr.Button("Use the bundled sample", size="md")
        gr.HTML(views.note(_WHAT_TO_UPLOAD))
        self._searches = gr.CheckboxGroup(list(_SEARCHES), value=["Greedy", "ALSD++"], label="Searches")
        self._fusions = gr.CheckboxGroup(list(_FUSIONS), value=["No LM", "Shallow fusion"], label="Fusion")
        self._lm = gr.Radio(list(_LMS), value="Bundled n-gram", label="External LM")
        self._beam = gr.Slider(1, 16, _DEFAULTS.beam_size, step=1, label="Transducer beam")
        # Each fusion has its own default weights, which one slider cannot show. So the style hides these meanwhile.
        with gr.Group(elem_id="transducer-weights"):
            self._default_weights = gr.Checkbox(True, label="Use the model's default weights for each fusion")
            with gr.Row(elem_id="own-weights"):
                self._alpha = gr.Slider(0, 2, _DEFAULTS.lm_alpha, step=0.05, label="External LM weight")
                self._beta = gr.Slider(0, 2, _DEFAULTS.lm_beta, step=0.05, label="ILME/LODR weight")
                self._llm_alpha = gr.Slider(0, 2, _DEFAULTS.llm_alpha, step=0.05, label="LLM weight for transducers")
        with gr.Accordion("Your own text and model", open=False):
            self._text = gr.Textbox(
                label="Text for the external LM",
                info="Giving some chooses “My text” above.",
                lines=3,
                max_lines=8,
                elem_id="own-text",
            )
            text_file = gr.UploadButton("Load it from a file", size="sm", elem_id="transducer-text")
            self._transcripts = gr.Textbox(
                label="The model's training transcripts",
                info="For LODR with a model of your own.",
                lines=2,
                max_lines=8,
            )
            self._name = None
            if not studio.hosted:
                self._name = gr.Textbox(
                    label="Model name or folder",
                    info="Parakeet or an ONNX export, for encoder outputs alone. Fill this in before uploading.",
                    max_lines=1,
                )
        studio.add_view("transducer-upload-status", lambda visitor: views.warning(_lost_outputs(visitor)))
        self._status = gr.HTML(elem_id="transducer-status")
        studio.add_table("transducer-table", SCOPE)

        controls: list[Any] = [
            self._searches,
            self._fusions,
            self._lm,
            self._default_weights,
            self._alpha,
            self._beta,
            self._beam,
            self._llm_alpha,
        ]
        controls += [self._text, self._transcripts, *filter(None, [self._name])]
        studio.store_in_tab(*controls)
        for trigger, step, uploads in (
            (compare.click, self._compare_again, []),
            (tune.click, partial(self._compare_again, tunes=True), []),
            (self._file.upload, self._read, [self._file]),
            (sample.click, self._take_sample, []),
        ):
            studio.on(
                [trigger],
                step,
                self._status,
                [*uploads, *controls],
                [self._lm, self._alpha, self._beta, self._llm_alpha],
                decodes=True,
                turn="transducer",
                concurrency_id="transducers",
                concurrency_limit=2,
            )

        def load_text(event: Event) -> Iterator[Updates]:
            yield {self._text: uploaded_text(event.values[text_file], limits.LM_TEXT_CHARACTERS), self._lm: "My text"}

        studio.on([text_file.upload], load_text, self._status, [text_file], [self._text, self._lm])
        self._text.change(None, [self._text, self._lm], self._lm, js=_CHOOSE_TEXT)

    def _read(self, event: Event) -> Iterator[Updates]:
        before = event.visitor.uploads.get(_OUTPUTS)
        with ExitStack() as stack:
            files = [stack.enter_context(uploaded(path)) for path in event.values[self._file]]
            yield {self._status: views.busy("Reading the files, and loading their model…")}
            model_name = event.values.get(self._name) or ""
            outputs = read_upload(files, model_name.strip(), before)
        if outputs.lm and outputs.lm is not (before and before.lm):
            event.values[self._lm] = _UPLOADED
            yield {self._lm: _UPLOADED}
        if outputs.utterances:
            yield from self._compare(event, outputs)
        else:
            _use(event.visitor, outputs)
            yield {self._status: views.note("The model is loaded. Now upload its encoder outputs.")}

    def _take_sample(self, event: Event) -> Iterator[Updates]:
        yield {self._status: views.busy("Loading the transducer…")}
        yield from self._compare(event, sample_outputs())

    def _compare_again(self, event: Event, tunes: bool = False) -> Iterator[Updates]:
        yield {self._status: views.busy("Loading the transducer…")}
        if lost := _lost_outputs(event.visitor):
            raise Problem(f"Nothing was decoded. {lost}")
        outputs = event.visitor.uploads.get(_OUTPUTS) or sample_outputs()
        if not outputs.utterances:
            raise Problem("Upload the model's encoder outputs first.")
        yield from self._compare(event, outputs, tunes)

    def _compare(self, event: Event, outputs: Outputs, tunes: bool = False) -> Iterator[Updates]:
        """The table changes only once every variant has been decoded."""
        visitor = event.visitor
        values = event.values
        if not values[self._searches] or not values[self._fusions]:
            raise Problem("Tick at least one search and one kind of fusion.")
        yield {self._status: views.busy("Loading the language models…")}
        from phonebeam.transducer import TransducerDecoder

        fusions, notices = self._fusions_that_can_run(outputs, values)
        panels = visitor.models.decoder(visitor.choices, False).options
        options = {name: getattr(panels, name) for name in ("hotword_bonus", *_WRITING)}
        options["beam_size"] = int(values[self._beam])
        if not values[self._default_weights]:
            options |= {"lm_alpha": values[self._alpha], "lm_beta": values[self._beta]}
            options |= {"llm_alpha": values[self._llm_alpha]}
        llm = visitor.models.llm.get() if visitor.uses_llm else None
        variants = []
        searches = [search for search in _SEARCHES if search in values[self._searches]]
        for search in searches:
            for kind, fusion in fusions.items():
                name = f"{search}, {_inside_sentence(kind)}"
                yield {self._status: views.busy(f"{'Tuning' if tunes else 'Decoding with'} {name}…")}
                decoder = TransducerDecoder.load(outputs.model, llm=llm, **fusion)
                decoder = decoder.with_options(search=_SEARCHES[search], **options)
                held_out_wer = None
                if tunes:
                    weights, held_out_wer = tune_fusion(decoder, outputs.utterances, visitor.hotwords)
                    decoder = decoder.with_options(**weights)
                variant = decoded_variant(name, decoder, outputs.utterances, visitor)
                variants.append(variant._replace(held_out_wer=held_out_wer))
        entries = [entry for variant in variants for entry in variant.entries]
        source = outputs.name
        if set(fusions) != {"No LM"}:
            source += f"; external LM: {values[self._lm]}"
        _allow_undo(visitor, outputs)
        _use(visitor, outputs)
        ids = [utterance.id for utterance in outputs.utterances]
        draw = partial(comparison, variants, ids, source)
        visitor.tables[SCOPE] = Results(entries, draw, partial(variant_columns, variants))
        visitor.inspect(variants[-1].entries[0])
        notices += dict.fromkeys(notice for entry in entries for notice in entry.result.notices)
        yield {self._status: "".join(map(views.warning, [*outputs.notices, *notices]))}
        if values[self._default_weights]:  # weights of one's own start from those that were in use
            sliders = {"lm_alpha": self._alpha, "lm_beta": self._beta, "llm_alpha": self._llm_alpha}
            if shown := {sliders[name]: value for name, value in variants[-1].weights.items()}:
                yield shown

    def _fusions_that_can_run(self, outputs: Outputs, values: Updates) -> tuple[dict[str, Any], list[str]]:
        """Each fusion's arguments for `TransducerDecoder.load`, and why any that was ticked is left out."""
        fusions: dict[str, Any] = {}
        kinds = [name for name in _FUSIONS if name in values[self._fusions] and name != "No LM"]
        notices = []
        try:
            lm = self._external_lm(outputs, values) if kinds else None
            for kind in kinds:  # LODR is last
                bigram = self._bigram(outputs, values) if kind == "LODR" else None
                fusions[kind] = {"lm": lm, "lodr_lm": bigram, "lm_type": _FUSIONS[kind]}
        except Problem as error:
            notices.append(f"Left out: {', '.join(kind for kind in kinds if kind not in fusions)}. {error}")
        if "No LM" in values[self._fusions] or not fusions:
            fusions = {"No LM": {}} | fusions
        return fusions, notices

    def _external_lm(self, outputs: Outputs, values: Updates) -> "TokenModel":
        if values[self._lm] == _UPLOADED:
            if outputs.lm is None:
                raise Problem("Upload an ARPA, or a file from `phonebeam train-token-lm`, for this model.")
            return outputs.lm
        if name := _LMS[values[self._lm]]:
            return outputs.bundled_lm(name, "Upload an LM, or give text under “Your own text and model”.")
        return outputs.lm_from(_given(values[self._text], "text for the external LM"), "ngram")

    def _bigram(self, outputs: Outputs, values: Updates) -> "TokenModel":
        if (values[self._transcripts] or "").strip():
            return outputs.lm_from(_given(values[self._transcripts], "training transcripts"), "bigram")
        advice = "For LODR, upload the model's 2gram.fst.txt or bigram.safetensors, or give its training transcripts."
        return outputs.bigram or outputs.bundled_lm("bundled-bigram", advice)


def _use(visitor: Visitor, outputs: Outputs) -> None:
    visitor.uploads[_OUTPUTS] = outputs
    visitor.notes[_OUTPUTS] = "" if outputs.is_sample else outputs.name[:_NAME_LENGTH]


def _lost_outputs(visitor: Visitor) -> str:
    """What to say if the page has uploaded outputs that the server no longer has."""
    name = visitor.notes.get(_OUTPUTS)
    if not name or visitor.uploads.get(_OUTPUTS):
        return ""
    return f"{dropped(name)} Upload it again, or press “Use the bundled sample”."


def _allow_undo(visitor: Visitor, outputs: Outputs) -> None:
    """Before a table with corrections or references is replaced. Only the last such table keeps its outputs."""
    table = visitor.tables.get(SCOPE)
    before = visitor.uploads.get(_OUTPUTS)
    if table is None:
        return
    loses_references = before and not before.is_sample and not before.references() <= outputs.references()
    if not loses_references and not any(entry.is_corrected for entry in table.entries):
        return
    name = visitor.notes.get(_OUTPUTS, "")
    visitor.uploads[_EARLIER] = {table.id: before}

    def undo() -> None:
        visitor.tables[SCOPE] = table
        visitor.uploads[_OUTPUTS] = visitor.uploads.pop(_EARLIER, {}).get(table.id)
        visitor.notes[_OUTPUTS] = name
        visitor.inspected = None

    visitor.undo_steps.append(UndoStep("comparison", undo))


def _given(text: str | None, what: str) -> str:
    if not text or not text.strip():
        raise Problem(f"Give {what} under “Your own text and model”.")
    return limits.check_length(text, limits.LM_TEXT_CHARACTERS, f"The {what}")


def _inside_sentence(name: str) -> str:
    if name.isupper():
        return name
    return name[0].lower() + name[1:]
