"""pyctcdecode's decoder."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, Self

from phonebeam.core.concurrency import Output, map_in_order, usable_cores
from phonebeam.core.errors import MissingExtraError, ModelError
from phonebeam.core.paths import StrPath, user_path
from phonebeam.io.files import read_text
from phonebeam.io.model_folder import LM_FOLDER
from phonebeam.io.outputs import write_text
from phonebeam.pyctcdecode.alphabet import Alphabet
from phonebeam.pyctcdecode.language_model import DEFAULTS, LanguageModel
from phonebeam.pyctcdecode.search import BeamSearch, Call, LmState, OutputBeam, WordFrames

_ALPHABET_FILE = "alphabet.json"
_USUAL = Call()


class BeamSearchDecoderCTC:
    """pyctcdecode's decoder, with its arguments, defaults and results, run by Phonebeam.

    transformers' speech pipeline takes one as its `decoder`. Threads can share it, and it can be pickled.

    Args:
        alphabet: The labels of the logits' columns.
        language_model: An n-gram with its weights, or None.
    """

    def __init__(self, alphabet: Alphabet, language_model: LanguageModel | None = None) -> None:
        self._alphabet = alphabet
        self._language_model = language_model
        self._search = BeamSearch(alphabet, language_model)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._alphabet, self._language_model)

    def reset_params(
        self,
        alpha: float | None = None,
        beta: float | None = None,
        unk_score_offset: float | None = None,
        lm_score_boundary: bool | None = None,
    ) -> None:
        """Change those weights of `build_ctcdecoder` that are given. Nothing is loaded again."""
        if self._language_model:
            self._language_model.reset_params(
                alpha=alpha, beta=beta, unk_score_offset=unk_score_offset, score_boundary=lm_score_boundary
            )

    def decode_beams(
        self,
        logits: Any,
        beam_width: int = _USUAL.beam_width,
        beam_prune_logp: float = _USUAL.beam_prune_logp,
        token_min_logp: float = _USUAL.token_min_logp,
        prune_history: bool = False,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = _USUAL.hotword_weight,
        lm_start_state: LmState | None = None,
    ) -> list[OutputBeam]:
        """Decode one utterance, and return its hypotheses with their word times, best first.

        Args:
            logits: [frames, labels] logits, log-probabilities or probabilities.
            beam_width: The most hypotheses that are kept, and returned.
            beam_prune_logp: Hypotheses this far below the best are dropped. It is negative.
            token_min_logp: A label below this log-probability is skipped, unless it is its frame's best.
            prune_history: Whether to return only the best of the hypotheses that end in the same n-gram context.
            hotwords: Words to favour. Each word of a phrase is one.
            hotword_weight: Added for each hotword.
            lm_start_state: The `last_lm_state` of a beam that this utterance continues.

        Raises:
            LogitsError: The logits have the wrong shape, or hold NaN.
        """
        words = _listed(hotwords)
        call = Call(beam_width, beam_prune_logp, token_min_logp, prune_history, words, hotword_weight, lm_start_state)
        return list(self._search.beams(logits, call))

    def decode(
        self,
        logits: Any,
        beam_width: int = _USUAL.beam_width,
        beam_prune_logp: float = _USUAL.beam_prune_logp,
        token_min_logp: float = _USUAL.token_min_logp,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = _USUAL.hotword_weight,
        lm_start_state: LmState | None = None,
    ) -> str:
        """Decode one utterance's [frames, labels] logits, and return its text. `decode_beams` describes the rest."""
        call = Call(
            beam_width, beam_prune_logp, token_min_logp, False, _listed(hotwords), hotword_weight, lm_start_state
        )
        return next(self._search.beams(logits, call)).text

    def decode_batch(
        self,
        pool: Any,
        logits_list: Iterable[Any],
        beam_width: int = _USUAL.beam_width,
        beam_prune_logp: float = _USUAL.beam_prune_logp,
        token_min_logp: float = _USUAL.token_min_logp,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = _USUAL.hotword_weight,
    ) -> list[str]:
        """Return the text of each utterance in `logits_list`. `decode_beams` describes the other arguments.

        With any `pool` but None, threads decode on every core. The pool itself is not used.
        """
        call = Call(beam_width, beam_prune_logp, token_min_logp, False, _listed(hotwords), hotword_weight)
        return _mapped(lambda logits: next(self._search.beams(logits, call)).text, logits_list, pool)

    def decode_beams_batch(
        self,
        pool: Any,
        logits_list: Iterable[Any],
        beam_width: int = _USUAL.beam_width,
        beam_prune_logp: float = _USUAL.beam_prune_logp,
        token_min_logp: float = _USUAL.token_min_logp,
        prune_history: bool = False,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = _USUAL.hotword_weight,
    ) -> list[list[tuple[str, list[WordFrames], float, float]]]:
        """Return what `decode_beams` gives for each utterance in `logits_list`, without the beams' LM states.

        With any `pool` but None, threads decode on every core. The pool itself is not used.
        """
        call = Call(beam_width, beam_prune_logp, token_min_logp, prune_history, _listed(hotwords), hotword_weight)
        batch = _mapped(lambda logits: list(self._search.beams(logits, call)), logits_list, pool)
        return [[(beam.text, beam.text_frames, beam.logit_score, beam.lm_score) for beam in beams] for beams in batch]

    def save_to_dir(self, filepath: StrPath) -> None:
        """Write alphabet.json and any language_model/ into the folder `filepath`, as pyctcdecode does."""
        folder = user_path(filepath)
        write_text(folder / _ALPHABET_FILE, self._alphabet.dumps())
        if self._language_model:
            (folder / LM_FOLDER).mkdir()
            self._language_model.save_to_dir(folder / LM_FOLDER)

    @classmethod
    def load_from_dir(cls, filepath: StrPath, unigram_encoding: str | None = None) -> Self:
        """Return the decoder that this class, pyctcdecode or transformers saved in the folder `filepath`."""
        folder = user_path(filepath)
        alphabet = Alphabet.loads(read_text(folder / _ALPHABET_FILE, ModelError))
        if not (folder / LM_FOLDER).is_dir():
            return cls(alphabet)
        return cls(alphabet, LanguageModel.load_from_dir(folder / LM_FOLDER, unigram_encoding))

    @classmethod
    def load_from_hf_hub(cls, model_id: str, cache_dir: str | None = None, **kwargs: Any) -> Self:
        """Return the decoder of a Hugging Face repository. The other arguments go to `snapshot_download`."""
        try:
            from huggingface_hub import snapshot_download
        except ImportError as error:
            raise MissingExtraError("Downloading", "download") from error
        kwargs.setdefault("allow_patterns", [_ALPHABET_FILE, f"{LM_FOLDER}/*"])
        return cls.load_from_dir(snapshot_download(model_id, cache_dir=cache_dir, **kwargs))

    def cleanup(self) -> None:
        """Do nothing, since the n-gram is freed with this decoder."""

    @classmethod
    def clear_class_models(cls) -> None:
        """Do nothing, since each n-gram is freed with its decoder."""


def build_ctcdecoder(
    labels: Sequence[str],
    kenlm_model_path: StrPath | None = None,
    unigrams: Collection[str] | None = None,
    alpha: float = DEFAULTS.alpha,
    beta: float = DEFAULTS.beta,
    unk_score_offset: float = DEFAULTS.unk_score_offset,
    lm_score_boundary: bool = DEFAULTS.score_boundary,
) -> BeamSearchDecoderCTC:
    """Return a decoder for a model of letters or word pieces, as pyctcdecode's function of this name does.

    Args:
        labels: One for each column of the logits. If none is a blank, the blank is the column after them.
        kenlm_model_path: An ARPA or a KenLM binary, or "bundled". Without one, the arguments below have no effect.
        unigrams: The known words. By default, all of the n-gram's.
        alpha: The weight of the n-gram's score, as a natural log.
        beta: Added for each word.
        unk_score_offset: Added to the log10 score of a word that is not known.
        lm_score_boundary: Whether a sentence's start and end are scored.

    Raises:
        MissingFileError: The n-gram does not exist.
        ModelError: The labels or the n-gram cannot be used.
    """
    alphabet = Alphabet.build_alphabet(labels)
    if kenlm_model_path is None:
        return BeamSearchDecoderCTC(alphabet)
    lm = LanguageModel(kenlm_model_path, unigrams, alpha, beta, unk_score_offset, lm_score_boundary)
    return BeamSearchDecoderCTC(alphabet, lm)


def _listed(hotwords: Iterable[str] | None) -> tuple[str, ...]:
    if isinstance(hotwords, str):
        return (hotwords,)
    return () if hotwords is None else tuple(hotwords)


def _mapped(decode: Callable[[Any], Output], logits_list: Iterable[Any], pool: Any) -> list[Output]:
    return list(map_in_order(decode, logits_list, 1 if pool is None else usable_cores()))
