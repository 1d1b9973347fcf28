"""The same real frames and strings in other phone sets, decoded with the bundled model and no options.

The frames come from an ARPAbet model. Their columns are renamed, merged or left out, so the errors stay the same.
"""

import re
import subprocess
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from common import LogitSet, batch_texts, data_parser, load_logits, load_strings, print_table
from phonebeam import Decoder, Utterance
from phonebeam.training.error_rates import word_error_rate
from phonebeam.vocabulary.arpabet import SOUNDS

ARPABET = sorted(SOUNDS)
IPA_SYMBOLS = "ɑ æ ʌ ɔ aʊ aɪ b tʃ d ð ɛ ɝ eɪ f ɡ h ɪ i dʒ k l m n ŋ oʊ ɔɪ p ɹ s ʃ t θ ʊ u v w j z ʒ"
IPA = dict(zip(ARPABET, IPA_SYMBOLS.split(), strict=True))
TIMIT_39 = {name: name.lower() for name in ARPABET} | {"AO": "aa", "ZH": "sh", "SIL": "sil"}
SETS = {
    "IPA": IPA | {"SIL": "|"},
    "TIMIT's 39": TIMIT_39,
    "TIMIT's 39, with a bar between words": TIMIT_39 | {"SIL": "|"},
    "IPA, with no word separator": IPA | {"SIL": "BLANK"},
}


def renamed(frames: NDArray[np.float32], names: list[str], tokens: list[str]) -> NDArray[np.float32]:
    """Columns of one name are summed. A token that no column has is the least likely."""
    columns = [frames[:, [name == token for name in names]] for token in tokens]
    lowest = frames.min(axis=1)
    return np.stack([np.logaddexp.reduce(part, axis=1) if part.size else lowest for part in columns], axis=1)


def frame_rows(decoder: Decoder, data: LogitSet) -> Iterator[list[object]]:
    plain = batch_texts(decoder, data.logits)
    yield ["ARPAbet", word_error_rate(data.references, plain), len(plain)]
    for title, symbols in SETS.items():
        names = [symbols.get(name, name) for name in decoder.tokens]
        tokens = sorted({*names, "dx"} if "aa" in names else set(names))
        texts = batch_texts(Decoder.load(tokens=tokens), [renamed(frames, names, tokens) for frames in data.logits])
        yield [title, word_error_rate(data.references, texts), sum(map(str.__eq__, texts, plain))]


def string_wer(decoder: Decoder, strings: list[Utterance], symbols: Mapping[str, str], between: str) -> float:
    written = [
        item._replace(phonemes=between.join(symbols.get(name, name) for name in (item.phonemes or "").split()))
        for item in strings
    ]
    texts = [outcome.required().text for outcome in decoder.decode_utterances(written).outcomes]
    return word_error_rate([item.reference or "" for item in strings], texts)


def espeak_rows(decoder: Decoder, references: list[str]) -> Iterator[list[object]]:
    """espeak-ng's own transcriptions, as strings and as synthetic frames of little noise."""
    for accent in ("en-us", "en-gb"):
        command = ["espeak-ng", "-q", "-v", accent, "--ipa", "--sep=_"]
        lines = [subprocess.check_output([*command, text.lower()], text=True) for text in references]
        strings = [" ".join(line.replace("_", "").split()) for line in lines]
        whole = [re.findall(r"[^_\s]+", re.sub("[ˈˌ]", "", line)) for line in lines]
        letters = [list(string.replace(" ", "|")) for string in strings]
        texts = [[decoder.decode_phonemes(string).text for string in strings], *map(synthetic_texts, (whole, letters))]
        yield [accent, *(word_error_rate(references, column) for column in texts)]


def synthetic_texts(sentences: list[list[str]]) -> list[str]:
    tokens = ["<pad>", *sorted({"ʒ", *(symbol for symbols in sentences for symbol in symbols)})]
    rng = np.random.default_rng(0)
    logits = []
    for symbols in sentences:
        path = [column for symbol in symbols for column in (tokens.index(symbol), 0)]
        logits.append(10 * np.eye(len(tokens))[path] + rng.normal(size=(len(path), len(tokens))))
    return batch_texts(Decoder.load(tokens=tokens), logits)


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--strings", type=int, default=200, help="how many of t15's to decode")
    args = parser.parse_args()
    decoder = Decoder.load()
    data = load_logits(args.data, args.split, "medium")
    print_table(["Frames", "WER", f"Same words, of {len(data.ids)}"], frame_rows(decoder, data))
    strings = load_strings(args.data, "t15", args.split)[: args.strings]
    forms = {
        "ARPAbet": ({}, " "),
        "IPA": (SETS["IPA"], " "),
        "IPA, with spaces only between words": (IPA | {"SIL": " ", "|": " "}, ""),
        "TIMIT's 39": (TIMIT_39, " "),
    }
    print_table(["Strings", "WER"], ([name, string_wer(decoder, strings, *form)] for name, form in forms.items()))
    header = ["espeak-ng, WER", "Strings", "Frames of phones, no separator", "Frames of single characters"]
    print_table(header, espeak_rows(decoder, data.references[::2]))


if __name__ == "__main__":
    main()
