"""Transcribe recordings whole, live on a simulated clock, or with Whisper."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from rapidfuzz.distance import Levenshtein
from transformers import AutoProcessor, WhisperForConditionalGeneration, logging

from phonebeam import Transcript
from phonebeam.audio import Transcriber
from phonebeam.audio.phoneme_model import AccurateModel
from phonebeam.neural.cpu_speed import speed_up_on_cpu
from phonebeam.neural.speech.samples import SAMPLE_RATE, Resampler, Wave
from phonebeam.transducer import TransducerDecoder

CHUNK = 1600  # 100 ms
WHISPER = "openai/whisper-base"

_CACHED_BURSTS = 8


class LiveRun(NamedTuple):
    transcript: Transcript
    seconds: float  # of compute time
    delays: list[float]  # from each word's end until it appeared
    waits: list[float]  # from the end of each pause until the sentence before it was final


def share_encoder(model: AccurateModel) -> None:
    """From now on, the systems that read one recording in turn share one pass of the encoder."""
    encode = model._conformer.states
    cached = lru_cache(_CACHED_BURSTS)(lambda samples: encode(np.frombuffer(samples, np.float32).copy()))
    model._conformer.states = lambda wave: cached(wave.tobytes())  # type: ignore[method-assign]


def transcript_of(transcriber: Transcriber, wave: Wave, hotwords: Sequence[str] = ()) -> Transcript:
    stream = transcriber.stream(SAMPLE_RATE, hotwords=hotwords, live=False)
    stream.feed(wave)
    stream.finish()
    return stream.transcript


def transcribe_whole(transcriber: Transcriber, wave: Wave) -> str:
    return transcript_of(transcriber, wave).text


def parakeet_text(decoder: TransducerDecoder, model: AccurateModel, wave: Wave, hotwords: Sequence[str] = ()) -> str:
    """What Parakeet's own decoder writes for the encoder's states of all the speech in a recording."""
    stream = model.final_stream()
    frames = stream.push(Resampler(SAMPLE_RATE, SAMPLE_RATE).push(wave, last=True), last=True)
    return decoder.decode(stream.take(0, len(frames)), hotwords=hotwords).text


def in_chunks(wave: Wave) -> list[Wave]:
    return [wave[start : start + CHUNK] for start in range(0, len(wave), CHUNK)]


def transcribe_live(
    transcriber: Transcriber, chunks: Sequence[Wave], each_chunk: Callable[[int], None] | None = None
) -> LiveRun:
    """Chunks arrive on a simulated real-time clock, and wait while earlier ones are still being worked on.

    A word appears when a partial result first has it as a completed word, aligned with its final position.
    """
    stream = transcriber.stream(SAMPLE_RATE)
    clock = 0.0
    compute_seconds = 0.0
    delays: list[float] = []
    waits: list[float] = []
    partials: list[tuple[float, list[str]]] = []  # the time and the words of each change in the open sentence
    for index in range(len(chunks) + 1):
        has_chunk = index < len(chunks)
        began = time.perf_counter()
        update = stream.feed(chunks[index]) if has_chunk else stream.finish()
        elapsed = time.perf_counter() - began
        compute_seconds += elapsed
        arrival = min(index + 1, len(chunks)) * CHUNK / SAMPLE_RATE
        clock = max(clock, arrival) + elapsed
        for sentence in update.sentences:
            appeared = [clock] * len(sentence.words)
            for moment, words in reversed(partials):
                for position in _matching_positions(sentence.text.split(), words):
                    if moment > sentence.words[position].start:
                        appeared[position] = moment
            delays += [moment - word.end for moment, word in zip(appeared, sentence.words, strict=True)]
            if has_chunk:
                waits.append(clock - sentence.end - transcriber.pause_seconds)
            partials = []
        if not partials or partials[-1][1] != update.partial.text.split():
            partials.append((clock, update.partial.text.split()))
        if each_chunk:
            each_chunk(index)
    return LiveRun(stream.transcript, compute_seconds, delays, waits)


def _matching_positions(final: list[str], partial: list[str]) -> Iterator[int]:
    for block in Levenshtein.editops(final, partial).as_matching_blocks():
        yield from range(block.a, block.a + block.size)


def with_pause(wave: Wave, seconds: float) -> Wave:
    """Append faint noise."""
    pause = np.random.default_rng(0).normal(0, 0.003 * wave.std(), int(seconds * SAMPLE_RATE))
    return np.concatenate([wave, pause], dtype=np.float32)


def load_whisper() -> Callable[[Wave], str]:
    """Greedy, and told that the speech is English. Its length is limited, or one runaway would swamp its WER."""
    processor: Any = AutoProcessor.from_pretrained(WHISPER)  # type: ignore[no-untyped-call]
    model: Any = WhisperForConditionalGeneration.from_pretrained(WHISPER, dtype=torch.float32)
    speed_up_on_cpu(model.model)
    logging.set_verbosity_error()  # type: ignore[no-untyped-call]

    @torch.inference_mode()
    def transcribe(wave: Wave) -> str:
        features = processor(wave, sampling_rate=SAMPLE_RATE, return_tensors="pt", return_attention_mask=True)
        max_tokens = 10 + 6 * len(wave) // SAMPLE_RATE
        tokens = model.generate(**features, language="en", task="transcribe", max_new_tokens=max_tokens)
        return str(processor.decode(tokens[0], skip_special_tokens=True))

    return transcribe
