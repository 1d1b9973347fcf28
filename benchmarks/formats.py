"""Other projects' test files give the results that their own tests expect. Exits with 1 if any does not."""

import json
import math
import string
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from common import data_parser, ngram_scores, print_table
from phonebeam import Decoder, fake_logits
from phonebeam.ngram.arcs import follow
from phonebeam.ngram.arpa import read_arpa
from phonebeam.ngram.scoring import SENTENCE_END
from phonebeam.ngram.word_model import WordModel
from phonebeam.transducer.token_arpa import read_token_arpa
from phonebeam.transducer.token_ngram import FIRST_TOKEN

Check = tuple[str, Any, Any]  # name, ours, expected

PASSED = "as expected"
NEUTRAL_OPTIONS: dict[str, Any] = {"word_score": 0, "sil_score": 0, "blank_penalty": 1, "token_beam_size": 100}


def sentence_scores(path: Path, words: Sequence[str]) -> list[float]:
    ngram = WordModel.load(path, words)
    return ngram_scores(ngram, [*ngram.word_ids.tolist(), SENTENCE_END])


def letter_model(folder: Path, tokens: Sequence[str], words: Sequence[str], lm: Path, **options: Any) -> Decoder:
    (folder / "tokens.txt").write_text("\n".join(tokens))
    (folder / "lexicon.txt").write_text("".join(f"{word} {' '.join(word)} |\n" for word in words))
    return Decoder.load(folder, lm=lm, **NEUTRAL_OPTIONS | options)


def kenlm_checks(folder: Path) -> Iterator[Check]:
    words = ["looking", "on", "a", "little"]
    start = [-0.484652, -0.348837, -0.0155266, -0.00306122]
    for name in ("test.arpa", "test_nounk.arpa"):
        scores = sentence_scores(folder / name, [*words, "more", "loin"])
        yield f"{name}, to `loin`", scores[:6], [*start, -0.00181395, -0.0432557]
        scores = sentence_scores(folder / name, [*words, "the", "biarritz"])
        yield f"{name}, backing off", scores[:6], [*start, -4.04005, -1.9889]
    # A token LM's arcs, on n-grams whose shorter forms are missing.
    tokens = ["<blank>", *read_arpa(folder / "test.arpa").words]
    arcs = read_token_arpa(folder / "test.arpa", tokens, 0).arcs
    for text, expected in (
        ("also would consider higher looking", [-1.687872, -2, -3, -4, -5]),
        ("would consider higher looking", [-1.687872, -1.988902, -1.810589, -1.586971]),
        ("foo bar bar", [-3.141592, -6.0, 0.281719]),
        ("to look a", [-1.687872, -0.2922095, -7]),
    ):
        state = 0
        scores = []
        for word in text.split():
            score, state = follow.py_func(arcs, state, tokens.index(word) + FIRST_TOKEN)  # type: ignore[attr-defined]
            scores.append(float(score))
        yield f"test.arpa as arcs: {text}", scores, expected


def flashlight_checks(folder: Path, scratch: Path) -> Iterator[Check]:
    sentence = "the cat sat on the mat"
    scores = sentence_scores(folder / "lm.arpa", sentence.split())
    yield "lm.arpa", [*scores[:6], sum(scores)], [-1.05971, -4.19448, -3.33383, -2.76726, -1.16237, -4.64589, -19.5123]
    # Its search is ASG, which has no blank. With one added, its lexicon still loads; `1` repeats a letter.
    (scratch / "tokens.txt").write_text((folder / "letters.lst").read_text().strip() + "\n1\n<1>\nBLANK\n")
    (scratch / "lexicon.txt").write_bytes((folder / "words.lst").read_bytes())
    decoder = Decoder.load(scratch, lm=folder / "lm.arpa")
    yield "words.lst, synthetic frames", decoder.decode(fake_logits(sentence, decoder)).text, sentence


def pyctcdecode_checks(folder: Path, english: Path, scratch: Path) -> Iterator[Check]:
    tokens = ["|", *"bgnsuy", "BLANK"]
    lm = folder / "bugs_bunny_kenlm.arpa"
    bugs = np.eye(8)[[tokens.index(name) for name in ("b", "u", "g", "s", "BLANK", "BLANK")]]
    bunny = np.eye(8)[[tokens.index(name) for name in ("b", "u", "n", "BLANK", "n", "y")]]
    frames = np.log(np.concatenate([0.49 * bugs + 0.51 * bunny, np.eye(8)[:1], bunny]).clip(1e-15))
    for alpha, expected in ((0, "bunny bunny"), (1, "bugs bunny")):
        decoder = letter_model(scratch, tokens, ["bugs", "bunny"], lm, lm_weight=alpha * math.log(10))
        yield f"bugs bunny, alpha {alpha}", decoder.decode(frames).text, expected
    result = decoder.decode(frames)
    yield "its acoustic score", [result.nbest[0].parts.acoustic], [-2.8533995]
    yield "its frames", [time for word in result.words for time in word[1:3]], [0, 4, 7, 13]
    yield "lexicon of bunny alone", letter_model(scratch, tokens, ["bunny"], lm).decode(frames).text, "bunny bunny"

    words = [line.split()[0] for line in (english / "words.lst").read_text().splitlines()]
    words = [word for word in words if word.isalpha()]
    letters = ["|", *string.ascii_lowercase, "'", "BLANK"]
    decoder = letter_model(scratch, letters, [*words, "achieve"], english / "lm.arpa", lm_weight=0)
    expected = (
        "i have a good deal of will you remember and what i have set my mind upon no doubt i shall some day achieve"
    )
    yield "libri_logits.json", decoder.decode(json.loads((folder / "libri_logits.json").read_text())).text, expected


def verdict(ours: Any, expected: Any) -> str:
    agrees = ours == expected if isinstance(ours, str) else np.allclose(ours, expected, atol=1e-4)
    return PASSED if agrees else f"{ours}, not {expected}"


def main() -> None:
    folder = data_parser(__doc__).parse_args().data / "formats"
    with tempfile.TemporaryDirectory() as scratch:
        checks = [
            *kenlm_checks(folder / "kenlm"),
            *flashlight_checks(folder / "flashlight-text", Path(scratch)),
            *pyctcdecode_checks(folder / "pyctcdecode", folder / "flashlight-text", Path(scratch)),
        ]
    rows = [[name, verdict(ours, expected)] for name, ours, expected in checks]
    print_table(["Check", "Result"], rows)
    sys.exit(any(result != PASSED for _, result in rows))


if __name__ == "__main__":
    main()
