"""Type a sentence or a phoneme string, and watch it being decoded."""

from collections.abc import Iterator
from typing import Any

import gradio as gr

from phonebeam import Decoder, fake_logits
from phonebeam_app.web import limits, views
from phonebeam_app.web.entries import Entry
from phonebeam_app.web.heat_map import Heat
from phonebeam_app.web.limits import Problem
from phonebeam_app.web.live_tab import LEGEND
from phonebeam_app.web.replay import replay
from phonebeam_app.web.studio import Event, Studio, Updates


def build(studio: Studio) -> None:
    sentence = gr.Textbox("I would like a glass of water, please.", label="Sentence", max_lines=1)
    with gr.Row():
        noise = gr.Slider(
            0, 5, 2, step=0.1, label="Noise", info="Standard deviation; the spoken phoneme's logit is 10."
        )
        seed = gr.Number(0, label="Seed", info="The same seed gives the same noise.", precision=0)
    from_sentence = gr.Button("Decode the sentence", variant="primary")
    screen = gr.HTML(elem_id="fake-text", elem_classes="pb-screen")
    gr.HTML(LEGEND)
    with gr.Row(equal_height=True):
        phonemes = gr.Textbox(
            "HH AW | AA R | Y UW | T AH T EY",
            label="Or phonemes",
            info="ARPAbet, with | between words or without. Mistakes are allowed for.",
            max_lines=1,
            scale=3,
            min_width=280,
        )
        from_phonemes = gr.Button("Decode the phonemes", scale=1)

    def play(event: Event, frames: Any, decoder: Decoder) -> Iterator[Updates]:
        visitor = event.visitor
        visitor.check_room()
        result = yield from replay(frames, decoder, visitor.session(decoder), screen)
        entry = Entry("Typed", result, visitor.hotwords, Heat.of(frames, decoder.tokens), start=visitor.clock)
        visitor.add(entry)
        yield {screen: views.final_text(entry)}

    def play_sentence(event: Event) -> Iterator[Updates]:
        decoder, text = event.visitor.decoder, _typed(event.values[sentence], "a sentence")
        yield from play(event, fake_logits(text, decoder, event.values[noise], int(event.values[seed] or 0)), decoder)

    def play_phonemes(event: Event) -> Iterator[Updates]:
        decoder = event.visitor.decoder
        yield from play(event, decoder.phoneme_frames(_typed(event.values[phonemes], "phonemes")), decoder.for_phonemes)

    studio.on(
        [from_sentence.click, sentence.submit], play_sentence, screen, [sentence, noise, seed], decodes=True, shows=True
    )
    studio.on([from_phonemes.click, phonemes.submit], play_phonemes, screen, [phonemes], decodes=True, shows=True)


def _typed(text: str | None, what: str) -> str:
    if not text or not text.strip():
        raise Problem(f"Type {what} first.")
    return limits.check_length(text, limits.TYPED_CHARACTERS, "That")
