"""The panels as a config file for the command line, and back."""

import os
from collections.abc import Mapping
from dataclasses import fields
from typing import Any, NamedTuple

from phonebeam import OptionError, Options
from phonebeam.io import config_text, parse_config, user_path
from phonebeam_app.web.state.models import Choices
from phonebeam_app.web.state.speaker import Speaker

_OPTIONS = {option.name for option in fields(Options)}
_SET_BY_THE_PANELS = {*_OPTIONS, "acoustic_scale", "preset", "hotwords"}
_PATHS = {"model", "tokens", "lexicon", "lm", "confusions", "llm", "llm_adapter"}


class LoadedConfig(NamedTuple):
    choices: Choices  # with its preset's values
    uses_llm: bool | None  # None if it does not say
    hotwords: Any
    ignored: list[str]  # what only whoever starts the server can choose


def saved_config(speaker: Speaker, server_settings: Mapping[str, Any]) -> str:
    settings = {**_server_only(server_settings), **speaker.models.server_choices, **speaker.choices}
    if speaker.uses_llm:
        settings["llm"] = settings.get("llm") or "default"
    else:
        settings = {name: value for name, value in settings.items() if not name.startswith("llm")}
    if hotwords := speaker.hotwords:
        settings["hotwords"] = tuple(hotword.entry for hotword in hotwords)
    return config_text(settings or {"preset": "default"})  # an empty config would be refused


def loaded_config(text: str, server_settings: Mapping[str, Any]) -> LoadedConfig:
    settings = Options.by_own_names(parse_config(text))
    if not settings:
        raise OptionError("It has no settings for the lexicon search.")
    choices = dict(Options.preset_values(settings.pop("preset", None)))
    choices |= {name: value for name, value in settings.items() if name in _OPTIONS}
    hotwords = ()
    if isinstance(settings.get("hotwords"), tuple):
        hotwords = settings.pop("hotwords")
    fixed = _server_only(server_settings)
    fixed["llm"] = fixed.get("llm") or "default"
    uses_llm = None
    if "llm" in settings and settings["llm"] in (None, fixed["llm"]):
        uses_llm = settings.pop("llm") is not None
    ignored = sorted(name for name in settings.keys() - _OPTIONS if settings[name] != fixed.get(name))
    return LoadedConfig(choices, uses_llm, hotwords, ignored)


def _server_only(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that no panel can change. Paths are absolute, since the file may be saved anywhere."""
    fixed = {name: value for name, value in settings.items() if name not in _SET_BY_THE_PANELS and value is not None}
    for name in fixed.keys() & _PATHS:
        path = user_path(fixed[name])
        if path.exists():
            fixed[name] = path.absolute()
        fixed[name] = os.fspath(fixed[name])
    return fixed
