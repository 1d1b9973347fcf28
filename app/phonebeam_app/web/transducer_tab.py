"""Compare searches and kinds of fusion on a transducer's encoder outputs. Nothing here loads torch until it is used."""

from collections.abc import Iterator, Sequence
from html import escape
from typing import TYPE_CHECKING, Any, NamedTuple

import gradio as gr

from phonebeam import TransducerOptions, Utterance, spoken_words
from phonebeam.training import align
from phonebeam_app.web import limits, views
from phonebeam_app.web.entries import Entry, error_rate
from phonebeam_app.web.limits import Problem
from phonebeam_app.web.stage import action_of
from phonebeam_app.web.studio import Event, Studio, Updates
from phonebeam_app.web.transducer_files import Outputs, read_outputs, sample_outputs
from phonebeam_app.web.uploads import uploaded, uploaded_text

if TYPE_CHECKING:
    from phonebeam.transducer import TokenModel

_SCOPE = "variants"
_SEARCHES = {"Greedy": "greedy", "ALSD++": "alsd", "AES++": "aes"}
_FUSIONS = {"No LM": None, "Shallow fusion": "shallow", "ILME": "ilme", "LODR": "lodr"}
_LMS = {"Bundled n-gram": "bundled-ngram", "Bundled LSTM": "bundled-lstm", "My text": None}
_DEFAULTS = TransducerOptions()


class _Variant(NamedTuple):
    name: str
    entries: list[Entry]
    seconds: float


class TransducerTab:
    def __init__(self, studio: Studio) -> None:
        with gr.Row(elem_classes="pb-tools"):
            compare = gr.Button("Compare", variant="primary", size="md")
            self._file = gr.UploadButton("Upload model outputs", size="md", elem_id="transducer-file")
            sample = gr.Button("Use the bundled sample", size="md")
        gr.HTML(
            views.note("A safetensors file with encoder outputs, predictor and joint; or audio for the bundled RNN-T.")
        )
        self._searches = gr.CheckboxGroup(list(_SEARCHES), value=["Greedy", "ALSD++"], label="Searches")
        self._fusions = gr.CheckboxGroup(list(_FUSIONS), value=["No LM", "Shallow fusion"], label="Fusion")
        self._lm = gr.Radio(list(_LMS), value="Bundled n-gram", label="External LM")
        with gr.Row():
            self._alpha = gr.Slider(0, 2, 0.6, step=0.05, label="External LM weight")
            self._beta = gr.Slider(0, 2, 0.2, step=0.05, label="ILME/LODR weight")
            self._beam = gr.Slider(1, 16, _DEFAULTS.beam_size, step=1, label="Transducer beam")
        with gr.Accordion("Your own text and model", open=False):
            self._text = gr.Textbox(
                label="Text for the external LM", info="Choose “My text” above.", lines=3, max_lines=8
            )
            text_file = gr.UploadButton("Load it from a file", size="sm", elem_id="transducer-text")
            self._transcripts = gr.Textbox(
                label="The model's training transcripts",
                info="For LODR with a model of your own.",
                lines=2,
                max_lines=8,
            )
            self._llm_alpha = gr.Slider(0, 2, _DEFAULTS.llm_alpha, step=0.05, label="LLM weight for transducers")
            self._name = (
                None
                if studio.hosted
                else gr.Textbox(
                    label="Parakeet model",
                    info="For a file of encoder outputs alone. Fill this in before uploading.",
                    max_lines=1,
                )
            )
        self._status = gr.HTML(elem_id="transducer-status")
        self._table = studio.clickable("", "transducer-table")

        controls = [self._searches, self._fusions, self._lm, self._alpha, self._beta, self._beam, self._llm_alpha]
        controls += [self._text, self._transcripts, *filter(None, [self._name])]
        for trigger, step, own in (
            (compare.click, self._compare, []),
            (self._file.upload, self._read, [self._file]),
            (sample.click, self._take_sample, []),
        ):
            studio.on(
                [trigger],
                step,
                self._status,
                [*own, *controls],
                [self._table],
                decodes=True,
                shows=True,
                concurrency_id="transducers",
                concurrency_limit=2,
                show_progress="minimal",
                show_progress_on=self._status,
            )

        def load_text(event: Event) -> Iterator[Updates]:
            yield {self._text: uploaded_text(event.values[text_file], limits.LM_TEXT_CHARACTERS), self._lm: "My text"}

        def inspect(event: Event) -> Iterator[Updates]:
            event.visitor.inspected = event.visitor.find(action_of(event).get("entry"))
            yield from ()

        studio.on([text_file.upload], load_text, self._status, [text_file], [self._text, self._lm])
        studio.on([self._table.click], inspect, self._status, shows=True)

    def _read(self, event: Event) -> Iterator[Updates]:
        with uploaded(event.values[self._file]) as file:
            yield {self._status: views.busy("Reading the file, and loading its model…")}
            event.visitor.uploads["outputs"] = read_outputs(
                file, (event.values[self._name] or "").strip() if self._name else ""
            )
        yield from self._compare(event)

    def _take_sample(self, event: Event) -> Iterator[Updates]:
        event.visitor.uploads.pop("outputs", None)
        yield from self._compare(event)

    def _compare(self, event: Event) -> Iterator[Updates]:
        visitor, values = event.visitor, event.values
        if not values[self._searches] or not values[self._fusions]:
            raise Problem("Tick at least one search and one kind of fusion.")
        yield {self._status: views.busy("Loading the transducer and its LMs…")}
        from phonebeam.transducer import TransducerDecoder

        outputs: Outputs = visitor.uploads.get("outputs") or sample_outputs()
        kinds = [name for name in _FUSIONS if name in values[self._fusions]]
        lm = self._external_lm(outputs, values) if kinds != ["No LM"] else None
        bigram = self._bigram(outputs, values) if "LODR" in kinds else None
        llm = visitor.models.llm.get() if visitor.uses_llm else None
        options: dict[str, Any] = {
            "lm_alpha": values[self._alpha],
            "lm_beta": values[self._beta],
            "beam_size": int(values[self._beam]),
            "llm_alpha": values[self._llm_alpha],
            "hotword_bonus": visitor.options.hotword_bonus,
        }
        variants = []
        for search, kind in (
            (search, kind) for search in _SEARCHES if search in values[self._searches] for kind in kinds
        ):
            name = f"{search}, {kind if kind.isupper() else kind[0].lower() + kind[1:]}"
            yield {self._status: views.busy(f"Decoding with {name}…")}
            fusion = _FUSIONS[kind]
            decoder = TransducerDecoder.load(
                outputs.model,
                lm=lm if fusion else None,
                lodr_lm=bigram if fusion == "lodr" else None,
                llm=llm,
                lm_type=fusion or "shallow",
            ).with_options(search=_SEARCHES[search], **options)
            variants.append(_decoded(name, decoder, outputs.utterances, event))
        visitor.tables[_SCOPE] = [entry for variant in variants for entry in variant.entries]
        visitor.inspected = variants[-1].entries[0]
        notices = dict.fromkeys(notice for entry in visitor.tables[_SCOPE] for notice in entry.result.notices)
        said = views.note(f"Utterances from {outputs.name}: {len(outputs.utterances)}.") + "".join(
            map(views.warning, notices)
        )
        yield {self._status: said, self._table: _comparison(variants, outputs.utterances)}

    def _external_lm(self, outputs: Outputs, values: Updates) -> "TokenModel":
        if name := _LMS[values[self._lm]]:
            return outputs.bundled_lm(name, "Choose “My text”, and give some under “Your own text and model”.")
        return outputs.lm_from(_given(values[self._text], "text for the external LM"), "ngram")

    def _bigram(self, outputs: Outputs, values: Updates) -> "TokenModel":
        if (values[self._transcripts] or "").strip():
            return outputs.lm_from(_given(values[self._transcripts], "training transcripts"), "bigram")
        return outputs.bundled_lm("bundled-bigram", "For LODR, give the model's training transcripts.")


def _given(text: str | None, what: str) -> str:
    if not text or not text.strip():
        raise Problem(f"Give {what} under “Your own text and model”.")
    return limits.check_length(text, limits.LM_TEXT_CHARACTERS, f"The {what}")


def _decoded(name: str, decoder: Any, utterances: Sequence[Utterance], event: Event) -> _Variant:
    hotwords = event.visitor.hotwords
    decoder.without_llm().decode(utterances[0].logits[:2])  # so that the time is not that of a first call
    outcomes = list(decoder.decode_utterances(utterances, hotwords=hotwords, context=event.visitor.context).outcomes)
    seconds, frame_seconds = sum(outcome.seconds for outcome in outcomes), decoder.model.frame_seconds or 0.08
    entries: list[Entry] = []
    for outcome in outcomes:
        one, result = outcome.utterance, outcome.required()
        start = entries[-1].end if entries else 0.0
        entries.append(
            Entry(f"{one.id} ({name})", result, hotwords, None, one.reference, frame_seconds, start, decoder.normaliser)
        )
    return _Variant(name, entries, seconds)


def _comparison(variants: Sequence[_Variant], utterances: Sequence[Utterance]) -> str:
    totals = (
        [escape(one.name), error_rate(one.entries) or "no references", f"{1000 * one.seconds:,.0f}"] for one in variants
    )
    rows = []
    for place, utterance in enumerate(utterances):
        wanted = spoken_words(
            variants[0].entries[place].result.text if utterance.reference is None else utterance.reference
        )
        cells = [
            f"{views.differences(align(wanted, spoken_words(entry.result.text)))}<br>"
            + views.button("Inspect", "inspect", f"Inspect {entry.label[:80]}", entry=entry.number)
            for entry in (variant.entries[place] for variant in variants)
        ]
        rows.append([f"<small>{escape(utterance.id)}</small><br>{escape(utterance.reference or '')}", *cells])
    header = ["Reference", *(variant.name for variant in variants)]
    return (
        f'<div class="pb-head"><h3>Variants</h3><div>{views.downloads(_SCOPE)}</div></div>'
        + views.table("Variants", ["Variant", "WER", "ms in all"], totals, (0,))
        + views.note(
            "Boxed words differ from the reference, or without one from the first variant. ∅ is a missing word."
        )
        + f'<div class="pb-wide">{views.table("Texts side by side", header, rows, range(len(header)))}</div>'
    )
