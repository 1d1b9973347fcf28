"""Train the bundled RNN-T and its LMs: python assets/build_transducer.py DATA CACHE [PART...]

DATA holds speech/train.tsv, speech/train/*.opus and text/. wav2vec2's states are kept in CACHE, 0.7 GB in all.
The sample needs `piper` on PATH and --voice, as build_samples.py does.
"""

import argparse
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import soundfile
import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from tqdm import tqdm

from build_samples import RATE, synthesise
from building.phoneme_head import Example
from building.recordings import read_table
from building.small_transducer import ACTIVATION, train_small_transducer
from phonebeam.core.errors import TextError
from phonebeam.io.files import read_lines
from phonebeam.neural.speech.encoder import SAMPLES_PER_FRAME, load_wav2vec2
from phonebeam.neural.speech.samples import SAMPLE_RATE
from phonebeam.training.recipe import read_recipe
from phonebeam.transducer import load_transducer, save_transducer_file, train_token_lm
from phonebeam.transducer.pieces import Pieces
from phonebeam.transducer.small_encoder import LAYERS, STRIDE, wav2vec2_states

FOLDER = Path(__file__).parent / "transducer"
PARTS = ("model", "bigram", "ngram", "lstm", "sample")
TOKENS = 128
EVERY = 2  # utterance; half of the speech is enough for a model to try things on
CTC_EPOCHS = 3
EPOCHS = 9
TEXTS = ("fiction_standardebooks", "fiction_litbank", "common_voice", "aac_train")
SAMPLE = {
    "kitchen": "The kettle was already boiling when she came down to the kitchen.",
    "harbour": "Several fishing boats had returned to the harbour before the storm.",
    "name": "Please ask Kavita to call me this evening.",
    "letter": "He folded the letter carefully and slipped it into his pocket.",
    "medicine": "I would like to take my medicine after breakfast tomorrow.",
    "journey": "Their journey through the mountains lasted nearly a fortnight.",
}


def make_pieces(transcripts: list[str]) -> Pieces:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    trainer = trainers.BpeTrainer(vocab_size=TOKENS, special_tokens=["<blank>"], show_progress=False)
    tokenizer.train_from_iterator(transcripts, trainer)
    return Pieces([tokenizer.id_to_token(token) or "" for token in range(TOKENS)], 0, tokenizer.to_str())


def examples(rows: list[dict[str, str]], pieces: Pieces, speech: Path, cache: Path) -> Iterator[Example]:
    cache.mkdir(parents=True, exist_ok=True)
    base = load_wav2vec2(LAYERS)
    for row in tqdm(rows, desc="Features"):
        path = cache / f"{row['id']}.npy"
        if not path.exists():
            wave, _ = soundfile.read(speech / f"{row['id']}.opus", dtype="float32")
            np.save(path, wav2vec2_states(base, wave).half().numpy())
        yield Example(torch.from_numpy(np.load(path)), row["text"], torch.tensor(pieces.encode([row["text"]])[0]))


def external_text(data: Path) -> Iterator[str]:
    """Without the lines that the English model leaves out."""
    exclude = read_recipe(Path(__file__).parent / "english.yaml").exclude
    for name in TEXTS:
        lines = read_lines(data / "text" / f"{name}.txt.gz", TextError)
        yield from (line for line in lines if not (exclude and exclude.search(line.lower())))


def save(
    name: str,
    weights: dict[str, torch.Tensor],
    pieces: Pieces,
    outputs: dict[str, torch.Tensor],
    references: dict[str, str] | None = None,
) -> None:
    save_transducer_file(
        FOLDER / f"{name}.safetensors",
        outputs,
        {part: weight.half() for part, weight in weights.items()},
        tokens=pieces.names,
        blank=pieces.blank,
        activation=ACTIVATION,
        frame_seconds=STRIDE * SAMPLES_PER_FRAME / SAMPLE_RATE,
        tokenizer=pieces.tokenizer,
        references=references,
    )


def save_sample(voice: str, pieces: Pieces) -> None:
    model = load_transducer()
    outputs = {f"synthetic_{name}": model.encode(synthesise(text, voice), RATE).half() for name, text in SAMPLE.items()}
    weights = {
        name: w for name, w in load_file(FOLDER / "model.safetensors").items() if not name.startswith("adapter.")
    }
    save("sample", weights, pieces, outputs, dict(zip(outputs, SAMPLE.values(), strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
    parser.add_argument("--voice", default="en_US-ljspeech-medium.onnx")
    args = parser.parse_args()
    rows = read_table(args.data / "speech" / "train.tsv")
    transcripts = [row["text"] for row in rows]
    pieces = make_pieces(transcripts)
    if "model" in args.parts:
        cached = list(examples(rows[::EVERY], pieces, args.data / "speech" / "train", args.cache))
        save("model", train_small_transducer(cached, TOKENS, pieces.blank, CTC_EPOCHS, EPOCHS), pieces, {})
    if "bigram" in args.parts:
        train_token_lm(transcripts, pieces, "bigram").save(FOLDER / "bigram.safetensors")
    if "ngram" in args.parts:
        ngram = train_token_lm(external_text(args.data), pieces, order=7, max_ngrams=1_000_000)
        ngram.save(FOLDER / "ngram.safetensors")
    if "lstm" in args.parts:
        lstm = train_token_lm(islice(external_text(args.data), 0, None, 4), pieces, "lstm", epochs=1)
        lstm.save(FOLDER / "lstm.safetensors")
    if "sample" in args.parts:
        save_sample(args.voice, pieces)


if __name__ == "__main__":
    main()
