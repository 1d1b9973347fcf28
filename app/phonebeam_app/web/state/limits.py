"""What one visitor may ask of the server. docs/app.md lists the same numbers."""

from phonebeam import OptionError, Options, PhonebeamError

UPLOAD_MB = 200
UNPACKED_MB = 500
REQUEST_MB = 4  # any request but an upload
UTTERANCES = 2000
FRAMES = 2_000_000
TRANSDUCER_UTTERANCES = 100
TRANSDUCER_FRAMES = 30_000
TYPED_CHARACTERS = 1000
CONTEXT_CHARACTERS = 5000
HOTWORD_CHARACTERS = 50_000
LEARNED_CHARACTERS = 1_000_000
SETTINGS_CHARACTERS = 5000
CONFIG_CHARACTERS = 100_000
CORRECTION_CHARACTERS = 20_000
LM_TEXT_CHARACTERS = 1_000_000
SENTENCES = 10_000
VISITORS = 200
STREAMS = 4
CHUNK_SECONDS = 5
OPTIONS = {"beam_size": 2000, "n_best": 200, "llm_batch_size": 256, "llm_context_tokens": 1024}

STREAM_IDLE_SECONDS = 60
CLOSED_SECONDS = 30  # a dropped connection looks like a closed tab, and gets this long to come back
SILENT_SECONDS = 600  # with no sign of the page at all
IDLE_SECONDS = 1800
UNREAD_UPLOAD_SECONDS = 600  # one that is read is deleted at once
STALL_SECONDS = 120  # of a model's download


class Problem(PhonebeamError):
    """Something to tell the visitor."""


def check_length(text: str, limit: int, what: str) -> str:
    if len(text) > limit:
        raise Problem(f"{what} has {len(text):,} characters; the limit is {limit:,}.")
    return text


def check_options(options: Options, server_options: Options) -> Options:
    """The server's own value is allowed even if it is above the usual limit."""
    for name, usual in OPTIONS.items():
        limit = max(usual, getattr(server_options, name))
        if getattr(options, name) > limit:
            raise OptionError(f"{name} can be at most {limit:,} here.")
    return options
