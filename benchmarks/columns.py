"""Logits with blank and silence in other columns, padded or not: the same words as in the model's order, or others."""

from collections.abc import Iterable, Iterator

import numpy as np

from common import LogitSet, data_parser, load_logits, print_table
from phonebeam import Decoder, Result

# The columns of the blank and of the silence: the six usual orders, and two that nobody is known to use.
BLANK_AND_SILENCE_COLUMNS = [(0, 1), (0, 40), (40, 39), (1, 0), (40, 0), (39, 40), (7, 23), (0, 2)]
MODES = ("alone", "as one padded batch", "each as a stream", "as one session")
CHUNK = 5


def streamed(decoder: Decoder, inputs: list[np.ndarray], one_session: bool) -> Iterator[Result]:
    session = decoder.session()
    for logits in inputs:
        if not one_session:
            session = decoder.session()
        chunks = (logits[start : start + CHUNK] for start in range(0, len(logits), CHUNK))
        stable_texts = [session.feed(chunk).stable_text for chunk in chunks]
        result = session.finish()
        assert all(map(result.text.startswith, stable_texts))
        yield result


def count_changed(results: Iterable[Result], expected: list[str]) -> int:
    return sum(result.text != text for result, text in zip(results, expected, strict=True))


def rows(decoder: Decoder, data: LogitSet) -> Iterator[list[object]]:
    expected = [result.text for result in decoder.decode_batch(data.logits, columns="model")]
    longest = max(map(len, data.logits))
    for blank, silence in BLANK_AND_SILENCE_COLUMNS:
        phones = iter(range(2, 41))
        special = {blank: 0, silence: 1}
        layout = [special[column] if column in special else next(phones) for column in range(41)]
        reordered = [logits[:, layout] for logits in data.logits]
        padded = np.stack([np.pad(logits, ((0, longest - len(logits)), (0, 0))) for logits in reordered])
        runs = (
            map(decoder.decode, reordered),
            decoder.decode_batch(padded),
            streamed(decoder, reordered, one_session=False),
            streamed(decoder, reordered, one_session=True),
        )
        yield [f"blank {blank}, silence {silence}", *(count_changed(results, expected) for results in runs)]


def main() -> None:
    args = data_parser(__doc__).parse_args()
    decoder = Decoder.load()
    for level in ("hard", "medium"):
        header = f"{args.split}-{level}: utterances with other words"
        print_table([header, *MODES], rows(decoder, load_logits(args.data, args.split, level)))


if __name__ == "__main__":
    main()
