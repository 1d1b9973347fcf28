"""Spending a frame on a new token: a move from a hypothesis to a node of the trie.

Moves are listed for several hypotheses and then made. That way, few branches wait for the result of a merge.
"""

import math

import numpy as np

from phonebeam.compiled.dtypes import float64, int64
from phonebeam.compiled.intrinsics import choose, count_bits, prefetch
from phonebeam.compiled.jit import NONE, inlined
from phonebeam.ctc.kernel.candidates import arrive
from phonebeam.ctc.kernel.frame import Frame
from phonebeam.ctc.kernel.graph import child_of, is_in_mid_spelling, node_at
from phonebeam.ctc.kernel.paths import with_token
from phonebeam.ctc.kernel.records import RARE_CHILD_GAP, Alignment, Beam, BeamHypothesis, Graph, SearchSettings
from phonebeam.ctc.kernel.tokens import tokens_reaching
from phonebeam.ctc.kernel.word_ends import collect_words

SOURCES_AT_ONCE = 32


@inlined
def list_moves(
    first: int, end: int, skipped: int, frame: Frame, graph: Graph, beam: Beam, settings: SearchSettings
) -> int:
    """List the moves from these hypotheses that reach the cut-off, and return their count."""
    cutoff = beam.progress[0].cutoff
    sources = 0
    for index in range(first, end):
        source = beam.hypotheses[np.uint32(index)]
        needed = cutoff - beam.joined[np.uint32(index)].score - source.lookahead
        can_move = (source.node < settings.token_count) | (tokens_reaching(needed, beam) & source.child_tokens != 0)
        beam.sources[sources] = index
        sources += can_move & (index != skipped)

    moves = 0
    for row in range(sources):
        index = beam.sources[row]
        source = beam.hypotheses[index]
        needed = cutoff - beam.joined[index].score - settings.lm_weight * graph.phrase_states[source.phrase].credit
        if source.node < settings.token_count:
            moves = _list_openings(index, source, needed, moves, graph, beam)
        else:
            moves = _list_children(index, source, needed, moves, frame, graph, beam, settings)
    return moves


@inlined
def make_moves(count: int, frame: Frame, graph: Graph, beam: Beam, settings: SearchSettings) -> None:
    """Turn the first `count` listed moves into candidates and word ends."""
    for index in range(count):
        move = beam.moves[index]
        source = beam.hypotheses[move.source]
        node = node_at(graph, int64(move.node))
        # The same token twice needs a blank between.
        before = source.in_blank if node.token == source.token else beam.joined[move.source]
        opens_word = source.node < settings.token_count
        start = choose(opens_word, frame.time, before.start)
        end = choose(opens_word, frame.time, before.end)
        mismatch = choose(opens_word, 0.0, before.mismatch)
        score = float64(frame.scores[node.token])
        path = Alignment(before.score + move.entry_score, int64(before.history), start, end, mismatch)
        path = with_token(path, int64(node.token), score, frame.time, settings)
        if path.score == -math.inf:
            continue
        if node.first_label < node.label_end:
            collect_words(source, node, int64(node.token), path, 0.0 - score, graph, beam, settings)
        lookahead = settings.lm_weight * (node.lookahead + graph.phrase_states[source.phrase].credit)
        estimate = path.score + frame.missing_silence + lookahead
        if (node.silence_child != 0) & (estimate >= beam.progress[0].cutoff):
            ended = Alignment(path.score + frame.missing_silence, path.history, path.start, path.end, path.mismatch)
            silence_node = node_at(graph, int64(node.silence_child))
            collect_words(source, silence_node, int64(node.token), ended, -frame.missing_silence, graph, beam, settings)
        if node.first_child < node.child_end:
            prefetch(int64(graph.nodes.ctypes.data) + node.first_child * graph.nodes.itemsize)
            arrive(
                path,
                int64(move.node),
                node,
                int64(source.lm_state),
                int64(source.phrase),
                lookahead,
                False,
                beam,
                settings,
            )


@inlined
def _list_openings(index: int, source: BeamHypothesis, needed: float, moves: int, graph: Graph, beam: Beam) -> int:
    progress = beam.progress[0]
    first = progress.openings if is_in_mid_spelling(graph, source) else 0
    end = progress.openings
    if source.phrase >= graph.guessing.first_spelling:
        end = progress.letter_openings
    for row in range(first, end):
        opening = beam.openings[row]
        move = beam.moves[np.uint32(moves)]
        move.source = index
        move.node = opening.node
        move.entry_score = opening.entry_score
        moves += opening.score_bound >= needed
    return moves


@inlined
def _list_children(
    index: int,
    source: BeamHypothesis,
    needed: float,
    moves: int,
    frame: Frame,
    graph: Graph,
    beam: Beam,
    settings: SearchSettings,
) -> int:
    parent = node_at(graph, int64(source.node))
    min_score = needed - settings.lm_weight * parent.lookahead
    bits = tokens_reaching(min_score, beam) & parent.child_tokens
    bits &= tokens_reaching(min_score + settings.lm_weight * RARE_CHILD_GAP, beam) | ~parent.rare_tokens
    while bits:
        token = int64(beam.first_with_bit[count_bits(~bits & (bits - 1))])
        bits &= bits - 1
        while token != NONE:
            child = child_of(parent, token, graph, settings)
            if child != NONE:
                move = beam.moves[np.uint32(moves)]
                move.source = index
                move.node = child
                move.entry_score = 0.0
                moves += frame.scores[np.uint32(token)] + settings.lm_weight * node_at(graph, child).lookahead >= needed
            token = int64(beam.next_with_bit[np.uint32(token)])
    return moves
