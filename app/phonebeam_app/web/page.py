"""The page's layout."""

from collections.abc import Mapping
from typing import Any

import gradio as gr

from phonebeam import Decoder
from phonebeam_app.web.tabs import examples, fake_tab, live_tab, panels, rig_tab
from phonebeam_app.web.tabs.transcript_panel import TranscriptPanel
from phonebeam_app.web.tabs.transducer_tab import TransducerTab
from phonebeam_app.web.tabs.upload_tab import UploadTab
from phonebeam_app.web.wiring.studio import Studio

_EVENTS_AT_ONCE = 30
_WAITING_EVENTS = 500


def build_page(decoder: Decoder, hosted: bool, settings: Mapping[str, Any]) -> tuple[gr.Blocks, Studio]:
    page = gr.Blocks(title="Phonebeam", analytics_enabled=False, fill_width=True)
    with page:
        studio = Studio(decoder, hosted, settings)
        gr.HTML("<h1>Phonebeam</h1><p>From a model's phoneme outputs to words, live.</p>", elem_id="title")
        with gr.Row(elem_id="columns"):
            with gr.Column(scale=5, min_width=320):
                examples.build(studio)
                with gr.Tab("Live"):
                    live_tab.build(studio)
                with gr.Tab("Fake logits"):
                    fake_tab.build(studio)
                with gr.Tab("Upload"):
                    UploadTab(studio)
                with gr.Tab("Transducer"):
                    TransducerTab(studio)
                if not hosted:
                    with gr.Tab("Rig") as tab:
                        rig_tab.build(studio, tab)
                transcript = TranscriptPanel(studio)
            with gr.Column(scale=2, min_width=300):
                panels.build(studio)
        transcript.connect(page)
    page.queue(default_concurrency_limit=_EVENTS_AT_ONCE, max_size=_WAITING_EVENTS, api_open=False)
    return page, studio
