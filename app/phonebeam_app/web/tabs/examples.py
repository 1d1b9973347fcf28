"""One-click examples. Each decodes the same synthetic frames twice, and leaves the visitor's panels alone."""

from collections.abc import Iterator
from typing import Any

import gradio as gr

from phonebeam import Decoder, fake_logits
from phonebeam_app.web.render import views
from phonebeam_app.web.state.entries import Entry
from phonebeam_app.web.state.pictures import picture_of
from phonebeam_app.web.wiring.studio import Event, Studio, Updates

_NAME_SENTENCE = "Please ask Xiomara to call me."
_NAME = "Xiomara"
_HOMOPHONE_SENTENCE = "Where is the flour?"
_CONTEXTS = ("I am baking bread. I have the yeast and the salt.", "I picked a rose in the garden. It has red petals.")


def build(studio: Studio) -> None:
    with gr.Row(elem_classes="pb-tools"):
        name = gr.Button("Example: a hotword rescues a name", size="sm")
        homophone = gr.Button("Example: context flips a homophone", size="sm")
    screen = gr.HTML(elem_id="example")

    def show(event: Event, decoder: Decoder, sentence: str, cases: dict[str, dict[str, Any]]) -> Updates:
        frames = fake_logits(sentence, decoder, noise_std=1.5)
        rows = []
        for label, settings in cases.items():
            hotwords = settings.get("hotwords", ())
            result = decoder.decode(frames, hotwords=hotwords, context=settings.get("context"))
            entry = Entry(label, result, hotwords, picture_of(frames, decoder.model.tokens.names))
            event.visitor.loose.append(entry)
            event.visitor.inspect(entry)
            rows.append(f"<div>{views.note(label)}{views.final_text(entry)}</div>")
        return {screen: f'<div class="pb-compare">{"".join(rows)}</div>'}

    def hotword_example(event: Event) -> Iterator[Updates]:
        cases: dict[str, dict[str, Any]] = {"Without hotwords": {}, f"With the hotword {_NAME}": {"hotwords": [_NAME]}}
        yield show(event, studio.models.decoder(studio.models.default_choices, False), _NAME_SENTENCE, cases)

    def context_example(event: Event) -> Iterator[Updates]:
        yield from studio.waiting_for_llm(screen)
        cases = {f"After “{context}”": {"context": context} for context in _CONTEXTS}
        yield show(event, studio.models.decoder(studio.models.default_choices, True), _HOMOPHONE_SENTENCE, cases)

    studio.on([name.click], hotword_example, screen, turn="examples")
    studio.on([homophone.click], context_example, screen, turn="examples")
