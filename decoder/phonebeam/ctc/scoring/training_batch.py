"""The sentences that a sequence loss weighs: each utterance's reference, and the search's rivals to it."""

from collections.abc import Sequence
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from phonebeam.core.concurrency import map_in_order
from phonebeam.core.errors import PronunciationError
from phonebeam.core.hotword_entry import HotwordEntry
from phonebeam.ctc.inputs.columns import Columns
from phonebeam.ctc.kernel.forced import Sentences
from phonebeam.ctc.scoring.merging import search_output
from phonebeam.ctc.scoring.sentence_reader import ModelOutput, Reading, SentenceReader


class Candidates(NamedTuple):
    """One utterance's sentences. The reference is the first."""

    sentences: Sentences
    language_scores: list[float]  # all but the acoustic part
    errors: list[int]
    reference_words: int


class TrainingBatch(NamedTuple):
    """Checked frames in the model's column order, with what is needed to search them and to read references."""

    outputs: list[ModelOutput]
    order: Columns
    reader: SentenceReader
    hotwords: tuple[HotwordEntry, ...]
    threads: int

    def candidates(self, references: Sequence[str], n_best: int) -> list[Candidates]:
        for index, text in enumerate(references):  # only to name the item of an error
            try:
                self.reader.words_of(text)
            except PronunciationError as error:
                raise PronunciationError(f"Item {index} of the batch: {error}") from None
        readings = self.reader.read_all(references)

        def of_item(index: int) -> Candidates:
            return _candidates(self.outputs[index], readings[index], self.hotwords, n_best)

        return list(map_in_order(of_item, range(len(readings)), self.threads))


def _candidates(output: ModelOutput, reference: Reading, hotwords: Sequence[HotwordEntry], n_best: int) -> Candidates:
    normaliser = output.engine.model.normaliser
    expected = normaliser(" ".join(text for text, _ in reference.words))
    pronunciations = [reference.pronunciations]
    language_scores = [sum(reference.parts)]
    errors = [0]
    searched = search_output(output, hotwords, n_best)
    for index, hypothesis in enumerate(searched.hypotheses[:n_best]):
        if distance := Levenshtein.distance(expected, normaliser(hypothesis.text)):
            pronunciations.append(searched.pronunciations_of(index))
            language_scores.append(hypothesis.score - hypothesis.parts.acoustic)
            errors.append(distance)
    return Candidates(output.engine.aligner.pack(pronunciations), language_scores, errors, len(expected))
