"""Below every tab: the transcript and the inspector, and the page's link to the server."""

import json
from contextlib import suppress
from typing import Any

import gradio as gr
from pydantic import BaseModel, Field, ValidationError

from phonebeam import PhonebeamError
from phonebeam_app.web.render import exports, transcript
from phonebeam_app.web.state.actions import APPLIED_HOTWORDS, LEARNED
from phonebeam_app.web.wiring.studio import Studio, Updates, script, view
from phonebeam_app.web.wiring.sync import sync, welcome

_SCRIPTS = ("storage.js", "voice.js", "drawing.js", "buttons.js", "link.js")
_ARRIVAL = """async () => {
  while (!window.phonebeam) await new Promise((resolve) => setTimeout(resolve, 20));
  return phonebeam.arrival();
}"""


class Arrival(BaseModel):
    """What a page that has just loaded finds in its tab's storage."""

    earlier_key: str = Field(default="", max_length=100)
    panels: dict[str, Any] | None = None


class TranscriptPanel:
    def __init__(self, studio: Studio) -> None:
        self._studio = studio

        def exchange(sent: Any) -> dict[str, Any]:
            return sync(studio, sent)

        def download(sent: Any) -> dict[str, str]:
            if not isinstance(sent, list) or len(sent) != 3:
                return {"error": "The page sent something that the server cannot read. Reload it."}
            key, scope, ending = map(str, sent)
            try:
                return {"text": exports.download(studio.visitors.get(key), scope, ending)}
            except PhonebeamError as error:
                return {"error": str(error)}

        gr.HTML(transcript.FRAME, elem_id="transcript", js_on_load=None)
        view("inspector")
        gr.HTML(elem_id="link", js_on_load=script(*_SCRIPTS), server_functions=[exchange, download])
        self._message = gr.Textbox(visible="hidden")  # from the page's script to `_arrive`, and back

    def connect(self, page: gr.Blocks) -> None:
        studio = self._studio
        controls = list(self._studio.controls.values())

        def leave(request: gr.Request) -> None:
            studio.visitors.leave(str(request.session_hash))

        page.load(
            self._arrive,
            self._message,
            [self._message, *controls],
            js=_ARRIVAL,
            api_visibility="private",
            show_progress="hidden",
        ).then(None, self._message, js="(message) => { phonebeam.begin(JSON.parse(message)); }")
        gr.on(
            [control.change for control in controls],
            None,
            controls,
            js=f"(...values) => {{ window.phonebeam?.takeControls({json.dumps(list(studio.controls))}, values); }}",
            trigger_mode="multiple",
        )
        page.unload(leave)

    def _arrive(self, message: str, request: gr.Request) -> Updates:
        studio = self._studio
        key = str(request.session_hash)
        try:
            arrival = Arrival.model_validate_json(message)
        except ValidationError:
            arrival = Arrival()
        panels = arrival.panels
        if panels is None and studio.store:
            panels = studio.store.panels()
        panels = panels or {}
        studio.visitors.take_over(key, arrival.earlier_key)
        values = studio.usable_controls(panels)
        panels = values | {name: panels.get(name) for name in (APPLIED_HOTWORDS, LEARNED)}
        with suppress(PhonebeamError):  # the page asks again, and then shows the reason
            studio.take_controls(welcome(studio, key, panels), values)
        shown = {studio.controls[name]: value for name, value in values.items()}
        return shown | {self._message: json.dumps({"key": key, "panels": panels})}
