"""phoneme_to_words_lm beside our class of the same name: the same files, and its default options without an LLM.

Put a copy of that project on PYTHONPATH.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from phoneme_to_words_lm.decoder import KenLMFlashlightTextLM as Theirs
from phoneme_to_words_lm.utils import replace_words

from common import data_parser, load_logits, one_by_one, print_table, take_turns
from phonebeam import Decoder
from phonebeam.io import asset_path
from phonebeam.phoneme_to_words import KenLMFlashlightTextLM
from phonebeam.training import word_error_rate


def within_flashlights_limit(lexicon: Path, output: Path) -> str:
    """flashlight keeps only the first six words of a pronunciation, which in our lexicon loses "do" and "oh"."""
    counts = Counter[tuple[str, ...]]()
    lines = []
    for line in lexicon.read_text(encoding="utf-8").splitlines():
        pronunciation = tuple(line.split()[1:])
        counts[pronunciation] += 1
        if counts[pronunciation] <= 6:
            lines.append(line)
    output.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return str(output)


def print_differences(decoder: Decoder, logits: Sequence[Any], theirs: Sequence[str], ours: Sequence[str]) -> None:
    """An exact score sums over all of a sentence's alignments, where each search sums over those in its beam."""
    kinds = Counter[str]()
    for frames, their_text, our_text in zip(logits, theirs, ours, strict=True):
        their_score, our_score = (sentence.score for sentence in decoder.score(frames, [their_text, our_text]))
        if their_text == our_text:
            kinds["The same"] += 1
        elif their_text == replace_words(our_text):
            kinds["The same, but for the spellings that it replaces"] += 1
        elif math.isclose(their_score, our_score, abs_tol=1e-3):
            kinds["Another, with the same exact score"] += 1
        elif their_score > our_score:
            kinds["Another, with a better exact score than ours"] += 1
        else:
            kinds["Another, with a worse exact score than ours"] += 1
    print_table(["Its best sentence", "Utterances"], kinds.most_common())


def best_sentence(decoder: Any, logits: Any) -> str:
    return str(decoder.offline_decode(torch.from_numpy(logits)[None])[0]["word_seqs"][0])


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--every", type=int, default=1, help="use every n-th utterance")
    parser.add_argument("--cut-lexicon", type=Path, metavar="FILE", help="use one that flashlight reads whole")
    args = parser.parse_args()
    data = load_logits(args.data, args.split, "medium").every(args.every)
    lexicon, tokens, lm = [str(asset_path("english") / name) for name in ("lexicon.txt", "tokens.txt", "lm.bin")]
    if args.cut_lexicon:
        lexicon = within_flashlights_limit(Path(lexicon), args.cut_lexicon)
    decoders = [kind(lexicon, tokens, lm, do_llm_rescoring=False) for kind in (Theirs, KenLMFlashlightTextLM)]
    theirs, ours = take_turns([one_by_one(partial(best_sentence, decoder)) for decoder in decoders], data.logits)
    rows = [
        [name, word_error_rate(data.references, run.outputs), 1000 * run.mean_seconds]
        for name, run in (("phoneme_to_words_lm", theirs), ("Phonebeam", ours))
    ]
    print_table([f"{args.split}-medium", "WER %", "ms an utterance"], rows)
    print_differences(decoders[1].decoder, data.logits, theirs.outputs, ours.outputs)


if __name__ == "__main__":
    main()
