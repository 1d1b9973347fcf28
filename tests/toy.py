"""Tiny models, hand-made frames, and a brute-force decoder to compare with."""

import itertools
import math
import sys
from collections import defaultdict
from importlib import import_module

import numpy as np
import pytest

EXHAUSTIVE = {"beam_size": 1_000_000, "beam_threshold": math.inf, "token_beam_size": 1000}
PLAIN = {
    "adapt": False,
    "lm_weight": 1.0,
    "word_score": 0.0,
    "sil_score": 0.0,
    "temperature": 1.0,
    "blank_penalty": 1.0,
    "blank_skip_threshold": 1.0,
}


def require(package):
    """Return kenlm or flashlight. Neither installs from PyPI after Python 3.12, so there the test is skipped."""
    return pytest.importorskip(package) if sys.version_info >= (3, 13) else import_module(package)


def bigram_score(path, text):
    """A sentence's score in an ARPA of `write_arpa`, by the format's definition."""
    rows = [line.split("\t") for line in path.read_text(encoding="utf-8").split("\n") if "\t" in line]
    scores = {row[1]: float(row[0]) for row in rows}
    backoffs = {row[1]: float(row[2]) for row in rows if row[2:]}
    pairs = itertools.pairwise(["<s>", *text.split(), "</s>"])
    return sum(scores.get(f"{first} {second}", backoffs[first] + scores[second]) for first, second in pairs)


def write_arpa(path, unigrams, bigrams=None, backoffs=None, unk=-1.0):
    """A bigram ARPA. The scores need not sum to one."""
    unigrams = ({} if unk is None else {"<unk>": unk}) | {"<s>": -99, "</s>": -1.0} | unigrams
    bigrams = bigrams or {"<s> </s>": -1.0}
    lines = ["\\data\\", f"ngram 1={len(unigrams)}", f"ngram 2={len(bigrams)}", "", "\\1-grams:"]
    lines += [f"{score}\t{word}\t{(backoffs or {}).get(word, 0)}" for word, score in unigrams.items()]
    lines += ["", "\\2-grams:", *(f"{score}\t{words}" for words, score in bigrams.items()), "", "\\end\\", ""]
    path.write_text("\n".join(lines), encoding="utf-8")


def write_model(folder, entries, unigrams=None, tokens=None, **arpa):
    """A model folder from (word, "P1 P2") pairs."""
    folder.mkdir(parents=True, exist_ok=True)
    entries = list(entries.items() if isinstance(entries, dict) else entries)
    tokens = tokens or ["BLANK", "SIL", *sorted({token for _, sounds in entries for token in sounds.split()})]
    ending = " SIL" if "SIL" in tokens else ""
    (folder / "tokens.txt").write_text("\n".join(tokens) + "\n", encoding="utf-8")
    (folder / "lexicon.txt").write_text("".join(f"{w} {sounds}{ending}\n" for w, sounds in entries), encoding="utf-8")
    write_arpa(folder / "lm.arpa", unigrams or {word: -1.0 for word, _ in entries}, **arpa)
    return folder


def write_random_model(folder, seed, tokens=("BLANK", "SIL", "A", "B"), words=5):
    rng = np.random.default_rng(seed)
    sounds = [token for token in tokens if token not in ("BLANK", "SIL")]
    names = [f"w{index}" for index in range(words)]
    entries = {
        (name, " ".join(rng.choice(sounds, rng.integers(1, 4)))) for name in names for _ in range(rng.integers(1, 3))
    }
    pairs = [f"{a} {b}" for a in ["<s>", *names[: words // 2]] for b in [*names, "</s>"] if rng.random() < 0.6]
    write_model(
        folder,
        sorted(entries),
        {name: round(rng.uniform(-2, -0.3), 3) for name in names},
        list(tokens),
        bigrams={pair: round(rng.uniform(-2, -0.1), 3) for pair in pairs},
        backoffs={name: round(rng.uniform(-0.5, 0), 3) for name in ["<s>", *names[: words // 2]]},
    )
    return sorted(entries)


def clean(decoder, path, peak=12.0):
    """Near one-hot frames, one for each token named; "_" is the blank."""
    ids = [decoder.tokens.index("BLANK" if name == "_" else name) for name in path.split()]
    frames = np.zeros((len(ids), len(decoder.tokens)), np.float32)
    frames[np.arange(len(ids)), ids] = peak
    return frames


def brute_force(logits, tokens, entries, arpa, options):
    """Every sentence's score, by listing every alignment and every way to read it as words."""
    scaled = logits.astype(np.float64) / options.temperature
    scores = scaled - np.logaddexp.reduce(scaled, axis=1, keepdims=True)
    scores[:, tokens.index("BLANK")] -= math.log(options.blank_penalty)
    if "SIL" in tokens:
        scores[:, tokens.index("SIL")] += options.sil_score
    by_sounds = defaultdict(list)
    for path in itertools.product(range(len(tokens)), repeat=len(logits)):
        sounds = tuple(tokens[token] for token, _ in itertools.groupby(path) if tokens[token] != "BLANK")
        by_sounds[sounds].append(scores[np.arange(len(path)), path].sum())

    def readings(sounds):
        """Each way to read the sounds as words, with the score of the silences that it lacks."""
        if sounds[:1] == ("SIL",):
            yield from readings(sounds[1:])
        elif not sounds:
            yield (), 0.0
        for word, spelled in entries:
            size = len(spelled.split())
            is_ended = "SIL" not in tokens or sounds[size : size + 1] in ((), ("SIL",))
            ending = 0.0 if is_ended else options.missing_sil_score
            if list(sounds[:size]) == spelled.split() and ending > -math.inf:
                yield from (((word, *rest), ending + later) for rest, later in readings(sounds[size:]))

    alignments = defaultdict(list)
    for sounds, values in by_sounds.items():
        for words, endings in readings(sounds):
            alignments[" ".join(words)] += [value + endings for value in values]
    combine = np.logaddexp.reduce if options.log_add else max
    return {
        text: combine(values) + options.lm_weight * bigram_score(arpa, text) + options.word_score * len(text.split())
        for text, values in alignments.items()
    }


def spelled_frames(decoder, said):
    """A clear frame and a blank for each token. Of a pair of tokens, the second is just ahead of the first."""
    frames = np.zeros((2 * len(said), len(decoder.tokens)), np.float32)
    frames[1::2, decoder.model.tokens.blank] = 12
    for frame, names in zip(frames[::2], said, strict=True):
        scores = {names: 12} if isinstance(names, str) else {names[0]: 11.5, names[1]: 12}
        frame[list(map(decoder.tokens.index, scores))] = list(scores.values())
    return frames
