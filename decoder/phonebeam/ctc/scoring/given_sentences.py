"""The exact scores of given sentences, against the frames of one model or of several."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.core.errors import LogitsError, ModelError
from phonebeam.core.hotword_entry import HotwordEntry
from phonebeam.core.result import ScoredSentence, Word
from phonebeam.ctc.engines.aligner import timed_words
from phonebeam.ctc.inputs.emissions import Emissions, EmissionStream
from phonebeam.ctc.kernel.forced import Sentences, sentence_scores
from phonebeam.ctc.scoring.merging import ensemble_of, search_each
from phonebeam.ctc.scoring.sentence_reader import ModelOutput, SentenceReader
from phonebeam.llm.rescoring import Prompt, Rescorer

MAX_CELLS = 1_000_000_000  # frames times a sentence's tokens


class ConvertedOutput(NamedTuple):
    output: ModelOutput
    frames: Emissions
    stream: EmissionStream


def scored_sentences(
    outputs: Sequence[ModelOutput], texts: Sequence[str], reader: SentenceReader, hotwords: Sequence[HotwordEntry]
) -> list[ScoredSentence]:
    """A sentence that has more sounds than the frames can hold scores minus infinity."""
    readings = reader.read_all(texts)
    sentences = outputs[0].engine.aligner.pack([reading.pronunciations for reading in readings])
    converted = converted_outputs(outputs, hotwords)
    _check_size(sentences, max(len(frames.times) for _, frames, _ in converted))
    acoustic: NDArray[np.float64] = np.zeros(len(texts))
    for output, frames, stream in converted:
        scores = sentence_scores(sentences, frames, output.engine.options.log_add, math.inf)
        acoustic += output.weight * (scores + stream.offset)
    scored = []
    for index, reading in enumerate(readings):
        parts = reading.parts._replace(acoustic=float(acoustic[index]))
        timed = zip(reading.words, timed_words(sentences, index, converted[0][1]), strict=False)
        words = tuple(
            Word(text, start, end, math.exp(-max(misfit, 0) / len(text)), guessed)
            for (text, guessed), (start, end, misfit) in timed
        )
        scored.append(ScoredSentence(" ".join(text for text, _ in reading.words), sum(parts), parts, words=words))
    return scored


def converted_outputs(outputs: Sequence[ModelOutput], hotwords: Sequence[HotwordEntry]) -> list[ConvertedOutput]:
    """Of several models, those that a merge would use, with the weights and frames that it would give them."""
    if len(outputs) == 1:
        return [ConvertedOutput(outputs[0], *outputs[0].converted())]
    ensemble = ensemble_of(search_each(outputs, hotwords), hotwords)
    return [ConvertedOutput(member.output, member.frames, member.stream) for member in ensemble.members.values()]


def _check_size(sentences: Sentences, frames: int) -> None:
    arcs = np.concatenate([[0], np.cumsum(np.diff(sentences.first_arcs)[sentences.words])])
    if frames * int(np.diff(arcs[sentences.starts]).max(initial=0)) > MAX_CELLS:
        raise LogitsError(f"To be scored, frames times a sentence's sounds may not exceed {MAX_CELLS:,}. Split it.")


def with_llm_scores(sentences: list[ScoredSentence], rescorer: Rescorer, prompt: Prompt) -> list[ScoredSentence]:
    """The sentences in the same order, with the LLM's part added to each that the frames can hold."""
    distinct = {sentence.text: sentence for sentence in sentences if sentence.text and sentence.score > -math.inf}
    if not distinct:
        return sentences
    candidates = sorted(distinct.values(), key=lambda sentence: -sentence.score)
    ranked = rescorer.rank(candidates, candidates, prompt)
    if not ranked.hypotheses[0].rescoring:
        raise ModelError(ranked.notices[0])
    by_text = {hypothesis.text: hypothesis for hypothesis in ranked.hypotheses}
    return [ScoredSentence(*by_text.get(sentence.text, sentence), words=sentence.words) for sentence in sentences]
