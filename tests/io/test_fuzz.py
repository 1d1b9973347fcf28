"""Damaged files give a result or a named error. PHONEBEAM_FUZZ_ROUNDS runs more."""

import os
import pickle
import random
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch

from phonebeam import (
    Confusions,
    Options,
    PhonebeamError,
    Utterance,
    parse_hotwords,
    read_config,
    read_utterances,
    with_references,
)
from phonebeam.audio import AudioFile
from phonebeam.io.hotwords import read_hotwords
from phonebeam.io.lexicon import read_lexicon
from phonebeam.io.model_folder import lm_parts
from phonebeam.io.tokens import read_tokens
from phonebeam.training import read_recipe
from phonebeam.training.search_space import grid, read_space
from phonebeam.transducer import TransducerDecoder, load_token_lm, load_transducer, read_transducer_file

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests" / "stored" / "0.2"
TOKENS = read_tokens(STORED / "model" / "tokens.txt")
MODEL = load_transducer(STORED / "transducer.safetensors")
RECORDS = [
    {"logits": np.ones((2, 2), "f2"), "adjusted_len": np.int64(1), "transcription": np.array([65, 0]), "id": (1, 2)},
    {"logits": torch.ones(1, 2, 2), "context": "x", "text": b"y"},
]
ARPA = "\\data\\\nngram 1=3\nngram 2=1\n\n\\1-grams:\n-1 <s> -1\n-1 ▁a -1\n-1 c\n\n\\2-grams:\n-1 ▁a c\n\n\\end\\\n"


def decode_transducer(path):
    utterances, model = read_transducer_file(path)
    if model:
        TransducerDecoder.load(model, search="greedy").decode(utterances[0].logits[:1])


def pair(path):
    with_references([Utterance.from_phonemes(name, "") for name in ("a_0", "a_1")], path)


def listen(path):
    list(AudioFile(path).chunks(1))


def score_with(path):
    lm = load_token_lm(path, MODEL)
    lm.predict(torch.tensor([0]), lm.initial_state(1))


CASES = {
    "old.pkl": (pickle.dumps(RECORDS, 2), read_utterances),
    "new.pkl": (pickle.dumps(RECORDS, 5), read_utterances),
    "x.pt": (lambda path: torch.save(RECORDS, path), read_utterances),
    "x.npz": (lambda path: np.savez(path, logits=np.ones((1, 2, 2)), lengths=[1], text=["a"]), read_utterances),
    "x.npy": (lambda path: np.save(path, np.ones((2, 2))), read_utterances),
    "x.csv": (b'id,phonemes,text\na,N OW,"No, no."\n', read_utterances),
    "x.jsonl": (b'{"day": 1, "phonemes": ["N", "OW"], "text": "No."}\n{"phonemes": "OW"}\n', read_utterances),
    "x.tsv": (ROOT / "examples" / "phoneme_strings.tsv", read_utterances),
    "refs.txt": (b"a_1 GO HOME\na_2 NO (way)\n", pair),
    "refs.csv": (b'n,file,text\n0,x/a_1.wav,"No, no."\n', pair),
    "refs.json": (b'{"id": "a_1", "text": "go"}\n{"a_2": ["no"]}\n', pair),
    "refs.pkl": (pickle.dumps({"id": np.arange(2), "text": ["go", np.array([65, 0])]}), pair),
    "vocab.json": (b'{"<pad>": 0, "|": 1, "A": 2}', read_tokens),
    "hotwords.txt": (b'word;boost\n1. Ann;3\nBo: {bonus: 2}\n"C\\xe9, d";4,5', read_hotwords),
    "names.txt": (b"Ann:3, Bo (2)\nSiobhan\tSH IH V\n- 'O''B'\n", read_hotwords),
    **{f"x.{kind}": (lambda path: soundfile.write(path, np.ones(99), 8000), listen) for kind in ("wav", "flac", "ogg")},
    "tokens.txt": (b"BLANK 0\nSIL 1\nA 2\n", read_tokens),
    "lexicon.txt": (b"go(2) G OW1 # x\nno N OW SIL\n", lambda path: read_lexicon(path, TOKENS)),
    "hotwords.yaml": (ROOT / "examples" / "hotwords.yaml", lambda path: parse_hotwords(path.read_text("latin1"))),
    "config.yaml": (STORED / "lexicon.yaml", read_config),
    "transducer.yaml": (STORED / "transducer.yaml", lambda path: read_config(path, transducer=True)),
    "recipe.yaml": (b"base: ~/m\nthin: {pattern: (a)+}\ncorpora: [a, {files: [b], weight: 2, order: 2}]", read_recipe),
    "space.yaml": (
        b"lm_weight: {low: 1, high: 7, step: 2}\nbeam_size: [1, 2]",
        lambda path: grid(read_space(path, Options()), Options()),
    ),
    "mixture.yaml": (STORED / "model" / "mixture.yaml", lm_parts),
    "confusions.json": (STORED / "confusions.json", lambda path: Confusions.load(path, TOKENS)),
    "lm.arpa": (ARPA.encode(), score_with),
    "ngram.safetensors": (STORED / "ngram.safetensors", score_with),
    "lstm.safetensors": (STORED / "lstm.safetensors", score_with),
    "transducer.safetensors": (STORED / "transducer.safetensors", decode_transducer),
}


@pytest.mark.parametrize("name", CASES)
def test_any_damage_gives_a_result_or_a_named_error(tmp_path, name):
    source, read = CASES[name]
    path = tmp_path / name
    rng = random.Random(name)
    if callable(source):
        source(path)
    elif isinstance(source, bytes):
        path.write_bytes(source)
    else:
        path.write_bytes(source.read_bytes())
    read(path)
    whole = path.read_bytes()
    refused = 0
    for _ in range(int(os.environ.get("PHONEBEAM_FUZZ_ROUNDS", 150))):
        data = bytearray(whole)
        for _ in range(rng.randint(1, 3)):
            index = rng.randrange(len(data))
            other = rng.randrange(len(whole))
            pieces = (bytes([rng.randrange(256)]), whole[other : other + 1], whole[other : other + 6], b"9", b"")
            data[index : index + 1] = rng.choice(pieces)
        path.write_bytes(data)
        try:
            read(path)
        except PhonebeamError:
            refused += 1
    assert refused
