"""A model folder: tokens, a lexicon and an n-gram."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import filterfalse, pairwise
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.table_cache import NO_CACHE, TableCache, bundled_cache
from phonebeam.core.errors import MissingFileError, ModelError
from phonebeam.core.paths import StrPath, asset_path, user_path
from phonebeam.ctc.model.guess_spelling import GuessSpeller
from phonebeam.ctc.model.listed_words import pronounced_lexicon
from phonebeam.ctc.model.lm_check import check_lm, unscored_scripts
from phonebeam.ctc.model.other_phones import phone_set_to_map, tokens_for
from phonebeam.ctc.model.pronouncing import Dictionary
from phonebeam.ctc.model.units import Runs, Units
from phonebeam.io.files import read_text
from phonebeam.io.hub import cached_folder, is_hub_name
from phonebeam.io.lexicon import read_lexicon, read_word_list, spelled_lexicon
from phonebeam.io.model_folder import (
    BUNDLED,
    CLOSED_FILE,
    NO_LM,
    bundled_lm,
    empty_lm,
    find_lexicon,
    find_lm,
    has_lexicon,
    has_lm,
)
from phonebeam.io.saved_lm import LmWeights, saved_unigrams, saved_weights
from phonebeam.io.tokens import TokenSource, given_tokens
from phonebeam.ngram.scoring import MISSING
from phonebeam.ngram.word_model import WordModel
from phonebeam.vocabulary.arpabet import is_arpabet
from phonebeam.vocabulary.lexicon import Lexicon, Pronunciations, WordList
from phonebeam.vocabulary.packed_lexicon import PackedLexicon
from phonebeam.vocabulary.phone_sets import PhoneSet
from phonebeam.vocabulary.spelling import end_mark
from phonebeam.vocabulary.tokens import Pronunciation, Tokens

_COMMON_WORDS = 3000
_MIN_OPEN_WORDS = 2000  # a smaller lexicon is a task's own choice of words

Made = TypeVar("Made")
PathOrList = StrPath | Iterable[str] | None  # a file, or what it would list


@dataclass(frozen=True)
class Model(Dictionary):
    """A loaded model folder: its tokens, lexicon and n-gram. It is read-only, so decoders and threads share it."""

    ngram: WordModel
    capitals: Mapping[str, str]  # how names are written, for the LLM and the display form
    is_closed: bool = False  # by default, it writes no word that it does not know
    has_lexicon_file: bool = True  # or else its words were spelled with its tokens
    has_bundled_lexicon: bool = False
    tuned: LmWeights | None = None  # what was saved beside the n-gram
    phone_set: PhoneSet | None = None  # the logits' own tokens, if they are mapped onto `tokens`
    unused_lm: Path | None = None  # one that was given, and whose words the tokens cannot spell

    @classmethod
    def from_folder(
        cls,
        folder: StrPath | None = None,
        lm: StrPath | None = None,
        blank: str | None = None,
        silence: str | None = None,
        tokens: TokenSource | None = None,
        lexicon: PathOrList = None,
    ) -> Self:
        """Load a folder, by default the bundled English one. `lm`, `tokens` and `lexicon` replace its files.

        Tokens that spell need neither a lexicon nor an LM, and get none from the bundled model. A `lexicon` can be
        a list of words alone, which are then spelled or pronounced.
        """
        path = model_folder(folder, with_lm=lm is None)
        columns = _tokens(path, tokens, blank, silence)
        if phone_set := _phone_set(path, columns, lexicon, lm):
            if not has_lexicon(path):
                lm = find_lm(path) if lm is None and has_lm(path) else lm
                folder = None
            english = tokens_for(phone_set, _bundled_tokens())
            return replace(cls.from_folder(folder, lm, tokens=english, lexicon=lexicon), phone_set=phone_set)
        spells = _spells_without_lexicon(path, columns)
        words = None
        if path == model_folder(None) and lexicon is None and columns == _bundled_tokens():
            words = _bundled_lexicon()
        elif lexicon is not None or not spells:
            words = _lexicon(path, lexicon, columns)
        elif mark := end_mark(columns.names):
            raise ModelError(f"Word pieces that end in {mark} need a lexicon file, which spells each word in them.")
        if words is not None:
            columns, words = WordList(columns, words).as_searched()
        lacks_lm = lm is None and spells and (folder is None or not has_lm(path))
        if lacks_lm and (words is None or Dictionary(columns, words).alphabet):
            lm = NO_LM
        file = _lm_file(path, lm)
        ngram = WordModel.load(file, words.words if words else [], _cache_of(words, file))
        if words is None:
            known = saved_unigrams(file) or {word for part in ngram.files for word in part.words()}
            columns = columns.as_letters()
            assert columns.alphabet
            check_lm(file, known, columns.names, columns.alphabet)
            words = spelled_lexicon(known, columns)
            if not (words or ngram.is_empty):
                raise ModelError(f"The tokens can spell no word of {file}. If they are sounds, give a lexicon.")
            ngram = ngram.for_words(words.words)
        capitals = {}
        if folder is not None or lm == BUNDLED or (lexicon is None and not spells):
            capitals = words.cache.get("capitals", lambda: read_capitals(path, WordList(columns, words)))
        # For tokens that spell, a list only names the words that are known. For sounds, it is as good as a file.
        is_spelled_list = lexicon is not None and Dictionary(columns, words).alphabet is not None
        has_lexicon_file = isinstance(lexicon, str | PathLike) or not (spells or is_spelled_list)
        is_closed = (path / CLOSED_FILE).exists() or (has_lexicon_file and len(words) < _MIN_OPEN_WORDS)
        has_bundled_lexicon = lexicon is None and not spells and path.samefile(model_folder(None))
        return cls(
            columns, words, ngram, capitals, is_closed, has_lexicon_file, has_bundled_lexicon, saved_weights(file)
        )

    def with_tokens(self, tokens: Tokens) -> Self:
        """This model's words and n-gram, for tokens that spell. If they cannot spell most words, it has neither."""
        tokens = tokens.as_letters()
        # Letters cannot tell "US" from "us".
        words = spelled_lexicon(filterfalse(self.lexicon.is_homograph, self.lexicon.words), tokens)
        if 2 * len(words) < len(self.lexicon):
            no_lm = WordModel.load(empty_lm(), [])
            return type(self)(tokens, Lexicon({}), no_lm, {}, has_lexicon_file=False, unused_lm=self.ngram.path)
        return type(self)(tokens, words, self.ngram.for_words(words.words), self.capitals, self.is_closed, False)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the cached properties."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def folded_set(self) -> PhoneSet | None:
        """The phone set, if its frames have other columns than those that are searched."""
        if self.phone_set and len(self.phone_set.tokens) != len(self.tokens):
            return self.phone_set
        return None

    @property
    def cache(self) -> TableCache:
        """For tables that are made from the tokens, the lexicon and the n-gram alone."""
        return _cache_of(self.lexicon, self.ngram.path)

    @cached_property
    def units(self) -> Units:
        return Units(self)

    def alignable(self, pronunciations: Iterable[Pronunciation]) -> Pronunciations:
        """Return what the aligner matches for a word: its pronunciations, or for word pieces its letters."""
        variants = tuple(pronunciations)
        if self.alphabet and self.alphabet.has_pieces:
            return self.alphabet.text_of(variants[0])
        return variants

    @cached_property
    def word_units(self) -> Runs:
        """Of every pronunciation, in the lexicon's order."""
        flat = self.lexicon.flat
        return self.units.of_runs(Runs(flat.tokens.astype(np.int64), flat.lengths.astype(np.int64)))

    @cached_property
    def word_sounds(self) -> Runs:
        """The same, without the units at the words' edges."""
        return self.word_units.without(self.units.edge)

    @cached_property
    def word_hashes(self) -> NDArray[np.uint64]:
        return self.cache.get("word_hashes", lambda: self.word_sounds.hashes())

    @cached_property
    def unit_ngram(self) -> NDArray[np.float32]:
        if self.ngram.is_empty and self.alphabet:
            return self.units.ngram(Runs.of([]))
        return self.cache.get("unit_ngram", lambda: self.units.guess_ngram(self.word_sounds))

    def has_pronunciation(self, pronunciation: Pronunciation) -> bool:
        """Whether some word of the lexicon has this pronunciation."""
        wanted = self.units.hash_of(pronunciation)
        index = self.word_hashes.searchsorted(wanted)
        return bool(index < len(self.word_hashes) and self.word_hashes[index] == wanted)

    def shared(self, make: Callable[[Self], Made]) -> Made:
        """What `make` makes of this model. It is made once, so that all the model's decoders share its caches."""
        if make not in self._made:
            self._made.setdefault(make, make(self))
        return cast(Made, self._made[make])

    @cached_property
    def _made(self) -> dict[object, object]:
        return {}

    @property
    def can_guess(self) -> bool:
        return self.alphabet is not None or self.respeller.can_spell

    def spellings(self, units: tuple[int, ...]) -> list[tuple[str, float]]:
        """How a guess may be written, best first, each way with its probability."""
        if self.alphabet is None:
            return self._guess_speller.spellings(units)
        return [(self.alphabet.letters_of(self.units.text_of(units)), 1.0)]

    def offers(self, units: tuple[int, ...]) -> list[tuple[str, float]]:
        """The known words that sound most like a guess, each with a share beside those of its spellings."""
        return self._guess_speller.offers(units)

    def new_word_score(self, units: Iterable[int]) -> float:
        """The log10 probability that a new word consists of these units."""
        table = self.unit_ngram
        count = self.units.count
        state = self.units.edge * (len(table) - 1) // (count - 1)
        score = 0.0
        for unit in [*units, self.units.edge]:
            score += float(table[state, unit])
            state = (state * count + unit) % len(table)
        return score

    @cached_property
    def _guess_speller(self) -> GuessSpeller:
        return GuessSpeller(self, self.ngram, self.word_sounds)

    def cased(self, guess: str) -> str:
        """In capitals, if the lexicon is."""
        if self.lexicon.words and self.lexicon.words[-1].isupper():
            return guess.upper()
        return guess

    @cached_property
    def token_pairs(self) -> NDArray[np.float64]:
        """How often one token follows another in common words, as [before, after] weights."""
        edge = self.tokens.blank if self.tokens.silence is None else self.tokens.silence
        counts = np.full((len(self.tokens), len(self.tokens)), 1e-9)
        for sounds, weight in self._common_words:
            for pair in pairwise((edge, *sounds)):
                counts[pair] += weight
        return counts

    @cached_property
    def word_endings(self) -> NDArray[np.float64]:
        """On the same scale, how often each token is a word's last sound."""
        counts = np.zeros(len(self.tokens))
        last_sound = -1 if self.tokens.silence is None else -2
        for sounds, weight in self._common_words:
            counts[sounds[last_sound]] += weight
        return counts

    @cached_property
    def _common_words(self) -> list[tuple[Pronunciation, float]]:
        words = np.argsort(-self.ngram.unigrams, kind="stable")[:_COMMON_WORDS].tolist()
        # The weights are flattened, since rare words are said too.
        return [(self.lexicon.pronunciations[word][0], 10 ** (self.ngram.unigrams[word] / 2)) for word in words]

    @cached_property
    def notices(self) -> tuple[str, ...]:
        notices: list[str] = []
        if self.phone_set:
            notices += self.phone_set.notices
        notices += self._missing_words_notice()
        notices += self._script_notice()
        if self.tuned and not self.tuned.score_boundary:
            notices.append("score_boundary is off in attrs.json, but sentences' edges are scored.")
        return tuple(notices)

    def _script_notice(self) -> tuple[str, ...]:
        if self.unused_lm:
            return (f"{self.unused_lm.name} is not used: the model's tokens cannot spell most of its words.",)
        if self.ngram.is_empty or not self.alphabet or self.has_lexicon_file:
            return ()
        return tuple(
            f"{self.ngram.path.name} has no words in the {script} script, so it cannot correct those."
            for script in unscored_scripts(self.lexicon.words, self.alphabet)
        )

    def _missing_words_notice(self) -> tuple[str, ...]:
        missing = int((self.ngram.word_ids == MISSING).sum())
        if not missing or self.ngram.is_empty:
            return ()
        return (
            f"{missing:,} of the lexicon's {len(self.lexicon):,} words are not in {self.ngram.path.name}; "
            f"each scores {self.ngram.missing_score:.1f} (log10) before back-off.",
        )


def model_folder(folder: StrPath | None, with_lm: bool = True) -> Path:
    """The folder of a path or of a Hub name. `with_lm` says whether a download should include the n-gram."""
    if is_hub_name(folder):
        folder = cached_folder(str(folder), with_lm)
    path = asset_path("english") if folder in (None, BUNDLED) else user_path(folder or "")
    if not path.is_dir():
        raise MissingFileError(f"{path} is not a folder. A model is a folder with tokens.txt, lexicon.txt and an LM.")
    if (path / "TLG.fst").exists() and not has_lm(path):
        raise ModelError(
            f"{path} holds a WFST (TLG.fst), which Phonebeam cannot read. Give the ARPA that it was built from with "
            "--lm and its lexicon with --lexicon; or a folder from `phonebeam download`; or none, for the bundled one."
        )
    return path


def read_dictionary(folder: Path, tokens: PathOrList = None, lexicon: PathOrList = None) -> Dictionary:
    """`tokens` and `lexicon` are files to use instead of the folder's."""
    columns = _tokens(folder, tokens, None, None)
    if lexicon is None and _spells_without_lexicon(folder, columns):
        return Dictionary(columns, Lexicon({}))
    return Dictionary(columns, _lexicon(folder, lexicon, columns))


def _spells_without_lexicon(folder: Path, tokens: Tokens) -> bool:
    """Whether these tokens are letters or pieces that the folder has no lexicon for."""
    return (folder == model_folder(None) or not has_lexicon(folder)) and not is_arpabet(tokens.sounds)


def _tokens(folder: Path, given: TokenSource | None, blank: str | None, silence: str | None) -> Tokens:
    if given is None and folder == model_folder(None) and blank is None and silence is None:
        return _bundled_tokens()
    return given_tokens(folder if given is None else given, blank, silence)


def _phone_set(folder: Path, tokens: Tokens, lexicon: PathOrList, lm: StrPath | None) -> PhoneSet | None:
    is_own = folder != model_folder(None)
    lexicon_file = None
    if isinstance(lexicon, str | PathLike):
        lexicon_file = user_path(lexicon)
    elif is_own and has_lexicon(folder):
        lexicon_file = find_lexicon(folder)
    lm_file = None
    if lexicon_file is None and lm != BUNDLED and (lm is not None or (is_own and has_lm(folder))):
        lm_file = _lm_file(folder, lm)
    return phone_set_to_map(tokens, lexicon_file, lm_file, lists_words=lexicon is not None)


def _lexicon(folder: Path, given: PathOrList, tokens: Tokens) -> Lexicon:
    if given is None:
        given = find_lexicon(folder)
    if isinstance(given, str | PathLike):
        file = user_path(given)
        listed = read_word_list(file, tokens)
        if listed is None:
            return read_lexicon(file, tokens)
    else:
        listed = list(given)
    if source := _source_of_sounds(folder, tokens):
        return pronounced_lexicon(listed, source, tokens)
    if words := spelled_lexicon((word for item in listed for word in item.split()), tokens):
        return words
    raise ModelError("The tokens can spell none of the words. If they are sounds, give a lexicon file that has them.")


def _bundled_tokens() -> Tokens:
    return bundled_cache().get("tokens", lambda: given_tokens(model_folder(None), None, None))


def _bundled_lexicon() -> Lexicon:
    file = find_lexicon(model_folder(None))
    cache = bundled_cache()
    return cache.get("lexicon", lambda: PackedLexicon(read_lexicon(file, _bundled_tokens()), cache))


def _cache_of(lexicon: Lexicon | None, lm: Path) -> TableCache:
    if lexicon is None or lm != bundled_lm():
        return NO_CACHE
    return lexicon.cache


def _lm_file(folder: Path, given: StrPath | None) -> Path:
    if given is None:
        return find_lm(folder)
    if str(given) == BUNDLED:
        return bundled_lm()
    if str(given) == NO_LM:
        return empty_lm()
    path = user_path(given)
    return find_lm(path) if path.is_dir() else path


def _source_of_sounds(folder: Path, tokens: Tokens) -> Dictionary | None:
    """What pronounces a list of words: the folder's lexicon, or else the bundled one. None for tokens that spell."""
    bundled = model_folder(None)
    if folder != bundled and has_lexicon(folder) and read_word_list(find_lexicon(folder), tokens) is None:
        dictionary = Dictionary(tokens, read_lexicon(find_lexicon(folder), tokens))
        if not is_arpabet(tokens.sounds):
            return None if dictionary.alphabet else dictionary
        if len(dictionary.lexicon) >= _MIN_OPEN_WORDS:
            return dictionary
    if is_arpabet(tokens.sounds):
        return read_dictionary(bundled)
    return None


def read_capitals(folder: Path, words: WordList | None = None) -> dict[str, str]:
    """How a folder's names are written, by their plain form. Without its `words`, that form keeps its accents."""
    file = folder / "capitals.txt"
    if not file.exists():
        return {}
    return read_written_forms(file, words)


def read_written_forms(file: Path, words: WordList | None) -> dict[str, str]:
    forms = {}
    for line in read_text(file, ModelError).splitlines():
        name = " ".join(line.split())
        if words and not name.isascii():
            forms[" ".join(map(words.normaliser.form_of, name.split()))] = name
        elif name:
            forms[name.lower()] = name
    return forms
