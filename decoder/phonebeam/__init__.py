"""Phonebeam turns a model's phoneme outputs into words."""

from phonebeam.columns import COLUMN_ORDERS, Columns
from phonebeam.corrections import alternatives, with_choice
from phonebeam.decoder import ENGINES, Decoder
from phonebeam.errors import (
    AudioError,
    HotwordError,
    LogitsError,
    MicrophoneError,
    MissingExtraError,
    MissingFileError,
    ModelError,
    OptionError,
    PhonebeamError,
    PronunciationError,
    TextError,
)
from phonebeam.fake import fake_logits
from phonebeam.hotwords.resolve import Hotword
from phonebeam.io.config import config_text, parse_config, read_config, write_config
from phonebeam.io.hotwords import parse_hotwords
from phonebeam.io.hub import plan_download
from phonebeam.io.logits import read_logits
from phonebeam.io.subtitles import to_srt, to_vtt
from phonebeam.io.tables import with_references
from phonebeam.io.utterances import UTTERANCE_ENDINGS, read_utterances
from phonebeam.lm.loading import DEFAULT_LLM, load_llm
from phonebeam.options import PRESETS, Options
from phonebeam.phonemes.confusions import Confusions
from phonebeam.result import Hypothesis, Partial, Rescoring, Result, ScoreParts, Status, Word
from phonebeam.session import Session
from phonebeam.text import spoken_words
from phonebeam.transcript import DEFAULT_PAUSE_SECONDS, Sentence, TimedWord, Transcript
from phonebeam.transducer_options import TransducerOptions
from phonebeam.utterance import Utterance

__all__ = [
    "COLUMN_ORDERS",
    "DEFAULT_LLM",
    "DEFAULT_PAUSE_SECONDS",
    "ENGINES",
    "PRESETS",
    "UTTERANCE_ENDINGS",
    "AudioError",
    "Columns",
    "Confusions",
    "Decoder",
    "Hotword",
    "HotwordError",
    "Hypothesis",
    "LogitsError",
    "MicrophoneError",
    "MissingExtraError",
    "MissingFileError",
    "ModelError",
    "OptionError",
    "Options",
    "Partial",
    "PhonebeamError",
    "PronunciationError",
    "Rescoring",
    "Result",
    "ScoreParts",
    "Sentence",
    "Session",
    "Status",
    "TextError",
    "TimedWord",
    "Transcript",
    "TransducerOptions",
    "Utterance",
    "Word",
    "alternatives",
    "config_text",
    "fake_logits",
    "load_llm",
    "parse_config",
    "parse_hotwords",
    "plan_download",
    "read_config",
    "read_logits",
    "read_utterances",
    "spoken_words",
    "to_srt",
    "to_vtt",
    "with_choice",
    "with_references",
    "write_config",
]
