"""Type a sentence or a phoneme string, and watch it being decoded."""

from collections.abc import Iterator
from typing import Any

import gradio as gr

from phonebeam import Decoder, fake_logits
from phonebeam_app.web.render import views
from phonebeam_app.web.state import limits
from phonebeam_app.web.state.actions import replace_lines
from phonebeam_app.web.state.entries import Entry, favoured
from phonebeam_app.web.state.limits import Problem
from phonebeam_app.web.state.pictures import picture_of
from phonebeam_app.web.tabs.live_tab import LEGEND
from phonebeam_app.web.tabs.replay import replay
from phonebeam_app.web.wiring.studio import Event, Studio, Updates


def build(studio: Studio) -> None:
    sentence = gr.Textbox("I would like a glass of water, please.", label="Sentence", max_lines=1)
    with gr.Row():
        noise = gr.Slider(
            0, 5, 2, step=0.1, label="Noise", info="Standard deviation; the spoken phoneme's logit is 10."
        )
        seed = gr.Number(0, label="Seed", info="The same seed gives the same noise.", precision=0)
    with gr.Row(elem_classes="pb-tools"):
        from_sentence = gr.Button("Decode the sentence", variant="primary", size="md")
    screen = gr.HTML(elem_id="fake-text", elem_classes="pb-screen")
    gr.HTML(LEGEND)
    phonemes = gr.Textbox(
        "HH AW | AA R | Y UW | T AH T EY",
        label="Or phonemes",
        info="ARPAbet, with | between words or without. Mistakes are allowed for.",
        max_lines=1,
    )
    with gr.Row(elem_classes="pb-tools"):
        from_phonemes = gr.Button("Decode the phonemes", size="md")

    def play(event: Event, typed: str, frames: Any, decoder: Decoder) -> Iterator[Updates]:
        """A second try at the same text replaces the first, which the LLM must not read."""
        visitor = event.visitor
        visitor.profile.check_room()
        retried = [entry for entry in visitor.transcript[-1:] if entry.typed == typed]
        result = yield from replay(frames, decoder, visitor.session(decoder, *retried), screen)
        entry = Entry(
            "Typed", result, favoured(visitor.hotwords), picture_of(frames, decoder.model.tokens.names), typed=typed
        )
        entry.frames = frames
        entry.decoder = decoder
        visitor.loose.append(entry)
        if result.text:
            replace_lines(visitor, retried, [entry], "retry")
        visitor.inspect(entry)
        yield {screen: views.final_text(entry)}

    def play_sentence(event: Event) -> Iterator[Updates]:
        decoder = event.visitor.decoder
        text = _typed(event.values[sentence], "a sentence")
        hotwords = event.visitor.profile.hotwords
        frames = fake_logits(text, decoder, event.values[noise], int(event.values[seed] or 0), hotwords=hotwords)
        yield from play(event, text, frames, decoder)

    def play_phonemes(event: Event) -> Iterator[Updates]:
        decoder = event.visitor.decoder
        text = _typed(event.values[phonemes], "phonemes")
        yield from play(event, text, decoder.phoneme_frames(text), decoder.for_phonemes)

    for triggers, step, inputs in (
        ([from_sentence.click, sentence.submit], play_sentence, [sentence, noise, seed]),
        ([from_phonemes.click, phonemes.submit], play_phonemes, [phonemes]),
    ):
        studio.on(triggers, step, screen, inputs, decodes=True, turn="typed", concurrency_id="typed")
    studio.store_in_tab(sentence, noise, seed, phonemes)


def _typed(text: str | None, what: str) -> str:
    if not text or not text.strip():
        raise Problem(f"Type {what} first.")
    return limits.check_length(text.strip(), limits.TYPED_CHARACTERS, "That")
