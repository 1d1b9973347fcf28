"""The calls of torchaudio's `ctc_decoder`, for programs that change only their import. Needs torch."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from phonebeam.core.errors import ModelError, OptionError
from phonebeam.core.frames import Frames, as_array, unpad
from phonebeam.core.paths import StrPath, user_path
from phonebeam.ctc.engines.aligner import best_path
from phonebeam.ctc.engines.numba_engine import NumbaEngine
from phonebeam.ctc.engines.protocols import Vocabulary
from phonebeam.ctc.engines.readout.confidence import WordEvidence
from phonebeam.ctc.engines.steered.steps import joined
from phonebeam.ctc.inputs.emissions import Emissions
from phonebeam.ctc.inputs.inputs import checked_logits
from phonebeam.ctc.model.hotwords import resolve
from phonebeam.ctc.model.model import Model
from phonebeam.ctc.timed_search import TimedSearch, log_notices
from phonebeam.io.files import read_lines
from phonebeam.io.model_folder import NO_LM, empty_lm
from phonebeam.io.tokens import given_tokens
from phonebeam.ngram.word_model import WordModel
from phonebeam.options.ctc import Options
from phonebeam.vocabulary.lexicon import UNKNOWN_WORD, Lexicon, Pronunciations
from phonebeam.vocabulary.spelling import word_mark

__all__ = ["CTCDecoder", "CTCHypothesis", "ctc_decoder"]

_LOWEST_SCORE = -1e4


class CTCHypothesis(NamedTuple):
    """One hypothesis of a `CTCDecoder`.

    As in torchaudio, its path has a silence before the first frame and after the last. So `tokens` begins and ends with
    one, and each of `timesteps` is one more than its frame's index.

    Attributes:
        tokens: The ids of its tokens, without blanks and repeats.
        words: Its words. Without a lexicon, there are none.
        score: Its total score.
        timesteps: When each of the tokens begins.
    """

    tokens: torch.Tensor
    words: list[str]
    score: float
    timesteps: torch.Tensor


class CTCDecoder:
    """torchaudio's decoder, with its calls and results, run by Phonebeam. Get one from `ctc_decoder`.

    Attributes:
        nbest: The most hypotheses that are returned.
        blank: The blank's id.
    """

    def __init__(self, engine: NumbaEngine, names: Sequence[str], silence: int, unk_word: str, has_words: bool) -> None:
        self.nbest = engine.options.n_best
        self.blank = engine.model.tokens.blank
        self._engine = engine
        self._vocabulary = engine.prepare(resolve((), engine.model, 0.0))
        self._names = names
        self._silence = silence
        self._unk_word = unk_word
        self._has_words = has_words
        self._stream: _Utterance | None = None
        self._final: list[CTCHypothesis] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._engine, self._names, self._silence, self._unk_word, self._has_words)

    def __call__(self, emissions: Any, lengths: Any = None) -> list[list[CTCHypothesis]]:
        """Return the hypotheses of each utterance, best first.

        Args:
            emissions: A [batch, frames, tokens] tensor of logits or log-probabilities, on any device.
            lengths: Each utterance's number of frames.

        Raises:
            LogitsError: The emissions have the wrong shape or hold NaN, or a length cannot be used.
        """
        return [self._decoded([item]) for item in unpad(emissions, lengths)]

    def decode_begin(self) -> None:
        """Start an utterance that arrives in chunks."""
        self._stream = _Utterance(self._engine, self._vocabulary)

    def decode_step(self, emissions: Any) -> None:
        """Decode the utterance's next [frames, tokens] emissions."""
        self._running().advance(emissions)

    def decode_end(self) -> None:
        """End the utterance."""
        self._final = self._hypotheses(self._running())
        self._stream = None

    def get_final_hypothesis(self) -> list[CTCHypothesis]:
        """Return the utterance's hypotheses, best first. Before `decode_end`, its frames so far are decoded again."""
        return self._decoded(self._stream.frames) if self._stream else self._final

    def idxs_to_tokens(self, idxs: Any) -> list[str]:
        """Return the names of the tokens with these ids."""
        return [self._names[int(index)] for index in idxs]

    def _running(self) -> "_Utterance":
        if self._stream is None:
            raise OptionError("Call decode_begin first.")
        return self._stream

    def _decoded(self, chunks: Sequence[Any]) -> list[CTCHypothesis]:
        utterance = _Utterance(self._engine, self._vocabulary)
        for chunk in chunks:
            utterance.advance(chunk)
        return self._hypotheses(utterance)

    def _hypotheses(self, utterance: "_Utterance") -> list[CTCHypothesis]:
        searched = utterance.search.finish(utterance.offset)
        emissions = joined(utterance.emissions)
        hypotheses = []
        for index, hypothesis in enumerate(searched.hypotheses[: self.nbest]):
            words = []
            if self._has_words:
                timed = searched.words_of(index)
                words = [self._unk_word if word.text == UNKNOWN_WORD else word.text for word in timed]
                pronunciations = [self._pronunciations(word, emissions) for word in timed]
            else:
                assert searched.pronunciations_of
                pronunciations = searched.pronunciations_of(index)
            path = np.pad(self._path(pronunciations, emissions, utterance), 1, constant_values=self._silence)
            starts = np.flatnonzero((path != self.blank) & (np.diff(path, prepend=-1) != 0))
            tokens = torch.from_numpy(path[starts])
            hypotheses.append(CTCHypothesis(tokens, words, hypothesis.score, torch.from_numpy(starts).int()))
        return hypotheses

    def _pronunciations(self, word: WordEvidence, emissions: Emissions) -> Pronunciations:
        """A word that the lexicon lacks has the best sounds of its frames."""
        model = self._engine.model
        word_id = model.lexicon.find(word.text)
        if word_id is not None:
            return model.alignable(model.lexicon.pronunciations[word_id])
        scores = emissions.scores[(word.start <= emissions.times) & (emissions.times < word.end)]
        others = {model.tokens.blank, model.tokens.silence}
        sounds = [token for token, _ in groupby(scores.argmax(axis=1).tolist()) if token not in others]
        ranked = (token for token in np.argsort(-scores.max(axis=0)).tolist() if token not in others)
        return (tuple(sounds or [next(ranked)]),)

    def _path(self, words: list[Pronunciations], emissions: Emissions, utterance: "_Utterance") -> NDArray[np.int64]:
        """The token of each frame."""
        frames = np.concatenate(utterance.frames)
        path = np.full(len(frames), self.blank, np.int64)
        aligned, _ = best_path(self._engine.aligner.pack([words]), 0, emissions)
        if aligned.exists:
            path[emissions.times] = aligned.tokens
            if not self._has_words:  # the search reads capitals as small letters, and punctuation as the blank
                frames[:, self._silence] += self._engine.options.sil_score * (self._silence != self.blank)
                plain_times = emissions.times[aligned.tokens == emissions.scores.argmax(axis=1)]
                path[plain_times] = frames[plain_times].argmax(axis=1)
        return path


class _Utterance:
    def __init__(self, engine: NumbaEngine, vocabulary: Vocabulary) -> None:
        self.search = TimedSearch(engine, vocabulary, history=())
        self.frames: list[Frames] = []
        self.emissions: list[Emissions] = []
        self.offset = 0.0  # torchaudio adds up the emissions as they come, and the search normalises them
        self._engine = engine
        self.advance([])

    def advance(self, emissions: Any) -> None:
        engine = self._engine
        frames = checked_logits(np.maximum(as_array(emissions), _LOWEST_SCORE), engine.model.tokens, engine.max_frames)
        totals = np.logaddexp.reduce(frames.astype(np.float64), axis=1, keepdims=True)
        self.emissions.append(self.search.advance(frames - totals))
        self.frames.append(frames)
        self.offset += float(totals.sum())


def ctc_decoder(
    lexicon: StrPath | None,
    tokens: StrPath | Sequence[str],
    lm: StrPath | None = None,
    lm_dict: StrPath | None = None,
    nbest: int = 1,
    beam_size: int = 50,
    beam_size_token: int | None = None,
    beam_threshold: float = 50,
    lm_weight: float = 2,
    word_score: float = 0,
    unk_score: float = -math.inf,
    sil_score: float = 0,
    log_add: bool = False,
    blank_token: str = "-",
    sil_token: str = "|",
    unk_word: str = "<unk>",
) -> CTCDecoder:
    """Return a decoder, as torchaudio's function of this name does.

    Args:
        lexicon: A file with a word and its tokens on each line, or None to allow any tokens.
        tokens: The tokens, as a list or as a file with one on each line.
        lm: An ARPA or a KenLM binary over words, or None.
        lm_dict: It has no effect, since the n-gram's file has its words.
        nbest: The most hypotheses to return.
        beam_size: The most hypotheses to keep after each frame.
        beam_size_token: The most tokens to try in each frame. By default, all.
        beam_threshold: Hypotheses this far below the best are dropped.
        lm_weight: The weight of the n-gram's log10 score.
        word_score: Added for each word of the lexicon.
        unk_score: Added for each word that the lexicon lacks.
        sil_score: Added for each frame of silence.
        log_add: Whether a hypothesis's alignments are summed. Otherwise the best one counts.
        blank_token: The name of the blank.
        sil_token: The name of the token between words.
        unk_word: What a word that the lexicon lacks is written as.

    Raises:
        MissingFileError: A file does not exist.
        ModelError: The tokens, the lexicon or the LM cannot be used.
        OptionError: A value is out of range.
    """
    if not isinstance(lm, str | PathLike | None):
        raise ModelError("lm must be the path of an ARPA or a KenLM binary. A CTCDecoderLM cannot be used.")
    columns = given_tokens(tokens, blank_token, None if sil_token == blank_token else sil_token)
    silence = columns.blank if sil_token == blank_token or columns.silence is None else columns.silence
    marks_words = lexicon is None or _ends_words_with(sil_token, lexicon)
    if word_mark(columns.names) and not (lexicon and marks_words):
        columns = replace(columns, silence=None)
    options = Options.from_preset("torchaudio").with_changes(
        {
            "n_best": nbest,
            "beam_size": beam_size,
            "token_beam_size": beam_size_token or len(columns),
            "beam_threshold": beam_threshold,
            "lm_weight": lm_weight,
            "word_score": word_score if lexicon else 0.0,
            "unk_score": unk_score if lexicon else -math.inf,
            "sil_score": sil_score,
            "missing_sil_score": -math.inf if marks_words else 0.0,
            "log_add": log_add,
            "closed_vocabulary": bool(lexicon),
            "guess_score": 0.0 if lm is None else Options.guess_score,
        }
    )
    if lexicon or lm:
        model = Model.from_folder(tokens=columns, lexicon=lexicon or None, lm=lm or NO_LM)
    else:
        model = Model(columns.as_letters(), Lexicon({}), WordModel.load(empty_lm(), []), {}, has_lexicon_file=False)
    log_notices(model.notices)
    names = columns.names if isinstance(tokens, str | PathLike) else tuple(tokens)
    return CTCDecoder(NumbaEngine(model, options), names, silence, unk_word, bool(lexicon))


def _ends_words_with(token: str, lexicon: StrPath) -> bool:
    """torchaudio needs a silence after a word only if the lexicon spells one there."""
    return all(line.split()[-1] == token for line in read_lines(user_path(lexicon), ModelError) if line.split()[1:])
