"""The time of a step of the sequence loss beside decoding, and of `score` and `align` as utterances grow."""

import time
import tracemalloc
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from common import LogitSet, data_parser, load_logits, print_table, take_turns
from phonebeam import Decoder
from phonebeam.training.sequence import sequence_loss

_BATCH = 32


def step_times(decoder: Decoder, data: LogitSet) -> list[float]:
    """The milliseconds for a batch: decoding, the loss with its gradient, and their ratio."""
    batches = []
    for start in range(0, len(data.logits) - _BATCH + 1, _BATCH):
        items = list(map(torch.tensor, data.logits[start : start + _BATCH]))
        padded = pad_sequence(items, batch_first=True).requires_grad_()
        batches.append((padded, list(map(len, items)), data.references[start : start + _BATCH]))

    def decode(block: list[Any]) -> list[Any]:
        return [decoder.decode_batch(*batch[:2]) for batch in block]

    def step(block: list[Any]) -> list[Any]:
        return [torch.autograd.grad(sequence_loss(decoder, *batch), batch[0]) for batch in block]

    step(batches[:1])
    decoding, stepping = take_turns([decode, step], batches)
    return [1000 * decoding.mean_seconds, 1000 * stepping.mean_seconds, stepping.seconds / decoding.seconds]


def growth(call: Callable[[Any, str], object], data: LogitSet) -> Iterator[str]:
    """The mean time, and the first one's peak memory, for 1, 10 and 100 utterances that are joined into one."""
    for size in (1, 10, 100):
        starts = range(0, len(data.logits), size)
        joined = [(np.concatenate(data.logits[n : n + size]), " ".join(data.references[n : n + size])) for n in starts]
        logits, text = joined[0]
        tracemalloc.start()
        call(logits, text)
        memory = tracemalloc.get_traced_memory()[1] / len(logits)
        tracemalloc.stop()
        began = time.process_time()
        for logits, text in joined:
            call(logits, text)
        yield f"{1000 * (time.process_time() - began) / len(joined):.1f} ms, {memory:.0f} B a frame"


def main() -> None:
    args = data_parser(__doc__).parse_args()
    decoder = Decoder.load()
    sets = {level: load_logits(args.data, args.split, level) for level in ("hard", "medium")}
    rows = ([level, *step_times(decoder, data)] for level, data in sets.items())
    print_table(["Logits", "Decoding, ms", "Loss and gradient, ms", "Ratio"], rows)
    calls: dict[str, Callable[[Any, str], object]] = {
        "score": lambda logits, text: decoder.score(logits, [text]),
        "align": decoder.align,
    }
    for call in calls.values():
        call(sets["hard"].logits[0], sets["hard"].references[0])
    lengths = ([name, *growth(call, sets["hard"])] for name, call in calls.items())
    print_table(["Call", "1 utterance", "10 joined", "100 joined"], lengths)


if __name__ == "__main__":
    main()
