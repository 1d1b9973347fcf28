"""A transducer's tokens: their words, and their tokenizer."""

import codecs
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer

from phonebeam.compiled.jit import NONE
from phonebeam.core.errors import ModelError
from phonebeam.core.scripts import join_words, split_words
from phonebeam.io.files import require_file
from phonebeam.io.tokens import MAX_TOKENS
from phonebeam.text.normalising import Normaliser, without_markup
from phonebeam.vocabulary.spelling import Spelling, is_byte, is_markup

_UNKNOWN = ("<unk>", "[unk]")
_PLAIN_QUOTES = str.maketrans({"\u2019": "'", "\u2018": "'", "\u201c": "", "\u201d": "", '"': "", "\u2014": " "})
# Not a sign inside a word or before a digit, so "3.5" and "35" remain different words.
_PUNCTUATION = re.compile(r"[.,;:?!¿¡…。、]+(?!\w)|[¿¡]")


def without_punctuation(text: str) -> str:
    """The text without capitals and the punctuation between its words."""
    return _PUNCTUATION.sub("", text).casefold()


class Pieces(Spelling):
    """If no token marks where a word begins, every token is a word."""

    def __init__(self, names: Sequence[str], blank: int, tokenizer: str | None = None) -> None:
        self.names = tuple(names)
        self.blank = blank
        self.tokenizer = tokenizer
        self._sentencepiece: SentencePieceProcessor | None = None
        if not 2 <= len(names) <= MAX_TOKENS or not all(isinstance(name, str) for name in names):
            raise ModelError(f"tokens must be a list of 2 to {MAX_TOKENS:,} names, the blank included.")
        if not isinstance(blank, int) or not 0 <= blank < len(names):
            raise ModelError(f"blank must be the id of one of the {len(names)} tokens, not {blank!r}.")
        name, uses = Counter(names).most_common(1)[0]
        if uses > 1:
            raise ModelError(f"The token {name!r} is listed {uses} times.")
        super().__init__(names, blank)
        # The searches take it for a second blank. A vocabulary that has none has the blank here.
        self.unknown = next((token for token, name in enumerate(names) if name.lower() in _UNKNOWN), blank)
        self._adds_spaces = not self.has_spaces
        if self._adds_spaces:
            self.texts = [b" " + text if text else text for text in self.texts]

    def __len__(self) -> int:
        return len(self.names)

    @property
    def has_tokenizer(self) -> bool:
        return self.tokenizer is not None or self._sentencepiece is not None

    def use_sentencepiece(self, path: Path) -> None:
        """Cut text for language models as this SentencePiece model does."""
        require_file(path)
        try:
            self._sentencepiece = SentencePieceProcessor(model_proto=path.read_bytes() or b"?")
        except RuntimeError as error:
            raise ModelError(f"{path} is truncated, damaged or not a SentencePiece model.") from error

    def difference_from(self, names: Sequence[str], blank: int) -> str | None:
        """How another vocabulary differs, if it does. The blank's name does not matter."""
        if len(names) != len(self) or blank != self.blank:
            return f"it has {len(names)} tokens and blank {blank}, against {len(self)} and {self.blank}"
        for token, name in enumerate(names):
            if name != self.names[token] and token != blank:
                return f"its token {token} is {name!r}, not {self.names[token]!r}"
        return None

    def words(self, tokens: Sequence[int]) -> list[tuple[str, list[int]]]:
        """Each word, and the indices in `tokens` that spell it. In a script without spaces, a word is a character."""
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        owners = []  # the index of each character that is no space
        for index, token in enumerate(tokens):
            text = decoder.decode(self.texts[token], final=index == len(tokens) - 1)
            owners += [index] * len("".join(text.split()))
        words = split_words(self.joined(self.text(tokens).split()))
        spans = pairwise(accumulate(map(len, words), initial=0))
        return [(word, sorted(set(owners[start:end]))) for word, (start, end) in zip(words, spans, strict=True)]

    def joined(self, words: Sequence[str]) -> str:
        """Words as a text. Where every token is a word, a script that needs no spaces gets none."""
        if self._adds_spaces:
            return join_words(words)
        return " ".join(filter(None, words))

    def as_written(self, line: str) -> str:
        """The line as this model would write it. One without both letter cases gets no punctuation either."""
        has_lower, has_upper = self._cases
        if has_lower == has_upper:
            return " ".join(without_markup(line).translate(_PLAIN_QUOTES).split())
        spoken = " ".join(self.normaliser(line))
        return spoken.upper() if has_upper else spoken

    def encode(self, lines: Sequence[str]) -> list[list[int]]:
        """Token ids of lines as written. Without a tokenizer, the longest piece is taken at each position."""
        sentencepiece = self._sentencepiece
        if sentencepiece is not None:
            vocabulary = {sentencepiece.id_to_piece(token): token for token in range(sentencepiece.get_piece_size())}
            model_ids = self._model_ids(vocabulary)
            encoded = sentencepiece.encode(list(lines))
        elif self.tokenizer is not None:
            model_ids = self._ids_from_tokenizer
            encoded = [line.ids for line in self._tokenizer.encode_batch_fast(list(lines), add_special_tokens=False)]
        else:
            return [self.longest_match(line) for line in lines]
        return [[model_ids[token] for token in line if token in model_ids] for line in encoded]

    @cached_property
    def normaliser(self) -> Normaliser:
        return replace(Normaliser.for_pieces(self.own_texts), splits_characters=True)

    @cached_property
    def plain_tokens(self) -> NDArray[np.int64]:
        """For each token, the first that differs from it only in capitals and punctuation. Punctuation has NONE."""
        first = {"": NONE}
        texts = (without_punctuation(text.decode(errors="surrogateescape")) for text in self.texts)
        return np.array([first.setdefault(text, token) for token, text in enumerate(texts)], np.int64)

    @cached_property
    def _cases(self) -> tuple[bool, bool]:
        letters = "".join(self.own_texts)
        return any(map(str.islower, letters)), any(map(str.isupper, letters))

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        try:
            tokenizer = Tokenizer.from_str(self.tokenizer or "")
        except Exception as error:  # the library raises nothing narrower
            raise ModelError(f"The model's tokenizer is not the text of a tokenizer.json: {error}") from error
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer

    @cached_property
    def _ids_from_tokenizer(self) -> dict[int, int]:
        return self._model_ids(self._tokenizer.get_vocab())

    def _model_ids(self, vocabulary: dict[str, int]) -> dict[int, int]:
        """The model's id for each of the tokenizer's. They differ where a blank was put in front."""
        spelling = [(token, name) for token, name in enumerate(self.names) if not (is_markup(name) or is_byte(name))]
        if missing := [name for token, name in spelling if name not in vocabulary and token != self.blank]:
            raise ModelError(f"The model's tokenizer does not match its tokens: it lacks {missing[0]!r}.")
        usable = (token for token, text in enumerate(self.texts) if text)
        return {vocabulary[self.names[token]]: token for token in usable if self.names[token] in vocabulary}
