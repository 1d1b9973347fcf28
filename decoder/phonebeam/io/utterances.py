"""Any file of things to decode."""

from phonebeam.core.errors import LogitsError
from phonebeam.core.paths import StrPath, user_path
from phonebeam.core.utterance import Utterance
from phonebeam.io.files import require_file
from phonebeam.io.logits import LOGITS_ENDINGS, read_logits
from phonebeam.io.phoneme_strings import read_phoneme_strings
from phonebeam.io.tables import TABLE_ENDINGS

UTTERANCE_ENDINGS = (*LOGITS_ENDINGS, *TABLE_ENDINGS)


def read_utterances(path: StrPath) -> list[Utterance]:
    """Logits or phoneme strings, by the file's ending."""
    file = user_path(path)
    require_file(file)
    if file.suffix.lower() not in UTTERANCE_ENDINGS:
        raise LogitsError(f"{file} is not logits or phoneme strings: those end in {', '.join(UTTERANCE_ENDINGS)}.")
    return read_phoneme_strings(file) if file.suffix.lower() in TABLE_ENDINGS else read_logits(file)
