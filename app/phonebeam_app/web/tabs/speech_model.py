"""The choice of a speech model, and the question that comes before its download."""

from typing import Any

import gradio as gr

from phonebeam import ACOUSTIC_MODELS, DEFAULT_ACOUSTIC_MODEL
from phonebeam_app.web.wiring.studio import Studio, script


def build(studio: Studio) -> None:
    def downloads(_: Any = None) -> dict[str, Any]:
        sizes = {name: model.size for name, model in ACOUSTIC_MODELS.items()}
        return {"sizes": sizes, "missing": list(filter(studio.models.needs_download, ACOUSTIC_MODELS))}

    studio.controls["speech_model"] = gr.Radio(
        [(f"{name.capitalize()} ({ACOUSTIC_MODELS[name].size})", name) for name in sorted(ACOUSTIC_MODELS)],
        value=DEFAULT_ACOUSTIC_MODEL,
        label="Speech model",
        info="The light one makes far more errors, but needs half the computing. Acts from the next recording.",
        elem_id="speech-model",
    )
    studio.controls["phonemes_only"] = gr.Checkbox(
        label="Phonemes only",
        info="Leave out the accurate model's second decoder, to see what the phoneme search does alone.",
        elem_id="phonemes-only",
    )
    gr.HTML(
        '<div data-view="speech-advice" role="status"></div>',
        elem_id="speech-advice",
        elem_classes="pb-view",
        js_on_load=script("speech_model.js"),
        server_functions=[downloads],
    )
