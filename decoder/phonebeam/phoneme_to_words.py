"""The calls of phoneme_to_words_lm, for programs that change only their import."""

import logging
import math
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from phonebeam.core.errors import LogitsError, OptionError
from phonebeam.core.paths import StrPath, user_path
from phonebeam.core.result import Result
from phonebeam.ctc.decoder import Decoder
from phonebeam.ctc.session import Session
from phonebeam.decoding.hotwords import HotwordSource, as_entries
from phonebeam.llm.loading import load_llm

if TYPE_CHECKING:
    import torch

    from phonebeam.llm.language_model import LanguageModel

__all__ = ["KenLMFlashlightTextLM"]

Lists = dict[str, Any]  # `word_seqs`, and a list as long for each kind of score

_SEARCH_OPTIONS = (
    *("beam_size", "token_beam_size", "beam_threshold", "blank_skip_threshold", "lm_weight", "word_score"),
    *("unk_score", "sil_score", "log_add", "n_best", "temperature", "blank_penalty"),
)
_CONTEXT_TOKENS = 1024
_log = logging.getLogger("phonebeam")


class KenLMFlashlightTextLM:
    """phoneme_to_words_lm's decoder, with its arguments, defaults and results, run by Phonebeam.

    Each argument except the hotwords is also an attribute. A changed option acts from the next utterance.

    Attributes:
        decoder: The `Decoder` that does the search.
        blank_idx: The blank's column.
        sil_idx: The silence's column.
    """

    def __init__(
        self,
        lexicon_path: StrPath,
        tokens_path: StrPath,
        kenlm_model_path: StrPath,
        beam_size: int = 1000,
        token_beam_size: int = 41,
        beam_threshold: float = 50.0,
        blank_skip_threshold: float = 1.0,
        lm_weight: float = 2.5,
        word_score: float = 0.0,
        unk_score: float = -math.inf,
        sil_score: float = 0.0,
        log_add: bool = True,
        n_best: int = 100,
        temperature: float = 1.0,
        blank_penalty: float = 9.0,
        sil_token: str = "SIL",
        blank_token: str = "BLANK",
        unk_token: str = "<unk>",
        do_llm_rescoring: bool = True,
        llm_model_name: str = "Qwen/Qwen3.5-4B",
        llm_cache_dir: StrPath | None = "~/brand/huggingface",
        llm_device: str = "cuda:0",
        llm_dtype: str = "bfloat16",
        llm_alpha: float = 0.55,
        llm_length_penalty: float = 0.0,
        llm_batch_size: int = 100,
        llm_lora_path: StrPath | None = None,
        hotwords: Mapping[str, float] | None = None,
        hotwords_path: StrPath | None = None,
    ) -> None:
        self.lexicon_path = lexicon_path
        self.tokens_path = tokens_path
        self.kenlm_model_path = kenlm_model_path
        self.beam_size = beam_size
        self.token_beam_size = token_beam_size
        self.beam_threshold = beam_threshold
        self.lm_weight = lm_weight
        self.word_score = word_score
        self.unk_score = unk_score
        self.sil_score = sil_score
        self.blank_skip_threshold = blank_skip_threshold
        self.temperature = temperature
        self.blank_penalty = blank_penalty
        self.log_add = log_add
        self.n_best = n_best
        self.sil_token = sil_token
        self.blank_token = blank_token
        self.unk_token = unk_token
        self.do_llm_rescoring = do_llm_rescoring
        self.llm_model_name = llm_model_name
        self.llm_cache_dir = llm_cache_dir
        self.llm_device = llm_device
        self.llm_dtype = llm_dtype
        self.llm_lora_path = llm_lora_path
        self.llm_alpha = llm_alpha
        self.llm_length_penalty = llm_length_penalty
        self.llm_batch_size = llm_batch_size
        self._hotwords: HotwordSource = user_path(hotwords_path) if hotwords_path else hotwords
        self.init_ngram_resources()
        self._session: Session | None = None
        self._llm: LanguageModel | None = None
        if do_llm_rescoring:
            self.init_llm()

    def init_ngram_resources(self) -> None:
        """Load the tokens, the lexicon and the n-gram that the attributes now name. The hotwords stay."""
        options = self._search_options()
        decoder = Decoder.load(
            tokens=self.tokens_path,
            lexicon=self.lexicon_path,
            lm=self.kenlm_model_path,
            sil_token=self.sil_token,
            blank_token=self.blank_token,
            preset="phoneme-to-words-lm",
            **options,
        )
        self._hotwords = decoder.resolve_hotwords(as_entries(self._hotwords))
        self._options = options
        self.decoder = decoder
        self.blank_idx = decoder.tokens.index(self.blank_token)
        self.sil_idx = decoder.tokens.index(self.sil_token)

    def init_ngram_decoder(self) -> None:
        """Apply the search options whose attributes have changed. Each utterance does this by itself."""
        options = self._search_options()
        if options != self._options:
            self.decoder = self.decoder.with_options(**options)
            self._options = options

    def init_llm(self) -> None:
        """Load the LLM that the `llm_` attributes name. Without a GPU, it runs on the CPU in float32."""
        import torch

        device = self.llm_device
        dtype = self.llm_dtype
        if device.startswith("cuda") and not torch.cuda.is_available():
            _log.warning("There is no GPU, so the LLM runs on the CPU.")
            device = "cpu"
            dtype = "float32"
        self._llm = load_llm(self.llm_model_name, self.llm_lora_path, device, dtype, self.llm_cache_dir)

    def set_hotwords(self, hotwords: HotwordSource) -> None:
        """Replace the hotwords, from the next utterance on, with a mapping from text to bonus, a list or a file."""
        self._hotwords = self.decoder.resolve_hotwords(as_entries(hotwords))

    def get_hotwords(self) -> dict[str, float]:
        """Return each hotword's bonus, by its text."""
        return {hotword.text: hotword.bonus for hotword in self.decoder.resolve_hotwords(self._hotwords)}

    def clear_hotwords(self) -> None:
        """Remove the hotwords, from the next utterance on."""
        self.set_hotwords(None)

    def offline_decode(self, logits: Any, lengths: Any = None, contexts: Sequence[str] | None = None) -> list[Lists]:
        """Search a batch, and rescore it with the LLM if `do_llm_rescoring` is set.

        Args:
            logits: A [batch, frames, tokens] array or tensor.
            lengths: Each item's number of frames.
            contexts: For each item, text that the LLM reads before it.

        Returns:
            For each item, what `ngram_decode` or `llm_rescore` gives, with the whole batch's `ngram_time` and
            `llm_rescore_time` in seconds.
        """
        began = time.perf_counter()
        return self._finished(self.ngram_decode(logits, lengths), contexts, began)

    def process_logits(self, logits: Any) -> "torch.Tensor":
        """Return [batch, frames, tokens] logits as log-probabilities, after `temperature` and `blank_penalty`.

        The decoding calls do this by themselves, so give them the raw logits.
        """
        import torch

        tensor = torch.as_tensor(logits)
        width = len(self.decoder.tokens)
        if tensor.ndim != 3 or tensor.shape[2] != width:
            raise LogitsError(f"Logits must have the shape [batch, frames, {width}], not {list(tensor.shape)}.")
        scores = (tensor / self.temperature).log_softmax(dim=-1)
        scores[..., self.blank_idx] -= math.log(self._search_options()["blank_penalty"])
        return scores

    def ngram_decode(self, logits: Any, lengths: Any = None) -> list[Lists]:
        """Search [batch, frames, tokens] logits of these lengths, without the LLM.

        Returns:
            For each item, the lists `word_seqs`, `ngram_scores`, `acoustic_scores` and `final_scores`, best first.
        """
        self.init_ngram_decoder()
        return list(map(self._lists, self.decoder.decode_batch(logits, lengths, hotwords=self._hotwords)))

    def llm_rescore(self, hypotheses: Sequence[Lists], contexts: Sequence[str] | None = None) -> list[Lists]:
        """Return the lists of `ngram_decode` in the order of their new `final_scores`, with `llm_scores` added.

        Args:
            hypotheses: What `ngram_decode` returned.
            contexts: For each item, text that the LLM reads before it.
        """
        pairs = zip(hypotheses, _one_for_each(contexts, len(hypotheses)), strict=True)
        return [self._rescored(lists, context or "") for lists, context in pairs]

    def online_decode_begin(self) -> None:
        """Start an utterance that arrives in chunks."""
        self.init_ngram_decoder()
        self._session = self.decoder.session(hotwords=self._hotwords)

    def online_decode_step(self, logits: Any) -> dict[str, Any]:
        """Decode [frames, tokens] or [1, frames, tokens] logits.

        Returns:
            The best `word_seq` so far, with its `score`, `ngram_score`, `acoustic_score` and `total_frames`.
        """
        session = self._running()
        partial = session.feed(logits)
        parts = session.parts_so_far()
        return {
            "word_seq": partial.text.lower(),
            "score": sum(parts),
            "ngram_score": self._unweighted(parts.ngram + parts.hotwords),
            "acoustic_score": parts.acoustic,
            "total_frames": partial.frames,
        }

    def online_decode_end(self, context: str | None = None) -> Lists:
        """End the utterance, and return it as one item of `offline_decode`. The LLM reads `context` before it."""
        began = time.perf_counter()
        with self._running() as session:
            self._session = None
            lists = self._lists(session.finish())
        return self._finished([lists], [context or ""], began)[0]

    def _running(self) -> Session:
        if self._session is None:
            self.online_decode_begin()
        assert self._session
        return self._session

    def _search_options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _SEARCH_OPTIONS} | {"blank_penalty": self.blank_penalty or 1.0}

    def _unweighted(self, part: float) -> float:
        return part / self.decoder.options.lm_weight if part else 0.0

    def _lists(self, result: Result) -> Lists:
        for notice in result.notices:
            _log.warning(notice)
        entries = [entry for entry in result.nbest if entry.text]
        if not result.text or not entries:
            return {
                "word_seqs": [""],
                "ngram_scores": [-math.inf],
                "acoustic_scores": [-math.inf],
                "final_scores": [-math.inf],
            }
        return {
            "word_seqs": [entry.text.lower() for entry in entries],
            "ngram_scores": [self._unweighted(entry.parts.ngram + entry.parts.hotwords) for entry in entries],
            "acoustic_scores": [entry.parts.acoustic for entry in entries],
            "final_scores": [entry.score for entry in entries],
        }

    def _finished(self, results: list[Lists], contexts: Sequence[str] | None, began: float) -> list[Lists]:
        searched = time.perf_counter()
        contexts = _one_for_each(contexts, len(results))
        llm_time = None
        if self.do_llm_rescoring:
            results = self.llm_rescore(results, contexts)
            llm_time = time.perf_counter() - searched
        return [lists | {"ngram_time": searched - began, "llm_rescore_time": llm_time} for lists in results]

    def _rescored(self, lists: Lists, context: str) -> Lists:
        """As in phoneme_to_words_lm, the LLM reads the bare words. If it fails, the search's order stays."""
        if self._llm is None:
            self.init_llm()
        assert self._llm
        texts = lists["word_seqs"]
        scores = [0.0] * len(texts)
        try:
            if any(texts):
                prompt, sentences = _llm_tokens(self._llm, context, texts)
                judged = zip(
                    self._llm.scorer.score(prompt, sentences, self.llm_batch_size, None), sentences, strict=True
                )
                scores = [score - self.llm_length_penalty * len(tokens) for score, tokens in judged]
        except Exception:
            _log.exception("The LLM failed, so this is the n-gram's result.")
        columns = {name: lists[name] for name in ("word_seqs", "ngram_scores", "acoustic_scores")}
        finals = [
            acoustic + self.lm_weight * ngram + self.word_score * len(text.split()) + self.llm_alpha * llm
            for text, ngram, acoustic, llm in zip(*columns.values(), scores, strict=True)
        ]
        order = sorted(range(len(texts)), key=lambda index: -finals[index])
        columns |= {"llm_scores": scores, "final_scores": finals}
        return {name: [column[index] for index in order] for name, column in columns.items()}


def _llm_tokens(llm: "LanguageModel", context: str, texts: Sequence[str]) -> tuple[list[int], list[list[int]]]:
    """The tokens before a sentence, and those of each text. After a line's end, a text begins without a space."""
    context = context.rstrip(" ")
    if not context[-1:].isspace():
        prompt, _ = llm.prompt(context, [], _CONTEXT_TOKENS)
        return prompt, llm.sentence_tokens(prompt, texts)
    start, _ = llm.prompt("", [], _CONTEXT_TOKENS)
    tokens, *sentences = llm.encode([context, *texts])
    return start + tokens[-min(_CONTEXT_TOKENS, llm.scorer.window // 2) :], sentences


def _one_for_each(contexts: Sequence[str] | None, count: int) -> Sequence[str]:
    if contexts is not None and (isinstance(contexts, str) or len(contexts) != count):
        raise OptionError(f"contexts must have one text for each of the {count} items.")
    return [""] * count if contexts is None else contexts
