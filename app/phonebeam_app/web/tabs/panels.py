"""The panels beside every tab: hotwords, lessons, context and the LLM, the search settings, and what is kept."""

from collections.abc import Iterator
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr

from phonebeam import HotwordError, OptionError, PhonebeamError, parse_hotwords
from phonebeam.io import hotwords_text, joined_hotwords
from phonebeam_app.shared.option_table import OPTION_HEADER, option_rows
from phonebeam_app.web.render import views
from phonebeam_app.web.state import limits
from phonebeam_app.web.state.actions import apply_hotwords
from phonebeam_app.web.state.configs import loaded_config, saved_config
from phonebeam_app.web.state.profile import APPLIED_HOTWORDS, HOTWORD_EDITOR
from phonebeam_app.web.state.uploads import uploaded_text
from phonebeam_app.web.state.visitors import UndoStep, Visitor
from phonebeam_app.web.tabs import profile_panels
from phonebeam_app.web.wiring.settings import Settings
from phonebeam_app.web.wiring.studio import Event, Studio, Updates

_SHOWN_HOTWORDS = 200
_SEARCH_SLIDERS = ("beam_size", "lm_weight", "word_score", "blank_penalty", "hotword_bonus", "llm_alpha")
_RESET = ("preset", "adapt", *_SEARCH_SLIDERS, "other_options")


def build(studio: Studio) -> None:
    _build_hotwords(studio)
    profile_panels.build_lessons(studio)
    _build_context(studio)
    with gr.Accordion("Numbers and punctuation", open=False, elem_id="writing"):
        for name in ("numbers_as_words", "spoken_punctuation", "llm_commas"):
            studio.settings.switches[name].render()
    _build_search(studio)
    profile_panels.build_keeping(studio)


def _build_hotwords(studio: Studio) -> None:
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
        visitor = event.visitor
        text = uploaded_text(event.values[load], limits.HOTWORD_CHARACTERS)
        count = len(parse_hotwords(text, f"{Path(event.values[load]).name}, "))
        _change(visitor, "hotword file", {HOTWORD_EDITOR: _with_hotwords(visitor, text)})
        yield {status: views.note(f"Loaded {count:,}.")}

    studio.on([load.upload], add_file, status, [load], turn="settings")
    apply.click(None, editor, status, js="(text) => (phonebeam.applyHotwords(text), '')")
    save.click(None, editor, js="(text) => phonebeam.save('hotwords.yaml', text)")


def _with_hotwords(visitor: Visitor, added: str) -> str:
    """The editor's text with a file's. Text that has a mistake stays as it was typed, for the user to mend."""
    typed: str = visitor.controls.get(HOTWORD_EDITOR, visitor.hotword_text)
    try:
        return joined_hotwords(typed, added)
    except HotwordError:
        return f"{typed.rstrip()}\n{joined_hotwords('# Loaded', added)}"


def _change(visitor: Visitor, step_name: str, settings: Settings) -> None:
    """Set several controls as one step to undo. Hotwords among them are applied."""
    profile = visitor.profile
    names = list(settings)
    if HOTWORD_EDITOR in settings:
        names.append(APPLIED_HOTWORDS)
    before = {name: profile.settings.get(name) for name in names}

    def set_all(values: Settings) -> None:
        with visitor.profile.changing():
            for name, value in values.items():
                visitor.profile.set(name, value)
        visitor.problems.pop("hotwords", None)

    set_all(settings)
    visitor.undo_steps.append(UndoStep(step_name, partial(set_all, before)))
    if HOTWORD_EDITOR in settings:
        try:
            apply_hotwords(visitor, settings[HOTWORD_EDITOR])
        except PhonebeamError as error:
            visitor.problems["hotwords"] = str(error)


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
        controls: list[Any] = [settings.uses_llm, settings.rolls_context, settings.context]
        for control in controls:
            control.render()
        studio.add_view("settings-status", _llm_status)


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


def _build_search(studio: Studio) -> None:
    settings = studio.settings
    with gr.Accordion("Search settings", open=False, elem_id="search"):
        settings.preset.render()
        settings.switches["adapt"].render()
        for name in _SEARCH_SLIDERS:
            settings.sliders[name].render()
        settings.others.render()
        studio.add_view("options-status", partial(_options_status, studio))
        with gr.Row(elem_classes="pb-tools"):
            reset = gr.Button("Reset", size="sm", min_width=60)
            load = gr.UploadButton("Load config", size="sm", min_width=90, elem_id="load-config")
            save = gr.Button("Save config", size="sm", min_width=90)
        status = gr.HTML(elem_id="config-status")
        with gr.Accordion("Values in use", open=False):
            studio.add_view("option-values", _option_values)
    saved = gr.Textbox(visible="hidden")

    def take_back(event: Event) -> Iterator[Updates]:
        _change(event.visitor, "reset", dict.fromkeys(_RESET))
        yield {status: ""}

    def load_config(event: Event) -> Iterator[Updates]:
        notices = _load_config(studio, event.visitor, uploaded_text(event.values[load], limits.CONFIG_CHARACTERS))
        yield {status: views.note("Loaded.") + "".join(map(views.warning, notices))}

    def save_config(event: Event) -> Iterator[Updates]:
        yield {saved: ""}
        studio.apply_settings(event.visitor)
        if mistake := event.visitor.problems.get("settings"):
            raise OptionError(f"Nothing was saved. {mistake}")
        yield {saved: saved_config(event.visitor, {} if studio.hosted else studio.server_settings)}

    studio.on([reset.click], take_back, status, turn="settings")
    studio.on([load.upload], load_config, status, [load], turn="settings")
    studio.on([save.click], save_config, status, outputs=[saved]).then(
        None, saved, js="(text) => { if (text) phonebeam.save('phonebeam.yaml', text); }"
    )


def _load_config(studio: Studio, visitor: Visitor, text: str) -> list[str]:
    """Returns each way in which the page still differs from the config."""
    try:
        config = loaded_config(text, studio.server_settings)
        values = studio.settings.settings_for(config)
    except OptionError as error:
        raise OptionError(f"The config was not loaded: {error}") from None
    if not visitor.controls.keys() & {HOTWORD_EDITOR, APPLIED_HOTWORDS}:  # any that it has are only the server's
        values[HOTWORD_EDITOR] = config.hotword_text
    elif config.hotword_text:
        values[HOTWORD_EDITOR] = _with_hotwords(visitor, config.hotword_text)
    _change(visitor, "config", values)
    studio.apply_settings(visitor)
    notices = []
    if config.ignored:
        notices.append(f"Left out {', '.join(config.ignored)}: only `phonebeam app --config` sets those.")
    if "beam_size" in visitor.choices and "beam_size" not in config.choices:
        notices.append(f"This server cuts the preset's beam to {visitor.choices['beam_size']:,}.")
    wanted = {entry._replace(location="") for entry in parse_hotwords(config.hotword_text)}
    if others := [entry.text for entry in visitor.profile.hotwords if entry._replace(location="") not in wanted]:
        notices.append(f"Your own hotwords stay too, such as {others[0]}, so results may differ from the config's.")
    return notices


def _options_status(studio: Studio, visitor: Visitor) -> str:
    controls = studio.settings.sliders | studio.settings.switches
    labels = [controls[name].label for name in _RESET if name in controls and name in visitor.controls]
    html = views.problem(visitor.problems.get("settings"))
    if labels:
        html += views.note(f"Set by you, whatever the preset: {', '.join(map(str, labels))}.")
    return html


def _option_values(visitor: Visitor) -> str:
    try:
        decoder = visitor.models.decoder(visitor.choices, visitor.uses_llm and visitor.models.llm.is_ready)
    except PhonebeamError as error:
        return views.problem(error)
    rows = [list(map(escape, row)) for row in option_rows(decoder.option_values)]
    return views.table("Values in use", OPTION_HEADER, rows, (0, 2)) + views.note(
        "These are for logits and the app's model. Speech, phoneme strings and an uploaded model change a few of them."
    )
