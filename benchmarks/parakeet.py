"""Parakeet TDT 0.6B v3: our greedy against transformers, the cost of a beam, and what an LM and hotwords gain."""

import argparse
import operator
import time
from collections.abc import Iterator
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from transformers import ParakeetForTDT
from transformers.models.parakeet.modeling_parakeet import ParakeetEncoderModelOutput

from common import hotword_lists, one_by_one, print_table, take_turns
from phonebeam import TextError, TransducerOptions
from phonebeam.io import read_lines
from phonebeam.training.error_rates import listed_error_rates, word_error_rate
from phonebeam.transducer import Transducer, TransducerDecoder, load_transducer, train_token_lm
from phonebeam.transducer.fusion import Scorer
from phonebeam.transducer.streams import Stream, run
from transducer_data import BATCH, Speech, cached_parser, load_speech, texts_of

NAME = "nvidia/parakeet-tdt-0.6b-v3"
TUNING_GRID: list[dict[str, Any]] = [
    *({"lm_alpha": alpha} for alpha in (0.05, 0.1, 0.2)),
    *({"beam_threshold": threshold} for threshold in (3, 4, 6, 12)),
    *({"lm_type": "ilme", "lm_alpha": alpha, "lm_beta": beta} for alpha, beta in ((0.1, 0.05), (0.2, 0.1), (0, 0.05))),
]


def with_ngram(args: argparse.Namespace, model: Transducer) -> TransducerDecoder:
    path = args.cache / "ngram.safetensors"
    if not path.exists():
        lines = read_lines(args.data / "text" / "fiction_standardebooks.txt.gz", TextError)
        train_token_lm(lines, model.pieces).save(path)
    return TransducerDecoder.load(model, lm=path)


def greedy_tokens(decoder: TransducerDecoder, outputs: Any) -> list[int]:
    stream = Stream(Scorer(decoder.model, None, None, None, decoder.options))
    stream.append(decoder.model.checked(outputs))
    stream.ended = True
    run([stream])
    tokens: list[int] = stream.emissions(stream.finished[0]["last"])["token"].tolist()
    return tokens


@torch.inference_mode()
def generated_tokens(theirs: Any, outputs: Any) -> list[int]:
    """transformers' `generate`, with its encoder replaced by the same encoder outputs."""
    states = torch.from_numpy(outputs)[None].to(theirs.device)
    encoded: Any = ParakeetEncoderModelOutput(last_hidden_state=states, pooler_output=theirs.encoder_projector(states))
    with patch.object(theirs, "get_audio_features", return_value=encoded):
        sequences = theirs.generate(input_features=states.new_zeros(1, 8 * len(outputs), 1)).sequences
    return [token for token in sequences[0].tolist() if token != theirs.config.blank_token_id]


def parity(greedy: TransducerDecoder, speech: Speech) -> None:
    loaded: Any = ParakeetForTDT.from_pretrained(NAME, dtype=torch.float32)
    reference_model = loaded.to(greedy.model.device)
    systems = [one_by_one(partial(greedy_tokens, greedy)), one_by_one(partial(generated_tokens, reference_model))]
    ours, theirs = take_turns(systems, speech.outputs, clock=time.perf_counter)
    same = sum(map(operator.eq, ours.outputs, theirs.outputs))
    print(f"The same tokens for {same} of {len(speech.ids)} utterances.")
    rows = [["ours", 1000 * ours.mean_seconds], ["generate", 1000 * theirs.mean_seconds]]
    print_table(["Greedy search", "ms an utterance"], rows)


def speed(greedy: TransducerDecoder, beam: TransducerDecoder, speech: Speech) -> Iterator[list[object]]:
    wide = beam.with_options(beam_threshold=TransducerOptions().beam_threshold)
    beam.decode(speech.outputs[0])
    systems = [partial(texts_of, decoder, batch=size) for size in (1, BATCH) for decoder in (greedy, beam, wide)]
    runs = take_turns(systems, speech.outputs, BATCH, time.perf_counter)
    for size, runs_of_size in ((1, runs[:3]), (BATCH, runs[3:])):
        greedy_ms, beam_ms, wide_ms = (1000 * run.mean_seconds for run in runs_of_size)
        yield [size, greedy_ms, beam_ms, beam_ms / greedy_ms, wide_ms / greedy_ms]


def accuracy(
    systems: dict[str, TransducerDecoder], boosted: dict[str, TransducerDecoder], speech: Speech, lists: list[list[str]]
) -> Iterator[list[object]]:
    for name, decoder in (systems | boosted).items():
        if name in boosted:
            pairs = zip(speech.outputs, lists, strict=True)
            texts = [decoder.decode(outputs, hotwords=words).text for outputs, words in pairs]
        else:
            texts = texts_of(decoder, speech.outputs)
        yield [name, word_error_rate(speech.references, texts), *listed_error_rates(speech.references, texts, lists)]


def main() -> None:
    parser = cached_parser(__doc__)
    parser.add_argument("task", choices=["parity", "speed", "accuracy", "tune"])
    args = parser.parse_args()
    model = load_transducer(NAME)
    split = "dev" if args.task == "tune" else args.split
    speech = load_speech(args, model, split)
    greedy = TransducerDecoder.load(model, search="greedy")
    if args.task == "parity":
        parity(greedy, speech)
        return
    beam = with_ngram(args, model)
    if args.task == "speed":
        header = ["Batch", "Greedy ms", "ALSD++ with n-gram ms", "Ratio", "At the general beam_threshold"]
        print_table(header, speed(greedy, beam, speech))
        return
    without_lm = beam.with_options(lm_alpha=0)
    systems = {"greedy": greedy, "ALSD++": without_lm}
    if args.task == "tune":
        systems |= {str(changes): beam.with_options(**changes) for changes in TUNING_GRID}
        boosted = {
            f"hotword_weight {weight}": without_lm.with_options(hotword_weight=weight) for weight in (1.5, 2.3, 3.2)
        }
    else:
        systems |= {
            "ALSD++, n-gram, ILME": beam.with_options(lm_type="ilme"),
            "ALSD++, n-gram": beam,
            "AES++, n-gram": beam.with_options(search="aes"),
        }
        boosted = {"ALSD++, hotwords": without_lm}
    by_id = hotword_lists(args.data, split)
    print_table(
        ["System", "WER %", "B-WER %", "U-WER %"],
        accuracy(systems, boosted, speech, [by_id[name] for name in speech.ids]),
    )


if __name__ == "__main__":
    main()
