"""From sound to words with the bundled phoneme models: accuracy, cost, delay, and what the gate lets through."""

import argparse
import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from statistics import median
from typing import NamedTuple

import numpy as np
import psutil
import soxr
from huggingface_hub import hf_hub_download

from audio_runs import (
    CHUNK,
    WHISPER,
    CachedAcousticModel,
    in_chunks,
    load_whisper,
    transcribe_live,
    transcribe_whole,
    with_pause,
)
from common import data_parser, print_table
from phonebeam import ACOUSTIC_MODELS, load_llm
from phonebeam.audio import Transcriber
from phonebeam.neural.speech.samples import SAMPLE_RATE, Wave
from phonebeam.training.error_rates import word_error_rate
from phonebeam_assets.building.recordings import audiobooks, everyday_speech, household_sounds, single_words
from phonebeam_assets.building.scenes import speech_span

SETS = {"everyday": everyday_speech, "audiobooks": audiobooks, "words": single_words}
QUIET_DBFS = -50
WORDS = ("yes", "no", "help", "stop", "water", "pain", "nurse", "up", "hot", "please")
VOICES = (
    "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    "en/en_US/john/medium/en_US-john-medium.onnx",
    "en/en_GB/cori/high/en_GB-cori-high.onnx",
)


class Speech(NamedTuple):
    name: str
    waves: list[Wave]
    references: list[str]

    @property
    def seconds(self) -> float:
        return sum(map(len, self.waves)) / SAMPLE_RATE


@cache
def transcriber_for(model: str) -> Transcriber:
    return Transcriber.load(acoustic_model=model)


def speech_sets(args: argparse.Namespace) -> Iterator[Speech]:
    for name in args.sets:
        recordings = SETS[name](args.data, args.split)[:: args.every]
        waves = [recording.read() for recording in recordings]
        if name == "words":
            waves = with_noise_around(waves)
        yield Speech(name, waves, [recording.text for recording in recordings])


def with_noise_around(words: Iterable[Wave]) -> list[Wave]:
    """Add a second of faint noise on each side, as a microphone does. That makes single words harder."""
    rng = np.random.default_rng(0)
    padded = [np.pad(wave, SAMPLE_RATE) for wave in words]
    return [wave + rng.normal(0, 0.02 * wave.std(), len(wave)).astype(np.float32) for wave in padded]


def at_level(wave: Wave, dbfs: float) -> Wave:
    """Scale the wave to this level, and round it to 16 bits."""
    return np.asarray(np.round(wave * 10 ** (dbfs / 20) / wave.std() * 32768) / 32768, np.float32)


def synthetic_words(voice_file: str) -> Iterator[Wave]:
    from piper import PiperVoice

    files = [hf_hub_download("rhasspy/piper-voices", name) for name in (voice_file, f"{voice_file}.json")]
    voice = PiperVoice.load(*files)
    for word in WORDS:
        [chunk] = voice.synthesize(f"{word.capitalize()}.")
        yield soxr.resample(chunk.audio_float_array, chunk.sample_rate, SAMPLE_RATE)


def accuracy(args: argparse.Namespace) -> None:
    """Whole utterances. A row with the LLM uses the frames of the row above, so its time is the search's alone."""
    systems: dict[str, Callable[[Wave], str]] = {}
    llm = load_llm("default") if args.llm else None
    for model in args.models:
        decoder = transcriber_for(model).decoder
        acoustic = CachedAcousticModel(transcriber_for(model))
        systems[model] = partial(transcribe_whole, Transcriber(decoder, acoustic))
        if llm:
            systems[f"{model}, LLM"] = partial(transcribe_whole, Transcriber(decoder.with_llm(llm), acoustic))
    if args.whisper:
        systems[WHISPER] = load_whisper()

    def rows() -> Iterator[list[object]]:
        for speech, (name, transcribe) in itertools.product(speech_sets(args), systems.items()):
            began = time.perf_counter()
            wer = word_error_rate(speech.references, list(map(transcribe, speech.waves)))
            yield [speech.name, name, wer, (time.perf_counter() - began) / speech.seconds]

    print_table(["Set", "System", "WER %", "Real-time factor"], rows())


def live(args: argparse.Namespace) -> None:
    """A pause follows each utterance. The real-time factor counts the pause's compute time, but not its length."""

    def rows() -> Iterator[list[object]]:
        for speech, model in itertools.product(speech_sets(args), args.models):
            transcriber = transcriber_for(model)
            waves = [with_pause(wave, 2) for wave in speech.waves]
            whole_wer = word_error_rate(speech.references, [transcribe_whole(transcriber, wave) for wave in waves])
            runs = [transcribe_live(transcriber, in_chunks(wave)) for wave in waves]
            streamed_wer = word_error_rate(speech.references, [run.transcript.text for run in runs])
            delays = [delay for run in runs for delay in run.delays]
            waits = [wait for run in runs for wait in run.waits]
            real_time_factor = sum(run.seconds for run in runs) / speech.seconds
            latencies = [median(delays), np.percentile(delays, 90), median(waits)]
            yield [speech.name, model, whole_wer, streamed_wer, real_time_factor, *latencies]

    times = ["Real-time factor", "Median delay, s", "90th percentile", "Final text after the pause, s"]
    print_table(["Set", "Model", "WER %, whole", "Streamed", *times], rows())


def sounds(args: argparse.Namespace) -> None:
    waves = [recording.read() for recording in household_sounds(args.data, args.split)]
    print(f"The gate opens for {sum(len(speech_span(wave)) > 0 for wave in waves)} of {len(waves)} clips.")

    def row(model: str) -> list[object]:
        texts = [transcribe_whole(transcriber_for(model), wave) for wave in waves]
        live_texts = [transcribe_live(transcriber_for(model), in_chunks(wave)).transcript.text for wave in waves]
        return [model, sum(map(bool, texts)), sum(map(bool, live_texts)), sorted({*texts, *live_texts} - {""})]

    print_table(["Model", "Clips with words, whole", "Streamed", "Their texts"], map(row, args.models))


def quiet(args: argparse.Namespace) -> None:
    """Synthetic single words, which need the piper-tts package; and the sets turned down."""
    word_waves = with_noise_around(wave for voice in VOICES for wave in synthetic_words(voice))
    words = Speech("single words", word_waves, list(WORDS) * len(VOICES))
    cases = [(words, -30), (words, QUIET_DBFS)]
    cases += [(speech, QUIET_DBFS) for speech in speech_sets(args)]

    def rows() -> Iterator[list[object]]:
        for speech, level in cases:
            waves = [at_level(wave, level) for wave in speech.waves]
            lost = sum(not len(speech_span(wave)) for wave in waves)
            for model in args.models:
                texts = [transcribe_whole(transcriber_for(model), wave) for wave in waves]
                wer = word_error_rate(speech.references, texts)
                yield [speech.name, level, model, len(waves), lost, texts.count(""), wer]

    print_table(["Set", "dBFS", "Model", "Clips", "Lost to the gate", "With no words", "WER %"], rows())


def long(args: argparse.Namespace) -> None:
    """The utterances one after another, with half a second more between them."""
    speech = next(speech_sets(args))
    chunks: list[Wave] = []
    references = []
    for wave, reference in itertools.cycle(zip(speech.waves, speech.references, strict=True)):
        if len(chunks) >= 600 * args.minutes:
            break
        chunks += in_chunks(with_pause(wave, 0.6))[:-1]
        references.append(reference)

    def row(model: str) -> list[object]:
        memory: list[int] = []
        run = transcribe_live(
            transcriber_for(model), chunks, lambda _: memory.append(psutil.Process().memory_info().rss // 10**6)
        )
        wer = word_error_rate([" ".join(references)], [run.transcript.text])
        halves = [float(np.median(half)) for half in np.array_split(run.delays, 2)]
        real_time_factor = run.seconds / (len(chunks) * CHUNK / SAMPLE_RATE)
        return [model, wer, real_time_factor, *halves, memory[len(memory) // 2], memory[-1]]

    header = [
        "Model",
        "WER %",
        "Real-time factor",
        "Median delay, first half",
        "Second half",
        "MB halfway",
        "At the end",
    ]
    print_table(header, map(row, args.models))


def main() -> None:
    jobs = {job.__name__: job for job in (accuracy, live, sounds, quiet, long)}
    parser = data_parser(__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--models", nargs="*", choices=ACOUSTIC_MODELS, default=list(ACOUSTIC_MODELS))
    parser.add_argument("--sets", nargs="+", choices=SETS, default=["everyday", "audiobooks"])
    parser.add_argument("--every", type=int, default=1, help="use every n-th utterance")
    parser.add_argument("--llm", action="store_true", help="for accuracy: add rows with the LLM")
    parser.add_argument("--whisper", action="store_true", help=f"for accuracy: add {WHISPER}")
    parser.add_argument("--minutes", type=int, default=30, help="for long")
    args = parser.parse_args()
    jobs[args.job](args)


if __name__ == "__main__":
    main()
