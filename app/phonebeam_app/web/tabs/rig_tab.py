"""Watch a rig's Redis streams, and edit its hotwords. Only an app on the user's own computer has this tab."""

import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

import gradio as gr
import numpy as np

from phonebeam import Partial, PhonebeamError
from phonebeam_app.web.render import views
from phonebeam_app.web.render.heat_map import heat_map
from phonebeam_app.web.state import limits
from phonebeam_app.web.state.entries import Entry, new_id
from phonebeam_app.web.state.limits import Problem
from phonebeam_app.web.state.pictures import Heat, likeliest_phonemes, picture_of
from phonebeam_app.web.state.profile import Profile
from phonebeam_app.web.wiring.studio import Event, Studio, Updates

if TYPE_CHECKING:
    from phonebeam.rig import Heard, Watcher

_FRAME_SECONDS = 0.08
_SHOWN_FRAMES = 150
_RETRY_SECONDS = 0.5


class Watching:
    """Follows the rig on a thread of its own, until it is stopped or its pages have gone."""

    def __init__(self, profile: Profile, watcher: "Watcher") -> None:
        self.watcher = watcher
        self._profile = profile
        self.is_paused = False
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
        return self._trouble or self.watcher.error

    def stop(self) -> None:
        self._stopping.set()

    def view(self) -> str:
        watcher = self.watcher
        decoder = self._profile.models.base
        frames = np.array(list(watcher.frames.copy())[-_SHOWN_FRAMES:])
        heat = Heat.of(frames, decoder.tokens)
        return "".join(
            [
                views.busy(f"Watching {watcher.address}."),
                views.warning("Paused: its sentences do not join the transcript." if self.is_paused else ""),
                views.problem(self._trouble),
                views.problem(watcher.error),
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
            self._profile.add_spoken(entry)


def build(studio: Studio) -> None:
    gr.HTML(views.note("Sentences that the rig finishes join the transcript. Corrections here do not reach the rig."))
    address = gr.Textbox("127.0.0.1:6379", label="Redis", info="host:port, or a Redis URL", max_lines=1)
    with gr.Row(elem_classes="pb-tools"):
        watch = gr.Button("Watch", variant="primary", size="md")
        stop = gr.Button("Stop watching", size="md")
    status = gr.HTML(elem_id="rig-status")
    studio.add_view("rig", lambda visitor: visitor.profile.watching.view() if visitor.profile.watching else "")
    hotwords = gr.Textbox(label="The rig's hotwords", info="One a line. Sending replaces all of them.", lines=3)
    send = gr.Button("Send the hotwords to the rig", size="md")

    def begin(event: Event) -> Iterator[Updates]:
        from phonebeam.rig import Watcher, redis_client

        visitor = event.visitor
        watcher = Watcher(
            redis_client((event.values[address] or "").strip() or "127.0.0.1"), len(visitor.models.base.tokens)
        )
        present = watcher.hotwords()
        visitor.profile.stop_watching()
        visitor.profile.watching = Watching(visitor.profile, watcher)
        visitor.follows_speech = True
        yield {hotwords: present}

    def end(event: Event) -> Iterator[Updates]:
        event.visitor.profile.stop_watching()
        yield {status: ""}

    def send_hotwords(event: Event) -> Iterator[Updates]:
        if not event.visitor.profile.watching:
            raise Problem("Press Watch first, to see the hotwords that the rig has.")
        text = limits.check_length(event.values[hotwords] or "", limits.HOTWORD_CHARACTERS, "The list")
        event.visitor.profile.watching.watcher.set_hotwords(text)
        yield {status: views.note("The rig uses these from its next sentence.")}

    studio.on([watch.click, address.submit], begin, status, [address], [hotwords], turn="rig")
    studio.on([stop.click], end, status, turn="rig")
    studio.on([send.click], send_hotwords, status, [hotwords], turn="rig")
