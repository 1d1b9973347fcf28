"""Adapt the rescoring LLM to a person's text with LoRA. Needs the "llm" extra."""

import json
import math
import random
import re
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import torch
from peft import LoraConfig, get_peft_model
from safetensors import SafetensorError
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from phonebeam.core.errors import OptionError, TextError
from phonebeam.core.paths import StrPath, user_path
from phonebeam.ctc.model.model import model_folder, read_capitals, read_dictionary
from phonebeam.io.outputs import check_replaceable, replacing_folder
from phonebeam.io.prose import read_prose, text_files
from phonebeam.llm.language_model import LanguageModel, load_causal_model
from phonebeam.llm.loading import llm_name
from phonebeam.neural.optimiser import Optimiser
from phonebeam.options.finetuning import Finetuned, FinetuneOptions, Source
from phonebeam.text.display import SentenceStyle
from phonebeam.text.normalising import ENGLISH, Normaliser
from phonebeam.text.sentences import sentences_with_endings

__all__ = ["finetune"]

MAX_SENTENCES = 5_000_000

_ADAPTER_FILES = re.compile(r"adapter_(config\.json|model\.safetensors)|finetuning\.json")
_MAX_SENTENCE_TOKENS = 128
_MAX_HELD_OUT = 2000
_IGNORED = -100


class Split(NamedTuple):
    """Sentences as the scorer writes them. `training` repeats those of upsampled sources."""

    training: list[str]
    held_out: dict[str, list[str]]


def split_sources(
    sources: Sequence[Source], capitals: Mapping[str, str], held_out_share: float, normaliser: Normaliser = ENGLISH
) -> Split:
    """A sentence counts once, for the first source that has it. Only then are some held out and the rest repeated."""
    style = SentenceStyle(capitals)
    seen: set[str] = set()
    split = Split([], {})
    for source in sources:
        sentences = {}
        for line in chain.from_iterable(map(read_prose, text_files([source.path]))):
            for sentence, ending in sentences_with_endings(line):
                words = " ".join(normaliser(sentence))
                if words and words not in seen:
                    seen.add(words)
                    sentences[words] = style.cased(words) + ending
            if len(seen) > MAX_SENTENCES:
                raise TextError(f"There are more sentences than the limit of {MAX_SENTENCES:,}.")
        if not sentences:
            raise TextError(f"{source.path} has no sentence that an earlier source lacks.")
        shuffled = [
            sentences[words] for words in sorted(sentences, key=lambda words: (zlib.crc32(words.encode()), words))
        ]
        count = min(math.ceil(held_out_share * len(shuffled)), _MAX_HELD_OUT, len(shuffled) - 1)
        split.held_out[source.name] = shuffled[:count]
        split.training.extend(shuffled[count:] * source.upsample)
    if not any(split.held_out.values()):
        raise TextError("Finetuning needs at least two different sentences, and some hundreds to do any good.")
    return split


def finetune(
    sources: Sequence[Source],
    output: StrPath,
    *,
    llm: StrPath = "default",
    model: StrPath | None = None,
    device: str | None = None,
    overwrite: bool = False,
    tell: Callable[[str], None] = lambda _: None,
    **options: Any,
) -> Finetuned:
    """Train a LoRA adapter for the rescoring LLM, and write the checkpoint that did best on held-out sentences.

    Args:
        sources: The texts to train on, each with a different name.
        output: The adapter's folder, for the `llm_adapter` of `Decoder.load`.
        llm: The LLM to adapt, as a Hub name or a folder.
        model: The model folder whose capitals and spelling the LLM will see. By default, the bundled one.
        device: The torch device to train on.
        overwrite: Whether an existing adapter may be replaced.
        tell: Called with each progress message.
        **options: Fields of `FinetuneOptions`.

    Returns:
        The held-out perplexities before and after.

    Raises:
        TextError: There is too little text, or no checkpoint beat the unadapted LLM.
    """
    settings = FinetuneOptions().with_changes(options)
    folder = user_path(output)
    if len({source.name for source in sources}) < len(sources) or not sources:
        raise OptionError("Give one or more sources, each with a name of its own: NAME=FILE.")
    check_replaceable(folder, overwrite, _ADAPTER_FILES)
    source = model_folder(model)
    split = split_sources(sources, read_capitals(source), settings.held_out, read_dictionary(source).normaliser)
    base, tokenizer = load_causal_model(llm_name(llm), device, None)
    scorer = LanguageModel(base, tokenizer)
    prompt, _ = scorer.prompt("", [], 1)

    def tokenised(sentences: list[str]) -> list[list[int]]:
        if not sentences:
            return []
        max_tokens = min(_MAX_SENTENCE_TOKENS, scorer.scorer.window)
        return [[*prompt, *tokens][:max_tokens] for tokens in scorer.sentence_tokens(prompt, sentences)]

    training = tokenised(split.training)
    held_out = {name: tokenised(sentences) for name, sentences in split.held_out.items() if sentences}
    tell(f"{len(training):,} sentences to train on, and {sum(map(len, held_out.values())):,} held out.")
    torch.manual_seed(settings.seed)
    lora = LoraConfig(r=settings.rank, lora_alpha=2 * settings.rank, target_modules="all-linear", task_type="CAUSAL_LM")
    adapted = get_peft_model(base, lora)
    before = _perplexities(adapted, held_out, len(prompt), settings.batch_size)
    best = before
    tell(f"Held-out perplexity before: {_shown(before)}")

    rng = random.Random(settings.seed)
    batches = [batch for _ in range(settings.epochs) for batch in _batches(training, settings.batch_size, rng)]
    check_steps = {math.ceil(len(batches) * count / settings.checks) for count in range(1, settings.checks + 1)}
    with Optimiser(adapted, settings.learning_rate, len(batches), weight_decay=0.0) as optimiser:
        for step, batch in enumerate(batches, 1):
            total, count = _loss(adapted.train(), batch, len(prompt))
            optimiser.step(total / count)
            if step in check_steps:
                now = _perplexities(adapted, held_out, len(prompt), settings.batch_size)
                tell(f"Step {step:,} of {len(batches):,}: {_shown(now)}")
                if now[""] < best[""]:
                    best = now
                    _save(adapted, folder, {"llm": llm_name(llm), "step": step, "before": before[""], "after": now[""]})
    if best is before:
        raise TextError("No checkpoint did better than the LLM as it is, so nothing was written. Try more text.")
    return Finetuned(before[""], best[""], {name: (before[name], best[name]) for name in held_out})


def _batches(sentences: list[list[int]], size: int, rng: random.Random) -> list[list[list[int]]]:
    """Sentences of like length go together, since padding costs as much as text."""
    ordered = sorted(sentences, key=lambda tokens: len(tokens) + rng.random())
    batches = [ordered[start : start + size] for start in range(0, len(ordered), size)]
    return rng.sample(batches, len(batches))


def _loss(model: Any, batch: Iterable[list[int]], prompt_length: int) -> tuple[Tensor, int]:
    """The summed loss of the sentences' own tokens, and their count."""
    padded = pad_sequence([torch.tensor(tokens) for tokens in batch], True, _IGNORED).to(model.device)
    logits = model(input_ids=padded[:, :-1].clamp(min=0), use_cache=False).logits[:, prompt_length - 1 :]
    targets = padded[:, prompt_length:]
    total = functional.cross_entropy(logits.flatten(0, 1).float(), targets.flatten(), reduction="sum")
    return total, int((targets != _IGNORED).sum())


@torch.no_grad()
def _perplexities(
    model: Any, held_out: Mapping[str, list[list[int]]], prompt_length: int, size: int
) -> dict[str, float]:
    """Per-token perplexity of each source, and under "" of all together."""
    sums = {"": torch.zeros(2)}
    for name, sentences in held_out.items():
        losses = (_loss(model.eval(), batch, prompt_length) for batch in _batches(sentences, size, random.Random(0)))
        sums[name] = torch.tensor([(float(total), count) for total, count in losses]).sum(dim=0)
        sums[""] += sums[name]
    return {name: float((total / count).exp()) for name, (total, count) in sums.items()}


def _shown(perplexities: Mapping[str, float]) -> str:
    each = ", ".join(f"{name} {value:.1f}" for name, value in perplexities.items() if name)
    return f"{perplexities['']:.1f}" + (f" ({each})" if len(perplexities) > 2 else "")


def _save(model: Any, folder: Path, report: Mapping[str, Any]) -> None:
    with replacing_folder(folder) as new:
        try:
            model.save_pretrained(new, save_embedding_layers=False)
        except SafetensorError as error:  # as for a full disk
            raise OSError(str(error)) from error
        (new / "README.md").unlink(missing_ok=True)  # an empty form
        (new / "finetuning.json").write_text(json.dumps(report) + "\n")
