"""torchaudio's `ctc_decoder` and its drop-in, with the same files and arguments. It needs `pip install torchaudio`."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torchaudio.models.decoder import ctc_decoder as their_decoder

from common import LogitSet, data_parser, load_logits, one_by_one, print_table, take_turns
from letter_logits import letter_logits
from phonebeam import Decoder
from phonebeam.torchaudio import ctc_decoder
from phonebeam.training.error_rates import word_error_rate


def row(name: str, data: LogitSet, **arguments: Any) -> list[object]:
    decoders = [build(**arguments) for build in (their_decoder, ctc_decoder)]
    batches = [torch.from_numpy(logits)[None].contiguous() for logits in data.logits]
    runs = take_turns(list(map(one_by_one, decoders)), batches)
    theirs, ours = ([batch[0][0] for batch in run.outputs] for run in runs)
    pairs = [(a, b) for a, b in zip(theirs, ours, strict=True) if a.words == b.words]
    rates: list[object] = ["", ""]
    if arguments["lexicon"]:
        rates = [word_error_rate(data.references, [" ".join(best.words) for best in side]) for side in (theirs, ours)]
    same_paths = sum(torch.equal(a.tokens, b.tokens) and torch.equal(a.timesteps, b.timesteps) for a, b in pairs)
    same_scores = sum(abs(a.score - b.score) < 0.01 for a, b in pairs)
    return [name, *rates, len(pairs), same_paths, same_scores, *(1000 * run.mean_seconds for run in runs)]


def rows(labels: list[str], letters: LogitSet, phonemes: LogitSet, lexicon: Path) -> Iterator[list[object]]:
    model = Decoder.load().model
    lm = str(model.ngram.path)
    words = [word for word in model.lexicon.words if word.islower() and set(word.upper()) <= set(labels)]
    lexicon.write_text("".join(f"{word} {' '.join(word.upper())} |\n" for word in words))
    spelling = {"tokens": labels, "blank_token": "<pad>"}
    yield row("Letters, no lexicon", letters, lexicon=None, **spelling)
    yield row("Letters", letters, lexicon=str(lexicon), lm=lm, **spelling)
    files = {name: str(model.ngram.path.with_name(f"{name}.txt")) for name in ("lexicon", "tokens")}
    yield row("Phonemes", phonemes, lm=lm, blank_token="BLANK", sil_token="SIL", **files)


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("cache", type=Path, help="a folder that keeps the logits")
    parser.add_argument("--every", type=int, default=3, help="take one utterance in this many")
    args = parser.parse_args()
    labels, letters = letter_logits(args.data, args.split, args.cache)
    letters = letters.every(args.every)
    phonemes = load_logits(args.data, args.split, "medium").every(args.every)
    header = [f"{len(letters.ids)} utterances", "Its WER %", "Ours", "Same words", "and tokens and timesteps"]
    with tempfile.TemporaryDirectory() as folder:
        table = rows(labels, letters, phonemes, Path(folder, "lexicon.txt"))
        print_table([*header, "and score", "Its ms", "Ours"], table)


if __name__ == "__main__":
    main()
