"""Word pieces with the bundled n-gram and with hotwords: Parakeet CTC on real speech, and a cased vocabulary."""

import itertools
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from common import LogitSet, data_parser, hotword_lists, print_table
from phonebeam import Decoder
from phonebeam.training.error_rates import listed_error_rates, word_error_rate
from phonebeam_assets.building.recordings import read_table
from piece_logits import piece_logits

CASED_MODEL = "nvidia/parakeet-tdt-0.6b-v3"
LEADS = (12, 8)  # of a synthetic frame's token over all others, in natural logs
GRID = {"lm_weight": (0.2, 0.4, 0.6, 0.9), "word_score": (-1.0, 0.0, 1.0), "guess_score": (-3.0, -5.0, -7.0)}


def row(name: str, decoder: Decoder, data: LogitSet, lists: list[list[str]], has_hotwords: bool) -> list[object]:
    began = time.process_time()
    texts = [
        decoder.decode(logits, hotwords=words if has_hotwords else None).text
        for logits, words in zip(data.logits, lists, strict=True)
    ]
    milliseconds = 1000 * (time.process_time() - began) / len(texts)
    wer = word_error_rate(data.references, texts)
    return [name, wer, *listed_error_rates(data.references, texts, lists), milliseconds]


def speech_rows(labels: list[str], data: LogitSet, lists: list[list[str]], tunes: bool) -> Iterator[list[object]]:
    plain = Decoder.load(tokens=labels)
    with_lm = Decoder.load(tokens=labels, lm="bundled")
    yield row("Greedy", plain.with_options(greedy=True), data, lists, False)
    for name, decoder in (("No LM", plain), ("Bundled LM", with_lm)):
        yield row(name, decoder, data, lists, False)
        yield row(f"{name}, 100 hotwords", decoder, data, lists, True)
    if tunes:
        for values in itertools.product(*GRID.values()):
            weights = dict(zip(GRID, values, strict=True))
            yield row(str(weights), with_lm.with_options(**weights), data, lists, False)  # type: ignore[arg-type]


def cased_rows(sentences: list[str]) -> Iterator[list[object]]:
    """How many written sentences come back exactly from synthetic frames of their own tokens."""
    tokenizer = Tokenizer.from_file(hf_hub_download(CASED_MODEL, "tokenizer.json"))
    labels = [tokenizer.id_to_token(token) or "" for token in range(tokenizer.get_vocab_size())]
    decoder = Decoder.load(tokens=labels, lm="bundled")
    encoded = [tokenizer.encode(sentence, add_special_tokens=False).ids for sentence in sentences]
    for lead in LEADS:
        kept = 0
        for ids in encoded:
            path = [column for token in ids for column in (token, decoder.model.tokens.blank)]
            logits = np.random.default_rng(0).normal(0, 0.5, (len(path), len(decoder.tokens)))
            logits[np.arange(len(path)), path] = lead
            kept += decoder.decode(logits).text.split() == tokenizer.decode(ids).split()
        yield [lead, kept, len(sentences)]


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("cache", type=Path, help="a folder that keeps the logits")
    parser.add_argument("--tune", action="store_true", help="also try a grid of weights")
    args = parser.parse_args()
    labels, data = piece_logits(args.data, args.split, args.cache)
    by_id = hotword_lists(args.data, args.split)
    rows = speech_rows(labels, data, [by_id[name] for name in data.ids], args.tune)
    print_table([args.split, "WER %", "B-WER %", "U-WER %", "ms an utterance"], rows)
    sentences = [row["text"] for row in read_table(args.data / "everyday_speech" / f"{args.split}.tsv")]
    print_table(["Cased pieces: lead", "Kept exactly", "Sentences"], cased_rows(sentences))


if __name__ == "__main__":
    main()
