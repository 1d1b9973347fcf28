"""What the LLM gains, and what it costs."""

import itertools
import time
from statistics import median

import matplotlib.pyplot as plt
import numpy as np

from common import DOCS, LogitSet, data_parser, load_logits, print_table
from phonebeam import DEFAULT_LLM, Decoder
from phonebeam.llm.language_model import LanguageModel, load_causal_model
from phonebeam.text.normalising import spoken_words
from phonebeam.training.error_rates import word_error_rate, word_errors

THRESHOLDS = (3, 7, 11)
CHUNK = 5
CHUNK_SECONDS = 0.1


def every(data: LogitSet, step: int) -> LogitSet:
    return LogitSet(data.ids[::step], data.logits[::step], data.references[::step])


def curve(decoder: Decoder, data: LogitSet) -> None:
    """The steered search against n-best rescoring. They take turns on each utterance."""
    points = list(itertools.product(THRESHOLDS, (True, False)))
    decoders = [decoder.with_options(llm_threshold=threshold, llm_search=steers) for threshold, steers in points]
    seconds, texts = np.zeros(len(points)), [list[str]() for _ in points]
    for logits in data.logits:
        for place, tried in enumerate(decoders):
            began = time.perf_counter()
            texts[place].append(tried.decode(logits).text)
            seconds[place] += (time.perf_counter() - began) / len(data.logits)
    rates = np.array([word_error_rate(data.references, own) for own in texts])
    rows = ([*point, rate, spent] for point, rate, spent in zip(points, rates, seconds, strict=True))
    print_table(["llm_threshold", "llm_search", "WER %", "Seconds each"], rows)
    figure, axis = plt.subplots(figsize=(5, 3.6), layout="constrained")
    axis.plot(seconds[::2], rates[::2], "o-", label="The LLM in the search")
    axis.plot(seconds[1::2], rates[1::2], "s--", label="N-best rescoring")
    axis.set(xlabel="Seconds an utterance", ylabel="WER %")
    axis.legend()
    figure.savefig(DOCS / "llm_against_time.png", dpi=110)


def accuracy(decoder: Decoder, data: LogitSet) -> None:
    began = time.perf_counter()
    rate = word_error_rate(data.references, (decoder.decode(logits).text for logits in data.logits))
    print_table(["WER %", "Seconds each"], [[rate, (time.perf_counter() - began) / len(data.logits)]])


def speed(decoder: Decoder, data: LogitSet) -> None:
    """The same lists through our layers and through transformers' own, with shared beginnings in both."""
    assert decoder.llm
    plain = LanguageModel(*load_causal_model(DEFAULT_LLM, "cpu", "float32"))
    decoders, seconds, worst = (decoder, decoder.with_llm(plain)), [0.0, 0.0], 0.0
    for logits in data.logits:
        scores = []
        for place, tried in enumerate(decoders):
            began = time.perf_counter()
            scores.append(tried.decode(logits).nbest[0].parts.llm / decoder.options.llm_alpha)
            seconds[place] += (time.perf_counter() - began) / len(data.logits)
        worst = max(worst, abs(scores[0] - scores[1]))
    print_table(["Our layers, s", "transformers'", "Largest difference"], [[*seconds, f"{worst:.0e}"]])


def latency(decoder: Decoder, data: LogitSet) -> None:
    waits, feeds, stable = [], [], []
    for logits in data.logits:
        session, began = decoder.session(), time.perf_counter()
        for step, start in enumerate(range(0, len(logits), CHUNK), 1):
            time.sleep(max(began + step * CHUNK_SECONDS - time.perf_counter(), 0))
            arrived = time.perf_counter()
            partial = session.feed(logits[start : start + CHUNK])
            feeds.append(time.perf_counter() - arrived)
        words = len(session.finish().words)
        waits.append(time.perf_counter() - arrived)
        stable.append((len(partial.stable_text.split()), words))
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
        for place in range(1, len(members)):
            earlier = members[max(place - 4, 0) : place]
            cases.append((members[place], " ".join(data.references[index].capitalize() + "." for index in earlier)))
    relevant = [text for _, text in cases]
    conditions: dict[str, list[str]] = {
        "none": [""] * len(cases),
        "unrelated": np.roll(relevant, len(cases) // 2).tolist(),
        "relevant": relevant,
    }
    references = [data.references[index] for index, _ in cases]

    words, errors = np.array([len(spoken_words(text)) for text in references]), {}
    for name, texts in conditions.items():
        results = (decoder.decode(data.logits[i], context=text) for (i, _), text in zip(cases, texts, strict=True))
        pairs = zip(references, results, strict=True)
        errors[name] = np.array([word_errors(spoken_words(text), result.text) for text, result in pairs])
    samples = np.random.default_rng(0).integers(len(cases), size=(2000, len(cases)))

    def row(name: str) -> list[object]:
        gains = 100 * (errors["none"] - errors[name])[samples].sum(axis=1) / words[samples].sum(axis=1)
        return [name, 100 * errors[name].sum() / words.sum(), *np.percentile(gains, [2.5, 97.5])]

    print_table([f"Context, {words.sum()} words", "WER %", "Points gained, from", "to (95%)"], map(row, conditions))


def main() -> None:
    jobs = {"curve": curve, "accuracy": accuracy, "speed": speed, "latency": latency, "context": context}
    parser = data_parser(__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--every", type=int, default=1, help="use every n-th utterance")
    parser.add_argument("--llm", default=DEFAULT_LLM)
    args = parser.parse_args()
    jobs[args.job](Decoder.load(llm=args.llm), every(load_logits(args.data, args.split, "hard"), args.every))


if __name__ == "__main__":
    main()
