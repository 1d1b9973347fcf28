"""Decoder settings in a YAML file."""

import os
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from phonebeam.core.errors import HotwordError, OptionError
from phonebeam.core.hotword_entry import HotwordEntry, limited
from phonebeam.core.paths import StrPath, user_path
from phonebeam.io.files import read_text
from phonebeam.io.hotwords import hotword_settings, yaml_entries
from phonebeam.io.hub import is_hub_name
from phonebeam.io.model_folder import BUNDLED, NO_LM
from phonebeam.io.outputs import write_text
from phonebeam.io.yaml_nodes import (
    MAX_CONFIG_BYTES,
    NULLS,
    document_pairs,
    items_of,
    line_of,
    located,
    pairs,
    text_of,
    value_of,
)
from phonebeam.options.ctc import Options
from phonebeam.options.group import OptionGroup, checked_value
from phonebeam.options.transducer import TransducerOptions

_SECTION = "transducer"
_SESSION = ("context", "rolling_context")
_PATHS = ("model", "lm", "tokens", "lexicon", "confusions", "hotwords")
_NAMES = ("engine", "preset", "blank_token", "sil_token", "llm_device", "llm_dtype")
_PATHS_OR_NAMES = ("llm", "llm_adapter")
_TRANSDUCER_NAMES = ("preset", "device", "llm_device", "llm_dtype")
_TRANSDUCER_PATHS_OR_NAMES = ("model", "lm", "lodr_lm", "llm", "llm_adapter")
_OFF = (*NULLS, "none", "false", "no", "off")
_ON = ("true", "yes", "on")


def read_config(path: StrPath, *, transducer: bool = False) -> dict[str, Any]:
    """Read a YAML config as keyword arguments for `Decoder.load`.

    Args:
        path: The config file. Paths inside it are relative to its folder.
        transducer: Read the `transducer:` section instead, for `TransducerDecoder.load`.

    Raises:
        OptionError: A setting is unknown or invalid. The message names its line.
    """
    file = user_path(path)
    text = read_text(file, OptionError, MAX_CONFIG_BYTES)
    with located(f"{file}, ", OptionError):
        return parse_config(text, transducer=transducer, folder=file.parent)


def parse_config(text: str, *, transducer: bool = False, folder: Path | None = None) -> dict[str, Any]:
    """Parse the text of a YAML config into keyword arguments for `Decoder.load`.

    Args:
        text: The config.
        transducer: Read the `transducer:` section instead, for `TransducerDecoder.load`.
        folder: What paths are relative to. Without it, they stay as they are written and no file is looked at.

    Raises:
        OptionError: A setting is unknown or invalid. The message names its line.
    """
    nodes = {name: node for name, node in _nodes(text, transducer).items() if name not in _SESSION}
    if not transducer:
        return _settings(nodes, Options(), _NAMES, _PATHS, _PATHS_OR_NAMES, folder)
    return _settings(nodes, TransducerOptions(), _TRANSDUCER_NAMES, ("hotwords",), _TRANSDUCER_PATHS_OR_NAMES, folder)


def read_session_config(path: StrPath, *, transducer: bool = False) -> dict[str, Any]:
    """Read a YAML config's `context` and `rolling_context`, as keyword arguments for `decoder.session`.

    Args:
        path: The config file. `read_config` reads its other settings.
        transducer: Read the `transducer:` section instead.

    Raises:
        OptionError: One of them is invalid. The message names its line.
    """
    file = user_path(path)
    text = read_text(file, OptionError, MAX_CONFIG_BYTES)
    with located(f"{file}, ", OptionError):
        return parse_session_config(text, transducer=transducer)


def parse_session_config(text: str, *, transducer: bool = False) -> dict[str, Any]:
    """Parse `context` and `rolling_context` from the text of a YAML config, as `read_session_config` does."""
    nodes = {name: node for name, node in _nodes(text, transducer).items() if not _is_one_of(node, NULLS)}
    settings: dict[str, Any] = {}
    if "context" in nodes:
        settings["context"] = text_of(nodes["context"], OptionError)
    if node := nodes.get("rolling_context"):
        with located(f"line {line_of(node)}: ", OptionError):
            settings["rolling_context"] = checked_value("rolling_context", value_of(node, OptionError), bool, {})
    return settings


def _nodes(text: str, transducer: bool) -> dict[str, yaml.Node]:
    nodes = dict(document_pairs(text, OptionError, settings=True))
    section = nodes.pop(_SECTION, None)
    if not transducer:
        return nodes
    if section is None or _is_one_of(section, NULLS):
        return {}
    return dict(pairs(section, OptionError, settings=True))


def config_text(settings: Mapping[str, Any]) -> str:
    """Return keyword arguments of `Decoder.load` as YAML text, which `parse_config` reads back."""
    plain = dict(settings)
    hotwords = plain.get("hotwords")
    if isinstance(hotwords, tuple) and all(isinstance(entry, HotwordEntry) for entry in hotwords):
        plain["hotwords"] = hotword_settings(hotwords)
    return yaml.safe_dump(plain, sort_keys=False, allow_unicode=True)


def write_config(path: StrPath, settings: Mapping[str, Any], *, transducer: bool = False) -> None:
    """Write keyword arguments of `Decoder.load` as a YAML config, which `read_config` reads back.

    Args:
        path: The file to write. Settings that name a file or folder are made relative to its folder.
        settings: The keyword arguments.
        transducer: Write them under `transducer:`, for `TransducerDecoder.load`.
    """
    file = user_path(path)
    plain = dict(settings)
    for name in plain.keys() & {*_PATHS, *_TRANSDUCER_PATHS_OR_NAMES}:
        if isinstance(plain[name], str | os.PathLike):
            plain[name] = _relative(plain[name], file.parent)
    text = config_text(plain)
    if transducer:
        text = f"{_SECTION}:\n{textwrap.indent(text, '  ')}"
    write_text(file, text)


def _relative(name: StrPath, folder: Path) -> str:
    """Use forward slashes, which every system reads. A name that is no file, such as a Hub name, is unchanged."""
    path = user_path(name)
    if not path.exists():
        return str(name)
    if path.resolve().anchor != folder.resolve().anchor:  # on another drive
        return path.resolve().as_posix()
    return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()


def _settings(
    nodes: Mapping[str, yaml.Node],
    defaults: OptionGroup,
    names: tuple[str, ...],
    paths: tuple[str, ...],
    paths_or_names: tuple[str, ...],
    folder: Path | None,
) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for name, node in nodes.items():
        if name == "llm" and _is_one_of(node, _OFF):
            settings[name] = None
        elif name == "llm" and _is_one_of(node, _ON):
            settings[name] = "default"
        elif name == "lm" and name in paths and _is_one_of(node, (NO_LM,)):
            settings[name] = NO_LM
        elif name in names + paths + paths_or_names and _is_one_of(node, _OFF):
            continue
        elif name == "hotwords" and not isinstance(node, yaml.ScalarNode):
            settings[name] = _listed_hotwords(node)
        elif name in names + paths + paths_or_names:
            text = text_of(node, OptionError).strip()
            settings[name] = text
            if folder and name not in names and text not in (BUNDLED, NO_LM):
                path = folder / user_path(text)
                is_name = name not in paths or (name == "model" and is_hub_name(text) and not path.parent.exists())
                if not is_name or os.path.exists(path):  # noqa: PTH110
                    settings[name] = path
        elif not _is_one_of(node, NULLS):
            if name == "merge_weights":
                settings[name] = [value_of(item, OptionError) for item in items_of(node)]
            else:
                settings[name] = value_of(node, OptionError)
            with located(f"line {line_of(node)}: ", OptionError):
                defaults.with_changes({name: settings[name]})
    if settings.get("llm", "") is None:  # users switch the LLM off and leave its other settings in the file
        settings = {name: value for name, value in settings.items() if not name.startswith("llm_")}
    return settings


def _is_one_of(node: yaml.Node, words: tuple[str, ...]) -> bool:
    """Whether the value is empty or one of these keywords. A quoted value is never a keyword."""
    return isinstance(node, yaml.ScalarNode) and (not node.value or (not node.style and node.value.lower() in words))


def _listed_hotwords(node: yaml.Node) -> tuple[HotwordEntry, ...]:
    try:
        return limited(entry for _, entry in yaml_entries(node))
    except HotwordError as error:
        raise OptionError(str(error)) from None
