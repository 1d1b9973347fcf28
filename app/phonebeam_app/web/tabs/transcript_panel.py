"""Below every tab: the transcript and the inspector, the view to talk with, and the page's link to the server."""

import json
from typing import Any

import gradio as gr
from pydantic import ValidationError

from phonebeam import PhonebeamError
from phonebeam_app.web.render import exports, transcript
from phonebeam_app.web.render.inspector import inspector
from phonebeam_app.web.state.suggestions import Question, suggestions
from phonebeam_app.web.wiring.studio import Studio, script
from phonebeam_app.web.wiring.sync import UNREADABLE, sync

_SCRIPTS = ("storage.js", "controls.js", "voice.js", "drawing.js", "dwell.js", "talk.js", "buttons.js", "link.js")
_BEGIN = """async () => {
  while (!window.phonebeam) await new Promise((resolve) => setTimeout(resolve, 20));
  phonebeam.begin(%s);
}"""


class TranscriptPanel:
    def __init__(self, studio: Studio) -> None:
        self._studio = studio

        def exchange(sent: Any) -> dict[str, Any]:
            return sync(studio, sent)

        def download(sent: Any) -> dict[str, str]:
            if not isinstance(sent, list) or len(sent) != 3:
                return {"error": UNREADABLE}
            key, scope, ending = map(str, sent)
            try:
                return {"text": exports.download(studio.visitors.get(key), scope, ending)}
            except PhonebeamError as error:
                return {"error": str(error)}

        def suggest(sent: Any) -> dict[str, Any]:
            try:
                question = Question.model_validate(sent)
                return {"choices": suggestions(studio.visitors.get(question.key), question)}
            except ValidationError:
                return {"error": UNREADABLE}
            except PhonebeamError as error:
                return {"error": str(error)}

        gr.HTML(transcript.FRAME, elem_id="transcript", js_on_load=None)
        studio.views |= {"tools": transcript.tools, "transcript-status": transcript.status}
        studio.add_view("inspector", inspector)
        self._link = gr.HTML(
            elem_id="link", js_on_load=script(*_SCRIPTS), server_functions=[exchange, download, suggest]
        )

    def connect(self, page: gr.Blocks) -> None:
        """These events run in the browser alone, so they work while the server is away."""
        studio = self._studio
        controls = studio.controls | studio.tab_controls

        def leave(request: gr.Request) -> None:
            studio.visitors.leave(str(request.session_hash))

        page.load(None, js=_BEGIN % json.dumps({name: control.value for name, control in controls.items()}))
        updates = f"() => phonebeam.controls.updates({json.dumps(list(controls))})"
        gr.on(self._link.submit, None, None, list(controls.values()), js=updates, trigger_mode="multiple")
        for name, control in controls.items():
            changed = f"(value) => {{ window.phonebeam?.controls.changed({json.dumps(name)}, value); }}"
            control.change(None, control, js=changed, trigger_mode="multiple")
        page.unload(leave)
