"""Logits in each of the three column orders: the right words, a message, or other words in silence."""

from collections import Counter
from collections.abc import Iterator

from common import LogitSet, data_parser, load_logits, print_table
from phonebeam import COLUMN_ORDERS, Decoder, Result

LAYOUTS = dict(zip(COLUMN_ORDERS, ([*range(41)], [0, *range(2, 41), 1], [*range(2, 41), 1, 0]), strict=True))
OUTCOMES = ("same words, no message", "same words and a message", "other words and a message", "other words silently")


def outcomes(decoder: Decoder, data: LogitSet) -> Iterator[list[object]]:
    right = [result.text for result in decoder.decode_batch(data.logits, columns="model")]
    for name, layout in LAYOUTS.items():
        moved = [logits[:, layout] for logits in data.logits]
        ways: dict[str, list[Result]] = {
            "alone": [decoder.decode(logits) for logits in moved],
            "as one file": decoder.decode_batch(moved),
            "as a stream": [decoder.session().finish(logits) for logits in moved],
        }
        for way, results in ways.items():
            told = [any("column" in notice for notice in result.notices) for result in results]
            same = [result.text == text for result, text in zip(results, right, strict=True)]
            counts = Counter(zip(same, told, strict=True))
            yield [name, way, counts[True, False], counts[True, True], counts[False, True], counts[False, False]]


def main() -> None:
    args, decoder = data_parser(__doc__).parse_args(), Decoder.load()
    for level in ("hard", "medium"):
        print_table(
            [f"{args.split}-{level}", "", *OUTCOMES], outcomes(decoder, load_logits(args.data, args.split, level))
        )


if __name__ == "__main__":
    main()
