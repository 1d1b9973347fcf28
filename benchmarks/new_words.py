"""What guessing new words gains and costs, beside a closed vocabulary."""

from collections.abc import Iterator, Sequence
from functools import partial

from common import data_parser, load_logits, load_strings, print_table, take_turns
from phonebeam import Decoder, Result, Utterance, spoken_words
from phonebeam.training.error_rates import word_error_rate

BLOCK = 20


def decode_block(decoder: Decoder, utterances: Sequence[Utterance]) -> list[Result]:
    return [outcome.required() for outcome in decoder.decode_utterances(utterances, workers=1).outcomes]


def row(name: str, utterances: list[Utterance], decoder: Decoder) -> list[object]:
    decoders = [decoder.with_options(closed_vocabulary=True), decoder.with_options()]
    closed, default = take_turns([partial(decode_block, system) for system in decoders], utterances, BLOCK)
    references = [utterance.reference or "" for utterance in utterances]
    find = decoder.model.lexicon.find
    in_vocabulary = [index for index, text in enumerate(references) if None not in map(find, spoken_words(text))]
    wers = []
    for indices in (range(len(references)), in_vocabulary):
        for run in (closed, default):
            texts = [run.outputs[index].text for index in indices]
            wers.append(word_error_rate([references[index] for index in indices], texts))
    guesses = sum(word.guessed for result in default.outputs for word in result.words)
    return [name, *wers, guesses, default.seconds / closed.seconds]


def main() -> None:
    args = data_parser(__doc__).parse_args()
    decoder = Decoder.load()

    def rows() -> Iterator[list[object]]:
        for level in ("medium", "hard"):
            yield row(level, load_logits(args.data, args.split, level).utterances(), decoder)
        for person in ("t15", "t12"):
            yield row(person, load_strings(args.data, person, args.split), decoder)

    print_table(
        [args.split, "Closed WER %", "Default", "No unknown word: closed", "Default", "Guesses", "Time"], rows()
    )


if __name__ == "__main__":
    main()
