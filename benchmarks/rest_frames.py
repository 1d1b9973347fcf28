"""Synthetic frames in which nothing is said should give a notice and no confident word. Speech should give neither."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from numpy.typing import NDArray

from common import data_parser, load_logits, load_strings, print_table
from confidence import logistic_weights
from phonebeam import DEFAULT_LLM, Decoder, Result, fake_logits
from phonebeam.ctc.scoring import fit
from robustness import BLANK, SILENCE, with_blank_bias, without_silences

Logits = NDArray[Any]
Generator = np.random.Generator

WIDTH = 41
FEATURES = 64
CONFIDENT = 0.6
SPEECH_WEIGHT = 1.5  # in fitting; to doubt speech is the worse mistake
ANSWERS = ("yes", "no", "I", "oh", "ok", "hi", "help", "stop", "pain", "water", "why", "ow", "thanks", "more", "itch")


def frame_count(rng: Generator, milliseconds: int) -> int:
    return int(rng.uniform(1000, 6000) / milliseconds)


def random_scale(rng: Generator) -> float:
    return float(10 ** rng.uniform(-1, 1.3))


def gaussian(rng: Generator, milliseconds: int) -> Logits:
    return rng.normal(0, random_scale(rng), (frame_count(rng, milliseconds), WIDTH))


def smooth_features(rng: Generator, milliseconds: int) -> Logits:
    times = milliseconds * np.arange(frame_count(rng, milliseconds))
    kernel = np.exp(-0.5 * ((times[:, None] - times) / rng.uniform(20, 200)) ** 2)
    smooth = kernel @ rng.normal(0, 1, (len(times), FEATURES))
    return np.asarray(smooth / smooth.std())


def linear_head(rng: Generator, milliseconds: int) -> Logits:
    return smooth_features(rng, milliseconds) @ rng.normal(0, random_scale(rng) / FEATURES**0.5, (FEATURES, WIDTH))


def untrained_gru(rng: Generator, milliseconds: int) -> Logits:
    torch.manual_seed(int(rng.integers(2**31)))
    with torch.no_grad():
        states, _ = torch.nn.GRU(FEATURES, 128, 2)(torch.tensor(smooth_features(rng, milliseconds)).float())
        return np.asarray(torch.nn.Linear(128, WIDTH)(states).double())


def only_knows_the_blank(rng: Generator, milliseconds: int) -> Logits:
    """As after a few steps of training."""
    logits = linear_head(rng, milliseconds)
    logits[:, BLANK] += rng.uniform(2, 5) * logits.std()
    return logits


def rest(rng: Generator, count: int) -> Logits:
    logits = rng.normal(0, rng.uniform(0.3, 1.5), (count, WIDTH))
    logits[:, BLANK] += rng.uniform(8, 14)
    return logits


def spikes(rng: Generator, milliseconds: int, counts: range, leads: tuple[float, float]) -> Logits:
    """Rest, in which random tokens lead the blank for a frame or two."""
    logits = rest(rng, frame_count(rng, milliseconds))
    for start in rng.integers(0, len(logits), rng.choice(counts)):
        frames = logits[start : start + rng.integers(1, 3)]
        token = rng.integers(1, WIDTH)
        frames[:, token] = frames[:, BLANK]
        frames[:, BLANK] -= rng.uniform(*leads)
    return logits


NOTHING_SAID: dict[str, Callable[[Generator, int], Logits]] = {
    "Gaussian noise": gaussian,
    "untrained linear head": linear_head,
    "untrained GRU": untrained_gru,
    "untrained, with a strong blank": only_knows_the_blank,
    "1 to 3 weak spikes": partial(spikes, counts=range(1, 4), leads=(-1, 2)),
    "4 to 10 weak spikes": partial(spikes, counts=range(4, 11), leads=(-1, 2)),
    "1 to 3 strong spikes": partial(spikes, counts=range(1, 4), leads=(4, 12)),
    "4 to 10 strong spikes": partial(spikes, counts=range(4, 11), leads=(4, 12)),
}


def nothing_said(split: str, count: int) -> Iterator[tuple[str, list[Logits]]]:
    """Half of each kind has 20 ms frames, and half 80 ms."""
    rng = np.random.default_rng(["dev", "test"].index(split))
    for name, make in NOTHING_SAID.items():
        yield name, [make(rng, (20, 80)[index % 2]) for index in range(count)]


def at_40_ms(logits: Logits) -> Logits:
    """Each token's highest score in two frames, and the blank's mean."""
    groups = logits[: len(logits) // 2 * 2].reshape(-1, 2, WIDTH)
    groups = groups - groups.max(axis=2, keepdims=True)
    pooled = groups.max(axis=1)
    pooled[:, BLANK] = groups[:, :, BLANK].mean(axis=1)
    return np.asarray(pooled)


def slowed(logits: Logits) -> Logits:
    """Repeat each blank frame six times, as for a slow speaker."""
    return logits.repeat(np.where(logits.argmax(axis=1) == BLANK, 6, 1), axis=0)


def first_words(logits: Logits, count: int) -> Logits:
    """The first words, followed by a pause that is made of the utterance's surest blank frames."""
    best = logits.argmax(axis=1)
    ends = np.flatnonzero(np.diff(best == SILENCE, prepend=False))[1::2]
    ends = np.append(ends[ends > np.argmax(best > SILENCE)], len(logits))
    surest_blanks = np.argsort(logits[:, 1:].max(axis=1) - logits[:, BLANK])[:20]
    return np.vstack([logits[: ends[:count][-1]], logits[surest_blanks]])


def speech(decoder: Decoder, data: Path, split: str, count: int) -> Iterator[tuple[str, Sequence[Logits]]]:
    rng = np.random.default_rng(["dev", "test"].index(split))

    def synthetic(text: str, noise: float, pause: int) -> Logits:
        logits = fake_logits(text, decoder, noise, int(rng.integers(1000)))
        return np.vstack([rest(rng, pause), logits, rest(rng, pause)])

    answers = [synthetic(text, noise, pause) for text in ANSWERS for noise in (0, 1, 1.5) for pause in (0, 100)]
    yield "synthetic short answers", answers
    yield "short answers, slowed", list(map(slowed, answers))
    yield "short answers, with the silence last", [logits[:, [BLANK, *range(2, WIDTH), SILENCE]] for logits in answers]
    longer = [logits for logits in answers if len(set(logits.argmax(axis=1)) - {BLANK, SILENCE}) > 1]
    yield "those of two sounds or more, without silences", list(map(without_silences, longer))
    weak = partial(spikes, rng, 20, range(1, 3), (-1, 1))
    yield "short answers, between weak spikes", [np.vstack([weak(), logits, weak()]) for logits in answers]
    rare = [decoder.model.lexicon.words[word] for word in rng.integers(len(decoder.model.lexicon), size=count)]
    yield "synthetic rare words", [synthetic(word, 1, 50) for word in rare]
    sentences = load_logits(data, split, "hard").references[:count]
    yield "synthetic sentences, noise 3", [synthetic(text, 3, 0) for text in sentences]
    for level in ("hard", "medium"):
        utterances = load_logits(data, split, level).logits[:count]
        yield level, utterances
        yield f"{level}, without silences", list(map(without_silences, utterances))
        yield f"{level}, slowed, without silences", [slowed(without_silences(logits)) for logits in utterances]
        yield f"{level}, blank +3", [with_blank_bias(logits, 3) for logits in utterances]
        yield f"{level}, at 40 ms", list(map(at_40_ms, utterances))
        yield f"{level}, noise 1.5 added", [logits + rng.normal(0, 1.5, logits.shape) for logits in utterances]
        yield f"{level}, first word", [first_words(logits, 1) for logits in utterances]
        yield f"{level}, first 2 words", [first_words(logits, 2) for logits in utterances]
        three_words = [first_words(logits, 3) for logits in utterances]
        yield f"{level}, first 3 words, without silences", list(map(without_silences, three_words))
    yield "the t15 trial", [np.load(data / "brain_to_text" / "t15-one-trial.npy")]


def features_of(decoder: Decoder, inputs: Sequence[Logits]) -> list[fit.SpeechFeatures]:
    """The columns are stated, so that only the final search is judged."""
    with mock.patch.object(fit, "speech_features", wraps=fit.speech_features) as spy:
        decoder.decode_batch(inputs, columns="model", workers=1)
    return [fit.speech_features(*call.args) for call in spy.call_args_list]


def fit_weights(decoder: Decoder, data: Path) -> None:
    """On dev, without the brain-to-text data."""
    spoken = []
    for name, inputs in speech(decoder, data, "dev", 120):
        if "t15" not in name and "silence last" not in name:
            spoken += features_of(decoder, inputs)
    unspoken = {name: features_of(decoder, inputs) for name, inputs in nothing_said("dev", 400)}
    for column, model in enumerate(fit.SpeechFeatures._fields):
        negatives = []
        for name, features in unspoken.items():
            # The model of rest is fitted against the spikes, and the others against the remaining kinds.
            if ("spikes" in name) == ("rest" in model):
                negatives += features
        speech_rows = [row[column] for row in spoken if row[column]]
        other_rows = [row[column] for row in negatives if row[column]]
        rows = np.array(speech_rows + other_rows)
        is_speech = np.arange(len(rows)) < len(speech_rows)
        print(model, logistic_weights(rows, is_speech, np.where(is_speech, SPEECH_WEIGHT, 1)))


def streamed(decoder: Decoder, logits: Logits) -> Result:
    with decoder.session() as session:
        for start in range(0, len(logits), 10):
            session.feed(logits[start : start + 10])
        return session.finish()


def failures(results: Sequence[Result]) -> list[int]:
    """Count the results with a confident word, with words and no notice, and with a notice that the columns fit."""
    notices = [" ".join(result.notices) for result in results]
    return [
        sum(any(word.confidence > CONFIDENT for word in result.words) for result in results),
        sum(bool(result.text) and not result.notices for result in results),
        sum("columns fit" in text or "orders fit (" in text for text in notices),
    ]


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--count", type=int, default=200, help="inputs of each kind")
    parser.add_argument("--llm", action="store_true", help="decode with the default LLM")
    parser.add_argument("--fit", action="store_true", help="print the weights of the speech models, fitted on dev")
    args = parser.parse_args()
    decoder = Decoder.load(llm=DEFAULT_LLM if args.llm else None)
    if args.fit:
        fit_weights(decoder, args.data)
        return

    def unspoken_row(name: str, inputs: Sequence[Logits]) -> list[object]:
        offline = failures([decoder.decode(logits) for logits in inputs])
        return [name, len(inputs), *offline, *failures([streamed(decoder, logits) for logits in inputs])]

    def spoken_row(name: str, results: Sequence[Result]) -> list[object]:
        notices = [" ".join(result.notices) for result in results if result.text]
        taken_for_rest = sum("rest or noise" in text for text in notices)
        order_in_doubt = sum("is a guess" in text for text in notices)
        return [name, len(notices), taken_for_rest, order_in_doubt]

    def spoken_rows() -> Iterator[list[object]]:
        for name, inputs in speech(decoder, args.data, args.split, args.count):
            yield spoken_row(name, [decoder.decode(logits) for logits in inputs])
        for name in ("t15", "t12"):
            strings = load_strings(args.data, name, args.split)[: args.count]
            outcomes = decoder.decode_utterances(strings).outcomes
            yield spoken_row(f"{name} strings", [outcome.required() for outcome in outcomes])

    faults = [f"A word above {CONFIDENT}", "Words without a notice", 'The columns "fit"']
    header = ["Synthetic frames", "Inputs", *faults, *(f"{fault}, streamed" for fault in faults)]
    print_table(header, (unspoken_row(*kind) for kind in nothing_said(args.split, args.count)))
    print_table(["Speech", "Inputs with words", "Taken for rest or noise", "Column order in doubt"], spoken_rows())


if __name__ == "__main__":
    main()
