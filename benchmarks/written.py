"""The written form: commas, capitals and numbers from clean frames, digits where none belong, and short answers."""

import gzip
import random
import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from rapidfuzz.distance import Indel

from common import data_parser, print_table
from no_quantity import TRAPS
from phonebeam import Decoder, fake_logits, load_llm, spoken_words
from phonebeam.text.number_names import ORDINALS
from phonebeam.text.sentences import split_sentences
from phonebeam_assets.building.recordings import read_table

ANSWERS = (
    "no",
    "yes",
    "a little",
    "not now",
    "my back",
    "very much",
    "not really",
    "a lot",
    "sometimes",
    "my leg",
)
QUESTION = "Are you in pain?"
WITHOUT_QUANTITY = 200
WITH_DIGITS = 1000
_MARKS = '.,;:?!"\u201c\u201d'


def bare(piece: str) -> str:
    return piece.strip(_MARKS).lower()


def pieces_of(text: str) -> list[str]:
    return re.sub(r"(?<=[A-Za-z])-", " ", text).split()


def count_marks(reference: str, display: str, counts: Counter[str]) -> None:
    """A comma or a capital is right only on a word that the reference has there too. First words are left out."""
    wanted = pieces_of(reference)
    written = pieces_of(display)
    blocks = Indel.editops(list(map(bare, wanted)), list(map(bare, written))).as_matching_blocks()
    pairs = [(block.a + step, block.b + step) for block in blocks for step in range(block.size)]
    for kind, find in (("comma", commas), ("capital", capitals)):
        true = find(wanted)
        found = find(written)
        counts[f"{kind} true"] += len(true)
        counts[f"{kind} found"] += len(found)
        counts[f"{kind} right"] += sum(first in true and second in found for first, second in pairs)
    counts["with digits"] += has_digit(display)
    counts["with numbers"] += not (ORDINALS.keys() - {"one"}).isdisjoint(spoken_words(reference))


def commas(pieces: Sequence[str]) -> set[int]:
    return {index for index, piece in enumerate(pieces) if "," in piece[-2:]}


def capitals(pieces: Sequence[str]) -> set[int]:
    return {index for index, piece in enumerate(pieces) if index and piece != piece.lower()}


def has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def f1(counts: Counter[str], kind: str) -> str:
    right, found, true = (counts[f"{kind} {name}"] for name in ("right", "found", "true"))
    return f"{200 * right / max(found + true, 1):.0f} ({right} right of {found}; {true} in the references)"


def form_row(name: str, decoder: Decoder, references: Sequence[str]) -> list[object]:
    counts = Counter[str]()
    seconds = 0.0
    for reference in references:
        result = decoder.decode(fake_logits(reference, decoder, noise_std=0))
        began = time.process_time()
        display = result.display
        seconds += time.process_time() - began
        count_marks(reference, display, counts)
    numbers = f"{counts['with digits']} of {counts['with numbers']}"
    return [name, f1(counts, "comma"), f1(counts, "capital"), numbers, 1000 * seconds / len(references)]


def sentences_in(path: Path) -> Iterator[str]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        for line in lines:
            yield from split_sentences(line.strip())


def without_quantity(data: Path) -> list[str]:
    """The traps, and everyday messages that have no number but a lone "one"."""
    numbers = ORDINALS.keys() - {"one"}
    messages = [text for text in sentences_in(data / "everyday_dev.txt.gz") if numbers.isdisjoint(spoken_words(text))]
    messages = [text for text in messages if spoken_words(text) and not has_digit(text)]
    return [*TRAPS, *random.Random(0).sample(messages, WITHOUT_QUANTITY - len(TRAPS))]


def values(text: str) -> set[float]:
    return {float(number.replace(",", "")) for number in re.findall(r"\d+(?:,\d{3})*(?:\.\d+)?", text)}


def round_trip_row(decoder: Decoder, data: Path) -> list[object]:
    """People's own sentences with digits and no number words are spelled out, and written again."""
    texts = [text for text in sentences_in(data / "text" / "tatoeba.txt.gz") if re.search("[0-9]", text)]
    texts = [text for text in texts if ORDINALS.keys().isdisjoint(re.findall("[a-z]+", text.lower()))]
    counts = Counter[str]()
    for text in random.Random(0).sample(texts, WITH_DIGITS):
        display = decoder.written(" ".join(spoken_words(text)))
        if values(display) - values(text):
            print(f"{text} -> {display}")
            counts["other"] += 1
        elif values(display) == values(text):
            counts["same"] += 1
        else:
            counts["words"] += 1
    return [WITH_DIGITS, counts["same"], counts["words"], counts["other"]]


def answer_rows(decoder: Decoder) -> Iterable[list[object]]:
    for name in ("set_context", "add_turn"):
        displays = []
        for answer in ANSWERS:
            with decoder.session() as session:
                getattr(session, name)(QUESTION)
                displays.append(session.finish(fake_logits(answer, decoder, noise_std=0)).display)
        yield [name, f"{sum(display.endswith('?') for display in displays)} of {len(displays)}"]


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--llm", default="default", help="the LLM's name, or none")
    args = parser.parse_args()
    decoder = Decoder.load()

    texts = without_quantity(args.data)
    displays = (decoder.decode(fake_logits(text, decoder, noise_std=0)).display for text in texts)
    spoiled = list(filter(has_digit, displays))
    print_table(["Sentences with no quantity", "Gained a digit"], [[len(texts), f"{len(spoiled)} {spoiled or ''}"]])
    header = ["Sentences with digits", "The same digits", "A number left in words", "A number that it lacked"]
    print_table(header, [round_trip_row(decoder, args.data)])

    decoders = {"No LLM": decoder}
    if args.llm != "none":
        decoders["LLM"] = decoder.with_llm(load_llm(args.llm))
        print_table([f'"{QUESTION}" given by', "Answers that became questions"], answer_rows(decoders["LLM"]))
    references = [row["text"] for row in read_table(args.data / "everyday_speech" / f"{args.split}.tsv")]
    header = ["Decoder", "Comma F1", "Capital F1", "Sentences with a number that got digits", "CPU ms to write one"]
    print_table(header, (form_row(name, each, references) for name, each in decoders.items()))


if __name__ == "__main__":
    main()
