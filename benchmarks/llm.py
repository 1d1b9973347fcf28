"""What the LLM gains, and what it costs."""

import itertools
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from unittest import mock

import matplotlib.pyplot as plt
import numpy as np

from common import DOCS, LogitSet, data_parser, load_logits, load_strings, one_by_one, print_table, take_turns
from phonebeam import DEFAULT_LLM, Decoder, load_llm, read_utterances
from phonebeam.ctc import utterance_search
from phonebeam.text.normalising import spoken_words
from phonebeam.training import evaluate
from phonebeam.training.error_rates import word_error_rate, word_errors

THRESHOLDS = (3, 7, 14)
CHUNK = 5
CHUNK_SECONDS = 0.1


def curve(decoder: Decoder, data: LogitSet, thresholds: Sequence[float]) -> None:
    """The steered search against n-best rescoring. Both prune their lists, so only the steering differs."""
    points = list(itertools.product(thresholds, (True, False)))
    decoders = [decoder.with_options(llm_threshold=threshold, llm_search=steers) for threshold, steers in points]
    # The library's n-best rescoring is exact, and has no option to prune.
    with mock.patch.object(utterance_search, "conclude", partial(utterance_search.conclude, prunes=True)):
        runs = take_turns([one_by_one(system.decode) for system in decoders], data.logits, clock=time.perf_counter)
    wers = [word_error_rate(data.references, [result.text for result in run.outputs]) for run in runs]
    seconds = [run.mean_seconds for run in runs]
    labels = [(f"{threshold:g}", steers) for threshold, steers in points]
    rows = ([*label, wer, mean] for label, wer, mean in zip(labels, wers, seconds, strict=True))
    print_table(["llm_threshold", "llm_search", "WER %", "Seconds each"], rows)
    figure, axis = plt.subplots(figsize=(5, 3.6), layout="constrained")
    axis.plot(seconds[::2], wers[::2], "o-", label="The LLM in the search")
    axis.plot(seconds[1::2], wers[1::2], "s--", label="N-best rescoring")
    axis.set(xlabel="Seconds an utterance", ylabel="WER %")
    axis.legend()
    figure.savefig(DOCS / "llm_against_time.png", dpi=110)


def accuracy(decoder: Decoder, data: LogitSet) -> None:
    began = time.perf_counter()
    wer = word_error_rate(data.references, (decoder.decode(logits).text for logits in data.logits))
    print_table(["WER %", "Seconds each"], [[wer, (time.perf_counter() - began) / len(data.logits)]])


def speed(decoder: Decoder, data: LogitSet) -> None:
    """The default arithmetic against float32."""
    assert decoder.llm
    plain = load_llm(DEFAULT_LLM, device="cpu", dtype="float32")
    systems = [one_by_one(decoder.decode), one_by_one(decoder.with_llm(plain).decode)]
    runs = take_turns(systems, data.logits)
    pairs = zip(*(run.outputs for run in runs), strict=True)
    errors = [one.nbest[0].parts.llm - other.nbest[0].parts.llm for one, other in pairs if one.text == other.text]
    error = np.sqrt(np.mean(np.square(errors))) / decoder.options.llm_alpha
    header = [f"{decoder.llm.dtype}, CPU s", "float32", "Same text, %", "RMS score difference"]
    print_table(header, [[*(run.mean_seconds for run in runs), 100 * len(errors) / len(data.logits), error]])


def strings(decoder: Decoder, data: Path, split: str, every: int) -> Iterator[list[object]]:
    """Real brain-to-text phoneme strings, with nothing adapted."""
    ten = {str(index): data / "brain_to_text" / "t12-ten" / f"{split}-{index}.tsv" for index in range(10)}
    sets = {
        "t15": load_strings(data, "t15", split),
        "t12, ten models": decoder.merged({name: read_utterances(path) for name, path in ten.items()}).utterances,
        "t12": load_strings(data, "t12", split),
    }
    for name, utterances in sets.items():
        began = time.process_time()
        evaluation = evaluate(decoder, utterances[::every])
        yield [name, evaluation.wer, (time.process_time() - began) / len(utterances[::every])]


def latency(decoder: Decoder, data: LogitSet) -> None:
    waits = []
    feeds = []
    stable = []
    for logits in data.logits:
        session = decoder.session()
        began = time.perf_counter()
        for step, start in enumerate(range(0, len(logits), CHUNK), 1):
            time.sleep(max(began + step * CHUNK_SECONDS - time.perf_counter(), 0))
            arrived = time.perf_counter()
            latest = session.feed(logits[start : start + CHUNK])
            feeds.append(time.perf_counter() - arrived)
        words = len(session.finish().words)
        waits.append(time.perf_counter() - arrived)
        stable.append((len(latest.stable_text.split()), words))
    rows = [("Wait after the last frame", waits), ("One feed", feeds)]
    header = [f"{len(waits)} utterances", "Median ms", "90th percentile"]
    print_table(header, ([name, 1000 * median(times), 1000 * np.percentile(times, 90)] for name, times in rows))
    print(f"\n{np.divide(*np.sum(stable, axis=0)):.0%} of the words were stable before the end.")


def context(decoder: Decoder, data: LogitSet) -> None:
    """Relevant context is the set's nearest earlier sentences of the same chapter; unrelated is another book's."""
    order = sorted(range(len(data.ids)), key=data.ids.__getitem__)
    cases = []
    for _, chapter in itertools.groupby(order, lambda index: data.ids[index].rpartition("-")[0]):
        members = list(chapter)
        for position in range(1, len(members)):
            earlier = members[max(position - 4, 0) : position]
            cases.append((members[position], " ".join(data.references[index].capitalize() + "." for index in earlier)))
    relevant = [text for _, text in cases]
    conditions: dict[str, list[str]] = {
        "none": [""] * len(cases),
        "unrelated": np.roll(relevant, len(cases) // 2).tolist(),
        "relevant": relevant,
    }
    references = [data.references[index] for index, _ in cases]

    words = np.array([len(spoken_words(text)) for text in references])
    errors = {}
    for name, texts in conditions.items():
        results = (
            decoder.decode(data.logits[index], context=text) for (index, _), text in zip(cases, texts, strict=True)
        )
        pairs = zip(references, results, strict=True)
        errors[name] = np.array([word_errors(text, result.text) for text, result in pairs])
    samples = np.random.default_rng(0).integers(len(cases), size=(2000, len(cases)))

    def row(name: str) -> list[object]:
        gains = 100 * (errors["none"] - errors[name])[samples].sum(axis=1) / words[samples].sum(axis=1)
        return [name, 100 * errors[name].sum() / words.sum(), *np.percentile(gains, [2.5, 97.5])]

    print_table([f"Context, {words.sum()} words", "WER %", "Points gained, from", "to (95%)"], map(row, conditions))


def main() -> None:
    jobs = {"accuracy": accuracy, "speed": speed, "latency": latency, "context": context}
    parser = data_parser(__doc__)
    parser.add_argument("job", choices=["curve", "strings", *jobs])
    parser.add_argument("--every", type=int, default=1, help="use every n-th utterance")
    parser.add_argument("--llm", default=DEFAULT_LLM)
    parser.add_argument("--thresholds", type=float, nargs="+", default=THRESHOLDS, help="for curve: llm_threshold")
    args = parser.parse_args()
    decoder = Decoder.load(llm=args.llm)
    data = load_logits(args.data, args.split, "hard").every(args.every)
    if args.job == "curve":
        curve(decoder, data, args.thresholds)
    elif args.job == "strings":
        print_table([args.split, "WER %", "CPU seconds each"], strings(decoder, args.data, args.split, args.every))
    else:
        jobs[args.job](decoder, data)


if __name__ == "__main__":
    main()
