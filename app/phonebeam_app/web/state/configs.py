"""The panels as a config file for the command line, and back."""

import os
from collections.abc import Mapping
from dataclasses import fields
from typing import Any, NamedTuple

from phonebeam import OptionError, Options
from phonebeam.io import config_text, parse_config, user_path
from phonebeam_app.web.state.models import changed_options
from phonebeam_app.web.state.speaker import Speaker

_OPTIONS = {option.name for option in fields(Options)}
_SET_BY_THE_PANELS = {*_OPTIONS, "acoustic_scale", "preset", "hotwords"}


class LoadedConfig(NamedTuple):
    options: Options
    uses_llm: bool | None  # None if it does not say
    hotwords: Any
    ignored: list[str]  # what only whoever starts the server can choose


def saved_config(speaker: Speaker, server_settings: Mapping[str, Any]) -> str:
    settings = _servers_own(server_settings) | changed_options(speaker.options, Options())
    if speaker.uses_llm:
        settings["llm"] = settings.get("llm") or "default"
    else:
        settings = {name: value for name, value in settings.items() if not name.startswith("llm")}
    if hotwords := speaker.hotwords:
        settings["hotwords"] = tuple(hotword.entry for hotword in hotwords)
    return config_text(settings)


def loaded_config(text: str, server_settings: Mapping[str, Any]) -> LoadedConfig:
    stored = Options.by_own_names(parse_config(text))
    if not stored:
        raise OptionError("It has no settings for the lexicon search.")
    start = Options.from_preset(stored.pop("preset", "default"))
    given = {name: stored.pop(name) for name in stored.keys() & _OPTIONS}
    options = start.with_changes(given)
    hotwords = stored.pop("hotwords") if isinstance(stored.get("hotwords"), tuple) else ()
    own = _servers_own(server_settings)
    own["llm"] = own.get("llm") or "default"
    uses_llm = None
    if "llm" in stored and stored["llm"] in (None, own["llm"]):
        uses_llm = stored.pop("llm") is not None
    return LoadedConfig(options, uses_llm, hotwords, sorted(name for name in stored if stored[name] != own.get(name)))


def _servers_own(settings: Mapping[str, Any]) -> dict[str, Any]:
    """With whole paths, since the file may be saved anywhere."""
    own = {name: value for name, value in settings.items() if name not in _SET_BY_THE_PANELS and value is not None}
    for name in own.keys() & {"model", "tokens", "lexicon", "lm", "confusions", "llm", "llm_adapter"}:
        path = user_path(own[name])
        own[name] = os.fspath(path.absolute() if path.exists() else own[name])
    return own
