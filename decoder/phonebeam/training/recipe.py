"""What `train_lm` is to build, and the YAML file that says so."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from phonebeam.core.errors import OptionError
from phonebeam.core.paths import StrPath, user_path
from phonebeam.io.files import read_text
from phonebeam.io.model_folder import BUNDLED
from phonebeam.io.yaml_nodes import (
    MAX_CONFIG_BYTES,
    document_pairs,
    items_of,
    line_of,
    located,
    pairs,
    text_of,
    value_of,
)
from phonebeam.options.group import OptionGroup, choice, option

MAX_ORDER = 6  # KenLM's

_PATH_SETTINGS = ("base", "base_lm", "tokens", "lexicon", "held_out", "leave_out", "word_list", "capitals")


@dataclass(frozen=True, kw_only=True)
class NgramOptions(OptionGroup):
    """How `train_lm` estimates and prunes an n-gram, and which words its lexicon gets."""

    kind: str = choice("model words, or the letters of words that are spelled out", "words", "spelling")
    order: int = option(4, "longest n-gram", 2, MAX_ORDER)
    max_ngrams: int = option(0, "prune to about this many by relative entropy; 0 is no limit", 0, 10**10)
    min_count: int = option(1, "prune n-grams of order 3 and up that were seen fewer times", 1, 10**6)
    new_word_count: int = option(1, "add words to the lexicon that were seen this often; 0 adds none", 0, 10**6)
    closed_vocabulary: bool = option(False, "keep only the text's words in the lexicon")
    mixing: str = choice(
        "contextual weighs each part more after the words that it finds likely", "linear", "contextual"
    )
    distinct: bool = option(False, "count a repeated sentence once, unless it is one word")
    estimator: str = choice("auto takes lmplz for a large text, if it is on PATH", "auto", "own", "lmplz")
    personal_weight: float = option(0.0, "the text's share beside --base; 0 fits it on held-out sentences", 0, 0.99)


@dataclass(frozen=True)
class Corpus:
    """One part of a mixed n-gram: texts that are estimated together, or a ready-made ARPA.

    Attributes:
        files: Text files, or folders of them. Or one ARPA file.
        weight: Its weight in the mixture, relative to the other corpora.
        order: Its longest n-gram. By default, the recipe's for texts, and its own for an ARPA.
    """

    files: tuple[Path, ...]
    weight: float = 1.0
    order: int | None = None

    def __post_init__(self) -> None:
        if not self.files:
            raise OptionError("A corpus needs files.")
        if not isinstance(self.weight, int | float) or not 0 < self.weight < math.inf:
            raise OptionError(f"A corpus's weight must be a number above 0, not {self.weight!r}.")
        if self.order is not None and (type(self.order) is not int or not 1 <= self.order <= MAX_ORDER):
            raise OptionError(f"A corpus's order must be from 1 to {MAX_ORDER}, not {self.order!r}.")


class Thinning(NamedTuple):
    """Of the sentences that match `pattern`, in files whose names match `files`, one in so many is kept."""

    pattern: re.Pattern[str]
    files: str
    keep_one_in: int


@dataclass(frozen=True)
class Recipe:
    """What `train_lm` builds a model folder from.

    Attributes:
        corpora: The texts and ARPAs.
        options: How the n-gram is estimated.
        base: A model folder, or "bundled", to mix the corpora into.
        base_lm: An LM file to use instead of the base's.
        tokens: A token file to use instead of the bundled one.
        lexicon: A lexicon file to use instead of the bundled one.
        held_out: A text on which to report the perplexity.
        exclude: Normalised sentences that match this are left out, and so are an ARPA's words.
        thin: Which normalised sentences to keep only a share of.
        word_list: A file of words to add to the lexicon, whether the texts have them or not.
        capitals: A file with a word or a name on each line, written as it is to be shown.
        leave_out: A text, such as a test set's sentences, that must not be learned from the other texts.
        language: A code such as "es". espeak-ng then gives the words their phones, and numbers are read in it.
    """

    corpora: tuple[Corpus, ...] = ()
    options: NgramOptions = NgramOptions()
    base: StrPath | None = None
    base_lm: Path | None = None
    tokens: Path | None = None
    lexicon: Path | None = None
    held_out: Path | None = None
    exclude: re.Pattern[str] | None = None
    thin: Thinning | None = None
    word_list: Path | None = None
    capitals: Path | None = None
    leave_out: Path | None = None
    language: str | None = None


def read_recipe(path: StrPath, data: StrPath | None = None) -> Recipe:
    """Read a YAML recipe for `train_lm`.

    Args:
        path: The recipe's file.
        data: The folder that its paths are relative to. By default, the file's own.

    Raises:
        OptionError: A setting is unknown or invalid. The message names its line.
    """
    file = user_path(path)
    folder = Path(data or file.parent)
    text = read_text(file, OptionError, MAX_CONFIG_BYTES)
    parts: dict[str, Any] = {}
    options = NgramOptions()
    with located(f"{file}, ", OptionError):
        for name, node in document_pairs(text, OptionError, settings=True):
            if name == "corpora":
                parts[name] = tuple(_corpus(item, folder) for item in items_of(node))
            elif name == "base" and node.value == BUNDLED:
                parts[name] = BUNDLED
            elif name in _PATH_SETTINGS:
                parts[name] = _path(node, folder)
            elif name == "language":
                parts[name] = text_of(node, OptionError)
            elif name == "exclude":
                parts[name] = _pattern(node)
            elif name == "thin":
                parts[name] = _thinning(node)
            else:
                value = value_of(node, OptionError)
                with located(f"line {line_of(node)}: ", OptionError):
                    options = options.with_changes({name: value})
    return Recipe(options=options, **parts)


def _path(node: yaml.Node, folder: Path) -> Path:
    return folder / user_path(text_of(node, OptionError))


def _fields(node: yaml.Node, required: str, *optional: str) -> dict[str, yaml.Node]:
    fields = dict(pairs(node, OptionError, settings=True))
    if required not in fields or fields.keys() - {required, *optional}:
        raise OptionError(f"line {line_of(node)}: expected {required}, and at most {' and '.join(optional)}.")
    return fields


def _corpus(node: yaml.Node, folder: Path) -> Corpus:
    if isinstance(node, yaml.ScalarNode):
        return Corpus((_path(node, folder),))
    fields = _fields(node, "files", "weight", "order")
    files = tuple(_path(item, folder) for item in items_of(fields.pop("files")))
    numbers: dict[str, Any] = {name: value_of(value, OptionError) for name, value in fields.items()}
    with located(f"line {line_of(node)}: ", OptionError):
        return Corpus(files, **numbers)


def _pattern(node: yaml.Node) -> re.Pattern[str]:
    try:
        return re.compile(text_of(node, OptionError))
    except (re.error, OverflowError, RecursionError) as error:
        raise OptionError(f"line {line_of(node)}: not a regular expression ({error}).") from None


def _thinning(node: yaml.Node) -> Thinning:
    fields = _fields(node, "pattern", "files", "keep_one_in")
    one_in = value_of(fields["keep_one_in"], OptionError) if "keep_one_in" in fields else 10
    if type(one_in) is not int or one_in < 1:
        raise OptionError(f"line {line_of(node)}: keep_one_in must be a whole number above 0.")
    files = text_of(fields["files"], OptionError) if "files" in fields else "*"
    return Thinning(_pattern(fields["pattern"]), files, one_in)
