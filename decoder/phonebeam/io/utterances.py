"""Any file of things to decode."""

from phonebeam.core.errors import LogitsError
from phonebeam.core.paths import StrPath, user_path
from phonebeam.core.utterance import Utterance
from phonebeam.io.files import require_file
from phonebeam.io.json_records import JSON_ENDINGS
from phonebeam.io.logits import LOGITS_ENDINGS, read_logits
from phonebeam.io.phoneme_strings import read_phoneme_strings
from phonebeam.io.tables import TABLE_ENDINGS

UTTERANCE_ENDINGS = (*LOGITS_ENDINGS, *TABLE_ENDINGS, *JSON_ENDINGS)
"""The file endings that `read_utterances` takes."""


def read_utterances(path: StrPath) -> list[Utterance]:
    """Read the utterances of a file: phoneme strings if it is text, a table or JSON, and otherwise logits.

    Raises:
        LogitsError: The file has an unknown ending, is damaged, or its layout is not recognised.
    """
    file = user_path(path)
    require_file(file)
    if file.suffix.lower() not in UTTERANCE_ENDINGS:
        raise LogitsError(f"{file} is not logits or phoneme strings: those end in {', '.join(UTTERANCE_ENDINGS)}.")
    if file.suffix.lower() in LOGITS_ENDINGS:
        return read_logits(file)
    return read_phoneme_strings(file)
