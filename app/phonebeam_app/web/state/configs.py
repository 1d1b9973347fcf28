"""The panels as a config file for the command line, and back."""

import os
from collections.abc import Mapping
from dataclasses import fields
from typing import Any, NamedTuple

from phonebeam import OptionError, Options
from phonebeam.io import config_text, hotwords_text, parse_config, parse_session_config, user_path
from phonebeam_app.web.state.models import Choices
from phonebeam_app.web.state.speaker import Speaker

_OPTIONS = {option.name for option in fields(Options)}
_SET_BY_THE_PANELS = {*_OPTIONS, "acoustic_scale", "preset", "hotwords", "context", "rolling_context"}
_FROM_PRESET = "preset "
_PATHS = {"model", "tokens", "lexicon", "lm", "confusions", "llm", "llm_adapter"}


class LoadedConfig(NamedTuple):
    choices: Choices  # always with a preset, so that none of the server's remains
    uses_llm: bool
    context: str
    rolls_context: bool | None  # None if it does not say
    hotword_text: str
    ignored: list[str]  # what only whoever starts the server can choose


def saved_config(speaker: Speaker, server_settings: Mapping[str, Any]) -> str:
    """It has the choices, and not the values in use, so the library decides the rest as it does here."""
    settings = _server_only(server_settings)
    for option in speaker.models.decoder(speaker.choices, False).option_values:
        if option.source.startswith(_FROM_PRESET):
            settings["preset"] = option.source.removeprefix(_FROM_PRESET)
        elif option.source == "given":
            settings[option.name] = option.value
    if speaker.uses_llm:
        settings["llm"] = settings.get("llm") or "default"
        settings["rolling_context"] = speaker.rolls_context
    else:
        settings = {name: value for name, value in settings.items() if not name.startswith("llm")} | {"llm": False}
    if speaker.context.strip():
        settings["context"] = speaker.context
    if speaker.profile.hotwords:
        settings["hotwords"] = tuple(speaker.profile.hotwords)
    return config_text(settings)


def loaded_config(text: str, server_settings: Mapping[str, Any]) -> LoadedConfig:
    settings = Options.by_own_names(parse_config(text))
    session = parse_session_config(text)
    if not settings and not session:
        raise OptionError("It has no settings for the lexicon search.")
    choices = {"preset": settings.pop("preset", "default")}
    given = {name: value for name, value in settings.items() if name in _OPTIONS}
    checked = Options().with_changes(given)
    choices |= {name: getattr(checked, name) for name in given}  # in their declared types
    hotwords = ()
    if isinstance(settings.get("hotwords"), tuple):
        hotwords = settings.pop("hotwords")
    llm = settings.pop("llm", None)
    if llm:
        settings["llm"] = llm
    fixed = _server_only(server_settings)
    fixed["llm"] = fixed.get("llm") or "default"
    ignored = sorted(name for name in settings.keys() - _OPTIONS if settings[name] != fixed.get(name))
    context = session.get("context", "")
    return LoadedConfig(choices, bool(llm), context, session.get("rolling_context"), hotwords_text(hotwords), ignored)


def _server_only(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that no panel can change. Paths are absolute, since the file may be saved anywhere."""
    fixed = {name: value for name, value in settings.items() if name not in _SET_BY_THE_PANELS and value is not None}
    for name in fixed.keys() & _PATHS:
        path = user_path(fixed[name])
        if path.exists():
            fixed[name] = path.absolute()
        fixed[name] = os.fspath(fixed[name])
    return fixed
