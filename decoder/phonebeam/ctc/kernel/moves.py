"""Spending a frame on a new token: a move from a hypothesis to a node of the trie.

Moves are listed for several hypotheses and then made. That way, few branches wait for the result of a merge.
"""

import math

import numpy as np

from phonebeam.compiled.intrinsics import choose, prefetch
from phonebeam.compiled.jit import Record, inlined
from phonebeam.ctc.kernel.candidates import arrive
from phonebeam.ctc.kernel.frame import Frame, tokens_reaching
from phonebeam.ctc.kernel.graph import TOKEN_BITS, is_in_mid_spelling, node_at, token_bit
from phonebeam.ctc.kernel.paths import with_token
from phonebeam.ctc.kernel.records import Alignment, Beam, Graph, SearchSettings
from phonebeam.ctc.kernel.word_ends import collect_words

SOURCES_AT_ONCE = 32


@inlined
def list_moves(
    first: int, end: int, skipped: int, frame: Frame, graph: Graph, beam: Beam, settings: SearchSettings
) -> int:
    """List the moves from these hypotheses that reach the cut-off, and return their count."""
    cutoff, sources = beam.progress[0].cutoff, 0
    for index in range(first, end):
        source = beam.hypotheses[np.uint32(index)]
        needed = cutoff - beam.joined[np.uint32(index)].score - source.lookahead
        can_move = (source.node < settings.token_count) | (tokens_reaching(needed, beam) & source.child_tokens != 0)
        beam.sources[sources] = index
        sources += can_move & (index != skipped)

    moves = 0
    for place in range(sources):
        index = beam.sources[place]
        source = beam.hypotheses[index]
        needed = cutoff - beam.joined[index].score - settings.lm_weight * graph.phrase_states[source.phrase].credit
        if source.node < settings.token_count:
            moves = _list_openings(index, source, needed, moves, graph, beam)
        else:
            moves = _list_children(index, source, needed, moves, frame, graph, beam, settings)
    return moves


@inlined
def make_moves(count: int, frame: Frame, graph: Graph, beam: Beam, settings: SearchSettings) -> None:
    for place in range(count):
        move = beam.moves[place]
        source, node = beam.hypotheses[move.source], node_at(graph, move.node + 0)
        # The same token twice needs a blank between.
        before = source.in_blank if node.token == source.token else beam.joined[move.source]
        opens_word = source.node < settings.token_count
        start, end = choose(opens_word, frame.time, before.start), choose(opens_word, frame.time, before.end)
        mismatch = choose(opens_word, 0.0, before.mismatch)
        score = frame.scores[node.token] + 0.0
        path = Alignment(before.score + move.entry_score, before.history + 0, start, end, mismatch)
        path = with_token(path, node.token + 0, score, frame.time, settings)
        if path.score == -math.inf:
            continue
        if node.first_label < node.label_end:
            collect_words(source, node, node.token + 0, path, 0.0 - score, graph, beam, settings)
        lookahead = settings.lm_weight * (node.lookahead + graph.phrase_states[source.phrase].credit)
        reach = path.score + frame.missing_silence + lookahead
        if (node.silence_child != 0) & (reach >= beam.progress[0].cutoff):
            ended = Alignment(path.score + frame.missing_silence, path.history, path.start, path.end, path.mismatch)
            words = node_at(graph, node.silence_child + 0)
            collect_words(source, words, node.token + 0, ended, -frame.missing_silence, graph, beam, settings)
        if node.first_child < node.child_end:
            prefetch(np.int64(graph.nodes.ctypes.data) + node.first_child * graph.nodes.itemsize)
            arrive(path, move.node + 0, node, source.lm_state + 0, source.phrase + 0, lookahead, False, beam, settings)


@inlined
def _list_openings(index: int, source: Record, needed: float, moves: int, graph: Graph, beam: Beam) -> int:
    progress = beam.progress[0]
    first = progress.openings if is_in_mid_spelling(graph, source) else 0
    for place in range(
        first, progress.letter_openings if source.phrase >= graph.guessing.first_spelling else progress.openings
    ):
        opening, move = beam.openings[place], beam.moves[np.uint32(moves)]
        move.source, move.node, move.entry_score = index, opening.node, opening.entry_score
        moves += opening.score_bound >= needed
    return moves


@inlined
def _list_children(
    index: int,
    source: Record,
    needed: float,
    moves: int,
    frame: Frame,
    graph: Graph,
    beam: Beam,
    settings: SearchSettings,
) -> int:
    parent = node_at(graph, source.node + 0)
    unseen = tokens_reaching(needed - settings.lm_weight * parent.lookahead, beam) & parent.child_tokens
    for child in range(parent.first_child + 0, parent.child_end + 0):
        node, move = node_at(graph, child), beam.moves[np.uint32(moves)]
        least = needed - settings.lm_weight * node.lookahead
        if (frame.best_token < least) | (unseen == 0):  # children come with the most promising first
            break
        unseen &= ~choose(settings.token_count <= TOKEN_BITS, token_bit(node.token + 0), 0)
        move.source, move.node, move.entry_score = index, child, 0.0
        moves += frame.scores[node.token] >= max(least, frame.floor)
    return moves
