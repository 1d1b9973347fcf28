"""The named records and bundles of arrays that the compiled search works on.

Compiled code adds 0 to a 32-bit field to widen it, so that a variable or a helper sees one type only.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.jit import Records, record_type

END_OF_SENTENCE = -2  # in place of a word, in the lattice
UNSETTLED = -3  # likewise, for a word that sentences are to be listed without

# Kinds of word. All others are 0.
NEGATION = 1
SPELLING_CUE = 2


# A trie node is entered by `token`. Children are consecutive nodes, the most promising first.
NODE = record_type(
    child_tokens="i8",  # the `token_bit` of each child
    token="u4",
    lookahead="f4",  # log10 of the summed probability of the words at or below this node
    parent="i4",  # NONE for the first token of a word
    first_child="u4",
    child_end="u4",
    first_label="i4",
    label_end="i4",
    silence_child="u4",  # the child that ends words with a silence, or 0
)

# A word that ends at a trie node. Scores are log10.
LABEL = record_type(word="i4", lm_word="i4", estimate="f4", bonus="f4", token_count="i4")

# A state of the automaton that follows hotword phrases, word by word. Scores are log10.
PHRASE_STATE = record_type(
    fallback="i4",  # the longest shorter match
    bonus="f4",  # earned on arrival
    credit="f4",  # look-ahead for phrases under way
    suppresses="?",  # part of a phrase with a negative bonus
)

# The alignments that reach a hypothesis ending in a blank, or those ending in a token.
ALIGNMENT = record_type(
    score="f8",
    history="u4",  # lattice node of the completed words
    start="i4",  # frames of the word in progress
    end="i4",
    mismatch="f4",  # how far the word in progress falls below each frame's best token
)

HYPOTHESIS = record_type(
    in_blank=ALIGNMENT,
    in_token=ALIGNMENT,
    estimate="f8",  # best path plus look-ahead: what pruning compares
    child_tokens="i8",  # these two are its node's, which a hypothesis that only waits then never has to read
    token="u4",
    node="u4",
    lm_state="i4",
    phrase="u4",
    lookahead="f4",
    next_in_bucket="i4",
)

# A way to begin a word in the present frame.
OPENING = record_type(score_bound="f8", entry_score="f8", node="u4")

# A step from a hypothesis to a node, which adds `entry_score` to the score.
MOVE = record_type(entry_score="f8", source="u4", node="u4")

# A word end that waits for its n-gram score.
WORD_END = record_type(
    path=ALIGNMENT,
    estimate="f8",
    word="i4",
    lm_word="i4",
    bonus="f4",
    boundary="f4",
    root="i4",
    phrase="i4",
    lm_state="i4",
    query="i4",  # its row among the queries, or NONE if the memo gave the next two
    next_lm_state="i4",
    ngram="f4",
    own_score="f4",  # added to the n-gram's, for a word that it lacks
    identity="u8",  # what the sentence's hash takes from the word
)

# A node of the tree of guessed words, which begins at node 0. `score` is log10, and `state` the unit n-gram's.
GUESS = record_type(
    hash="u8", parent="i4", unit="i4", first_child="i4", sibling="i4", state="i4", length="i4", score="f4"
)

# A lattice node stands for a set of sentences. It either appends `word` to those of `parent`,
# or unites those of `parent` with those of `rival`, which scored `gap` less.
LATTICE_NODE = record_type(
    sentence="u8",  # hash of the set's best sentence
    length="i4",  # words in that sentence
    parent="i4",
    rival="i4",
    gap="f4",
    gain="f4",  # what log-adding the rival added to the path's score
    word="i4",
    start="i4",
    end="i4",  # a node that unites has its parent's
    ngram="f4",
    bonus="f4",
    mismatch="f4",
    boundary="f4",  # how far the token that ended the last word fell below its frame's best
)

# What the frames' best tokens spell. The word under way counts as if it ended now; the `closed_` fields leave it out.
EXACT_WORDS = record_type(
    token="i4",  # the latest frame's best
    node="i4",  # where those since the last silence lead in the lexicon's trie, or NONE
    start="i4",  # the frame since which they spell nothing but words
    closed_start="i4",
    clear_sound_end="i4",  # the frame after the latest word's first clear sound, or 0
    negation_end="i4",  # the frame after the one in which the latest negation's last sound began
    closed_negation_end="i4",
)

PROGRESS = record_type(
    exact=EXACT_WORDS,
    frame="i8",  # the next row of the current chunk
    hypotheses="i8",
    leader="i8",
    candidates="i8",
    word_ends="i8",
    openings="i8",
    letter_openings="i8",  # where those end that follow them, and are only for the next letter of a word
    guesses="i8",
    buckets="i8",  # those in use, a power of two
    lattice_nodes="i8",
    queries="i8",  # those of this frame, once it has asked
    out_of_room="?",
    needs_guesses="?",
    ended_inside_word="?",
    cutoff="f8",
    width="f8",  # how far below the best the cut-off is expected to lie
)


class Alignment(NamedTuple):
    """An ALIGNMENT record as a value."""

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
    entry: float  # of any new word
    missing_score: float  # what the n-gram gives a word that it lacks, and which is taken off again
    weight: float  # of `ngram`
    reach: float  # how far below the frame's best a token may be, as a natural log
    pause: float  # a guess cannot outlast a frame whose silence scores this much
    ngram: NDArray[np.float32]  # [state, unit]
    edge: int
    has_pieces: bool
    longest_unmarked: int  # units, where no silence can be counted on to end a guess
    most_units: int  # of a token
    first_unit: NDArray[np.int64]  # by token, in `units`
    units: NDArray[np.int64]
    opens: NDArray[np.bool_]  # by token: it can begin a word, and it can continue one
    goes_on: NDArray[np.bool_]
    known: NDArray[np.uint64]  # the sorted hashes of the lexicon's words, and of the hotwords
    known_hotwords: NDArray[np.uint64]


class Graph(NamedTuple):
    """What can be said. Node and label numbers run on from the lexicon's arrays into the overlay's.

    The first nodes are roots, one for each token that a word can have ended on.
    """

    nodes: Records
    labels: Records
    overlay_nodes: Records  # its first nodes are the roots that graph.py names
    overlay_labels: Records
    in_overlay: NDArray[np.bool_]  # by word id: the overlay has taken this word over
    word_kinds: NDArray[np.uint8]  # by word id, for the lexicon's words
    phrase_states: Records
    phrase_arcs: NDArray[np.int64]  # sorted (state, word) pairs; arc i leads to state i + 1
    guessing: Guessing


class SearchSettings(NamedTuple):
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

    progress: Records
    hypotheses: Records
    candidates: Records
    buckets: NDArray[np.int32]  # the latest candidate in each
    joined: Records  # for each hypothesis, its two paths as one
    openings: Records
    sources: NDArray[np.uint32]
    moves: Records
    tokens_within: NDArray[np.int64]  # row n has the bits of the tokens to try that score above -(n + 1)
    scratch: NDArray[np.float64]
    word_ends: Records
    queries: NDArray[np.int32]  # rows of an n-gram state and an LM word, which the memo lacks
    lattice: Records
    guesses: Records
    heard_tokens: NDArray[np.int32]
    childless_node: Records
