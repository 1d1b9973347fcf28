"""What LLM rescoring gains, and what it costs."""

import itertools
import time
from collections.abc import Iterator, Sequence
from statistics import median

import numpy as np
import torch
from transformers import AutoModelForCausalLM

from common import LogitSet, data_parser, load_logits, print_table
from phonebeam import DEFAULT_LLM, Decoder, Result
from phonebeam.core.normalising import spoken_words
from phonebeam.training.error_rates import word_error_rate, word_errors

CHUNK = 5
CHUNK_SECONDS = 0.1


def every(data: LogitSet, step: int) -> LogitSet:
    return LogitSet(data.ids[::step], data.logits[::step], data.references[::step])


def tune(decoder: Decoder, data: LogitSet) -> None:
    """Sweep the weights over LLM scores that are computed once."""
    scoring = decoder.with_options(llm_alpha=0)
    lists = [
        np.array(
            [
                (
                    *entry.rescoring[1:4],
                    entry.parts.ngram / decoder.options.lm_weight,
                    word_errors(spoken_words(reference), entry.text),
                )
                for entry in scoring.decode(logits).nbest
                if entry.rescoring
            ]
        ).T
        for logits, reference in zip(data.logits, data.references, strict=True)
    ]
    words = sum(len(reference.split()) for reference in data.references)

    def error(alpha: float, penalty: float, discount: float) -> float:
        taken = min(alpha * discount, decoder.options.lm_weight)
        errors = (
            e[np.argmax(search + alpha * (llm - penalty * n) - taken * ngram)] for search, llm, n, ngram, e in lists
        )
        return float(100 * sum(errors) / words)

    grid = itertools.product([0.5, 1, 1.5, 2, 2.5, 3], [0, -1, -1.5, -2, -3], [0, 0.5, 1, 1.25, 1.5, 2])
    rows = sorted((error(*weights), *weights) for weights in grid)
    undiscounted = next(row for row in rows if row[3] == 0)
    print_table(["WER %", "llm_alpha", "llm_length_penalty", "llm_ngram_discount"], [*rows[:10], undiscounted])


def speed(decoder: Decoder, data: LogitSet) -> None:
    """The baseline runs the 100 sentences through transformers' unchanged model, in padded batches of 32."""
    assert decoder.llm
    llm, plain_model = decoder.llm, AutoModelForCausalLM.from_pretrained(DEFAULT_LLM, dtype=torch.float32)
    prompt, _ = llm.prompt("", [], 1)

    @torch.inference_mode()
    def padded_batches(sentences: Sequence[str]) -> list[float]:
        scores: list[float] = []
        encoded = [torch.tensor(prompt + tokens) for tokens in llm.encode(sentences)]
        for start in range(0, len(encoded), 32):
            ids = torch.nn.utils.rnn.pad_sequence(encoded[start : start + 32], batch_first=True, padding_value=-1)
            steps = (
                plain_model(ids[:, :-1].clamp(min=0)).logits.log_softmax(-1).gather(2, ids[:, 1:, None].clamp(min=0))
            )
            scores += (steps[..., 0] * (ids[:, 1:] >= 0)).sum(1).tolist()
        return scores

    modes = {"exact (llm_threshold inf)": decoder.with_options(llm_threshold=np.inf), "default": decoder}
    seconds = dict.fromkeys(["padded batch", *modes], 0.0)
    results: dict[str, list[Result]] = {name: [] for name in modes}
    worst = 0.0
    for logits in data.logits:
        for name, mode in modes.items():
            began = time.perf_counter()
            results[name].append(mode.decode(logits))  # the search is in our time, too
            seconds[name] += time.perf_counter() - began
        scored = [entry.rescoring for entry in next(iter(results.values()))[-1].nbest if entry.rescoring]
        began = time.perf_counter()
        expected = padded_batches([entry.display for entry in scored])
        seconds["padded batch"] += time.perf_counter() - began
        worst = max(worst, *(abs(entry.llm_score - score) for entry, score in zip(scored, expected, strict=True)))
    rates = [word_error_rate(data.references, (result.text for result in done)) for done in results.values()]
    rows = (
        [name, spent / len(data.logits), seconds["padded batch"] / spent, rate]
        for (name, spent), rate in zip(seconds.items(), [rates[0], *rates], strict=True)
    )
    print_table([f"{len(data.logits)} utterances", "Seconds each", "Times as fast", "WER %"], rows)
    print(f"\nLargest difference between exact and padded scores: {worst:.1e}")


def latency(decoder: Decoder, data: LogitSet) -> None:
    waits, feeds, offline = [], [], []
    for logits in data.logits:
        session, began = decoder.session(), time.perf_counter()
        for step, start in enumerate(range(0, len(logits), CHUNK), 1):
            time.sleep(max(began + step * CHUNK_SECONDS - time.perf_counter(), 0))
            arrived = time.perf_counter()
            session.feed(logits[start : start + CHUNK])
            feeds.append(time.perf_counter() - arrived)
        session.finish()
        waits.append(time.perf_counter() - arrived)
        began = time.perf_counter()
        decoder.decode(logits)
        offline.append(time.perf_counter() - began)
    rows = [("Wait after the last frame", waits), ("The same without live rescoring", offline), ("One feed", feeds)]
    header = [f"{len(waits)} utterances", "Median ms", "90th percentile"]
    print_table(header, ([name, 1000 * median(times), 1000 * np.percentile(times, 90)] for name, times in rows))


def context(decoder: Decoder, data: LogitSet) -> None:
    """Relevant context is the set's nearest earlier sentences of the same chapter; unrelated is another book's."""
    order = sorted(range(len(data.ids)), key=data.ids.__getitem__)
    cases = []
    for _, chapter in itertools.groupby(order, lambda index: data.ids[index].rpartition("-")[0]):
        members = list(chapter)
        for place in range(2, len(members), 2):
            earlier = members[max(place - 4, 0) : place]
            cases.append((members[place], " ".join(data.references[index].capitalize() + "." for index in earlier)))
    relevant = [text for _, text in cases]
    conditions: dict[str, list[str]] = {
        "none": [""] * len(cases),
        "unrelated": np.roll(relevant, len(cases) // 2).tolist(),
        "relevant": relevant,
    }
    references = [data.references[index] for index, _ in cases]

    def rows() -> Iterator[list[object]]:
        for name, texts in conditions.items():
            decoded = (
                decoder.decode(data.logits[i], context=text).text for (i, _), text in zip(cases, texts, strict=True)
            )
            yield [name, word_error_rate(references, decoded)]

    print_table([f"Context, {len(cases)} utterances, {sum(len(r.split()) for r in references)} words", "WER %"], rows())


def main() -> None:
    jobs = {"tune": tune, "speed": speed, "latency": latency, "context": context}
    parser = data_parser(__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--every", type=int, default=1, help="use every n-th utterance")
    args = parser.parse_args()
    split = "dev" if args.job == "tune" else args.split
    jobs[args.job](Decoder.load(llm=DEFAULT_LLM), every(load_logits(args.data, split, "hard"), args.every))


if __name__ == "__main__":
    main()
