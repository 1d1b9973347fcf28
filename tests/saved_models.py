"""A folder as Wav2Vec2ProcessorWithLM saves one, and frames in which only its LM finds the right word."""

import json

import numpy as np

from toy import write_arpa

TOKENS = ["|", *"aeghmo", "[UNK]", "[PAD]"]


def write_saved_model(folder):
    inner = folder / "language_model"
    inner.mkdir(parents=True)
    files = {
        "vocab.json": {name: index for index, name in enumerate(TOKENS)},
        "added_tokens.json": {"<s>": len(TOKENS), "</s>": len(TOKENS) + 1},
        "alphabet.json": {"labels": [" ", *TOKENS[1:-2], "⁇", "", "<s>", "</s>"], "is_bpe": False},
        "preprocessor_config.json": {"processor_class": "Wav2Vec2ProcessorWithLM"},
        "language_model/attrs.json": {"alpha": 0.8, "beta": 0.25, "unk_score_offset": -9.0, "score_boundary": True},
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    for name in ("pytorch_model.bin", "adapter.eng.bin"):
        (folder / name).write_bytes(b"PK")
    (inner / "unigrams.txt").write_text("</s>\ngo\nhome\n")
    write_arpa(inner / "2gram.arpa", {"go": -1.0, "home": -1.0, "hame": -0.5})
    return folder


def doubtful_frames(extra_columns=0):
    """The frames of "go home", in which an "a" is just ahead of the second vowel."""
    frames = np.zeros((7, len(TOKENS) + extra_columns), np.float32)
    frames[range(7), list(map(TOKENS.index, "go|home"))] = 12
    frames[4, TOKENS.index("a")] = 12.5
    return frames
