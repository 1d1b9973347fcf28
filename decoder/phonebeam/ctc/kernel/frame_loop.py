"""The frame loop of the CTC lexicon search.

Paths that stand at the same trie node, n-gram state and phrase state can go on in the same ways, so they share one
hypothesis. The loop returns to Python when it needs larger arrays or a hash binary's scores, and resumes when it is
called again.
"""

import math

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.dtypes import float64, int64
from phonebeam.compiled.jit import NONE, compiled_in_place, inlined
from phonebeam.ctc.kernel.candidates import clear_candidates, select, wait_in_place
from phonebeam.ctc.kernel.exact_words import follow_best_token
from phonebeam.ctc.kernel.frame import Frame, Scores, prepare_frame
from phonebeam.ctc.kernel.graph import is_in_mid_spelling
from phonebeam.ctc.kernel.guessing import guess_on
from phonebeam.ctc.kernel.moves import SOURCES_AT_ONCE, list_moves, make_moves
from phonebeam.ctc.kernel.paths import join, load
from phonebeam.ctc.kernel.records import (
    END_OF_SENTENCE,
    UNSETTLED,
    Alignment,
    Beam,
    BeamHypothesis,
    Graph,
    SearchSettings,
)
from phonebeam.ctc.kernel.tokens import choose_tokens
from phonebeam.ctc.kernel.word_ends import enter_words, look_up_scores, queue_word_end
from phonebeam.ngram.scoring import SENTENCE_END, NgramMemory, NgramTables, has_room_for_states

# What `advance` returns. Any other value counts the queries in `beam.queries`.
DONE = 0
NEEDS_ROOM = -1

CLOSING_TIME = -1  # marks the step after the last frame, which ends the sentence
OPEN_TIME = -2  # marks one that gathers all hypotheses, in a sentence that goes on


@compiled_in_place
def advance(
    scores: Scores,
    times: NDArray[np.int32],
    missing_silence: Scores,
    graph: Graph,
    beam: Beam,
    ngram: NgramTables,
    memory: NgramMemory,
    settings: SearchSettings,
) -> int:
    """Search the frames from row `progress.frame` on. Returns `DONE`, `NEEDS_ROOM` or a count of queries."""
    progress = beam.progress[0]
    while progress.frame < len(scores):
        if not progress.queries:
            # 1. Extend every hypothesis by one frame. This can be repeated if it runs out of room.
            lattice_nodes = progress.lattice_nodes
            clear_candidates(beam)
            if not _has_room(beam, progress.hypotheses):
                return NEEDS_ROOM
            if times[progress.frame] == CLOSING_TIME:
                _end_sentences(graph, beam, settings)
            elif times[progress.frame] == OPEN_TIME:
                _gather(beam, settings)
            else:
                row = progress.frame
                follow_best_token(scores[row], int64(times[row]), graph, beam, settings)
                frame = prepare_frame(
                    scores[row], int64(times[row]), float64(missing_silence[row]), graph, beam, settings
                )
                _extend_all(frame, graph, beam, settings)
            arrivals = progress.word_ends
            if progress.out_of_room or not (_has_room(beam, arrivals) and has_room_for_states(memory, arrivals)):
                progress.lattice_nodes = lattice_nodes
                progress.out_of_room = False
                return NEEDS_ROOM
            # 2. Find the n-gram scores that the memo lacks. Only a hash binary's come from Python.
            queries = look_up_scores(beam, ngram, memory)
            progress.queries = queries
            if queries and settings.asks_python:
                return queries
        # 3. Add the completed words, and prune.
        enter_words(graph, beam, ngram, memory, settings)
        select(beam, settings)
        progress.queries = 0
        progress.frame += 1
    return DONE


@inlined
def _has_room(beam: Beam, arrivals: int) -> bool:
    progress = beam.progress[0]
    fits: bool = progress.candidates + arrivals <= len(beam.candidates)
    return fits and progress.lattice_nodes + 2 * arrivals <= len(beam.lattice)


@inlined
def _extend_all(frame: Frame, graph: Graph, beam: Beam, settings: SearchSettings) -> None:
    progress = beam.progress[0]
    wait_in_place(frame, graph.guessing.first_node, beam, settings)
    choose_tokens(frame, graph, beam, settings)
    # The leader goes first: its successors set a cut-off that most others never reach.
    first = progress.leader
    end = progress.leader + 1
    unvisited = 0
    skipped = NONE
    while first < end:
        moves = list_moves(first, end, skipped, frame, graph, beam, settings)
        if not _has_room(beam, moves):
            progress.out_of_room = True
            return
        make_moves(moves, frame, graph, beam, settings)
        first = unvisited
        end = min(unvisited + SOURCES_AT_ONCE, progress.hypotheses)
        unvisited = end
        skipped = progress.leader
    if graph.guessing.is_on:
        guess_on(frame, graph, beam, settings)


@inlined
def _end_sentences(graph: Graph, beam: Beam, settings: SearchSettings) -> None:
    """Queue the end of the sentence for hypotheses between words; for all, if each is inside a word."""
    progress = beam.progress[0]
    progress.width = settings.beam_threshold
    any_at_root = False
    for index in range(progress.hypotheses):
        any_at_root |= _is_between_words(beam.hypotheses[index], graph, settings)
    progress.ended_inside_word = not any_at_root
    for index in range(progress.hypotheses):
        source = beam.hypotheses[index]
        if not any_at_root or _is_between_words(source, graph, settings):
            path = join(load(source.in_blank), load(source.in_token), beam, settings)
            if source.node >= settings.token_count:
                path = Alignment(path.score - settings.word_score, path.history, 0, 0, 0.0)
            end = queue_word_end(source, path, END_OF_SENTENCE, SENTENCE_END, math.inf, beam)
            end.root = settings.blank


@inlined
def _gather(beam: Beam, settings: SearchSettings) -> None:
    """Queue every hypothesis, so that they all meet in one. A word under way counts with its look-ahead."""
    beam.progress[0].width = settings.beam_threshold
    for index in range(beam.progress[0].hypotheses):
        source = beam.hypotheses[index]
        path = join(load(source.in_blank), load(source.in_token), beam, settings)
        path = Alignment(path.score + source.lookahead, path.history, 0, 0, 0.0)
        end = queue_word_end(source, path, UNSETTLED, SENTENCE_END, math.inf, beam)
        end.root = settings.blank


@inlined
def _is_between_words(hypothesis: BeamHypothesis, graph: Graph, settings: SearchSettings) -> bool:
    return bool(hypothesis.node < settings.token_count and not is_in_mid_spelling(graph, hypothesis))
