"""The panels beside every tab: hotwords, lessons, context and the LLM, the search settings, and what is kept."""

from collections.abc import Iterator
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr

from phonebeam import PRESETS, HotwordError, OptionError, PhonebeamError, parse_hotwords
from phonebeam.io import hotwords_text
from phonebeam_app.shared.option_table import OPTION_HEADER, option_rows
from phonebeam_app.web.render import views
from phonebeam_app.web.state import limits
from phonebeam_app.web.state.actions import apply_hotwords
from phonebeam_app.web.state.configs import loaded_config, saved_config
from phonebeam_app.web.state.uploads import uploaded_text
from phonebeam_app.web.state.visitors import Visitor
from phonebeam_app.web.tabs import profile_panels
from phonebeam_app.web.wiring.studio import Event, Studio, Updates

_SHOWN_HOTWORDS = 200


def build(studio: Studio) -> None:
    editor = _build_hotwords(studio)
    profile_panels.build_lessons(studio)
    _build_context(studio)
    _build_search(studio, editor)
    profile_panels.build_keeping(studio)


def _build_hotwords(studio: Studio) -> gr.Code:
    with gr.Accordion("Hotwords", elem_id="hotwords"):
        gr.HTML(views.note("One a line, such as “Anaya”, or “Anaya: 5” for a stronger bonus."))
        editor = gr.Code(
            hotwords_text(studio.models.base.hotwords),
            "yaml",
            label="Names and phrases",
            lines=4,
            max_lines=12,
            buttons=[],
            wrap_lines=True,
        )
        studio.controls["hotwords"] = editor
        with gr.Row(elem_classes="pb-tools"):
            apply = gr.Button("Apply", variant="primary", size="sm", min_width=60)
            load = gr.UploadButton("Load", size="sm", min_width=60, elem_id="load-hotwords")
            save = gr.Button("Download", size="sm", min_width=60)
        status = gr.HTML(elem_id="hotword-file-status")
        studio.add_view("hotword-status", _hotword_status)
        studio.add_view("hotword-list", _listing)

    def add_file(event: Event) -> Iterator[Updates]:
        name = Path(event.values[load]).name
        entries = parse_hotwords(uploaded_text(event.values[load], limits.HOTWORD_CHARACTERS), f"{name}, ")
        yield {editor: _add_hotwords(event.visitor, event.values[editor], entries)}

    studio.on([load.upload], add_file, status, [load, editor], [editor], turn="hotwords")
    apply.click(None, editor, status, js="(text) => (phonebeam.applyHotwords(text), '')")
    save.click(None, editor, js="(text) => phonebeam.save('hotwords.yaml', text)")
    return editor


def _add_hotwords(visitor: Visitor, typed: str | None, entries: Any) -> str:
    """The editor's new text: whatever was typed, and after it the words that it lacks."""
    known = set()
    with suppress(HotwordError):
        known = {entry.text.casefold() for entry in parse_hotwords(typed or "")}
    added = hotwords_text(entry for entry in entries if entry.text.casefold() not in known)
    text = f"{(typed or '').rstrip()}\n{added}".lstrip("\n")
    try:
        apply_hotwords(visitor, text)
    except PhonebeamError as error:
        visitor.problems["hotwords"] = str(error)
    return text


def _hotword_status(visitor: Visitor) -> str:
    html = views.problem(visitor.problems.get("hotwords"))
    if visitor.controls.get("hotwords", visitor.hotword_text).strip() != visitor.hotword_text.strip():
        html += views.note("Edited. Press Apply to use it.")
    return html


def _listing(visitor: Visitor) -> str:
    hotwords = visitor.hotwords
    if not hotwords:
        return views.note("None in use. An edit acts from the next sentence, also while you record.")
    rows = []
    for hotword in hotwords[:_SHOWN_HOTWORDS]:
        pronunciations = "<br>".join(map(escape, hotword.pronunciations))
        rows.append([escape(hotword.text), f"{hotword.bonus:g}", f"{pronunciations} <small>({hotword.source})</small>"])
    count = f"{len(hotwords):,} in use"
    if len(hotwords) > _SHOWN_HOTWORDS:
        count += f"; the first {_SHOWN_HOTWORDS} are shown"
    return views.note(f"{count}.") + views.table("Hotwords in use", ["Hotword", "Bonus", "Said as"], rows, (0, 2))


def _build_context(studio: Studio) -> None:
    settings = studio.settings
    with gr.Accordion("Context and LLM", elem_id="context"):
        controls: list[Any] = [settings.context, settings.rolls_context, settings.uses_llm]
        for control in controls:
            control.render()
        studio.add_view("settings-status", _llm_status)
        settings.sliders["llm_alpha"].render()


def _llm_status(visitor: Visitor) -> str:
    """This also starts the LLM's download. After a failure, a change to any control tries again."""
    if not visitor.uses_llm and visitor.context.strip():
        return views.warning("The context has no effect until the LLM is on.")
    if not visitor.uses_llm or visitor.models.llm.is_ready:
        return ""
    if "llm" not in visitor.problems:
        try:
            progress = visitor.models.llm.progress(timeout=0)
            return views.busy(progress) if progress else ""
        except PhonebeamError as error:
            visitor.problems["llm"] = str(error)
    return views.problem(visitor.problems["llm"])


def _build_search(studio: Studio, editor: gr.Code) -> None:
    settings = studio.settings
    with gr.Accordion("Search settings", open=False, elem_id="search"):
        preset = gr.Radio(list(PRESETS), label="Start from a preset")
        settings.adapts.render()
        for slider in list(settings.sliders.values())[1:]:
            slider.render()
        settings.others.render()
        studio.add_view("options-status", _options_status)
        with gr.Accordion("Values in use", open=False):
            studio.add_view("option-values", _option_values)
        with gr.Row(elem_classes="pb-tools"):
            load = gr.UploadButton("Load config", size="sm", min_width=60, elem_id="load-config")
            save = gr.Button("Save config", size="sm", min_width=60)
        status = gr.HTML(elem_id="config-status")
    saved = gr.Textbox(visible="hidden")

    def take_preset(event: Event) -> Iterator[Updates]:
        yield settings.controls_for_preset(event.values[preset])

    def load_config(event: Event) -> Iterator[Updates]:
        try:
            config = loaded_config(uploaded_text(event.values[load], limits.CONFIG_CHARACTERS), studio.server_settings)
            shown = settings.controls_for(config.choices) | {preset: None}
        except OptionError as error:
            raise OptionError(f"The config was not loaded: {error}") from None
        if config.uses_llm is not None:
            shown[settings.uses_llm] = config.uses_llm
        if config.hotwords:
            shown[editor] = _add_hotwords(event.visitor, event.values[editor], config.hotwords)
        shown[status] = views.note("Loaded.")
        if config.ignored:
            names = ", ".join(config.ignored)
            shown[status] = views.warning(f"Loaded, except {names}: only `phonebeam app --config` sets those.")
        yield shown

    def save_config(event: Event) -> Iterator[Updates]:
        yield {saved: ""}
        settings.apply(event.visitor, event.values)
        yield {saved: saved_config(event.visitor, {} if studio.hosted else studio.server_settings)}

    changed = [*settings.option_controls, settings.uses_llm, preset, editor]
    studio.on([preset.input], take_preset, status, [preset], settings.option_controls, turn="settings")
    studio.on([load.upload], load_config, status, [load, editor], changed, turn="settings")
    studio.on([save.click], save_config, status, settings.inputs, [saved]).then(
        None, saved, js="(text) => { if (text) phonebeam.save('phonebeam.yaml', text); }"
    )


def _options_status(visitor: Visitor) -> str:
    return views.problem(visitor.problems.get("settings"))


def _option_values(visitor: Visitor) -> str:
    try:
        decoder = visitor.models.decoder(visitor.choices, visitor.uses_llm and visitor.models.llm.is_ready)
    except PhonebeamError as error:
        return views.problem(error)
    rows = [list(map(escape, row)) for row in option_rows(decoder.option_values)]
    return views.table("Values in use", OPTION_HEADER, rows, (0, 2)) + views.note(
        "These are for logits and the app's model. Speech, phoneme strings and an uploaded model change a few of them."
    )
