"""What hotwords gain, and what they cost."""

import time
from collections.abc import Iterator
from functools import partial
from statistics import median
from typing import Any

from common import LogitSet, data_parser, hotword_lists, load_logits, one_by_one, print_table, take_turns
from phonebeam import Decoder, Session
from phonebeam.training.error_rates import listed_error_rates

BLOCK = 10
ROUNDS = 5


def accuracy(decoder: Decoder, data: LogitSet, lists: list[list[str]], bonuses: list[float]) -> Iterator[list[object]]:
    yield ["none", *listed_error_rates(data.references, [decoder.decode(logits).text for logits in data.logits], lists)]
    for bonus in bonuses:
        boosted = decoder.with_options(hotword_bonus=bonus)
        texts = [boosted.decode(logits, hotwords=words).text for logits, words in zip(data.logits, lists, strict=True)]
        yield [bonus, *listed_error_rates(data.references, texts, lists)]


def time_to_apply(decoder: Decoder, words: list[str]) -> Iterator[list[object]]:
    session = decoder.session()
    start = 0
    for count in (100, 1000):
        seconds = []
        guessed = 0
        for _ in range(ROUNDS):
            began = time.perf_counter()
            active = session.set_hotwords(words[start : start + count])
            seconds.append(time.perf_counter() - began)
            start += count
            guessed += sum(hotword.source == "guessed" for hotword in active)
        yield [count, f"{guessed / (ROUNDS * count):.0%}", 1000 * median(seconds), 1000 * max(seconds)]


def final_text(session: Session, logits: Any) -> str:
    return session.finish(logits).text


def slowdown(decoder: Decoder, data: LogitSet, words: list[str]) -> float:
    sessions = [decoder.with_options().session(hotwords=hotwords) for hotwords in (None, words)]
    plain, boosted = take_turns([one_by_one(partial(final_text, session)) for session in sessions], data.logits, BLOCK)
    return boosted.seconds / plain.seconds


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--bonus", type=float, nargs="+", help="bonuses to try instead of the default")
    parser.add_argument("--llm", help="measure accuracy on test-medium with this LLM, and nothing else")
    args = parser.parse_args()
    decoder = Decoder.load(llm=args.llm)
    by_id = hotword_lists(args.data, args.split)
    levels = ["medium"] if args.llm else ["medium", "hard"]
    sets = {level: load_logits(args.data, args.split, level) for level in levels}
    if not args.llm:
        words = list(dict.fromkeys(word for listed in by_id.values() for word in listed))
        print_table(["New hotwords", "Not in the lexicon", "Median ms", "Slowest ms"], time_to_apply(decoder, words))
        for level, data in sets.items():
            print(f"\n{level}: {slowdown(decoder, data, words[:1000]):.2f} times as long with 1,000 hotwords")
    for level, data in sets.items():
        lists = [by_id[name] for name in data.ids]
        rows = accuracy(decoder, data, lists, args.bonus or [decoder.options.hotword_bonus])
        print_table([f"{args.split}-{level}: bonus", "B-WER %", "U-WER %"], rows)


if __name__ == "__main__":
    main()
