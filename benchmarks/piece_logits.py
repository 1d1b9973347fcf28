"""Parakeet CTC's word-piece logits for part of the speech sets, cached in a folder since they take minutes."""

from pathlib import Path

import numpy as np

from common import LogitSet
from phonebeam_assets.building.recordings import read_table

MODEL = "nvidia/parakeet-ctc-0.6b"
STEPS = {"dev": 3, "test": 2}  # every third and every second utterance


def piece_logits(data: Path, split: str, cache: Path) -> tuple[list[str], LogitSet]:
    """The model's labels, and log-probabilities."""
    rows = read_table(data / "speech" / f"{split}.tsv")[:: STEPS[split]]
    ids = [row["id"] for row in rows]
    cache_file = cache / f"pieces-{split}.npz"
    if not cache_file.exists():
        _compute(data / "speech" / split, ids, cache_file)
    with np.load(cache_file) as stored:
        return stored["labels"].tolist(), LogitSet(ids, [stored[name] for name in ids], [row["text"] for row in rows])


def _compute(folder: Path, ids: list[str], cache_file: Path) -> None:
    import soundfile
    import torch
    from transformers import AutoModelForCTC, AutoProcessor

    from phonebeam.neural.eight_bits import in_eight_bits

    processor = AutoProcessor.from_pretrained(MODEL)  # type: ignore[no-untyped-call]
    model = AutoModelForCTC.from_pretrained(MODEL, dtype=torch.float32).eval()
    in_eight_bits(model.encoder)
    arrays = {"labels": np.array(processor.tokenizer.convert_ids_to_tokens(range(model.config.vocab_size)))}
    for name in ids:
        wave, rate = soundfile.read(folder / f"{name}.opus", dtype="float32")
        with torch.inference_mode():
            logits = model(**processor(wave, sampling_rate=rate, return_tensors="pt")).logits[0]
        arrays[name] = logits.log_softmax(-1).numpy()
    cache_file.parent.mkdir(parents=True, exist_ok=True)
    np.savez(cache_file, allow_pickle=False, **arrays)
