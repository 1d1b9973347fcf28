"""What guessing new words gains and costs, beside a closed vocabulary."""

import time
from collections.abc import Iterator, Sequence

from common import data_parser, load_logits, print_table
from phonebeam import Decoder, Result, Utterance, read_utterances, spoken_words
from phonebeam.training.error_rates import word_error_rate

BLOCK = 20


def row(name: str, utterances: Sequence[Utterance], decoder: Decoder) -> list[object]:
    decoders = decoder.with_options(closed_vocabulary=True), decoder.with_options()
    seconds, results = [0.0, 0.0], [list[Result](), list[Result]()]
    for start in range(0, len(utterances), BLOCK):
        for index, tried in enumerate(decoders):
            began = time.process_time()
            outcomes = tried.decode_utterances(utterances[start : start + BLOCK], workers=1).outcomes
            results[index] += [outcome.required() for outcome in outcomes]
            seconds[index] += time.process_time() - began
    references = [one.reference or "" for one in utterances]
    known = [
        at for at, text in enumerate(references) if None not in map(decoder.model.lexicon.find, spoken_words(text))
    ]
    rates = [
        word_error_rate([references[at] for at in places], [own[at].text for at in places])
        for places in (range(len(references)), known)
        for own in results
    ]
    guesses = sum(word.guessed for result in results[1] for word in result.words)
    return [name, *rates, guesses, seconds[1] / seconds[0]]


def main() -> None:
    args, decoder = data_parser(__doc__).parse_args(), Decoder.load()

    def rows() -> Iterator[list[object]]:
        for level in ("medium", "hard"):
            data = load_logits(args.data, args.split, level)
            yield row(level, [Utterance(*one) for one in zip(*data, strict=True)], decoder)
        for person in ("t15", "t12"):
            yield row(person, read_utterances(args.data / "brain_to_text" / f"{person}-{args.split}.tsv"), decoder)

    print_table(
        [args.split, "Closed WER %", "Default", "No unknown word: closed", "Default", "Guesses", "Time"], rows()
    )


if __name__ == "__main__":
    main()
