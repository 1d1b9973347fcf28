"""The calls of phoneme_to_words_lm, for programs that change only their import."""

import logging
import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from phonebeam.core.errors import OptionError
from phonebeam.core.paths import StrPath, user_path
from phonebeam.core.result import Result
from phonebeam.ctc.decoder import Decoder
from phonebeam.ctc.session import Session
from phonebeam.decoding.hotwords import HotwordSource, as_entries
from phonebeam.llm.loading import load_llm

if TYPE_CHECKING:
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
    """Each argument is also an attribute. A changed option acts from the next utterance."""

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
        llm_cache_dir: StrPath = "~/brand/huggingface",
        llm_device: str = "cuda:0",
        llm_dtype: str = "bfloat16",
        llm_alpha: float = 0.55,
        llm_length_penalty: float = 0.0,
        llm_batch_size: int = 100,
        llm_lora_path: StrPath | None = None,
        hotwords: Mapping[str, float] | None = None,
        hotwords_path: StrPath | None = None,
    ) -> None:
        self.lexicon_path, self.tokens_path, self.kenlm_model_path = lexicon_path, tokens_path, kenlm_model_path
        self.beam_size, self.token_beam_size, self.beam_threshold = beam_size, token_beam_size, beam_threshold
        self.lm_weight, self.word_score, self.unk_score, self.sil_score = lm_weight, word_score, unk_score, sil_score
        self.blank_skip_threshold, self.temperature, self.blank_penalty = (
            blank_skip_threshold,
            temperature,
            blank_penalty,
        )
        self.log_add, self.n_best = log_add, n_best
        self.sil_token, self.blank_token, self.unk_token = sil_token, blank_token, unk_token
        self.do_llm_rescoring, self.llm_model_name, self.llm_cache_dir = do_llm_rescoring, llm_model_name, llm_cache_dir
        self.llm_device, self.llm_dtype, self.llm_lora_path = llm_device, llm_dtype, llm_lora_path
        self.llm_alpha, self.llm_length_penalty, self.llm_batch_size = llm_alpha, llm_length_penalty, llm_batch_size
        self._options = self._search_options()
        self.decoder = Decoder.load(
            tokens=tokens_path,
            lexicon=lexicon_path,
            lm=kenlm_model_path,
            sil_token=sil_token,
            blank_token=blank_token,
            preset="phoneme-to-words-lm",
            **self._options,
        )
        self.set_hotwords(user_path(hotwords_path) if hotwords_path else hotwords)
        self._session: Session | None = None
        self._llm: LanguageModel | None = None
        if do_llm_rescoring:
            self.init_llm()

    def init_ngram_decoder(self) -> None:
        """Take up any changed options."""
        if (options := self._search_options()) != self._options:
            self.decoder, self._options = self.decoder.with_options(**options), options

    def init_llm(self) -> None:
        """Without a GPU, it runs on the CPU in float32."""
        import torch
        from huggingface_hub import snapshot_download

        name: StrPath = self.llm_model_name
        with suppress(OSError, ValueError):
            name = snapshot_download(str(name), cache_dir=user_path(self.llm_cache_dir), local_files_only=True)
        if self.llm_device.startswith("cuda") and not torch.cuda.is_available():
            _log.warning("There is no GPU, so the LLM runs on the CPU.")
            self._llm = load_llm(name, self.llm_lora_path)
        else:
            self._llm = load_llm(name, self.llm_lora_path, self.llm_device, self.llm_dtype)

    def set_hotwords(self, hotwords: HotwordSource) -> None:
        self._hotwords = self.decoder.resolve_hotwords(as_entries(hotwords))

    def get_hotwords(self) -> dict[str, float]:
        return {hotword.text: hotword.bonus for hotword in self._hotwords}

    def clear_hotwords(self) -> None:
        self.set_hotwords(None)

    def offline_decode(self, logits: Any, lengths: Any = None, contexts: Sequence[str] | None = None) -> list[Lists]:
        """`logits` are [batch, frames, tokens]. The times are for the whole batch."""
        began = time.perf_counter()
        return self._finished(self.ngram_decode(logits, lengths), contexts, began)

    def ngram_decode(self, logits: Any, lengths: Any = None) -> list[Lists]:
        self.init_ngram_decoder()
        return list(map(self._lists, self.decoder.decode_batch(logits, lengths, hotwords=self._hotwords)))

    def llm_rescore(self, hypotheses: Sequence[Lists], contexts: Sequence[str] | None = None) -> list[Lists]:
        pairs = zip(hypotheses, _one_for_each(contexts, len(hypotheses)), strict=True)
        return [self._rescored(lists, context or "") for lists, context in pairs]

    def online_decode_begin(self) -> None:
        self.init_ngram_decoder()
        self._session = self.decoder.session(hotwords=self._hotwords)

    def online_decode_step(self, logits: Any) -> dict[str, Any]:
        """`logits` are [frames, tokens] or [1, frames, tokens]."""
        session = self._running()
        partial, parts = session.feed(logits), session.parts_so_far()
        return {
            "word_seq": partial.text.lower(),
            "score": sum(parts),
            "ngram_score": self._unweighted(parts.ngram + parts.hotwords),
            "acoustic_score": parts.acoustic,
            "total_frames": partial.frames,
        }

    def online_decode_end(self, context: str | None = None) -> Lists:
        began = time.perf_counter()
        with self._running() as session:
            self._session, lists = None, self._lists(session.finish())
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
        entries = [entry for entry in result.nbest if entry.text] if result.text else []
        return {
            "word_seqs": [entry.text.lower() for entry in entries] or [""],
            "ngram_scores": [self._unweighted(entry.parts.ngram + entry.parts.hotwords) for entry in entries]
            or [-math.inf],
            "acoustic_scores": [entry.parts.acoustic for entry in entries] or [-math.inf],
            "final_scores": [entry.score for entry in entries] or [-math.inf],
        }

    def _finished(self, found: list[Lists], contexts: Sequence[str] | None, began: float) -> list[Lists]:
        searched, contexts = time.perf_counter(), _one_for_each(contexts, len(found))
        if self.do_llm_rescoring:
            found = self.llm_rescore(found, contexts)
        llm_time = time.perf_counter() - searched if self.do_llm_rescoring else None
        return [lists | {"ngram_time": searched - began, "llm_rescore_time": llm_time} for lists in found]

    def _rescored(self, lists: Lists, context: str) -> Lists:
        """As there, the LLM reads the bare words. If it fails, the search's order stays."""
        if self._llm is None:
            self.init_llm()
        assert self._llm
        texts = lists["word_seqs"]
        scores = [0.0] * len(texts)
        try:
            if any(texts):
                prompt, _ = self._llm.prompt(context, [], _CONTEXT_TOKENS)
                judged = self._llm.judge(prompt, texts, self.llm_batch_size, is_open=True)
                scores = [one.score - self.llm_length_penalty * one.tokens for one in judged]
        except Exception:
            _log.exception("The LLM failed, so this is the n-gram's result.")
        columns = {name: lists[name] for name in ("word_seqs", "ngram_scores", "acoustic_scores")}
        finals = [
            acoustic + self.lm_weight * ngram + self.word_score * len(text.split()) + self.llm_alpha * llm
            for text, ngram, acoustic, llm in zip(*columns.values(), scores, strict=True)
        ]
        order = sorted(range(len(texts)), key=lambda place: -finals[place])
        columns |= {"llm_scores": scores, "final_scores": finals}
        return {name: [column[place] for place in order] for name, column in columns.items()}


def _one_for_each(contexts: Sequence[str] | None, count: int) -> Sequence[str]:
    if contexts is not None and (isinstance(contexts, str) or len(contexts) != count):
        raise OptionError(f"contexts must have one text for each of the {count} items.")
    return [""] * count if contexts is None else contexts
