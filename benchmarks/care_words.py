"""Care words, acronyms and one-word answers, said clearly in synthetic frames and as phoneme strings.

The cases bring their own sounds, so a wrong entry in the lexicon counts as an error.
"""

import argparse
import random
import re
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from common import print_table
from phonebeam import Decoder, Result, spoken_words
from phonebeam.vocabulary.arpabet import VOWELS
from phonebeam.vocabulary.similarity import distance

CASES = Path(__file__).with_suffix(".txt")
PEAK = 10.0
VARIED_KINDS = ("medicines", "equipment", "conditions", "apps")
NEAR_VOWELS = 4


class Case(NamedTuple):
    kind: str
    sentence: str  # with _ for the word
    word: str
    sounds: str


def read_cases() -> Iterator[Case]:
    for block in CASES.read_text(encoding="utf-8").split("\n[")[1:]:
        heading, *lines = block.splitlines()
        kind, sentences = heading.split("] ")
        for line, sentence in zip(lines, cycle(sentences.split("; "))):
            yield Case(kind, sentence, *line.split(maxsplit=1))


def with_another_vowel(case: Case) -> Case:
    """The case with one of its vowels changed to a near one, as by an accent or a model's habit."""
    rng = random.Random(case.word)
    sounds = case.sounds.split()
    index = rng.choice([index for index, sound in enumerate(sounds) if sound in VOWELS])
    others = sorted(set(VOWELS) - {sounds[index]}, key=lambda vowel: (distance(vowel, sounds[index]), vowel))
    sounds[index] = rng.choice(others[:NEAR_VOWELS])
    return case._replace(sounds=" ".join(sounds))


def phonemes_of(case: Case, decoder: Decoder) -> str:
    lexicon = decoder.model.lexicon
    words = []
    for word in case.sentence.lower().split():
        word_id = lexicon.find(word)
        if word_id is None:
            words.append(case.sounds)
        else:
            words.append(" ".join(decoder.model.tokens.spell(lexicon.pronunciations[word_id][0])))
    return " | ".join(words) + " |"


def clear_frames(phonemes: str, decoder: Decoder) -> NDArray[np.float32]:
    """Frames like those of `fake_logits`, for given sounds."""
    tokens = decoder.model.tokens
    path = [tokens.blank]
    for name in phonemes.replace("|", "SIL").split():
        token = tokens.names.index(name)
        path += [token, token, tokens.blank]
    logits = np.random.default_rng(0).normal(0, 1, (len(path), len(tokens))).astype(np.float32)
    logits[np.arange(len(path)), path] += PEAK
    return logits


def is_right(case: Case, result: Result) -> bool:
    """Whether every word is right, and a word that has capitals is shown with them."""
    if spoken_words(result.text) != spoken_words(case.sentence.replace("_", case.word)):
        return False
    return case.word.islower() or case.word in re.findall(r"\w+", result.display)


def outcome_of(case: Case, decoder: Decoder) -> tuple[bool, bool]:
    """Whether it is right from frames, and from a string. A wrong result is printed."""
    phonemes = phonemes_of(case, decoder)
    from_frames = decoder.decode(clear_frames(phonemes, decoder), columns="model")
    from_string = decoder.decode_phonemes(phonemes)
    outcome = (is_right(case, from_frames), is_right(case, from_string))
    if not all(outcome):
        print(f"{case.word} ({case.sounds}): {from_frames.display} / {from_string.display}")
    return outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, help="a model folder; by default the bundled one")
    decoder = Decoder.load(parser.parse_args().model)
    outcomes: dict[str, list[tuple[bool, bool]]] = {}
    cases = list(read_cases())
    for case in cases:
        outcomes.setdefault(case.kind, []).append(outcome_of(case, decoder))
    outcomes["all"] = [outcome for of_kind in outcomes.values() for outcome in of_kind]
    varied = [with_another_vowel(case) for case in cases if case.kind in VARIED_KINDS]
    outcomes["with another vowel"] = [outcome_of(case, decoder) for case in varied]
    print_table(
        ["Kind", "Cases", "Right from frames %", "From strings %"],
        ([kind, len(of_kind), *(100 * np.mean(of_kind, axis=0)).tolist()] for kind, of_kind in outcomes.items()),
    )


if __name__ == "__main__":
    main()
