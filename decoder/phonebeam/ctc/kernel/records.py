"""The named records and bundles of arrays that the compiled search works on."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.dtypes import Bool, Float32, Float64, Int32, Int64, Struct, UInt32, UInt64, dtype_of

END_OF_SENTENCE = -2  # stands for a word id in the lattice
UNSETTLED = -3  # likewise, for a word that sentences are to be listed without
IDENTITY_OFFSET = -UNSETTLED  # added to a word id for hashing, so that neither of those is negative

RARE_CHILD_GAP = 1.0  # log10

# Kinds of word. All others are 0.
NEGATION = 1
SPELLING_CUE = 2


class TrieNode(Struct):
    """A node that is entered by `token`. Its children are consecutive nodes, in the order of their tokens."""

    child_tokens: Int64  # the `token_bit` of each child
    rare_tokens: Int64  # some of those bits, whose children all lie `RARE_CHILD_GAP` or more below in look-ahead
    token: UInt32
    lookahead: Float32  # log10 of the summed probability of the words at or below this node
    parent: Int32  # NONE for the first token of a word
    first_child: UInt32
    child_end: UInt32
    first_label: Int32
    label_end: Int32
    silence_child: UInt32  # the child that ends words with a silence, or 0


class Label(Struct):
    """A word that ends at a trie node. Scores are log10."""

    word: Int32
    lm_word: Int32
    estimate: Float32
    bonus: Float32
    token_count: Int32


class PhraseState(Struct):
    """A state of the automaton that follows hotword phrases, word by word. Scores are log10."""

    fallback: Int32  # the longest shorter match
    bonus: Float32  # earned on arrival
    credit: Float32  # look-ahead for phrases under way
    suppresses: Bool  # part of a phrase with a negative bonus


class StoredAlignment(Struct):
    """The alignments that reach a hypothesis ending in a blank, or those ending in a token."""

    score: Float64
    history: UInt32  # lattice node of the completed words
    start: Int32  # frames of the word in progress
    end: Int32
    mismatch: Float32  # how far the word in progress falls below each frame's best token


class BeamHypothesis(Struct):
    """The paths that share a trie node, an n-gram state and a phrase state."""

    in_blank: StoredAlignment
    in_token: StoredAlignment
    estimate: Float64  # best path plus look-ahead: what pruning compares
    child_tokens: Int64  # this and `token` are copied from its node, so that waiting never reads the trie
    token: UInt32
    node: UInt32
    lm_state: Int32
    phrase: UInt32
    lookahead: Float32
    next_in_bucket: Int32


class Opening(Struct):
    """A way to begin a word in the present frame."""

    score_bound: Float64
    entry_score: Float64
    node: UInt32


class TrieMove(Struct):
    """A step from a hypothesis to a node, which adds `entry_score` to the score."""

    entry_score: Float64
    source: UInt32
    node: UInt32


class WordEnd(Struct):
    """A word end that waits for its n-gram score."""

    path: StoredAlignment
    estimate: Float64
    word: Int32
    lm_word: Int32
    bonus: Float32
    boundary: Float32
    root: Int32
    phrase: Int32
    lm_state: Int32
    query: Int32  # its row among the queries, or NONE if the memo gave the next two
    next_lm_state: Int32
    ngram: Float32
    extra_score: Float32  # added to `ngram`, for a word that the n-gram lacks
    identity: UInt64  # what the sentence's hash takes from the word


class GuessNode(Struct):
    """A node of the tree of guessed words, which begins at node 0. `score` is log10, and `state` the unit n-gram's."""

    hash: UInt64
    parent: Int32
    unit: Int32
    first_child: Int32
    sibling: Int32
    state: Int32
    length: Int32
    score: Float32


class LatticeNode(Struct):
    """A set of sentences.

    It either appends `word` to those of `parent`, or unites them with those of `rival`, which scored `gap` less.
    """

    sentence: UInt64  # hash of the set's best sentence
    length: Int32  # words in that sentence
    parent: Int32
    rival: Int32
    gap: Float32
    gain: Float32  # what log-adding the rival added to the path's score
    word: Int32
    start: Int32
    end: Int32  # a node that unites has its parent's
    ngram: Float32
    bonus: Float32
    mismatch: Float32
    boundary: Float32  # how far the token that ended the last word fell below its frame's best


class ExactWords(Struct):
    """What the frames' best tokens spell.

    The word under way counts as if it ended now; the `closed_` fields leave it out.
    """

    token: Int32  # the latest frame's best
    node: Int32  # where those since the last silence lead in the lexicon's trie, or NONE
    start: Int32  # the frame since which they spell nothing but words
    closed_start: Int32
    clear_sound_end: Int32  # the frame after the latest word's first clear sound, or 0
    negation_end: Int32  # the frame after the one in which the latest negation's last sound began
    closed_negation_end: Int32


class SearchProgress(Struct):
    """Where a search stands. A field that is named after an array of `Beam` counts its rows in use."""

    exact: ExactWords
    frame: Int64  # the next row of the current chunk
    hypotheses: Int64
    leader: Int64
    candidates: Int64
    word_ends: Int64
    tokens: Int64
    openings: Int64
    letter_openings: Int64  # the end of the further openings that only a word spelled aloud can take
    guesses: Int64
    buckets: Int64  # those in use, a power of two
    lattice_nodes: Int64
    queries: Int64  # nonzero once this frame has listed its queries
    out_of_room: Bool
    needs_guesses: Bool
    ended_inside_word: Bool
    cutoff: Float64
    width: Float64  # how far below the best the cut-off is expected to lie


NODE = dtype_of(TrieNode)
LABEL = dtype_of(Label)
PHRASE_STATE = dtype_of(PhraseState)
ALIGNMENT = dtype_of(StoredAlignment)
HYPOTHESIS = dtype_of(BeamHypothesis)
OPENING = dtype_of(Opening)
MOVE = dtype_of(TrieMove)
WORD_END = dtype_of(WordEnd)
GUESS = dtype_of(GuessNode)
LATTICE_NODE = dtype_of(LatticeNode)
PROGRESS = dtype_of(SearchProgress)


class Alignment(NamedTuple):
    """A `StoredAlignment` as a value, which compiled code can keep in registers."""

    score: float
    history: int
    start: int
    end: int
    mismatch: float


class Guessing(NamedTuple):
    """How words that no trie has are scored. Scores are log10."""

    is_on: bool
    first_node: int  # a hypothesis from here on stands in the tree of guesses
    first_letter: int  # word ids
    first_word: int
    first_spelling: int  # the phrase state after a spelling cue; then those after one letter, two, and more
    entry_score: float  # of any new word
    missing_score: float  # what the n-gram gives a word that it lacks, and which is taken off again
    weight: float  # of `ngram`
    token_threshold: float  # how far below the frame's best a token may be, as a natural log
    pause_threshold: float  # a guess cannot outlast a frame whose silence scores this much
    ngram: NDArray[np.float32]  # [state, unit]
    edge: int  # the unit that marks a word's beginning and end
    has_pieces: bool
    max_unmarked_units: int  # where no silence can be counted on to end a guess
    max_units: int  # of a token
    first_unit: NDArray[np.int64]  # by token, in `units`
    units: NDArray[np.int64]
    can_begin: NDArray[np.bool_]  # by token: whether it can begin a word
    can_continue: NDArray[np.bool_]
    lexicon_hashes: NDArray[np.uint64]  # of its words' units, sorted
    hotword_hashes: NDArray[np.uint64]


class Graph(NamedTuple):
    """What can be said. Node and label numbers run on from the lexicon's arrays into the overlay's.

    The first nodes are roots, one for each token that a word can have ended on.
    """

    nodes: NDArray[TrieNode]
    labels: NDArray[Label]
    overlay_nodes: NDArray[TrieNode]  # its first nodes are the roots that graph.py names
    overlay_labels: NDArray[Label]
    in_overlay: NDArray[np.bool_]  # by word id: the overlay has taken this word over
    word_kinds: NDArray[np.uint8]  # by word id, for the lexicon's words
    phrase_states: NDArray[PhraseState]
    phrase_arcs: NDArray[np.int64]  # sorted (state, word) pairs; arc i leads to state i + 1
    guessing: Guessing


class SearchSettings(NamedTuple):
    """The options and token ids that the search reads."""

    token_count: int
    blank: int
    silence: int
    beam_size: int
    beam_threshold: float
    token_beam_size: int
    lm_weight: float
    word_score: float
    unk_score: float
    clear_mismatch: float  # a word that falls further below its frames' best tokens is not what they say
    log_add: bool
    asks_python: bool  # the n-gram has a hash binary


class Beam(NamedTuple):
    """One utterance's working memory."""

    progress: NDArray[SearchProgress]
    hypotheses: NDArray[BeamHypothesis]
    candidates: NDArray[BeamHypothesis]
    buckets: NDArray[np.int32]  # the latest candidate in each
    joined: NDArray[StoredAlignment]  # for each hypothesis, its two paths as one
    tokens: NDArray[np.uint32]  # those to try in this frame, best first
    token_keys: NDArray[np.int64]  # for ranking them
    tokens_within: NDArray[np.int64]  # row n has the bits of those that score above -(n + 1)
    first_with_bit: NDArray[np.int32]  # by bit, a token to try
    next_with_bit: NDArray[np.int32]  # by token, another with the same bit, or NONE
    openings: NDArray[Opening]
    sources: NDArray[np.uint32]  # hypotheses that may have a move
    moves: NDArray[TrieMove]
    scratch: NDArray[np.float64]
    word_ends: NDArray[WordEnd]
    queries: NDArray[np.int32]  # rows of an n-gram state and an LM word, which the memo lacks
    lattice: NDArray[LatticeNode]
    guesses: NDArray[GuessNode]
    childless_node: NDArray[TrieNode]
