"""phoneme_to_words_lm beside our class of the same name: the same files, and its default options without an LLM.

Put a copy of that project on PYTHONPATH.
"""

import math
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from phoneme_to_words_lm.decoder import KenLMFlashlightTextLM as Theirs
from phoneme_to_words_lm.utils import replace_words

from common import data_parser, load_logits, print_table
from phonebeam import Decoder
from phonebeam.io import asset_path
from phonebeam.phoneme_to_words import KenLMFlashlightTextLM
from phonebeam.training import word_error_rate


def within_flashlights_limit(lexicon: Path, output: Path) -> str:
    """flashlight keeps only the first six words of a pronunciation, which in our lexicon loses "do" and "oh"."""
    counts, kept = Counter[tuple[str, ...]](), []
    for line in lexicon.read_text(encoding="utf-8").splitlines():
        sounds = tuple(line.split()[1:])
        counts[sounds] += 1
        if counts[sounds] <= 6:
            kept.append(line)
    output.write_text("\n".join(kept) + "\n", encoding="utf-8")
    return str(output)


def print_differences(decoder: Decoder, logits: Sequence[Any], theirs: Sequence[str], ours: Sequence[str]) -> None:
    """An exact score sums over all of a sentence's alignments, where each search sums over those in its beam."""
    kinds = Counter[str]()
    for frames, their_text, our_text in zip(logits, theirs, ours, strict=True):
        their_score, our_score = (one.score for one in decoder.score(frames, [their_text, our_text]))
        if their_text == our_text:
            kinds["The same"] += 1
        elif their_text == replace_words(our_text):
            kinds["The same, but for the spellings that it replaces"] += 1
        elif math.isclose(their_score, our_score, abs_tol=1e-3):
            kinds["Another, with the same exact score"] += 1
        else:
            kinds[f"Another, with a {'better' if their_score > our_score else 'worse'} exact score than ours"] += 1
    print_table(["Its best sentence", "Utterances"], kinds.most_common())


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--every", type=int, default=1, help="use every n-th utterance")
    parser.add_argument("--cut-lexicon", type=Path, metavar="FILE", help="use one that flashlight reads whole")
    args = parser.parse_args()
    data = load_logits(args.data, args.split, "medium")
    lexicon, tokens, lm = [str(asset_path("english") / name) for name in ("lexicon.txt", "tokens.txt", "lm.bin")]
    if args.cut_lexicon:
        lexicon = within_flashlights_limit(Path(lexicon), args.cut_lexicon)
    decoders = [kind(lexicon, tokens, lm, do_llm_rescoring=False) for kind in (Theirs, KenLMFlashlightTextLM)]
    texts, seconds = [list[str](), list[str]()], [0.0, 0.0]
    for logits in data.logits[:: args.every]:
        for place, decoder in enumerate(decoders):
            began = time.process_time()
            texts[place].append(decoder.offline_decode(torch.from_numpy(logits)[None])[0]["word_seqs"][0])
            seconds[place] += (time.process_time() - began) / len(data.logits[:: args.every])
    rates = [word_error_rate(data.references[:: args.every], own) for own in texts]
    rows = zip(["phoneme_to_words_lm", "Phonebeam"], rates, [1000 * spent for spent in seconds], strict=True)
    print_table([f"{args.split}-medium", "WER %", "ms an utterance"], rows)
    print_differences(decoders[1].decoder, data.logits[:: args.every], *texts)


if __name__ == "__main__":
    main()
