"""Below every tab: the transcript and the inspector, and what their buttons do."""

from collections.abc import Iterator
from typing import Any

import gradio as gr

from phonebeam import PhonebeamError
from phonebeam_app.web import views
from phonebeam_app.web.exports import export
from phonebeam_app.web.limits import Problem
from phonebeam_app.web.panels import HotwordPanel
from phonebeam_app.web.studio import Event, Studio, Updates, script
from phonebeam_app.web.transcript import restored

_RESUMED = (
    "The server had lost this page, so the transcript and settings were restored from it. "
    "Uploads are gone, and so is anything that had not appeared here yet."
)


class Stage:
    def __init__(self, studio: Studio) -> None:
        self._studio = studio

        def ping(key: Any) -> dict[str, bool]:
            return {"known": studio.visitors.touch(key) is not None}

        def download(asked: Any) -> dict[str, str]:
            try:
                key, scope, ending = map(str, asked) if isinstance(asked, list) and len(asked) == 3 else ("",) * 3
                visitor, is_table = studio.visitors.get(key), scope != "transcript"
                return {
                    "text": export(visitor.tables.get(scope, []) if is_table else visitor.transcript, ending, is_table)
                }
            except PhonebeamError as error:
                return {"error": str(error)}

        self._link = gr.HTML(elem_id="link", js_on_load=script("link.js"), server_functions=[ping, download])
        self._status = gr.HTML(elem_id="stage-status")
        studio.transcript.render()
        studio.inspector.render()

    def connect(self, page: gr.Blocks, hotwords: HotwordPanel) -> None:
        studio, status = self._studio, self._status

        def act(event: Event) -> Iterator[Updates]:
            visitor, asked = event.visitor, action_of(event)
            if asked["action"] == "clear":
                visitor.cleared, visitor.transcript, visitor.inspected = visitor.transcript, [], None
            elif asked["action"] == "undo":
                visitor.undo_clear()
            else:
                visitor.inspected = visitor.find(asked.get("entry"))
                if asked["action"] == "choose" and isinstance(place := asked.get("place"), int):
                    visitor.inspected.choose(place)
            yield {status: ""}

        def resume(event: Event) -> Iterator[Updates]:
            visitor = event.visitor
            visitor.transcript = visitor.transcript or restored(action_of(event).get("saved"), 0.0)
            try:
                studio.settings.apply(visitor, event.values)
                yield hotwords.apply(visitor, event.values[hotwords.editor]) | {status: views.warning(_RESUMED)}
            except PhonebeamError as error:
                yield {status: views.warning(_RESUMED) + views.problem(f"The panels were not restored: {error}")}

        def leave(request: gr.Request) -> None:
            studio.visitors.leave(str(request.session_hash))

        studio.on([studio.transcript.click, studio.inspector.click], act, status, shows=True, trigger_mode="multiple")
        studio.on([page.load], lambda _: (), status, shows=True, joins=True)
        studio.on([self._link.change], lambda _: (), status, shows=True, trigger_mode="always_last")
        panel_parts = [hotwords.listing, hotwords.status]
        inputs = [*studio.settings.inputs, hotwords.editor]
        studio.on([self._link.submit], resume, status, inputs, panel_parts, shows=True, joins=True)
        page.unload(leave)


def action_of(event: Event) -> dict[str, Any]:
    if not isinstance(event.data, dict) or "action" not in event.data:
        raise Problem("The page sent something that the server does not understand. Reload it.")
    return event.data
