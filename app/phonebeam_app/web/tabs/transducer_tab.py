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
from phonebeam_app.web.state.uploads import uploaded, uploaded_text
from phonebeam_app.web.state.visitors import Results, UndoStep
from phonebeam_app.web.tabs.transducer_results import SCOPE, comparison, decoded_variant
from phonebeam_app.web.wiring.studio import Event, Studio, Updates

if TYPE_CHECKING:
    from phonebeam.transducer import TokenModel

_SEARCHES = {"Greedy": "greedy", "ALSD++": "alsd", "AES++": "aes"}
_FUSIONS = {"No LM": None, "Shallow fusion": "shallow", "ILME": "ilme", "LODR": "lodr"}
_UPLOADED = "My ARPA"
_LMS = {"Bundled n-gram": "bundled-ngram", "Bundled LSTM": "bundled-lstm", "My text": None, _UPLOADED: None}
_DEFAULTS = TransducerOptions()
_WHAT_TO_UPLOAD = (
    "Upload encoder outputs together with an ONNX export's decoder, joiner and tokens.txt, and with any references, "
    "ARPA or 2gram.fst.txt. Or upload a transducer file, or audio for the bundled RNN-T."
)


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
        self._default_weights = gr.Checkbox(True, label="Use the model's default weights for each fusion")
        with gr.Row():
            self._alpha = gr.Slider(0, 2, _DEFAULTS.lm_alpha, step=0.05, label="External LM weight")
            self._beta = gr.Slider(0, 2, _DEFAULTS.lm_beta, step=0.05, label="ILME/LODR weight")
            self._beam = gr.Slider(1, 16, _DEFAULTS.beam_size, step=1, label="Transducer beam")
        with gr.Accordion("Your own text and model", open=False):
            self._text = gr.Textbox(
                label="Text for the external LM", info="Giving some chooses “My text” above.", lines=3, max_lines=8
            )
            text_file = gr.UploadButton("Load it from a file", size="sm", elem_id="transducer-text")
            self._transcripts = gr.Textbox(
                label="The model's training transcripts",
                info="For LODR with a model of your own.",
                lines=2,
                max_lines=8,
            )
            self._llm_alpha = gr.Slider(0, 2, _DEFAULTS.llm_alpha, step=0.05, label="LLM weight for transducers")
            self._name = None
            if not studio.hosted:
                self._name = gr.Textbox(
                    label="Model name or folder",
                    info="Parakeet or an ONNX export, for encoder outputs alone. Fill this in before uploading.",
                    max_lines=1,
                )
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
                [self._lm],
                decodes=True,
                turn="transducer",
                concurrency_id="transducers",
                concurrency_limit=2,
            )

        def load_text(event: Event) -> Iterator[Updates]:
            yield {self._text: uploaded_text(event.values[text_file], limits.LM_TEXT_CHARACTERS), self._lm: "My text"}

        studio.on([text_file.upload], load_text, self._status, [text_file], [self._text, self._lm])
        choose_text = "(text, lm) => (text.trim() ? 'My text' : lm === 'My text' ? 'Bundled n-gram' : lm)"
        self._text.change(None, [self._text, self._lm], self._lm, js=choose_text)
        sliders = (self._alpha, self._beta, self._llm_alpha)
        gr.on([slider.input for slider in sliders], None, None, self._default_weights, js="() => false")

    def _read(self, event: Event) -> Iterator[Updates]:
        before = event.visitor.uploads.get("outputs")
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
            event.visitor.uploads["outputs"] = outputs
            yield {self._status: views.note("The model is loaded. Now upload its encoder outputs.")}

    def _take_sample(self, event: Event) -> Iterator[Updates]:
        yield {self._status: views.busy("Loading the transducer…")}
        yield from self._compare(event, sample_outputs())

    def _compare_again(self, event: Event, tunes: bool = False) -> Iterator[Updates]:
        yield {self._status: views.busy("Loading the transducer…")}
        outputs = event.visitor.uploads.get("outputs") or sample_outputs()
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
        hotword_bonus = visitor.models.decoder(visitor.choices, False).options.hotword_bonus
        options: dict[str, Any] = {"beam_size": int(values[self._beam]), "hotword_bonus": hotword_bonus}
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
        before = visitor.tables.get(SCOPE)
        if before and any(entry.is_corrected for entry in before.entries):
            visitor.undo_steps.append(UndoStep("comparison", partial(visitor.tables.__setitem__, SCOPE, before)))
        visitor.uploads["outputs"] = outputs
        ids = [utterance.id for utterance in outputs.utterances]
        visitor.tables[SCOPE] = Results(entries, partial(comparison, variants, ids, source))
        visitor.inspect(variants[-1].entries[0])
        notices += dict.fromkeys(notice for entry in entries for notice in entry.result.notices)
        yield {self._status: "".join(map(views.warning, notices))}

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
                raise Problem("Upload an ARPA file for this model.")
            return outputs.lm
        if name := _LMS[values[self._lm]]:
            return outputs.bundled_lm(name, "Upload an ARPA file, or give text under “Your own text and model”.")
        return outputs.lm_from(_given(values[self._text], "text for the external LM"), "ngram")

    def _bigram(self, outputs: Outputs, values: Updates) -> "TokenModel":
        if (values[self._transcripts] or "").strip():
            return outputs.lm_from(_given(values[self._transcripts], "training transcripts"), "bigram")
        advice = "For LODR, upload the model's 2gram.fst.txt, or give its training transcripts."
        return outputs.bigram or outputs.bundled_lm("bundled-bigram", advice)


def _given(text: str | None, what: str) -> str:
    if not text or not text.strip():
        raise Problem(f"Give {what} under “Your own text and model”.")
    return limits.check_length(text, limits.LM_TEXT_CHARACTERS, f"The {what}")


def _inside_sentence(name: str) -> str:
    if name.isupper():
        return name
    return name[0].lower() + name[1:]
