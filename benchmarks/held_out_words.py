"""Rare words of real sentences, taken out of the lexicon and the guesser, and then said in clean synthetic frames."""

import json
import random
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from common import data_parser, load_logits, print_table
from phonebeam import Decoder, Result, Word, fake_logits, spoken_words
from phonebeam.ctc.model import g2p, g2p_training
from phonebeam.llm.loading import load_llm

WORDS = 300


class Case(NamedTuple):
    sentence: list[str]
    place: int


def cmudict_words(data: Path) -> set[str]:
    return {line.split()[0] for line in (data / "cmudict.dict").read_text(encoding="utf-8").splitlines()}


def choose_cases(data: Path, split: str, listed: set[str]) -> dict[str, Case]:
    speech, cases = load_logits(data, split, "medium"), dict[str, Case]()
    sentences = dict(zip(speech.ids, map(spoken_words, speech.references), strict=True))
    for record in map(json.loads, (data / "hotwords" / f"{split}.jsonl").read_text().splitlines()):
        sentence = sentences[record["id"]]
        cases |= {word: Case(sentence, at) for at, word in enumerate(sentence) if word in record["spoken"]}
    words = sorted(cases.keys() & listed)
    return {word: cases[word] for word in random.Random(0).sample(words, min(WORDS, len(words)))}


def without(words: set[str], full: Decoder, listed: set[str]) -> Decoder:
    lexicon, tokens = full.model.lexicon, full.model.tokens
    entries = [
        (word, tokens.spell(way))
        for word, ways in zip(lexicon.words, lexicon.pronunciations, strict=True)
        for way in ways
        if word not in words
    ]
    guesser = g2p.LetterToSound(*g2p_training.train([entry for entry in entries if entry[0] in listed]))
    with tempfile.TemporaryDirectory() as folder, patch.object(g2p, "english", lambda: guesser):
        file = Path(folder, "lexicon.txt")
        file.write_text("".join(f"{word} {' '.join(sounds)}\n" for word, sounds in entries))
        return Decoder.load(lexicon=file, lm="bundled")


def word_in_place(case: Case, result: Result, full: Decoder) -> Word | None:
    """The one word that the result has for the frames of the case's word, if it has those frames to itself."""
    start, end = (len(fake_logits(" ".join(case.sentence[:count]), full)) for count in (case.place, case.place + 1))
    inside = [word for word in result.words if word.start < end - 3 and word.end > start]
    return inside[0] if len(inside) == 1 and inside[0].start >= start and inside[0].end <= end else None


def has_sounds(word: Word, wanted: str, full: Decoder, decoder: Decoder) -> bool:
    """Whether it is a homophone in the lexicon, or one of the spellings of exactly those sounds."""
    lexicon = full.model.lexicon
    said = lexicon.pronunciations[lexicon.words.index(wanted)][0]
    known = lexicon.find(word.text)
    is_homophone = known is not None and said in lexicon.pronunciations[known]
    return is_homophone or word.text in dict(decoder.model.spellings(said[:-1]))


def measure(cases: dict[str, Case], full: Decoder, decoder: Decoder) -> Sequence[float]:
    whole = right = guessed = guessed_right = 0
    confidence = 0.0
    for wanted, case in cases.items():
        word = word_in_place(case, decoder.decode(fake_logits(" ".join(case.sentence), full), columns="model"), full)
        if word:
            whole += has_sounds(word, wanted, full, decoder)
            right += word.text == wanted
            guessed += word.guessed
            guessed_right += word.guessed and word.text == wanted
            confidence += word.guessed * word.confidence
    shares = whole / len(cases), right / len(cases), guessed_right / max(guessed, 1), confidence / max(guessed, 1)
    return [100 * share for share in shares]


def main() -> None:
    args = data_parser(__doc__).parse_args()
    full, listed = Decoder.load(), cmudict_words(args.data)
    cases = choose_cases(args.data, args.split, listed)
    decoder = without(set(cases), full, listed)
    decoders = {
        "closed vocabulary": decoder.with_options(closed_vocabulary=True),
        "default": decoder,
        "with the LLM": decoder.with_llm(load_llm("default")),
    }
    print_table(
        [
            f"{len(cases)} words",
            "One word with its sounds %",
            "Spelled right %",
            "Guesses right %",
            "Their confidence %",
        ],
        ([name, *measure(cases, full, tried)] for name, tried in decoders.items()),
    )


if __name__ == "__main__":
    main()
