"""Spending a frame on a new token: a move from a hypothesis to a node of a trie.

Moves are listed for several tokens and then made. That way, few branches wait for a read or for a merge.
"""

import math

import numpy as np

from phonebeam.compiled.dtypes import float64, int64
from phonebeam.compiled.intrinsics import choose
from phonebeam.compiled.jit import NONE, inlined
from phonebeam.ctc.kernel.candidates import arrive
from phonebeam.ctc.kernel.frame import Frame
from phonebeam.ctc.kernel.graph import (
    FIRST_LETTER_ROOT,
    HOTWORD_ROOT,
    NEXT_LETTER_ROOT,
    OVERLAY_ROOTS,
    UNKNOWN_ROOT,
    child_of,
    is_in_mid_spelling,
    node_at,
    token_bit,
)
from phonebeam.ctc.kernel.paths import with_token
from phonebeam.ctc.kernel.records import Alignment, Beam, Graph, SearchSettings, TrieMove
from phonebeam.ctc.kernel.word_ends import collect_words

SOURCES_PER_HYPOTHESIS = 1 + len(OVERLAY_ROOTS)
TOKENS_AT_ONCE = 10


@inlined
def list_sources(graph: Graph, beam: Beam, settings: SearchSettings) -> float:
    """Fill `beam.sources` with the nodes that each hypothesis can move on from. Returns their highest bound."""
    progress = beam.progress[0]
    has_overlay = False
    for root in range(HOTWORD_ROOT, NEXT_LETTER_ROOT):
        has_overlay |= graph.overlay_nodes[root].child_tokens != 0
    progress.sources = progress.hypotheses
    best = -math.inf
    for index in range(progress.hypotheses):
        hypothesis = beam.hypotheses[index]
        is_root = hypothesis.node < settings.token_count
        source = beam.sources[index]
        source.hypothesis = index
        source.node = hypothesis.node
        source.child_tokens = hypothesis.child_tokens
        # The per-word scores are charged on entering a word, so that pruning sees them early.
        source.entry_score = choose(is_root, settings.word_score, 0.0)
        lookahead = hypothesis.lookahead + choose(is_root, settings.first_step, 0.0)
        source.score_bound = beam.joined[index].score + source.entry_score + lookahead
        best = max(best, source.score_bound)
        if is_root & (has_overlay | (hypothesis.phrase >= graph.guessing.first_spelling)):
            best = max(best, _add_overlay_roots(index, graph, beam, settings))
    progress.open_sources = progress.sources
    for index in range(progress.sources):
        beam.open_sources[index] = index
    return best


@inlined
def _add_overlay_roots(index: int, graph: Graph, beam: Beam, settings: SearchSettings) -> float:
    progress = beam.progress[0]
    hypothesis = beam.hypotheses[index]
    first = HOTWORD_ROOT
    last = FIRST_LETTER_ROOT
    if hypothesis.phrase >= graph.guessing.first_spelling:
        last = NEXT_LETTER_ROOT
    if is_in_mid_spelling(graph, hypothesis):
        beam.sources[index].child_tokens = 0
        first = NEXT_LETTER_ROOT
    score = beam.joined[index].score + settings.lm_weight * graph.phrase_states[hypothesis.phrase].credit
    for root in range(first, last + 1):
        source = beam.sources[progress.sources]
        source.hypothesis = index
        source.node = len(graph.nodes) + root
        source.child_tokens = graph.overlay_nodes[root].child_tokens
        source.entry_score = settings.word_score + choose(root == UNKNOWN_ROOT, settings.unk_score, 0.0)
        source.score_bound = score + source.entry_score
        progress.sources += source.child_tokens != 0
    return float(score + settings.word_score + max(settings.unk_score, 0.0))


@inlined
def list_moves(first_rank: int, rank_end: int, frame: Frame, graph: Graph, beam: Beam, settings: SearchSettings) -> int:
    """List the moves with these of `beam.tokens` that may reach the cut-off, and return their count."""
    count = 0
    for rank in range(first_rank, rank_end):
        count = _pair_with_sources(int64(beam.tokens[rank]), count, frame, beam)

    # Reading the children mostly misses the processor's cache. In a loop of their own, those reads overlap.
    for row in range(count):
        _find_child(beam.moves[row], frame, graph, beam, settings)
    return count


@inlined
def _find_child(move: TrieMove, frame: Frame, graph: Graph, beam: Beam, settings: SearchSettings) -> None:
    source = beam.sources[move.source]
    score = frame.scores[move.token]
    child = child_of(node_at(graph, int64(source.node)), int64(move.token), graph, settings)
    is_faint_letter = source.node == len(graph.nodes) + FIRST_LETTER_ROOT and score < -graph.guessing.token_threshold
    if child == NONE or is_faint_letter:
        move.estimate = -math.inf
        return
    credit = graph.phrase_states[beam.hypotheses[source.hypothesis].phrase].credit
    lookahead = settings.lm_weight * (node_at(graph, child).lookahead + credit)
    move.child = child
    move.lookahead = lookahead
    move.estimate = beam.joined[source.hypothesis].score + source.entry_score + score + lookahead


@inlined
def _pair_with_sources(token: int, count: int, frame: Frame, beam: Beam) -> int:
    """Add a move for each source that may have a child with this token. Tokens must come best first."""
    progress = beam.progress[0]
    needed = progress.cutoff - frame.scores[token]
    bit = token_bit(token)
    remaining = 0
    for row in range(progress.open_sources):
        index = beam.open_sources[row]
        source = beam.sources[index]
        is_open = source.score_bound >= needed
        beam.open_sources[np.uint32(remaining)] = index
        remaining += is_open
        move = beam.moves[np.uint32(count)]
        move.source = index
        move.token = token
        count += is_open & (source.child_tokens & bit != 0)
    progress.open_sources = remaining
    return count


@inlined
def make_moves(count: int, frame: Frame, graph: Graph, beam: Beam, settings: SearchSettings) -> None:
    """Turn the first `count` listed moves into candidates and word ends."""
    progress = beam.progress[0]
    for row in range(count):
        move = beam.moves[row]
        if move.estimate <= progress.cutoff:
            continue
        source = beam.sources[move.source]
        hypothesis = beam.hypotheses[source.hypothesis]
        node = node_at(graph, int64(move.child))
        token = int64(node.token)
        # The same token twice needs a blank between.
        before = hypothesis.in_blank if token == hypothesis.token else beam.joined[source.hypothesis]
        opens_word = hypothesis.node < settings.token_count
        start = choose(opens_word, frame.time, before.start)
        end = choose(opens_word, frame.time, before.end)
        mismatch = choose(opens_word, 0.0, before.mismatch)
        score = float64(frame.scores[token])
        path = Alignment(before.score + source.entry_score, int64(before.history), start, end, mismatch)
        path = with_token(path, token, score, frame.time, settings)
        estimate = path.score + move.lookahead
        if (estimate < progress.cutoff) | (path.score == -math.inf):
            continue
        if node.first_label < node.label_end:
            collect_words(hypothesis, node, token, path, 0.0 - score, graph, beam, settings)
        if (node.silence_child != 0) & (estimate + frame.missing_silence >= progress.cutoff):
            ended = Alignment(path.score + frame.missing_silence, path.history, path.start, path.end, path.mismatch)
            silence_node = node_at(graph, int64(node.silence_child))
            collect_words(hypothesis, silence_node, token, ended, -frame.missing_silence, graph, beam, settings)
        if node.first_child < node.child_end:
            lm_state = int64(hypothesis.lm_state)
            phrase = int64(hypothesis.phrase)
            arrive(path, int64(move.child), node, lm_state, phrase, float64(move.lookahead), False, beam, settings)
