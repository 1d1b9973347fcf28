"""A given text as a network's targets, and as a path through its frames."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from statistics import fmean
from typing import Any

import numpy as np

from phonebeam.compiled.jit import NONE
from phonebeam.core.alignment import AlignedToken, Alignment
from phonebeam.core.errors import LogitsError, OptionError
from phonebeam.core.frames import Frames, as_array
from phonebeam.core.result import Word
from phonebeam.core.utterance import Utterance
from phonebeam.ctc.engines.aligner import best_path
from phonebeam.ctc.engines.protocols import Engine
from phonebeam.ctc.inputs.columns import MODEL_ORDER, Columns, ColumnSource, order_that_gives, stated_columns
from phonebeam.ctc.inputs.emissions import Emissions, EmissionStream
from phonebeam.ctc.inputs.inputs import Inputs
from phonebeam.ctc.inputs.logits import frame_probabilities
from phonebeam.ctc.kernel.forced import Path
from phonebeam.ctc.scoring.sentence_reader import SentenceReader
from phonebeam.options.ctc import Options
from phonebeam.vocabulary.tokens import Tokens

UNHEARD = "Most of the text's sounds are not in the frames. Check the text and the order of the columns."

# Targets have one silence after each word. A path does too, unless the frames plainly have another number.
_MISSING_SILENCE = -20.0
_ODD_SILENCE = -10.0
_FEW_TOKENS = 100
# The search's calibration and penalties weigh the frames against a language model, which has no say here.
_AS_THEY_ARE = Options(
    adapt=False, blank_penalty=1.0, sil_score=0.0, blank_skip_threshold=1.0, missing_sil_score=_MISSING_SILENCE
)


def targets_of(text: str, reader: SentenceReader, tokens: Tokens, columns: ColumnSource) -> list[int]:
    order = stated_columns(columns, tokens)
    if order is None:
        raise OptionError("A text cannot show the order of the columns. State it, or pass on that of `find_columns`.")
    numbers = column_numbers(order, tokens)
    written = None
    if tokens.alphabet and tokens.alphabet.has_form and isinstance(text, str):
        written = tokens.alphabet.encode(text)
    return [numbers[token] for token in written or _usual_tokens(text, reader)]


def column_numbers(order: Columns, tokens: Tokens, width: int | None = None) -> Sequence[int]:
    """For each of the model's tokens, its column in logits of this order and width."""
    numbers = order.indices or range(len(tokens))
    if width and (kept := dict(tokens.wider_forms).get(width)):
        return [kept[number] for number in numbers]
    return numbers


def alignment_of(
    given: Any, text: str, reader: SentenceReader, engine: Engine, inputs: Inputs, columns: ColumnSource
) -> Alignment:
    tokens = engine.model.tokens
    usual = _usual_tokens(text, reader)
    frames, numbers, notices = _frames_of(given, usual, tokens, inputs, columns)
    emissions = EmissionStream(tokens, _AS_THEY_ARE).convert(frames)
    reading = reader.read(text)
    path, _ = best_path(engine.aligner.pack([reading.pronunciations]), 0, emissions, _ODD_SILENCE)
    if not path.exists:
        raise LogitsError(f"{len(emissions.times):,} frames are too few for the text's {len(usual):,} tokens.")
    aligned = tuple(_tokens_on(path, emissions, frames, tokens, numbers))
    words = []
    targets = []
    for index, group in groupby(aligned, lambda token: token.word):
        if index is not None:
            sounds = list(group)
            spoken, is_guess = reading.words[index]
            confidence = fmean(sound.confidence for sound in sounds)
            words.append(Word(spoken, sounds[0].start, sounds[-1].end, confidence, is_guess))
            targets += [sound.id for sound in sounds]
            if tokens.silence is not None:
                targets.append(numbers[tokens.silence])
    if _is_mostly_unheard(path, emissions):
        notices += (UNHEARD,)
    said = " ".join(word.text for word in words)
    probabilities = frame_probabilities(frames)
    return Alignment(said, tuple(words), aligned, tuple(targets), len(frames), notices, probabilities, tokens.names)


def _usual_tokens(text: str, reader: SentenceReader) -> list[int]:
    if not isinstance(text, str):
        raise OptionError(f"Give one text, not {type(text).__name__}.")
    return [token for word in reader.words_of(text) for token in word.pronunciations[0]]


def _frames_of(
    given: Any, expected: Sequence[int], tokens: Tokens, inputs: Inputs, columns: ColumnSource
) -> tuple[Frames, Sequence[int], tuple[str, ...]]:
    """The frames in the model's order, the user's column for each token, and any notices about that order."""
    if isinstance(given, Utterance):
        given = given.logits if given.phonemes is None else given.phonemes
    if inputs.folding:
        inputs.stated(columns)
        frames = inputs.whole(inputs.phoneme_frames(given, None) if isinstance(given, str) else given)
        return frames, inputs.folding.column_numbers(), ()
    if isinstance(given, str):
        stated = inputs.stated(columns) or MODEL_ORDER
        return inputs.whole(inputs.phoneme_frames(given, None)), column_numbers(stated, tokens), ()
    logits = as_array(given)
    frames = inputs.whole(logits)
    order = inputs.order_of([frames], columns)
    # A few sounds may not show the order to the lexicon, but they do to their own text.
    if len(expected) <= _FEW_TOKENS and inputs.stated(columns) is None:
        order = order_that_gives(tokens.spell(expected), frames, order, tokens)
    return order.in_model_order(frames), column_numbers(order, tokens, logits.shape[-1]), order.notices


def _tokens_on(
    path: Path, frames: Emissions, given: Frames, tokens: Tokens, numbers: Sequence[int]
) -> Iterator[AlignedToken]:
    likelihoods = np.exp(frames.scores)
    probabilities = likelihoods[np.arange(len(likelihoods)), path.tokens] / likelihoods.sum(axis=1)
    starts = np.flatnonzero(np.diff(path.tokens, prepend=NONE))
    lengths = np.diff(starts, append=len(path.tokens))
    means = np.add.reduceat(probabilities, starts) / lengths
    columns = (path.tokens[starts], frames.times[starts], frames.times[starts + lengths - 1], means, path.words[starts])
    for token, first, last, mean, word in zip(*(column.tolist() for column in columns), strict=True):
        if token != tokens.blank:
            index = None if word == NONE else word
            if tokens.alphabet:  # of the tokens that share this column, the one that the model wrote
                token = max(tokens.alphabet.members[token], key=given[first].__getitem__)
            yield AlignedToken(tokens.names[token], numbers[token], first, last + 1, mean, index)


def _is_mostly_unheard(path: Path, frames: Emissions) -> bool:
    """Whether the words' tokens are the likeliest in under half of their frames. No scale changes that."""
    rows = np.flatnonzero(path.words != NONE)
    return 2 * int(np.count_nonzero(frames.scores[rows, path.tokens[rows]])) > len(rows)
