"""What each feature costs where it is not needed, beside what a correction gains where it is."""

import itertools
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from common import LogitSet, data_parser, load_logits, print_table, rare_words
from homophones import HOMOPHONES
from phonebeam import Decoder, Session, fake_logits, spoken_words
from phonebeam.training import word_error_rate

REWORDINGS = 100
CORRECTIONS = 300
SEED = 0

Row = list[object]


class Decoded(NamedTuple):
    """An utterance, and the words that it gives with no lessons."""

    id: str
    logits: np.ndarray
    reference: list[str]
    words: list[str]


def decoded(decoder: Decoder, data: LogitSet) -> list[Decoded]:
    texts = [decoder.decode(logits, columns="model").text for logits in data.logits]
    columns = zip(data.ids, data.logits, map(spoken_words, data.references), map(spoken_words, texts), strict=True)
    return list(itertools.starmap(Decoded, columns))


def session_with_lesson(decoder: Decoder, logits: np.ndarray, text: str) -> Session:
    session = decoder.session(columns="model")
    session.learn(session.finish(logits), text)
    return session


def words_of(session: Session, logits: np.ndarray) -> list[str]:
    return spoken_words(session.finish(logits).text)


def count_and_percent(outcomes: Sequence[bool]) -> str:
    return f"{sum(outcomes)} of {len(outcomes)} ({100 * sum(outcomes) / len(outcomes):.1f}%)"


def rewordings(decoder: Decoder, utterances: list[Decoded], rare: set[str]) -> Iterator[Row]:
    """A word that was right is rewritten as a rare word of another utterance, and is then said again."""
    correct_utterances = defaultdict(list)
    for utterance in utterances:
        for word in dict.fromkeys(utterance.reference):
            if len(word) > 3 and utterance.words.count(word) == utterance.reference.count(word):
                correct_utterances[word].append(utterance)
    rng = random.Random(SEED)
    repeated = [word for word, occurrences in correct_utterances.items() if len(occurrences) > 1]
    survived = defaultdict(list)
    for old in rng.sample(repeated, REWORDINGS):
        first, second = rng.sample(correct_utterances[old], 2)
        new = rng.choice(sorted(rare))
        session = session_with_lesson(
            decoder, first.logits, " ".join(new if word == old else word for word in first.words)
        )
        clear = fake_logits(" ".join(first.words), decoder)
        for name, logits in (("clear", clear), ("the same frames", first.logits), ("another utterance", second.logits)):
            untaught = spoken_words(decoder.decode(logits, columns="model").text)
            survived[name].append(words_of(session, logits).count(old) >= untaught.count(old))
    for name, outcomes in survived.items():
        yield [f"Reworded, then said again and kept: {name}", count_and_percent(outcomes)]


def homophones(decoder: Decoder) -> Iterator[Row]:
    unchanged = []
    learned = []
    for lesson, sentences in HOMOPHONES.items():
        logits = fake_logits(lesson, decoder)
        session = session_with_lesson(decoder, logits, lesson)
        learned.append(words_of(session, logits) == spoken_words(lesson))
        for sentence in sentences:
            logits = fake_logits(sentence, decoder, seed=1)
            untaught = decoder.decode(logits, columns="model")
            if spoken_words(untaught.text) == spoken_words(sentence):
                unchanged.append(session.finish(logits).display == untaught.display)
    yield ["A homophone's sentence, corrected and then right", count_and_percent(learned)]
    yield ["Sentences with the other homophone that stay right", count_and_percent(unchanged)]


def same_frames(decoder: Decoder, utterances: list[Decoded]) -> Iterator[Row]:
    wrong = [utterance for utterance in utterances if utterance.words != utterance.reference]
    right = []
    for utterance in wrong:
        session = session_with_lesson(decoder, utterance.logits, " ".join(utterance.reference))
        right.append(words_of(session, utterance.logits) == utterance.reference)
    yield ["Misheard, corrected, then right from the same frames", count_and_percent(right)]


def rare_word_again(decoder: Decoder, utterances: list[Decoded], rare: set[str]) -> Iterator[Row]:
    """Each utterance that has a rare word wrong teaches a new session, which hears the others that have the word."""
    untaught = []
    right = []
    for utterance in utterances:
        missed = sorted(rare.intersection(utterance.reference).difference(utterance.words))
        repeats = []
        for word in missed:
            repeats += [(word, other) for other in utterances if other is not utterance and word in other.reference]
        if repeats:
            session = session_with_lesson(decoder, utterance.logits, " ".join(utterance.reference))
            untaught += [word in other.words for word, other in repeats]
            right += [word in words_of(session, other.logits) for word, other in repeats]
    yield ["A rare word in another utterance: right untaught", count_and_percent(untaught)]
    yield ["A rare word in another utterance: right after one correction", count_and_percent(right)]


def other_speakers(decoder: Decoder, lessons: list[Decoded], utterances: list[Decoded]) -> Iterator[Row]:
    session = decoder.session(columns="model")
    wrong = [utterance for utterance in lessons if utterance.words != utterance.reference][:CORRECTIONS]
    for utterance in wrong:
        session.learn(decoder.decode(utterance.logits, columns="model"), " ".join(utterance.reference))
    references = [" ".join(utterance.reference) for utterance in utterances]
    before = word_error_rate(references, [" ".join(utterance.words) for utterance in utterances])
    after = word_error_rate(references, [session.finish(utterance.logits).text for utterance in utterances])
    yield [f"Other speakers' WER, before and after {len(wrong)} corrections", f"{before:.2f}%, {after:.2f}%"]


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--only", nargs="+", help="some of: rewordings, same, rare, others")
    args = parser.parse_args()
    decoder = Decoder.load()
    rare = rare_words(args.data, args.split)
    other_split = "dev" if args.split == "test" else "test"
    levels = ("hard", "medium")
    lessons = [
        utterance for level in levels for utterance in decoded(decoder, load_logits(args.data, other_split, level))
    ]
    print_table(["Clear synthetic frames", "Result"], homophones(decoder))
    for level in levels:
        utterances = decoded(decoder, load_logits(args.data, args.split, level))
        parts: dict[str, Iterator[Row]] = {
            "rewordings": rewordings(decoder, utterances, rare),
            "same": same_frames(decoder, utterances),
            "rare": rare_word_again(decoder, utterances, rare),
            "others": other_speakers(decoder, lessons, utterances),
        }
        print_table([f"{args.split}-{level}", "Result"], (row for name in args.only or parts for row in parts[name]))


if __name__ == "__main__":
    main()
