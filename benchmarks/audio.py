"""From sound to words with the bundled phoneme models: accuracy, cost, delay, and what the gate lets through."""

import argparse
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from statistics import median
from typing import NamedTuple
from unittest import mock

import numpy as np
import psutil
import soxr
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from audio_runs import (
    CHUNK,
    WHISPER,
    in_chunks,
    load_whisper,
    parakeet_text,
    share_encoder,
    transcribe_live,
    transcribe_whole,
    transcript_of,
    with_pause,
)
from common import data_parser, hotword_lists, one_by_one, print_table, take_turns
from confidence import BINS, area_under_roc, logistic_weights
from phonebeam import ACOUSTIC_MODELS, Transcript, load_llm
from phonebeam.audio import Transcriber
from phonebeam.audio.phoneme_model import AccurateModel
from phonebeam.audio.pooling import confidence as pooled_confidence
from phonebeam.neural.speech.samples import SAMPLE_RATE, Wave
from phonebeam.text.english_numbers import spelled_out
from phonebeam.text.normalising import spoken_words
from phonebeam.text.word_classes import MONTHS
from phonebeam.training.error_rates import listed_error_rates, word_error_rate
from phonebeam.transducer import TransducerDecoder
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


def phonemes_only(transcriber: Transcriber) -> Transcriber:
    return Transcriber(transcriber.decoder, transcriber.acoustic, phonemes_only=True)


@cache
def parakeet() -> TransducerDecoder:
    """As `phonebeam transducer` loads it: in float32, and with all its tokens."""
    return TransducerDecoder.load(ACOUSTIC_MODELS["accurate"].encoder, device="cpu")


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
    """Whole utterances. The accurate model's systems share one pass of the encoder, which the first one's time has."""
    systems: dict[str, Callable[[Wave], Transcript | str]] = {}
    llm = load_llm("default") if args.llm else None
    for model in args.models:
        transcriber = transcriber_for(model)
        systems[model] = partial(transcript_of, transcriber)
        if llm:
            with_llm = Transcriber(transcriber.decoder.with_llm(llm), transcriber.acoustic)
            systems[f"{model}, LLM"] = partial(transcript_of, with_llm)
        if isinstance(transcriber.acoustic, AccurateModel):
            share_encoder(transcriber.acoustic)
            systems[f"{model}, phonemes only"] = partial(transcript_of, phonemes_only(transcriber))
            greedy = parakeet().with_options(search="greedy")
            systems["Parakeet, greedy"] = partial(parakeet_text, greedy, transcriber.acoustic)
    if args.whisper:
        systems[WHISPER] = load_whisper()

    def rows() -> Iterator[list[object]]:
        for speech in speech_sets(args):
            runs = take_turns(list(map(one_by_one, systems.values())), speech.waves)
            for name, run in zip(systems, runs, strict=True):
                texts = [str(getattr(output, "text", output)) for output in run.outputs]
                displays = [str(getattr(output, "display", output)) for output in run.outputs]
                rates = [word_error_rate(speech.references, texts), written_error_rate(speech.references, displays)]
                yield [speech.name, name, *rates, *calibration(run.outputs, speech), run.seconds / speech.seconds]

    header = ["WER %", "With capitals and punctuation", "Area under ROC", "Calibration error", "Real-time factor"]
    print_table(["Set", "System", *header], rows())


def written_error_rate(references: Sequence[str], displays: Sequence[str]) -> float:
    """Each punctuation mark counts as a word, and a word in the wrong case as an error. Digits count as words."""

    def tokens(text: str) -> list[str]:
        words = re.findall(r"\w+(?:'\w+)*|[.,;:?!]", spelled_out(text.replace("\u2019", "'")))
        return [word.lower() if word.lower() in MONTHS else word for word in words]  # a date is read in lower case

    expected = list(map(tokens, references))
    return 100 * sum(map(Levenshtein.distance, expected, map(tokens, displays))) / sum(map(len, expected))


def word_outcomes(transcripts: Sequence[Transcript], speech: Speech) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Every decoded word's confidence, and whether it is right."""
    confidence = [word.confidence for item in transcripts for sentence in item.sentences for word in sentence.words]
    right = []
    for transcript, reference in zip(transcripts, speech.references, strict=True):
        words = transcript.text.lower().split()
        wrong = {edit.src_pos for edit in Levenshtein.editops(words, spoken_words(reference)) if edit.tag != "insert"}
        right += [index not in wrong for index in range(len(words))]
    return np.array(confidence), np.array(right)


def calibration(outputs: Sequence[Transcript | str], speech: Speech) -> list[str]:
    transcripts = [output for output in outputs if isinstance(output, Transcript)]
    if not transcripts:
        return ["", ""]
    confidence, right = word_outcomes(transcripts, speech)
    gaps = np.bincount(np.digitize(confidence, BINS), confidence - right)
    return [f"{area_under_roc(confidence, right):.3f}", f"{np.abs(gaps).sum() / len(right):.3f}"]


def confidence(args: argparse.Namespace) -> None:
    """Print the weights of the pooled sentences' confidence model. Fit them with --split dev."""
    rows = []
    labels = []
    for speech in speech_sets(args):
        for wave, reference in zip(speech.waves, speech.references, strict=True):
            with mock.patch.object(pooled_confidence, "features", wraps=pooled_confidence.features) as spy:
                transcript = transcript_of(transcriber_for("accurate"), wave)
            if spy.call_count == len(transcript.sentences):  # else some were left to the phonemes
                rows += [row for call in spy.call_args_list for row in pooled_confidence.features(*call.args)]
                labels += word_outcomes([transcript], speech._replace(references=[reference]))[1].tolist()
    print(logistic_weights(np.array(rows), np.array(labels), np.ones(len(rows))))


def hotwords(args: argparse.Namespace) -> None:
    """LibriSpeech, with each utterance's rare words among 100 distractors."""
    transcriber = transcriber_for("accurate")
    model = transcriber.acoustic
    assert isinstance(model, AccurateModel)
    share_encoder(model)
    greedy = parakeet().with_options(search="greedy")
    alone = phonemes_only(transcriber)
    systems: dict[str, Callable[[Wave, Sequence[str]], str]] = {
        "accurate": lambda wave, words: transcript_of(transcriber, wave, words).text,
        "accurate, phonemes only": lambda wave, words: transcript_of(alone, wave, words).text,
        "Parakeet, greedy, no hotwords": lambda wave, _: parakeet_text(greedy, model, wave),
        "Parakeet, ALSD++ with boosting": partial(parakeet_text, parakeet(), model),
    }
    recordings = audiobooks(args.data, args.split)[:: args.every]
    by_id = hotword_lists(args.data, args.split)
    lists = [by_id[recording.path.stem] for recording in recordings]
    references = [recording.text for recording in recordings]
    texts: dict[str, list[str]] = {name: [] for name in systems}
    for recording, words in zip(recordings, lists, strict=True):
        wave = recording.read()
        for name, transcribe in systems.items():
            texts[name].append(transcribe(wave, words))
    rows = ([name, *listed_error_rates(references, texts[name], lists)] for name in systems)
    print_table(["System", "Listed words, WER %", "Other words"], rows)


def live(args: argparse.Namespace) -> None:
    """A pause follows each utterance. The real-time factor counts the pause's compute time, but not its length."""

    def rows() -> Iterator[list[object]]:
        for speech, model in itertools.product(speech_sets(args), args.models):
            transcriber = transcriber_for(model)
            if args.phonemes_only:
                transcriber = phonemes_only(transcriber)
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
    jobs = {job.__name__: job for job in (accuracy, hotwords, confidence, live, sounds, quiet, long)}
    parser = data_parser(__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--models", nargs="*", choices=ACOUSTIC_MODELS, default=list(ACOUSTIC_MODELS))
    parser.add_argument("--sets", nargs="+", choices=SETS, default=["everyday", "audiobooks"])
    parser.add_argument("--every", type=int, default=1, help="use every n-th utterance")
    parser.add_argument("--llm", action="store_true", help="for accuracy: add rows with the LLM")
    parser.add_argument("--whisper", action="store_true", help=f"for accuracy: add {WHISPER}")
    parser.add_argument("--phonemes-only", action="store_true", help="for live")
    parser.add_argument("--minutes", type=int, default=30, help="for long")
    args = parser.parse_args()
    jobs[args.job](args)


if __name__ == "__main__":
    main()
