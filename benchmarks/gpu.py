"""Every CUDA path, checked and timed against the CPU: the LLM, finetuning, audio and the transducer searches.

It needs no data folder. With `--device cpu` it compares the CPU with itself, which only tries the benchmark.
"""

import argparse
import math
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch

from common import print_table
from phonebeam import DEFAULT_LLM, Decoder, fake_logits, load_llm
from phonebeam.audio import AudioFile, sample_clips
from phonebeam.training import Source
from phonebeam.training.finetuning import finetune
from phonebeam.transducer import TransducerDecoder, load_transducer, read_transducer_file, sample_file

PARAKEET = "nvidia/parakeet-tdt-0.6b-v3"
SAMPLE, _ = read_transducer_file(sample_file(), "cpu")
SENTENCES = [utterance.reference or "" for utterance in SAMPLE]

Job = Callable[[], list[Any]]  # gives answers that should not depend on the device


class Check(NamedTuple):
    name: str
    prepare: Callable[[str], Job]  # for a device
    tolerance: float  # of numbers among the answers


def rescoring(llm: str, dtype: str | None, device: str) -> Job:
    """The default precision is bfloat16 on a GPU that has it."""
    model = load_llm(llm, device=device, dtype=dtype)
    assert model is not None
    decoder = Decoder.load(llm=model)
    logits = [fake_logits(text, decoder, seed=0) for text in SENTENCES]

    def job() -> list[Any]:
        answers: list[Any] = [f"shares prefixes: {model.scorer.shares_prefixes}"]
        for frames in logits:
            best = decoder.decode(frames).nbest[0]
            answers += [best.text, best.rescoring and best.rescoring.llm_score]
        return answers

    return job


def live(llm: str, device: str) -> Job:
    """One session, in which the LLM's thread keeps its keys and values between calls."""
    decoder = Decoder.load(llm=llm, llm_device=device)
    logits = [fake_logits(text, decoder, seed=0) for text in SENTENCES]

    def job() -> list[Any]:
        texts = []
        with decoder.session() as session:
            for frames in logits:
                for start in range(0, len(frames), 4):
                    session.feed(frames[start : start + 4])
                texts.append(session.finish().text)
        return texts

    return job


def finetuning(llm: str, device: str) -> Job:
    """A sentence counts once, so it takes many different ones to train for more than a step."""
    words = sorted({word.strip(".").lower() for sentence in SENTENCES for word in sentence.split()})[:25]
    lines = [f"She wrote {first} and then {second}.\n" for first in words for second in words]

    def job() -> list[Any]:
        with tempfile.TemporaryDirectory() as folder:
            text = Path(folder, "text.txt")
            adapter = Path(folder, "adapter")
            text.write_text("".join(lines))
            outcome = finetune([Source("text", text)], adapter, llm=llm, device=device)
            load_llm(llm, adapter, device)
        return [math.log(outcome.before), math.log(outcome.after)]

    return job


def _encoder_outputs(model: Any) -> list[Any]:
    files = map(AudioFile, sample_clips())
    return [model.encode_chunks(file.chunks(1), file.rate) for file in files]


def audio(name: str, device: str) -> Job:
    decoder = TransducerDecoder.load(name, device=device, search="greedy")
    return lambda: [decoder.decode(outputs).text for outputs in _encoder_outputs(decoder.model)]


def search(name: str, outputs: list[Any], options: dict[str, Any], batch: int, device: str) -> Job:
    decoder = TransducerDecoder.load(name, device=device, **options)

    def job() -> list[Any]:
        results = decoder.decode_batch([outputs[index % len(outputs)] for index in range(32)], workers=batch)
        return [answer for result in results for answer in (result.text, result.nbest[0].score)]

    return job


def checks(llm: str, models: list[str]) -> Iterator[Check]:
    yield Check("LLM, float32", partial(rescoring, llm, "float32"), 0.01)
    yield Check("LLM", partial(rescoring, llm, None), 2.0)
    yield Check("LLM, live", partial(live, llm), 0)
    yield Check("Finetuning", partial(finetuning, llm), 0.3)
    for name in models:
        yield Check(f"Audio, {name}", partial(audio, name), 0)
        fusions: list[dict[str, Any]] = [{"search": kind} for kind in ("greedy", "alsd", "aes")]
        if name == "bundled":
            outputs = [utterance.logits for utterance in SAMPLE]
            fusions += [{"lm": "bundled-ngram", "lm_type": "lodr"}, {"lm": "bundled-lstm", "lm_type": "ilme"}]
        else:
            outputs = _encoder_outputs(load_transducer(name, "cpu"))
        for options in fusions:
            for batch in (1, 32):
                title = f"{name}, {', '.join(options.values())}, batch {batch}"
                yield Check(title, partial(search, name, outputs, options, batch), 0.05)


def timed(job: Job) -> tuple[list[Any], float]:
    """The second run, since the first compiles and warms up. Reading the answers has waited for the device."""
    job()
    began = time.perf_counter()
    return job(), time.perf_counter() - began


def compare(check: Check, device: str) -> list[object]:
    expected, cpu_seconds = timed(check.prepare("cpu"))
    try:
        answers, device_seconds = timed(check.prepare(device))
    except Exception as error:  # the other checks are still wanted
        return [check.name, f"FAILED: {error!r:.200}", cpu_seconds, "", ""]
    pairs = zip(answers, expected, strict=True)
    differences = [(ours, theirs) for ours, theirs in pairs if not _agree(ours, theirs, check.tolerance)]
    verdict = "agrees"
    if differences:
        verdict = f"DIFFERS in {len(differences)} of {len(answers)}: {differences[0]}"
    return [check.name, verdict, cpu_seconds, device_seconds, cpu_seconds / device_seconds]


def _agree(ours: Any, theirs: Any, tolerance: float) -> bool:
    if isinstance(ours, float) and isinstance(theirs, float):
        return abs(ours - theirs) <= tolerance
    return bool(ours == theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--llm", default=DEFAULT_LLM)
    parser.add_argument("--models", nargs="+", default=["bundled", PARAKEET], help="transducers")
    args = parser.parse_args()
    if args.device != "cpu" and not torch.cuda.is_available():
        parser.error("torch finds no GPU.")
    rows = (compare(check, args.device) for check in checks(args.llm, args.models))
    print_table(["Check", "Result", "CPU, s", f"{args.device}, s", "Times as fast"], rows)


if __name__ == "__main__":
    main()
