"""Rare words of real sentences, taken out of the lexicon and the guesser, and then said in clean synthetic frames."""

import random
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from common import data_parser, hotword_records, load_logits, print_table
from phonebeam import Decoder, Result, Word, fake_logits, spoken_words
from phonebeam.ctc.model import g2p, g2p_training
from phonebeam.llm.loading import load_llm

WORDS = 300


class Case(NamedTuple):
    sentence: list[str]
    position: int


def cmudict_words(data: Path) -> set[str]:
    return {line.split()[0] for line in (data / "cmudict.dict").read_text(encoding="utf-8").splitlines()}


def choose_cases(data: Path, split: str, cmudict: set[str]) -> dict[str, Case]:
    speech = load_logits(data, split, "medium")
    sentences = dict(zip(speech.ids, map(spoken_words, speech.references), strict=True))
    cases = {}
    for record in hotword_records(data, split):
        sentence = sentences[record["id"]]
        for index, word in enumerate(sentence):
            if word in record["spoken"]:
                cases[word] = Case(sentence, index)
    words = sorted(cases.keys() & cmudict)
    return {word: cases[word] for word in random.Random(0).sample(words, min(WORDS, len(words)))}


def decoder_without(words: set[str], full: Decoder, cmudict: set[str]) -> Decoder:
    lexicon = full.model.lexicon
    tokens = full.model.tokens
    entries = [
        (word, tokens.spell(pronunciation))
        for word, pronunciations in zip(lexicon.words, lexicon.pronunciations, strict=True)
        for pronunciation in pronunciations
        if word not in words
    ]
    guesser = g2p.LetterToSound(*g2p_training.train([entry for entry in entries if entry[0] in cmudict]))
    with tempfile.TemporaryDirectory() as folder, patch.object(g2p, "english", lambda: guesser):
        file = Path(folder, "lexicon.txt")
        file.write_text("".join(f"{word} {' '.join(sounds)}\n" for word, sounds in entries))
        return Decoder.load(lexicon=file, lm="bundled")


def aligned_word(case: Case, result: Result, full: Decoder) -> Word | None:
    """The one word that the result has for the frames of the case's word, if it has those frames to itself."""
    start = len(fake_logits(" ".join(case.sentence[: case.position]), full))
    end = len(fake_logits(" ".join(case.sentence[: case.position + 1]), full))
    inside = [word for word in result.words if word.start < end - 3 and word.end > start]
    if len(inside) == 1 and inside[0].start >= start and inside[0].end <= end:
        return inside[0]
    return None


def has_sounds(word: Word, target: str, full: Decoder, decoder: Decoder) -> bool:
    """Whether it is a homophone in the lexicon, or one of the spellings of exactly those sounds."""
    lexicon = full.model.lexicon
    pronunciation = lexicon.pronunciations[lexicon.words.index(target)][0]
    word_id = lexicon.find(word.text)
    is_homophone = word_id is not None and pronunciation in lexicon.pronunciations[word_id]
    return is_homophone or word.text in dict(decoder.model.spellings(pronunciation[:-1]))


def measure(cases: dict[str, Case], full: Decoder, decoder: Decoder) -> Sequence[float]:
    with_right_sounds = 0
    spelled_right = 0
    guesses = 0
    right_guesses = 0
    confidence = 0.0
    for target, case in cases.items():
        result = decoder.decode(fake_logits(" ".join(case.sentence), full), columns="model")
        word = aligned_word(case, result, full)
        if not word:
            continue
        with_right_sounds += has_sounds(word, target, full, decoder)
        spelled_right += word.text == target
        if word.guessed:
            guesses += 1
            right_guesses += word.text == target
            confidence += word.confidence
    guesses = max(guesses, 1)
    shares = with_right_sounds / len(cases), spelled_right / len(cases), right_guesses / guesses, confidence / guesses
    return [100 * share for share in shares]


def main() -> None:
    args = data_parser(__doc__).parse_args()
    full = Decoder.load()
    cmudict = cmudict_words(args.data)
    cases = choose_cases(args.data, args.split, cmudict)
    decoder = decoder_without(set(cases), full, cmudict)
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
        ([name, *measure(cases, full, system)] for name, system in decoders.items()),
    )


if __name__ == "__main__":
    main()
