"""The exact scores of given sentences, against the frames of one model or of several."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from phonebeam.core.errors import ModelError
from phonebeam.core.hotword_entry import HotwordEntry
from phonebeam.core.result import ScoredSentence, Word
from phonebeam.ctc.engines.aligner import best_path, words_on
from phonebeam.ctc.inputs.emissions import Emissions, EmissionStream
from phonebeam.ctc.kernel.forced import sentence_scores
from phonebeam.ctc.scoring.merging import ensemble_of, search_each
from phonebeam.ctc.scoring.sentence_reader import ModelOutput, Reading, SentenceReader
from phonebeam.llm.rescoring import Prompt, Rescorer


class ConvertedOutput(NamedTuple):
    output: ModelOutput
    frames: Emissions
    stream: EmissionStream


def scored_sentences(
    outputs: Sequence[ModelOutput], texts: Sequence[str], reader: SentenceReader, hotwords: Sequence[HotwordEntry]
) -> list[ScoredSentence]:
    """A sentence that has more sounds than the frames can hold scores minus infinity."""
    converted = converted_outputs(outputs, hotwords)
    return [_scored(reading, converted) for reading in reader.read_all(texts)]


def _scored(reading: Reading, converted: Sequence[ConvertedOutput]) -> ScoredSentence:
    sentence = converted[0].output.engine.aligner.pack([reading.pronunciations])
    acoustic = 0.0
    paths = []
    for output, frames, stream in converted:
        path, width = best_path(sentence, 0, frames)
        [score] = sentence_scores(sentence, frames, output.engine.options.log_add, width).tolist()
        acoustic += output.weight * (score + stream.offset)
        paths.append(path)
    timed = zip(reading.words, words_on(paths[0], converted[0].frames), strict=False)
    words = tuple(
        Word(text, start, end, math.exp(-max(misfit, 0) / len(text)), guessed)
        for (text, guessed), (start, end, misfit) in timed
    )
    parts = reading.parts._replace(acoustic=acoustic)
    return ScoredSentence(" ".join(text for text, _ in reading.words), sum(parts), parts, words=words)


def converted_outputs(outputs: Sequence[ModelOutput], hotwords: Sequence[HotwordEntry]) -> list[ConvertedOutput]:
    """Of several models, those that a merge would use, with the weights and frames that it would give them."""
    if len(outputs) == 1:
        return [ConvertedOutput(outputs[0], *outputs[0].converted())]
    ensemble = ensemble_of(search_each(outputs, hotwords))
    return [ConvertedOutput(member.output, member.frames, member.stream) for member in ensemble.members.values()]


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
