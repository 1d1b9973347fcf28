"""Readers and writers. The names here are the file handling that front ends share with the library."""

from phonebeam.core.paths import asset_path, user_path
from phonebeam.io.config import config_text, parse_config, parse_session_config, read_session_config
from phonebeam.io.files import read_lines
from phonebeam.io.hotword_joining import joined_hotwords
from phonebeam.io.hotwords import hotwords_text
from phonebeam.io.hub import plan_download
from phonebeam.io.model_folder import TOKEN_FILES, is_weights
from phonebeam.io.outputs import check_replaceable, replacing, replacing_folder, write_text
from phonebeam.io.prose import read_prose, text_files
from phonebeam.io.saved_lm import LM_SETTINGS
from phonebeam.io.tokenizer_files import TOKENIZER_SETTINGS
from phonebeam.io.utterances import UTTERANCE_ENDINGS

__all__ = [
    "LM_SETTINGS",
    "TOKENIZER_SETTINGS",
    "TOKEN_FILES",
    "UTTERANCE_ENDINGS",
    "asset_path",
    "check_replaceable",
    "config_text",
    "hotwords_text",
    "is_weights",
    "joined_hotwords",
    "parse_config",
    "parse_session_config",
    "plan_download",
    "read_lines",
    "read_prose",
    "read_session_config",
    "replacing",
    "replacing_folder",
    "text_files",
    "user_path",
    "write_text",
]
