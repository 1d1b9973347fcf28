"""How each feature's CPU time grows with ten times the input, and what one more hotword or lesson costs."""

import gc
import logging
import re
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from statistics import mean, median

from common import data_parser, print_table
from scaling_cases import CASES, Case, Work, ask_rig, corrected, lessons
from scaling_inputs import Inputs

FACTOR = 10
TARGET = 12
HOTWORDS = 5000
LESSONS = 2000
ADDITIONS = 3
MAX_ROUNDS = 3
ENOUGH_SECONDS = 0.6  # of timing, for one case


def seconds_of(work: Work) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def mean_seconds(works: Iterable[Work], most_seconds: float) -> float:
    """Work that takes about as long at any size need not be timed ten times."""
    seconds: list[float] = []
    for work in works:
        seconds.append(seconds_of(work))
        if sum(seconds) > most_seconds:
            break
    return mean(seconds)


def growth(case: Case, given: Inputs) -> list[object]:
    """The small inputs are the tenths of the large one, so both are equally hard. The quickest round counts."""
    whole = range(FACTOR * case.size)
    tenths = [whole[start : start + case.size] for start in whole[:: case.size]]
    case.prepare(given, tenths[0])()  # loads what it needs
    gc.freeze()  # or whichever input met a collection of all the models' objects would pay for it
    small: list[float] = []
    large: list[float] = []
    while len(large) < MAX_ROUNDS and sum(large) < ENOUGH_SECONDS:
        large.append(seconds_of(case.prepare(given, whole)))
        small.append(mean_seconds((case.prepare(given, part) for part in tenths), 2 * large[-1]))
    ratio = min(large) / min(small)
    verdict = "too slow" if ratio > TARGET else ""
    return [case.name, f"{case.size} {case.unit}", 1000 * min(small), 1000 * min(large), f"{ratio:.1f}", verdict]


def hotword_routes(given: Inputs) -> dict[str, Callable[[list[str]], object]]:
    """Each puts a list of hotwords to use. All but the transducer then decode an utterance with it."""
    [logits] = given.logits(range(1))
    path = given.path("hotwords.txt")
    one_page = cache(given.page)

    def by_session(words: list[str]) -> None:
        session = given.decoder.session()
        session.set_hotwords(words)
        session.finish(logits)

    def by_file(words: list[str]) -> None:
        path.write_text("\n".join(words))
        given.decoder.decode(logits, hotwords=path)

    def by_rig(ending: str, words: list[str]) -> None:
        ask_rig(given.rig, "".join(f"{word}{ending}\n" for word in words))
        given.rig.send(logits)
        given.rig.finalize()

    def by_app(words: list[str]) -> None:
        page = one_page()
        page.apply_hotwords("\n".join(words))
        page.hear(logits)

    return {
        "decode": lambda words: given.decoder.decode(logits, hotwords=words),
        "session": by_session,
        "file": by_file,
        "rig": partial(by_rig, ""),
        "rig, YAML with bonuses": partial(by_rig, ": 2"),
        "app": by_app,
        "transducer": lambda words: given.transducer.session(hotwords=words),
    }


def additions(given: Inputs, is_wanted: Callable[[str], object]) -> Iterator[list[object]]:
    """A hotword in the middle of a file costs more than one at its end, since later lines get new numbers."""
    for name, use in hotword_routes(given).items():
        if is_wanted(f"one more hotword: {name}"):
            use(given.words(1))
            gc.freeze()
            words = given.words(HOTWORDS)
            first = seconds_of(partial(use, words))
            shares = []
            for position in (2 * HOTWORDS, HOTWORDS // 2):
                later = []
                for word in given.words(ADDITIONS):
                    words.insert(position, word)
                    later.append(seconds_of(partial(use, words)))
                shares.append(share_of(median(later), first))
            unchanged = share_of(seconds_of(partial(use, words)), first)
            use([])
            yield [f"hotword: {name}", HOTWORDS, round(1000 * first), *shares, unchanged]
    if is_wanted("one more lesson"):
        session = given.decoder.session()
        first = seconds_of(partial(session.set_learned, lessons(given, LESSONS)))
        corrections = zip(given.results(range(ADDITIONS)), given.words(ADDITIONS), strict=True)
        later = [seconds_of(partial(session.learn, result, corrected(result, word))) for result, word in corrections]
        yield ["lesson", LESSONS, round(1000 * first), share_of(median(later), first), "", ""]


def share_of(seconds: float, whole: float) -> str:
    return f"{1000 * seconds:.0f} ({seconds / whole:.3f})"


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--cases", default="", metavar="PATTERN", help='run those that match, such as "rig|one more"')
    parser.add_argument("--seed", type=int, default=0, help="chooses the utterances and the words")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    is_wanted = re.compile(args.cases).search
    with tempfile.TemporaryDirectory() as folder, Inputs(args.data, args.split, args.seed, Path(folder)) as given:
        rows = (growth(case, given) for case in CASES if is_wanted(case.name))
        print_table(["Case", "Small input", "ms", f"ms for {FACTOR} times as much", "Ratio", ""], rows)
        header = ["One more", "Among", "ms for all", "One more at the end", "In the middle", "No change"]
        print_table(header, additions(given, is_wanted))


if __name__ == "__main__":
    main()
