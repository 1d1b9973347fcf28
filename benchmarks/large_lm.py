"""A synthetic KenLM trie of several gigabytes: the time to the first result, and the memory that it takes.

The trie has the bundled lexicon's words and random n-grams. Linux only.
"""

import argparse
import os
import struct
import subprocess
import sys
import time
from pathlib import Path
from typing import BinaryIO

import kenlm
import numpy as np
from numba import njit
from numpy.typing import NDArray

from common import data_parser, load_logits, ngram_scores, print_table
from phonebeam import Decoder
from phonebeam.ngram.packed_trie import UNIGRAM
from phonebeam.ngram.word_hashes import hashes_of

BIGRAMS_PER_WORD = 500  # times --scale
TRIGRAMS_PER_BIGRAM = 2
SCORE_BITS = 31
BACKOFF_BITS = 32

DECODE = """
import sys, time, numpy as np, phonebeam
decoder = phonebeam.Decoder.load(lm=sys.argv[1])
arrays = list(np.load(sys.argv[2]).values())
for arrays in (arrays[:1], arrays[1:]):
    texts = [decoder.decode(array).text for array in arrays]
    status = dict(line.split(":") for line in open("/proc/self/status"))
    print(*(int(status[name].split()[0]) // 1000 for name in ("RssAnon", "RssFile")), flush=True)
"""


@njit  # type: ignore[untyped-decorator]
def put_bits(memory: NDArray[np.uint64], bit_offset: int, value: int) -> None:
    memory[bit_offset >> 6] |= np.uint64(value) << np.uint64(bit_offset & 63)
    if bit_offset & 63:
        memory[(bit_offset >> 6) + 1] |= np.uint64(value) >> np.uint64(64 - (bit_offset & 63))


@njit  # type: ignore[untyped-decorator]
def fill_level(
    memory: NDArray[np.uint64], parents: int, fanout: int, words: int, next_fanout: int, bits: tuple[int, int]
) -> None:
    """Write `fanout` children for each parent, with evenly spread words. `bits` are those of a word and of an entry."""
    word_bits, entry_bits = bits
    for entry in range(parents * fanout + 1):
        noise = (entry * 2654435761) >> 8
        bit_offset = entry * entry_bits
        put_bits(memory, bit_offset, entry % fanout * (words // fanout) + noise % (words // fanout))
        put_bits(memory, bit_offset + word_bits, 0x40800000 + noise % 0x400000)  # a score from -4 to -6
        if next_fanout:
            put_bits(memory, bit_offset + word_bits + SCORE_BITS, 0xBD000000)  # a back-off of -1/32
            put_bits(memory, bit_offset + word_bits + SCORE_BITS + BACKOFF_BITS, entry * next_fanout)


def write_level(file: BinaryIO, parents: int, fanout: int, words: int, next_fanout: int) -> None:
    entry_bits = words.bit_length() + SCORE_BITS
    if next_fanout:
        entry_bits += BACKOFF_BITS + (parents * fanout * next_fanout).bit_length()
    size = ((parents * fanout + 1) * entry_bits + 7) // 8 + 8
    memory = np.zeros(size // 8 + 2, np.uint64)
    fill_level(memory, parents, fanout, words, next_fanout, (words.bit_length(), entry_bits))
    memory.view(np.uint8)[:size].tofile(file)


def write_trie(path: Path, decoder: Decoder, scale: int) -> None:
    """The unigrams are the bundled model's, so that the search does a usual amount of work."""
    hashes = hashes_of([*decoder.model.lexicon.words, "<s>", "</s>"])
    order = np.argsort(hashes)
    words = len(hashes) + 1
    bigrams = BIGRAMS_PER_WORD * scale
    trigrams = TRIGRAMS_PER_BIGRAM
    unigrams = np.zeros(words + 2, UNIGRAM)
    unigrams["score"][:words] = [-7, *np.append(decoder.model.ngram.unigrams, [-99, -1])[order]]
    unigrams["pointer"] = bigrams * np.arange(words + 2)
    with decoder.model.ngram.path.open("rb") as bundled, path.open("wb") as file:
        file.write(bundled.read(88))  # the signature
        file.write(
            struct.pack("<B3xfI?3xI3Q4x", 3, 1.5, 2, False, 1, words, words * bigrams, words * bigrams * trigrams)
        )
        file.write(struct.pack("<Q", words - 1) + hashes[order].tobytes() + bytes(8))
        unigrams.tofile(file)
        write_level(file, words, bigrams, words, trigrams)
        write_level(file, words * bigrams, trigrams, words, 0)


def largest_difference_from_kenlm(path: Path) -> float:
    model = Decoder.load(lm=path).model
    config = kenlm.Config()
    config.load_method = kenlm.LoadMethod.LAZY
    indices = np.random.default_rng(0).integers(len(model.lexicon), size=20_000)
    text = " ".join(model.lexicon.words[index] for index in indices)
    theirs = [score for score, _, _ in kenlm.Model(str(path), config).full_scores(text, eos=False)]
    ours = ngram_scores(model.ngram, model.ngram.word_ids[indices].tolist())
    return float(np.abs(np.subtract(ours, theirs)).max())


def measure(args: argparse.Namespace, is_cold: bool) -> list[object]:
    if is_cold:
        with args.file.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    logits = args.data / "logits" / f"{args.split}-hard.npz"
    began = time.perf_counter()
    with subprocess.Popen([sys.executable, "-c", DECODE, args.file, logits], stdout=subprocess.PIPE, text=True) as run:
        assert run.stdout
        run.stdout.readline()
        first = time.perf_counter()
        anonymous_mb, mapped_mb = run.stdout.readline().split()
        mean_seconds = (time.perf_counter() - first) / (len(load_logits(args.data, args.split, "hard").logits) - 1)
    return ["on disk" if is_cold else "in the page cache", first - began, 1000 * mean_seconds, anonymous_mb, mapped_mb]


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("file", type=Path, help="where the trie is written, unless it is there")
    parser.add_argument("--scale", type=int, default=2, help="each unit adds 1.6 GB")
    args = parser.parse_args()
    decoder = Decoder.load()
    if not args.file.exists():
        write_trie(args.file, decoder, args.scale)
    header = [f"{args.file.stat().st_size / 1e9:.1f} GB", "Seconds to the first result", "ms for each later one"]
    print_table([*header, "Own memory, MB", "Mapped files, MB"], (measure(args, is_cold) for is_cold in (True, False)))
    print(f"\nThe largest difference from kenlm's scores is {largest_difference_from_kenlm(args.file):g}.")


if __name__ == "__main__":
    main()
