"""Watch a rig's Redis streams, and edit its hotwords. Only an app on the user's own computer has this tab."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import gradio as gr
import numpy as np

from phonebeam import Partial, PhonebeamError, parse_hotwords
from phonebeam.drawing import heat_map
from phonebeam.io import hotwords_text
from phonebeam_app.web.render import views
from phonebeam_app.web.state import limits
from phonebeam_app.web.state.entries import Entry, new_id
from phonebeam_app.web.state.limits import Problem
from phonebeam_app.web.state.pictures import heat_of, likeliest_phonemes, picture_of
from phonebeam_app.web.state.profile import Profile
from phonebeam_app.web.state.visitors import Visitor
from phonebeam_app.web.wiring.studio import Event, Studio, Updates

if TYPE_CHECKING:
    from phonebeam.rig import Heard, Watcher

_FRAME_SECONDS = 0.08
_SHOWN_FRAMES = 150
_RETRY_SECONDS = 0.5
_PATIENCE_SECONDS = 10
_ADDRESS = "rig"  # the setting that has it for as long as it is watched
_RESUMED = "Watching was interrupted, and has begun again. What the rig finished meanwhile is not in the transcript."


class Watching:
    """Follows the rig on a thread of its own, until it is stopped or its pages have gone."""

    def __init__(self, profile: Profile, watcher: "Watcher", notice: str = "") -> None:
        self._notice = notice
        self.watcher = watcher
        self._profile = profile
        self.is_paused = False
        self.hotwords: Sequence[Any] = ()  # the rig's, whose pronunciations its labels need
        self._trouble = ""
        self._take = new_id()
        self._began = time.monotonic()
        self._stopping = threading.Event()
        threading.Thread(target=self._follow, daemon=True).start()

    @property
    def partial(self) -> Partial:
        return self.watcher.partial

    @property
    def trouble(self) -> str:
        if not self._trouble and self.watcher.unanswered_seconds > _PATIENCE_SECONDS:
            return "The rig's decoder does not answer. Is `phonebeam serve` running?"
        return self._trouble or self.watcher.error

    def stop(self) -> None:
        self._stopping.set()

    def view(self) -> str:
        watcher = self.watcher
        decoder = self._profile.models.base
        frames = np.array(list(watcher.frames.copy())[-_SHOWN_FRAMES:])
        heat = heat_of(frames, decoder.tokens)
        return "".join(
            [
                views.note(f"Watching {watcher.address}."),
                views.warning("Paused: its sentences do not join the transcript." if self.is_paused else ""),
                views.warning(self._notice),
                views.problem(self.trouble),
                views.partial_text(watcher.partial, likeliest_phonemes(frames, decoder)),
                heat_map(heat, ()) if heat else "",
            ]
        )

    def _follow(self) -> None:
        while not self._stopping.is_set():
            try:
                for heard in self.watcher.poll():
                    self._add(heard)
                self._trouble = ""
            except PhonebeamError as error:
                self._trouble = str(error)
                self._stopping.wait(_RETRY_SECONDS)
        self.watcher.close()

    def _add(self, heard: "Heard") -> None:
        result, frames = heard
        if result.words and not self.is_paused:
            self._profile.check_room()
            picture = None
            if frames is not None:
                picture = picture_of(frames, self._profile.models.base.tokens)
            start = max(time.monotonic() - self._began - _FRAME_SECONDS * result.frames, 0)
            entry = Entry("Rig", result, picture=picture, frame_seconds=_FRAME_SECONDS, start=start, take=self._take)
            entry.frames = frames
            entry.requests = self.watcher.requests
            with suppress(PhonebeamError):
                self.hotwords = parse_hotwords(self.watcher.hotwords()) or self.hotwords
            self._profile.add_spoken(entry)


def build(studio: Studio, tab: gr.Tab) -> None:
    gr.HTML(views.note("Sentences that the rig finishes join the transcript. Corrections here do not reach the rig."))
    address = gr.Textbox("127.0.0.1:6379", label="Redis", info="host:port, or a Redis URL", max_lines=1)
    studio.controls["rig_address"] = address
    with gr.Row(elem_classes="pb-tools"):
        watch = gr.Button("Watch", variant="primary", size="md")
        stop = gr.Button("Stop watching", size="md")
    status = gr.HTML(elem_id="rig-status")
    studio.add_view("rig", _view)
    hotwords = gr.Textbox(label="The rig's hotwords", info="One a line.", lines=3)
    unedited = gr.Textbox(visible="hidden")  # what the box was last filled with
    with gr.Row(elem_classes="pb-tools"):
        send = gr.Button("Send the hotwords to the rig", size="md")

    def fill(event: Event) -> Iterator[Updates]:
        watching = _watching(event.visitor.profile)
        if watching and (event.values[hotwords] or "") == (event.values[unedited] or ""):
            yield dict.fromkeys([hotwords, unedited], watching.watcher.hotwords())

    def begin(event: Event) -> Iterator[Updates]:
        profile = event.visitor.profile
        chosen = (event.values[address] or "").strip() or "127.0.0.1"
        watcher = _new_watcher(profile, chosen)
        watcher.hotwords()  # raises if Redis does not answer
        with profile.changing():
            profile.stop_watching()
            profile.watching = Watching(profile, watcher)
            profile.set(_ADDRESS, chosen)
        event.visitor.follows_speech = True
        yield from fill(event)

    def end(event: Event) -> Iterator[Updates]:
        profile = event.visitor.profile
        with profile.changing():
            profile.set(_ADDRESS, None)
            profile.stop_watching()
        yield {status: ""}

    def send_hotwords(event: Event) -> Iterator[Updates]:
        watching = _watching(event.visitor.profile)
        if not watching:
            raise Problem("Press Watch first, to see the hotwords that the rig has.")
        edited = limits.check_length(event.values[hotwords] or "", limits.HOTWORD_CHARACTERS, "The list")
        text = _with_edits(watching.watcher.hotwords(), event.values[unedited] or "", edited)
        watching.watcher.set_hotwords(text)
        yield {hotwords: text, unedited: text, status: views.note("The rig uses these from its next sentence.")}

    boxes = [hotwords, unedited]
    studio.on([tab.select], fill, status, boxes, boxes, turn="rig")
    studio.on([watch.click, address.submit], begin, status, [address, *boxes], boxes, turn="rig")
    studio.on([stop.click], end, status, turn="rig")
    studio.on([send.click], send_hotwords, status, boxes, boxes, turn="rig")


def _view(visitor: Visitor) -> str:
    try:
        watching = _watching(visitor.profile)
    except PhonebeamError as error:
        return views.problem(f"The rig is not being watched: {error}")
    return watching.view() if watching else ""


def _watching(profile: Profile) -> Watching | None:
    """A watch that the user has not stopped begins again after a restart."""
    with profile.changing():
        address = profile.settings.get(_ADDRESS)
        if profile.watching is None and isinstance(address, str):
            profile.watching = Watching(profile, _new_watcher(profile, address), _RESUMED)
        watching: Watching | None = profile.watching
    return watching


def _new_watcher(profile: Profile, address: str) -> "Watcher":
    from phonebeam.rig import Watcher, redis_client

    return Watcher(redis_client(address), len(profile.models.base.tokens))


def _with_edits(present: str, unedited: str, edited: str) -> str:
    """The rig's list with the changes that the user made in the box. A word that the box never showed stays."""
    words, before, after = (
        {entry.text.casefold(): entry._replace(location="") for entry in parse_hotwords(text)}
        for text in (present, unedited, edited)
    )
    words |= {word: entry for word, entry in after.items() if before.get(word) != entry or word not in words}
    return hotwords_text(entry for word, entry in words.items() if word in after or word not in before)
