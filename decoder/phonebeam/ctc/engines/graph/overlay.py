"""The small trie beside the lexicon's, for hotwords, <unk> and letters that are spelled aloud."""

import math
import sys
from collections.abc import Iterable
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.jit import NONE
from phonebeam.ctc.engines.graph.phrases import build_automaton
from phonebeam.ctc.engines.graph.trie import Trie, build_trie
from phonebeam.ctc.engines.readout.word_writer import LETTERS, first_letter_id
from phonebeam.ctc.inputs.emissions import TARGETS
from phonebeam.ctc.kernel.graph import (
    FIRST_LETTER_ROOT,
    MIN_LETTERS,
    NEXT_LETTER_ROOT,
    OVERLAY_ROOTS,
    UNKNOWN_ROOT,
    token_bits,
)
from phonebeam.ctc.kernel.records import (
    LABEL,
    NEGATION,
    NODE,
    PHRASE_STATE,
    SPELLING_CUE,
    Graph,
    Guessing,
    Label,
    TrieNode,
)
from phonebeam.ctc.model.hotwords import COMMON_SCORE, HotwordSet
from phonebeam.ctc.model.model import Model
from phonebeam.ctc.model.pronouncing import letter_names
from phonebeam.ngram.scoring import MISSING
from phonebeam.options.ctc import Options
from phonebeam.text.english_words import NEGATIONS, SPELLING_CUES

# Look-ahead must keep a hotword alive without pushing out what was really said. So a bonus lifts it no higher
# than a very common word (log10), and a phrase under way is credited no more than this share of the threshold.
_HIGHEST_ESTIMATE = -2.5
_LOWEST_ESTIMATE = -5.0  # or a guess with nearly the same sounds would outrun it
_CREDIT_SHARE = 0.3
# log10, for beginning to spell aloud with no cue, and for each letter.
_SPELLING_SCORE = -3.5
_LETTER_SCORE = -1.3
_MAX_UNMARKED_UNITS = 7
UNIT_WEIGHT = 0.7  # a new word need not be like the lexicon's
_PAUSE_MARGIN = 0.5  # a silence this close to the best token ends a guess, or two words would be written as one


def build_graph(model: Model, lexicon: Trie, hotwords: HotwordSet, options: Options) -> Graph:
    """The lexicon's trie with its overlay, the automaton of phrases, and the settings for guessing."""
    unigrams = model.ngram.unigram_scores(list(hotwords.lm_words.values()))
    # A phrase that begins with a common word is seldom meant.
    rare_words = set(compress(hotwords.lm_words, (unigrams < COMMON_SCORE).tolist()))
    nodes, labels = _hotword_trie(model, hotwords, unigrams)
    in_overlay = np.zeros(len(model.lexicon), np.bool_)
    in_overlay[labels["word"][labels["word"] < len(in_overlay)]] = True
    if options.unk_score > -math.inf:
        nodes, labels = _with_unknown_words(model, nodes, labels)
    is_open = not options.closed_vocabulary and model.can_guess
    word_kinds = np.zeros(len(model.lexicon), np.uint8)
    word_kinds[_word_ids(NEGATIONS, model)] = NEGATION
    if is_open and not model.alphabet and model.respeller.is_english:
        word_kinds[_word_ids(SPELLING_CUES, model)] = SPELLING_CUE
        letter_scores = {NEXT_LETTER_ROOT: _LETTER_SCORE}
        if options.spell_aloud:
            letter_scores[FIRST_LETTER_ROOT] = _SPELLING_SCORE + _LETTER_SCORE
        for root, score in letter_scores.items():
            letters = _letter_trie(model, first_letter_id(model, hotwords), score)
            letters = _placed_after(letters, Trie(nodes, labels))
            nodes[root] = letters.nodes[0]
            # As bytes, since NumPy copies records field by field, which takes ten times as long.
            nodes = np.concatenate([nodes.view(np.uint8), letters.nodes.view(np.uint8)]).view(NODE)
            labels = np.concatenate([labels, letters.labels], dtype=LABEL)
    nodes, labels = _placed_after(Trie(nodes, labels), lexicon)
    max_credit = 0.0
    if options.lm_weight:
        max_credit = _CREDIT_SHARE * options.beam_threshold / options.lm_weight
    states, arcs = build_automaton(hotwords.long_phrases, rare_words, max_credit)
    guessing = _guessing(model, hotwords, options, is_open, len(lexicon.nodes) + len(nodes), len(states))
    states = np.concatenate([states, np.zeros(1 + MIN_LETTERS, PHRASE_STATE)], dtype=PHRASE_STATE)
    return Graph(*lexicon, nodes, labels, in_overlay, word_kinds, states, arcs, guessing)


def _word_ids(texts: Iterable[str], model: Model) -> list[int]:
    return [word for word in map(model.lexicon.find, texts) if word is not None]


def _placed_after(trie: Trie, earlier: Trie) -> Trie:
    """The trie with the numbers that it has when it follows the other's arrays. It is changed in place."""
    nodes = trie.nodes
    nodes["parent"][nodes["parent"] != NONE] += len(earlier.nodes)
    nodes["silence_child"][nodes["silence_child"] > 0] += len(earlier.nodes)
    for field in ("first_child", "child_end"):
        nodes[field] += len(earlier.nodes)
    for field in ("first_label", "label_end"):
        nodes[field] += len(earlier.labels)
    return trie


def _guessing(
    model: Model, hotwords: HotwordSet, options: Options, is_open: bool, first_node: int, first_spelling: int
) -> Guessing:
    units = model.units
    first_letter = first_letter_id(model, hotwords)
    sil_score = options.sil_score
    if options.adapts_sil_score:
        sil_score += TARGETS.sil_score
    hotword_hashes = hotwords.units.without(units.edge).hashes()
    return Guessing(
        is_on=is_open,
        first_node=first_node,
        first_letter=first_letter,
        first_word=first_letter + len(LETTERS),
        first_spelling=first_spelling,
        entry_score=options.guess_score,
        missing_score=model.ngram.missing_score,
        weight=UNIT_WEIGHT,
        token_threshold=math.sqrt(options.beam_threshold),
        pause_threshold=math.inf if model.ngram.is_empty else sil_score - _PAUSE_MARGIN,
        ngram=model.unit_ngram if is_open else np.zeros((1, units.count), np.float32),
        edge=units.edge,
        max_unmarked_units=sys.maxsize if model.alphabet else _MAX_UNMARKED_UNITS,
        has_pieces=units.letters is not None,
        max_units=int(units.by_token.lengths.max()),
        first_unit=np.append(units.by_token.starts, len(units.by_token.units)),
        units=units.by_token.units,
        can_begin=units.opens,
        can_continue=units.goes_on,
        lexicon_hashes=model.word_hashes if is_open else hotword_hashes,
        hotword_hashes=hotword_hashes,
    )


def _letter_trie(model: Model, first_letter: int, score: float) -> Trie:
    names = {word: name.pronunciations[0] for word, name in enumerate(letter_names(LETTERS, model), first_letter)}
    labels = np.array([(word, MISSING, score, 0, 0) for word in names], LABEL)
    return build_trie(model.units.of(list(names.values())), labels, 1, model)


def _hotword_trie(model: Model, hotwords: HotwordSet, unigrams: NDArray[np.float64]) -> Trie:
    """The words that need more than the lexicon's trie gives them: a bonus, look-ahead or a pronunciation."""
    words = list(hotwords.pronunciations)
    bonus_of = dict.fromkeys(words, 0.0) | hotwords.word_bonuses
    share_of = dict.fromkeys(words, 0.0)
    for phrase in hotwords.long_phrases:
        for word in phrase.words:
            share_of[word] = max(share_of[word], phrase.bonus / len(phrase.words))
    bonuses = np.fromiter(bonus_of.values(), np.float64)
    shares = np.fromiter(share_of.values(), np.float64)
    estimates = np.minimum(unigrams + bonuses + shares, np.maximum(unigrams, _HIGHEST_ESTIMATE))

    labels = np.zeros(len(words), LABEL)
    labels["word"] = words
    labels["lm_word"] = list(hotwords.lm_words.values())
    labels["estimate"] = np.where(bonuses < 0, estimates, np.maximum(estimates, _LOWEST_ESTIMATE))
    labels["bonus"] = bonuses
    is_needed = (bonuses != 0) | (unigrams < COMMON_SCORE) | (labels["word"] >= len(model.lexicon))
    for index in np.flatnonzero(~is_needed).tolist():
        word = words[index]
        is_needed[index] = set(hotwords.pronunciations[word]) != set(model.lexicon.pronunciations[word])
    counts = hotwords.variant_counts
    units = hotwords.units.selected(is_needed.repeat(counts))
    return build_trie(units, labels.repeat(counts * is_needed), len(OVERLAY_ROOTS), model)


def _with_unknown_words(model: Model, nodes: NDArray[TrieNode], labels: NDArray[Label]) -> Trie:
    """Add nodes that spell <unk> with any run of sounds: one for each first sound, and then a loop."""
    tokens = model.tokens
    loop_tokens = np.delete(np.arange(len(tokens)), tokens.blank)
    sounds = loop_tokens[loop_tokens != tokens.silence]
    label = np.zeros(1, LABEL)
    label["word"] = len(model.lexicon)
    label["lm_word"] = MISSING
    label["estimate"] = model.ngram.missing_score

    added = np.zeros(len(sounds) + len(loop_tokens), NODE)
    added["token"] = np.concatenate([sounds, loop_tokens])
    added["lookahead"] = label["estimate"]
    added["parent"] = NONE
    is_sound = added["token"] != tokens.silence
    loop_start = len(nodes) + len(sounds)
    added["first_child"][is_sound] = loop_start
    added["child_end"][is_sound] = loop_start + len(loop_tokens)
    added["child_tokens"][is_sound] = np.bitwise_or.reduce(token_bits(loop_tokens))
    ends_word = ~is_sound | (tokens.silence is None)
    added["first_label"][ends_word] = len(labels)
    added["label_end"][ends_word] = len(labels) + 1
    nodes[UNKNOWN_ROOT]["first_child"] = len(nodes)
    nodes[UNKNOWN_ROOT]["child_end"] = loop_start
    nodes[UNKNOWN_ROOT]["child_tokens"] = np.bitwise_or.reduce(token_bits(sounds))
    return Trie(np.concatenate([nodes, added], dtype=NODE), np.concatenate([labels, label], dtype=LABEL))
