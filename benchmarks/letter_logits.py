"""wav2vec2's letter logits for the speech sets, cached in a folder since they take minutes to compute."""

from pathlib import Path

import numpy as np
import soundfile
import torch
from transformers import AutoModelForCTC, AutoProcessor

from common import LogitSet
from phonebeam_assets.building.recordings import read_table

MODEL = "facebook/wav2vec2-base-960h"


def letter_logits(data: Path, split: str, cache: Path) -> tuple[list[str], LogitSet]:
    """The model's labels, and log-probabilities."""
    rows = read_table(data / "speech" / f"{split}.tsv")
    cache_file = cache / f"letters-{split}.npz"
    processor = AutoProcessor.from_pretrained(MODEL)  # type: ignore[no-untyped-call]
    if not cache_file.exists():
        model = AutoModelForCTC.from_pretrained(MODEL).eval()
        arrays = {}
        for row in rows:
            wave, rate = soundfile.read(data / "speech" / split / f"{row['id']}.opus", dtype="float32")
            with torch.inference_mode():
                logits = model(**processor(wave, sampling_rate=rate, return_tensors="pt")).logits[0]
            arrays[row["id"]] = logits.log_softmax(-1).numpy()
        cache.mkdir(parents=True, exist_ok=True)
        np.savez(cache_file, **arrays)
    labels = processor.tokenizer.convert_ids_to_tokens(range(len(processor.tokenizer)))
    with np.load(cache_file) as stored:
        ids = [row["id"] for row in rows]
        return labels, LogitSet(ids, [stored[name] for name in ids], [row["text"] for row in rows])
