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
from phonebeam.io.model_folder import BUNDLED, NO_LM
from phonebeam.io.outputs import write_text
from phonebeam.io.yaml_nodes import MAX_CONFIG_BYTES, compose, items_of, line_of, located, pairs, text_of, value_of
from phonebeam.options.ctc import Options
from phonebeam.options.group import OptionGroup
from phonebeam.options.transducer import TransducerOptions

_SECTION = "transducer"
_PATHS = ("model", "lm", "tokens", "lexicon", "confusions", "hotwords")
_NAMES = ("engine", "preset", "blank_token", "sil_token", "llm_device", "llm_dtype")
_PATHS_OR_NAMES = ("llm", "llm_adapter")
_TRANSDUCER_NAMES = ("preset", "device", "llm_device", "llm_dtype")
_TRANSDUCER_PATHS_OR_NAMES = ("model", "lm", "lodr_lm", "llm", "llm_adapter")
_EMPTY = ("", "~", "null")
_OFF = (*_EMPTY, "none", "false", "no", "off")
_ON = ("true", "yes", "on")


def read_config(path: StrPath, *, transducer: bool = False) -> dict[str, Any]:
    """Keyword arguments for `Decoder.load`, or those under `transducer:` for `TransducerDecoder.load`.

    Paths in the file are relative to the file.
    """
    file = user_path(path)
    text = read_text(file, OptionError, MAX_CONFIG_BYTES)
    with located(f"{file}, ", OptionError):
        return parse_config(text, transducer=transducer, folder=file.parent)


def parse_config(text: str, *, transducer: bool = False, folder: Path | None = None) -> dict[str, Any]:
    """The same from text. Without a `folder`, paths stay as they are written and no file is looked at."""
    root = compose(text, OptionError)
    nodes = dict(pairs(root, OptionError, settings=True)) if root else {}
    section = nodes.pop(_SECTION, None)
    if not transducer:
        return _settings(nodes, Options(), _NAMES, _PATHS, _PATHS_OR_NAMES, folder)
    nodes = dict(pairs(section, OptionError, settings=True)) if section and not _is_one_of(section, _EMPTY) else {}
    return _settings(nodes, TransducerOptions(), _TRANSDUCER_NAMES, ("hotwords",), _TRANSDUCER_PATHS_OR_NAMES, folder)


def config_text(settings: Mapping[str, Any]) -> str:
    plain = dict(settings)
    if isinstance(hotwords := plain.get("hotwords"), tuple) and all(isinstance(one, HotwordEntry) for one in hotwords):
        plain["hotwords"] = hotword_settings(hotwords)
    return yaml.safe_dump(plain, sort_keys=False, allow_unicode=True)


def write_config(path: StrPath, settings: Mapping[str, Any], *, transducer: bool = False) -> None:
    """Settings that name a file or folder are written relative to `path`."""
    file = user_path(path)
    plain = dict(settings)
    for name in plain.keys() & {*_PATHS, *_TRANSDUCER_PATHS_OR_NAMES}:
        if isinstance(plain[name], str | os.PathLike):
            plain[name] = _relative(plain[name], file.parent)
    text = config_text(plain)
    write_text(file, f"{_SECTION}:\n{textwrap.indent(text, '  ')}" if transducer else text)


def _relative(name: StrPath, folder: Path) -> str:
    """With forward slashes, which every system reads. What is no file, such as a Hub name, stays as it is."""
    place = user_path(name)
    if not place.exists():
        return str(name)
    if place.resolve().anchor != folder.resolve().anchor:  # on another drive
        return place.resolve().as_posix()
    return Path(os.path.relpath(place.resolve(), folder.resolve())).as_posix()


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
        if name == "llm" and _is_one_of(node, _OFF + _ON):
            settings[name] = None if _is_one_of(node, _OFF) else "default"
        elif name == "lm" and name in paths and _is_one_of(node, (NO_LM,)):
            settings[name] = NO_LM
        elif name in names + paths + paths_or_names and _is_one_of(node, _OFF):
            continue
        elif name == "hotwords" and not isinstance(node, yaml.ScalarNode):
            settings[name] = _listed_hotwords(node)
        elif name in names + paths + paths_or_names:
            settings[name] = text = text_of(node, OptionError).strip()
            if folder and name not in names and text not in (BUNDLED, NO_LM):
                place = folder / user_path(text)
                settings[name] = place if name in paths or os.path.exists(place) else text  # noqa: PTH110
        elif not _is_one_of(node, _EMPTY):
            is_list = name == "merge_weights"
            settings[name] = (
                [value_of(one, OptionError) for one in items_of(node)] if is_list else value_of(node, OptionError)
            )
            with located(f"line {line_of(node)}: ", OptionError):
                defaults.with_changes({name: settings[name]})
    if settings.get("llm", "") is None:  # whoever switches it off leaves the lines about it
        settings = {name: value for name, value in settings.items() if not name.startswith("llm_")}
    return settings


def _is_one_of(node: yaml.Node, words: tuple[str, ...]) -> bool:
    """In quotes, a word is only a name."""
    return isinstance(node, yaml.ScalarNode) and (not node.value or (not node.style and node.value.lower() in words))


def _listed_hotwords(node: yaml.Node) -> tuple[HotwordEntry, ...]:
    try:
        return limited(entry for _, entry in yaml_entries(node))
    except HotwordError as error:
        raise OptionError(str(error)) from None
