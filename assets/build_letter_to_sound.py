"""Train the pronunciation guesser on CMUdict's part of the lexicon: python assets/build_letter_to_sound.py DATA"""

import sys
from pathlib import Path

from phonebeam.ctc.model.g2p import LetterToSound
from phonebeam.ctc.model.g2p_training import train
from phonebeam.ctc.model.model import Model
from phonebeam.ngram.arcs import save_arcs

HOLD_OUT_ONE_IN = 40


def main() -> None:
    model = Model.from_folder()
    listed = {line.split()[0] for line in Path(sys.argv[1], "cmudict.dict").read_text(encoding="utf-8").splitlines()}
    by_word = {
        word: [model.tokens.spell(tokens) for tokens in variants]
        for word, variants in zip(model.lexicon.words, model.lexicon.pronunciations, strict=True)
        if word in listed
    }
    entries = [(word, sounds) for word, variants in by_word.items() for sounds in variants]
    held_out = set(list(by_word)[::HOLD_OUT_ONE_IN])
    guesser = LetterToSound(*train([entry for entry in entries if entry[0] not in held_out]))
    for limit in (1, 3):
        right = sum(not set(guesser.guess(word, limit, 10)).isdisjoint(by_word[word]) for word in held_out)
        print(f"Right within {limit} guesses: {right / len(held_out):.1%} of {len(held_out):,} held-out words")
    save_arcs(Path(__file__).parent / "letter_to_sound.npz", *train(entries))


if __name__ == "__main__":
    main()
