"""What every tab shares: the models, the visitors, the controls that are stored, and how an event is wired."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import gradio as gr

from phonebeam import Decoder, PhonebeamError
from phonebeam_app.web.render import views
from phonebeam_app.web.state import limits
from phonebeam_app.web.state.disk_store import DiskStore
from phonebeam_app.web.state.models import Models
from phonebeam_app.web.state.profile import HOTWORD_EDITOR
from phonebeam_app.web.state.visitors import Visitor, Visitors
from phonebeam_app.web.wiring.settings import SettingsControls

Updates = dict[Any, Any]  # by component

_STATIC = Path(__file__).parent.parent / "static"
_PAGE_SETTINGS = ("voice", "speaks", "dwell")  # those that have no Gradio control
# What the user did before, such as a correction or Apply, must count in the event.
_AFTER_CHANGES = "async (...values) => { await phonebeam.ask(phonebeam.inStep()); return values; }"


class Event(NamedTuple):
    visitor: Visitor
    values: Updates
    data: Any  # what the page's script sent


def script(*names: str) -> str:
    return "\n".join((_STATIC / name).read_text(encoding="utf-8") for name in names)


def view(name: str) -> gr.HTML:
    """An element that the page fills with what `sync` sends under this name. A Replay button in it fires its click."""
    return gr.HTML(
        f'<div data-view="{name}"></div>', elem_id=name, elem_classes="pb-view", js_on_load=script("view.js")
    )


class Studio:
    def __init__(self, decoder: Decoder, hosted: bool, settings: Mapping[str, Any]) -> None:
        """`settings` are those that the decoder was loaded with."""
        self.models = Models(decoder)
        self.hosted = hosted
        self.server_settings = settings
        self.store = None if hosted else DiskStore()
        self.visitors = Visitors(self.models, self.store)
        self.settings = SettingsControls(self.models, hosted, settings)
        self.controls: dict[str, Any] = dict(self.settings.by_name)  # those whose values are the profile's
        self.tab_controls: dict[str, Any] = {}  # those whose values only the page stores
        self.views: dict[str, Callable[[Visitor], str]] = {}

    def store_in_tab(self, *controls: Any) -> None:
        self.tab_controls |= {f"tab: {control.label}": control for control in controls}

    def add_view(self, name: str, draw: Callable[[Visitor], str]) -> gr.HTML:
        self.views[name] = draw
        return view(name)

    def add_table(self, name: str, scope: str) -> gr.HTML:
        def draw(visitor: Visitor) -> str:
            table = visitor.tables.get(scope)
            return table.html() if table else ""

        return self.add_view(name, draw)

    def can_set(self, name: str, value: Any) -> bool:
        if name in _PAGE_SETTINGS:
            return len(str(value)) <= limits.TYPED_CHARACTERS
        return name in self.controls and (value is None or _fits(self.controls[name], value))

    def control_values(self, visitor: Visitor) -> dict[str, Any]:
        """What each control should show."""
        values = {name: control.value for name, control in self.controls.items()}
        values[HOTWORD_EDITOR] = visitor.hotword_text
        return values | self.settings.in_use(visitor) | self._set_controls(visitor)

    def automatic_values(self, visitor: Visitor) -> dict[str, Any]:
        """What the controls that the user has not set should show. It changes too when the LLM has loaded."""
        return {name: value for name, value in self.settings.in_use(visitor).items() if name not in visitor.controls}

    def apply_settings(self, visitor: Visitor) -> None:
        if visitor.applied_revision == visitor.profile.settings_revision:
            return
        visitor.applied_revision = visitor.profile.settings_revision
        visitor.problems.pop("llm", None)
        try:
            self.settings.apply(visitor, self._set_controls(visitor))
            visitor.problems.pop("settings", None)
        except PhonebeamError as error:
            visitor.problems["settings"] = str(error)

    def waiting_for_llm(self, status: gr.HTML, is_wanted: Callable[[], bool] = lambda: True) -> Iterator[Updates]:
        while is_wanted() and (progress := self.models.llm.progress()):
            yield {status: views.busy(progress)}

    def on(
        self,
        triggers: Sequence[Any],
        handle: Callable[[Event], Iterable[Updates]],
        status: gr.HTML,
        inputs: Sequence[Any] = (),
        outputs: Sequence[Any] = (),
        *,
        decodes: bool = False,
        turn: str = "",
        **details: Any,
    ) -> Any:
        """Any problem goes to `status`, and changes nothing else. The page is brought up to date afterwards.

        An event that `decodes` first waits for the LLM, and is refused while the settings have a mistake. A
        visitor's events with the same `turn` wait for each other.
        """

        def run(values: Updates, request: gr.Request, event: gr.EventData) -> Iterator[Updates]:
            try:
                visitor = self.visitors.get(request.session_hash)
            except PhonebeamError as error:
                yield {status: views.problem(error)}
                return
            failure = ""
            if decodes:
                self.apply_settings(visitor)
                failure = views.problem(visitor.problems.get("settings"))
            with visitor.turns[turn].next() if turn else nullcontext():
                yield {status: failure}
                if not failure:
                    yield from self._guarded(
                        handle, Event(visitor, values, event._data if event else None), status, decodes
                    )

        dependency = gr.on(
            triggers,
            run,
            # With any input, Gradio passes them all as one mapping.
            {*inputs, self.settings.rolls_context},
            list(dict.fromkeys([status, *outputs])),
            api_visibility="private",
            js=_AFTER_CHANGES,
            show_progress="hidden",
            trigger_mode="multiple" if turn else "once",
            **details,
        )
        dependency.then(None, js="() => { phonebeam.refresh(); }", trigger_mode="multiple")
        return dependency

    def _set_controls(self, visitor: Visitor) -> dict[str, Any]:
        settings = visitor.controls.items()
        return {name: value for name, value in settings if name in self.controls and _fits(self.controls[name], value)}

    def _guarded(
        self, handle: Callable[[Event], Iterable[Updates]], event: Event, status: gr.HTML, decodes: bool
    ) -> Iterator[Updates]:
        try:
            yield from self.waiting_for_llm(status, lambda: decodes and event.visitor.uses_llm)
            yield from handle(event)
        except PhonebeamError as error:
            yield {status: views.problem(error)}
        except Exception:
            logging.getLogger("phonebeam").exception("An event failed.")
            yield {status: views.problem("That failed unexpectedly; the server's log says why. Your text is safe.")}


def _fits(control: Any, value: Any) -> bool:
    """Whether the control can show a stored value."""
    choices = [choice for _, choice in getattr(control, "choices", ())]
    if isinstance(control, gr.CheckboxGroup):
        return isinstance(value, list) and all(item in choices for item in value)
    if choices:
        return value in choices
    if isinstance(control, gr.Checkbox):
        return isinstance(value, bool)
    if isinstance(control, gr.Slider | gr.Number):
        return type(value) in (int, float) and abs(value) < 1e18 and math.isfinite(value)
    return isinstance(value, str) and len(value) <= limits.LM_TEXT_CHARACTERS
