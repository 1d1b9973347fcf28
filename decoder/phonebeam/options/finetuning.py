"""What finetuning takes and returns. They have their own module so that importing them loads no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from phonebeam.core.errors import OptionError
from phonebeam.options.group import OptionGroup, option


@dataclass(frozen=True, kw_only=True)
class FinetuneOptions(OptionGroup):
    """The options of `finetune`. `phonebeam finetune --help` describes each field."""

    epochs: int = option(1, "passes over the text", 1, 1000)
    learning_rate: float = option(5e-4, "at its peak", 1e-8, 1)
    rank: int = option(16, "of the LoRA matrices", 1, 1024)
    batch_size: int = option(32, "sentences in a step", 1, 10_000)
    held_out: float = option(0.04, "share of each source's sentences that is not trained on", 0.0001, 0.5)
    checks: int = option(4, "times that the held-out perplexity is measured; the best checkpoint is kept", 1, 10_000)
    seed: int = option(0, "for the adapter's start and the order of batches", 0, 2**31 - 1)


@dataclass(frozen=True)
class Source:
    """One body of text for `finetune`.

    Attributes:
        name: The name that its perplexity is reported under.
        path: A text file, or a folder of them.
        upsample: How often each epoch sees its training sentences, from 1 to 1,000.
    """

    name: str
    path: Path
    upsample: int = 1

    def __post_init__(self) -> None:
        if not self.name or not 1 <= self.upsample <= 1000:
            raise OptionError(f"The source {self.path} needs a name, and an upsampling from 1 to 1,000.")


class Finetuned(NamedTuple):
    """The held-out perplexities per token that `finetune` measured.

    Attributes:
        before: The perplexity before training.
        after: The perplexity of the checkpoint that was saved.
        by_source: Both of those for each source, by its name.
    """

    before: float
    after: float
    by_source: dict[str, tuple[float, float]]
