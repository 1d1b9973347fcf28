"""A whole model of another language from its text alone, tried on synthetic frames.

Every twentieth line is held out. espeak-ng says each of its sentences whole, as in running speech,
and noise is added. The same program made the lexicon, so this shows the decoding and says nothing about real speech.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from common import print_table
from phonebeam import Decoder
from phonebeam.text.normalising import Normaliser
from phonebeam.training import Corpus, Recipe, train_lm
from phonebeam.training.corpus import sentences_of
from phonebeam.training.error_rates import word_errors
from phonebeam.training.espeak import MAX_LINE_LENGTH, phones_of

HELD_OUT_STEP = 20


def synthetic_frames(phones: list[str], decoder: Decoder, noise: float, seed: int) -> NDArray[np.float64]:
    path = [column for phone in phones for column in (*[decoder.tokens.index(phone)] * 2, 0)]
    shape = (len(path), len(decoder.tokens))
    return 10 * np.eye(shape[1])[path] + np.random.default_rng(seed).normal(0, noise, shape)


def rows(decoder: Decoder, said: dict[str, list[str]]) -> Iterator[list[object]]:
    def wer(texts: list[str]) -> float:
        pairs = zip(said, texts, strict=True)
        errors = sum(word_errors(sentence, text, decoder.normaliser) for sentence, text in pairs)
        return 100 * errors / len(" ".join(said).split())

    unknown = sorted({word for word in " ".join(said).split() if decoder.model.lexicon.find(word) is None})
    for noise in (1.0, 2.5, 3.0):
        logits = [synthetic_frames(phones, decoder, noise, seed) for seed, phones in enumerate(said.values())]
        rates = [
            wer([result.text for result in decoder.decode_batch(logits, hotwords=words)]) for words in ([], unknown)
        ]
        yield [f"Frames with noise {noise}", *rates]
    strings = [" ".join(phones) for phones in said.values()]
    rates = [wer([decoder.decode_phonemes(text, hotwords=words).text for text in strings]) for words in ([], unknown)]
    yield ["Exact phoneme strings", *rates]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="plain text, with a sentence or a paragraph on each line")
    parser.add_argument("--language", default="es")
    parser.add_argument("--sentences", type=int, default=200)
    args = parser.parse_args()
    lines = list(dict.fromkeys(args.text.read_text(encoding="utf-8").splitlines()))
    held_out = lines[::HELD_OUT_STEP]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "test.txt").write_text("\n".join(held_out), encoding="utf-8")
        recipe = Recipe((Corpus((args.text,)),), leave_out=folder / "test.txt", language=args.language)
        train_lm(recipe, folder / "model", tell=print)
        began = time.process_time()
        decoder = Decoder.load(folder / "model")
        print(f"It loads in {time.process_time() - began:.1f} s.")
        sentences = sentences_of(held_out, Normaliser.for_language(args.language))
        usable = [sentence for sentence in sentences if " " in sentence and len(sentence) <= MAX_LINE_LENGTH]
        said = {}
        for sentence, transcribed in zip(usable, phones_of(usable, args.language), strict=True):
            phones = [phone for word in transcribed for phone in (*word, "SIL")]
            if phones and set(phones) <= set(decoder.tokens):
                said[sentence] = phones
        said = dict(list(said.items())[:: max(len(said) // args.sentences, 1)][: args.sentences])
        words = " ".join(said).split()
        lacking = sum(decoder.model.lexicon.find(word) is None for word in words) / len(words)
        print(f"{len(said)} sentences of {len(words):,} words, of which the lexicon lacks {lacking:.1%}.")
        print_table(["Input", "WER", "With the lacking words as hotwords"], rows(decoder, said))


if __name__ == "__main__":
    main()
