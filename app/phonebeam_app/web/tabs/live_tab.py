"""Speak, or play a recording, and watch the words form.

Gradio's own audio stream drops chunks, so live.js sends them through a server function instead.
"""

import base64
import time
from typing import Any

import gradio as gr
import numpy as np
from pydantic import BaseModel, Field, ValidationError

from phonebeam import ACOUSTIC_MODELS, DEFAULT_ACOUSTIC_MODEL, PhonebeamError
from phonebeam.io import asset_path
from phonebeam_app.web.render import views
from phonebeam_app.web.state import limits
from phonebeam_app.web.state.limits import Problem
from phonebeam_app.web.state.recording import Recording
from phonebeam_app.web.state.uploaded_audio import UploadedAudio
from phonebeam_app.web.state.visitors import Visitor
from phonebeam_app.web.tabs import speech_model
from phonebeam_app.web.wiring.studio import Studio, script

_CLIPS = {
    "synthetic_two_sentences": "Two requests",
    "synthetic_greeting": "A greeting",
    "synthetic_name": "A rare name",
}
LEGEND = (
    '<p class="pb-note"><strong>Bold</strong> words are settled, <span class="pb-unstable">dotted</span> ones may '
    'still change, and the one in <span class="pb-guess">italics…</span> is being said.</p>'
)


class Chunk(BaseModel):
    key: str = Field("", max_length=100)
    name: str = Field(max_length=100)  # of its stream
    number: int = Field(ge=0)
    rate: int = Field(ge=8000, le=192_000)
    pcm: str
    last: bool
    servers_microphone: bool
    upload: str = Field("", max_length=2000)  # the path of a file, which takes the place of `pcm`
    is_cut: bool = False  # whether a sentence that the last chunk ends was broken off
    is_muted: bool = False
    model: str = Field(DEFAULT_ACOUSTIC_MODEL, max_length=100)
    phonemes_only: bool = False


def build(studio: Studio) -> None:
    def prepare(model: Any) -> dict[str, Any]:
        if str(model) not in ACOUSTIC_MODELS:
            return {"state": "refused", "message": "Choose a speech model."}
        try:
            return {"state": "loading", "message": studio.models.transcribers[model].progress()}
        except PhonebeamError as error:
            return {"state": "refused", "message": str(error)}

    def hear(sent: Any) -> dict[str, Any]:
        try:
            chunk = Chunk.model_validate(sent)
            known = studio.visitors.touch(chunk.key)
            if not known or known.needs_copy:
                return {"state": "forgotten"}
            visitor = studio.visitors.get(chunk.key)
            if chunk.model not in ACOUSTIC_MODELS or not studio.models.transcribers[chunk.model].is_ready:
                return prepare(chunk.model)
            with visitor.recording_lock:
                return _hear(studio, visitor, chunk)
        except ValidationError:
            return {"state": "refused", "message": "The page sent audio that the server cannot read."}
        except PhonebeamError as error:
            return {"state": "refused", "message": str(error)}

    def sample(name: Any) -> dict[str, str]:
        if str(name) not in _CLIPS:
            return {"audio": ""}
        clip = asset_path("samples") / f"{name}.flac"
        return {"audio": base64.b64encode(clip.read_bytes()).decode()}

    speech_model.build(studio)
    gr.HTML(
        _controls(studio.hosted),
        elem_id="live",
        js_on_load=script("sources.js", "recording.js", "live.js"),
        server_functions=[prepare, hear, sample],
    )


def _hear(studio: Studio, visitor: Visitor, chunk: Chunk) -> dict[str, Any]:
    """A chunk that comes again, because its reply was lost, is answered but not decoded twice."""
    recording = visitor.recording
    if not recording or recording.name != chunk.name:
        if chunk.number:
            return {"state": "closed"}
        if recording:
            recording.close(is_cut=True)
        recording = _begin(studio, visitor, chunk)
        visitor.recording = recording
    recording.last_chunk_time = time.monotonic()
    recording.mute(chunk.is_muted)
    if chunk.number > recording.received or (chunk.number == recording.received and not recording.is_open):
        return {"state": "closed"}
    if chunk.number == recording.received:
        try:
            visitor.profile.check_room()
            if not recording.file:
                recording.feed(_samples(chunk))
            elif not chunk.last:
                recording.read_on()
        except PhonebeamError:
            recording.close(is_cut=True)
            raise
        recording.received += 1
        recording.last_chunk_time = time.monotonic()
        if chunk.last:
            recording.close(chunk.is_cut)
    return {
        "state": "heard",
        "html": views.partial_text(*recording.partial_and_phonemes()),
        "unfinished": recording.unfinished(),
        "trouble": recording.trouble,
        "backlog": recording.backlog_seconds,
        "revision": visitor.profile.transcript_revision,
        "share": recording.file.share if recording.file else 0,
        "is_done": recording.has_read_its_file,
    }


def _begin(studio: Studio, visitor: Visitor, chunk: Chunk) -> Recording:
    transcriber = studio.models.transcriber(chunk.model, chunk.phonemes_only)
    if chunk.upload:
        file = UploadedAudio(chunk.upload)
        return Recording(chunk.name, visitor, transcriber, file.rate, studio.visitors.streams, file)
    if not chunk.servers_microphone:
        return Recording(chunk.name, visitor, transcriber, chunk.rate, studio.visitors.streams)
    if studio.hosted:
        raise Problem("This server's microphone is not for visitors.")
    from phonebeam.audio import Microphone

    microphone = Microphone()
    recording = Recording(chunk.name, visitor, transcriber, microphone.rate, studio.visitors.streams)
    recording.listen(microphone)
    return recording


def _samples(chunk: Chunk) -> Any:
    try:
        samples = np.frombuffer(base64.b64decode(chunk.pcm, validate=True), "<i2").reshape(-1, 1)
    except ValueError:
        raise Problem("The page sent audio that the server cannot read.") from None
    if len(samples) > limits.CHUNK_SECONDS * chunk.rate:
        raise Problem(f"One request can hold {limits.CHUNK_SECONDS} s of audio.")
    return samples


def _controls(hosted: bool) -> str:
    clips = "".join(f'<option value="{name}">{title}</option>' for name, title in _CLIPS.items())
    system_microphone = ""
    if not hosted:
        system_microphone = '<button class="pb-button" data-source="server">Use the system microphone</button>'
    return f"""
    <div class="pb-controls">
      <button class="pb-button pb-primary" data-part="record">● Record</button>
      <meter data-part="level" aria-label="Input level" value="0"></meter>
      <span class="pb-pair"><button class="pb-button" data-source="sample">Play a sample</button>
      <select data-part="clip" aria-label="Sample of synthetic speech">{clips}</select></span>
      <button class="pb-button" data-source="file">Decode a file…</button>{system_microphone}
      <input type="file" data-part="file" hidden>
      <button class="pb-button" data-part="discard" hidden>Discard the waiting audio</button>
    </div>
    <progress data-part="progress" aria-label="Share of the file that is decoded" hidden></progress>
    <div class="pb-screen" data-part="text"></div>
    <p class="pb-note" data-part="status" role="status">Press Record and speak English. Samples are synthetic.</p>
    {LEGEND}"""
