"""Phoneme strings with default options: exact ones must keep their sounds, and a real model's must still be mended."""

from collections.abc import Iterator

import numpy as np

from common import data_parser, load_strings, print_table
from phonebeam import Decoder, Utterance
from phonebeam.training import word_error_rate

EXACT_STRINGS = 200


def texts_as_file(decoder: Decoder, utterances: list[Utterance]) -> list[str]:
    return [outcome.required().text for outcome in decoder.decode_utterances(utterances).outcomes]


def texts_by_mode(decoder: Decoder, utterances: list[Utterance]) -> list[list[str]]:
    """The texts as one file, of each string alone, and as one file without adapting."""
    return [
        texts_as_file(decoder, utterances),
        [decoder.decode_phonemes(utterance.phonemes or "").text for utterance in utterances],
        texts_as_file(decoder.with_options(adapt=False), utterances),
    ]


def rows(decoder: Decoder, files: dict[str, list[Utterance]]) -> Iterator[list[object]]:
    lexicon = decoder.model.lexicon
    word_ids = np.random.default_rng(1).choice(len(lexicon), EXACT_STRINGS)
    pronunciations = [lexicon.pronunciations[word_id][0] for word_id in word_ids]
    strings = [" ".join(decoder.model.tokens.spell(pronunciation)) for pronunciation in pronunciations]
    exact = [Utterance.from_phonemes("exact", string) for string in strings]

    def is_pronounced(text: str, pronunciation: tuple[int, ...]) -> bool:
        word_id = lexicon.find(text)
        return word_id is not None and pronunciation in lexicon.pronunciations[word_id]

    counts = [sum(map(is_pronounced, texts, pronunciations)) for texts in texts_by_mode(decoder, exact)]
    yield [f"Of {EXACT_STRINGS} exact words, kept", *counts]
    for name, utterances in files.items():
        references = [utterance.reference or "" for utterance in utterances]
        yield [f"{name}, WER %", *(word_error_rate(references, texts) for texts in texts_by_mode(decoder, utterances))]


def main() -> None:
    args = data_parser(__doc__).parse_args()
    files = {name: load_strings(args.data, name, args.split) for name in ("t15", "t12")}
    print_table(["", "As one file", "Each alone", "Without adapt"], rows(Decoder.load(), files))


if __name__ == "__main__":
    main()
