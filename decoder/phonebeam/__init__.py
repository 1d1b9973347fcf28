"""Phonebeam turns a model's phoneme outputs into words."""

from phonebeam.core.alignment import AlignedToken, Alignment
from phonebeam.core.errors import (
    AudioError,
    AudioFileError,
    ClosedSessionError,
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
from phonebeam.core.result import (
    Calibration,
    Conventions,
    Hypothesis,
    Partial,
    Rescoring,
    Result,
    ScoredSentence,
    ScoreParts,
    Status,
    Word,
)
from phonebeam.core.transcript import DEFAULT_PAUSE_SECONDS, Sentence, TimedWord, Transcript
from phonebeam.core.utterance import Utterance
from phonebeam.ctc.decoder import Decoder
from phonebeam.ctc.engines.registry import ENGINES
from phonebeam.ctc.fake import fake_logits
from phonebeam.ctc.inputs.columns import COLUMN_ORDERS, Columns
from phonebeam.ctc.inputs.confusions import Confusions
from phonebeam.ctc.inputs.inputs import FrameReader
from phonebeam.ctc.inputs.logits import frame_probabilities
from phonebeam.ctc.scoring.pairing import Merged
from phonebeam.ctc.scoring.suggestions import Suggestion
from phonebeam.ctc.session import Session
from phonebeam.decoding.conversation import Turn
from phonebeam.decoding.decoder import Decoding, Outcome
from phonebeam.decoding.hotwords import Hotword
from phonebeam.io.alignments import to_ctm, to_textgrid
from phonebeam.io.config import read_config, write_config
from phonebeam.io.hotwords import parse_hotwords
from phonebeam.io.logits import read_logits
from phonebeam.io.references import with_references
from phonebeam.io.subtitles import to_srt, to_vtt
from phonebeam.io.utterances import read_utterances
from phonebeam.llm.loading import DEFAULT_LLM, load_llm
from phonebeam.neural.speech.acoustic_models import ACOUSTIC_MODELS, DEFAULT_ACOUSTIC_MODEL
from phonebeam.options.ctc import Options
from phonebeam.options.presets import PRESETS
from phonebeam.options.resolving import OptionValue
from phonebeam.options.transducer import TRANSDUCER_PRESETS, TransducerOptions
from phonebeam.options.wfst import WFST_PARAMETERS
from phonebeam.text.alignment import DisplayWord, display_words
from phonebeam.text.corrections import (
    Replacement,
    alternatives,
    display_replacements,
    replacements,
    with_choice,
    with_text,
)
from phonebeam.text.normalising import Normaliser, spoken_words

__version__ = "0.7.0"
"""The version of Phonebeam."""

__all__ = [
    "ACOUSTIC_MODELS",
    "COLUMN_ORDERS",
    "DEFAULT_ACOUSTIC_MODEL",
    "DEFAULT_LLM",
    "DEFAULT_PAUSE_SECONDS",
    "ENGINES",
    "PRESETS",
    "TRANSDUCER_PRESETS",
    "WFST_PARAMETERS",
    "AlignedToken",
    "Alignment",
    "AudioError",
    "AudioFileError",
    "Calibration",
    "ClosedSessionError",
    "Columns",
    "Confusions",
    "Conventions",
    "Decoder",
    "Decoding",
    "DisplayWord",
    "FrameReader",
    "Hotword",
    "HotwordError",
    "Hypothesis",
    "LogitsError",
    "Merged",
    "MicrophoneError",
    "MissingExtraError",
    "MissingFileError",
    "ModelError",
    "Normaliser",
    "OptionError",
    "OptionValue",
    "Options",
    "Outcome",
    "Partial",
    "PhonebeamError",
    "PronunciationError",
    "Replacement",
    "Rescoring",
    "Result",
    "ScoreParts",
    "ScoredSentence",
    "Sentence",
    "Session",
    "Status",
    "Suggestion",
    "TextError",
    "TimedWord",
    "Transcript",
    "TransducerOptions",
    "Turn",
    "Utterance",
    "Word",
    "__version__",
    "alternatives",
    "display_replacements",
    "display_words",
    "fake_logits",
    "frame_probabilities",
    "load_llm",
    "parse_hotwords",
    "read_config",
    "read_logits",
    "read_utterances",
    "replacements",
    "spoken_words",
    "to_ctm",
    "to_srt",
    "to_textgrid",
    "to_vtt",
    "with_choice",
    "with_references",
    "with_text",
    "write_config",
]
