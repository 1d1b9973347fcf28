"""The panels beside every tab: hotwords, lessons, context and the LLM, the search settings, and what is kept."""

from collections.abc import Iterator
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr

from phonebeam import PRESETS, HotwordError, OptionError, PhonebeamError, parse_hotwords
from phonebeam.io import hotwords_text
from phonebeam_app.web.render import views
from phonebeam_app.web.state import limits
from phonebeam_app.web.state.actions import apply_hotwords
from phonebeam_app.web.state.configs import loaded_config, saved_config
from phonebeam_app.web.state.uploads import uploaded_text
from phonebeam_app.web.state.visitors import Visitor
from phonebeam_app.web.studio import Event, Studio, Updates

_SHOWN_HOTWORDS = 200


def build(studio: Studio) -> None:
    editor = _build_hotwords(studio)
    with gr.Accordion("Learned from corrections", elem_id="learning"):
        studio.add_view("learned", _learned)
    _build_context(studio)
    _build_search(studio, editor)
    if studio.store:
        with gr.Accordion("Keep on this computer", open=studio.store.is_on, elem_id="keeping"):
            studio.add_view("kept", _kept)


def _build_hotwords(studio: Studio) -> gr.Code:
    with gr.Accordion("Hotwords", elem_id="hotwords"):
        gr.HTML(views.note("One a line, such as “Anaya”, or “Anaya: 5” for a stronger bonus."))
        editor = studio.controls["hotwords"] = gr.Code(
            hotwords_text(studio.models.base.hotwords),
            "yaml",
            label="Names and phrases",
            lines=4,
            max_lines=12,
            buttons=[],
            wrap_lines=True,
        )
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
    apply.click(None, editor, status, js="(text) => (phonebeam.act({ action: 'hotwords', text: text ?? '' }), '')")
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
    is_edited: bool = visitor.controls.get("hotwords", visitor.hotword_text).strip() != visitor.hotword_text.strip()
    problem = visitor.problems.get("hotwords")
    return (views.problem(problem) if problem else "") + views.note("Edited. Press Apply to use it.") * is_edited


def _listing(visitor: Visitor) -> str:
    hotwords = visitor.hotwords
    if not hotwords:
        return views.note("None in use. An edit acts from the next sentence, also while you record.")
    rows = (
        [
            escape(one.text),
            f"{one.bonus:g}",
            "<br>".join(map(escape, one.pronunciations)) + f" <small>({one.source})</small>",
        ]
        for one in hotwords[:_SHOWN_HOTWORDS]
    )
    shown = f"; the first {_SHOWN_HOTWORDS} are shown" if len(hotwords) > _SHOWN_HOTWORDS else ""
    table = views.table("Hotwords in use", ["Hotword", "Bonus", "Said as"], rows, (0, 2))
    return views.note(f"{len(hotwords):,} in use{shown}.") + table


def _learned(visitor: Visitor) -> str:
    if not visitor.learned:
        return views.note("Correct a line of the transcript, and its words become likelier in your next sentences.")
    rows = (
        [
            escape(one.text),
            "sentence" if one.source == "sentence" else f"{one.bonus:g}",
            escape(one.pronunciations[0]) if one.source in ("given", "sentence") else "",
            views.button("✕", "unlearn", f"Remove: {one.text}", text=one.text),
        ]
        for one in visitor.learned[::-1][:_SHOWN_HOTWORDS]
    )
    shown = f"The newest {_SHOWN_HOTWORDS} are shown." if len(visitor.learned) > _SHOWN_HOTWORDS else ""
    buttons = views.button("Save as hotwords", "download", scope="learned", format="yaml") + views.button(
        "Remove all", "unlearn"
    )
    return (
        views.table("Learned", ["Words", "Bonus", "Heard as", "Remove"], rows, (0, 2))
        + views.note(shown)
        + f'<span class="pb-pair">{buttons}</span>'
    )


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
    if not visitor.uses_llm:
        return views.warning("The context has no effect until the LLM is on.") if visitor.context.strip() else ""
    if "llm" not in visitor.problems:
        try:
            return views.busy(progress) if (progress := visitor.models.llm.progress(patience=0)) else ""
        except PhonebeamError as error:
            visitor.problems["llm"] = str(error)
    return "" if visitor.models.llm.is_ready else views.problem(visitor.problems["llm"])


def _build_search(studio: Studio, editor: gr.Code) -> None:
    settings = studio.settings
    with gr.Accordion("Search settings", open=False, elem_id="search"):
        preset = gr.Radio(list(PRESETS), label="Start from a preset")
        settings.adapts.render()
        for slider in list(settings.sliders.values())[1:]:
            slider.render()
        settings.others.render()
        studio.add_view("options-status", _options_status)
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
            shown = settings.controls_for(config.options) | {preset: None}
        except OptionError as error:
            raise OptionError(f"The config was not loaded: {error}") from None
        if config.uses_llm is not None:
            shown[settings.uses_llm] = config.uses_llm
        if config.hotwords:
            shown[editor] = _add_hotwords(event.visitor, event.values[editor], config.hotwords)
        said = f"Loaded, except {', '.join(config.ignored)}: only `phonebeam app --config` sets those."
        yield shown | {status: views.warning(said) if config.ignored else views.note("Loaded.")}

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
    return views.problem(visitor.problems["settings"]) if "settings" in visitor.problems else ""


def _kept(visitor: Visitor) -> str:
    if not visitor.store or not visitor.store.is_on:
        return views.note("Nothing is kept once this tab is closed.") + views.button(
            "Keep hotwords, settings and transcript", "keep"
        )
    question = "Delete the hotwords, settings and transcript that are kept on this computer? This page keeps its own."
    buttons = views.button("Try again", "keep") if visitor.store.trouble else ""
    buttons += views.button("Delete them, and keep nothing", "forget", question=question)
    return views.note(f"Your hotwords, settings and transcript are kept in {visitor.store.path}") + buttons
