"""Words that no trie has. Their own tree grows as they are heard, and an n-gram of units scores them."""

import math

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.jit import NONE, Record, Records, compiled_in_place, inlined
from phonebeam.ctc.kernel.candidates import arrive
from phonebeam.ctc.kernel.frame import Frame
from phonebeam.ctc.kernel.graph import is_in_mid_spelling
from phonebeam.ctc.kernel.paths import with_token
from phonebeam.ctc.kernel.records import Alignment, Beam, Graph, Guessing, SearchSettings
from phonebeam.ctc.kernel.word_ends import queue_word_end
from phonebeam.ctc.model.units import HASH_FACTOR
from phonebeam.ngram.scoring import MISSING

_SILENCE_REACH = 2.0  # times that of a sound, since a word must be able to end
_MARKED = -8.0  # a missing silence scores this or less once the model is seen to mark its words
_LONGER_AT_FIRST = 5  # units, until a word has ended without a silence
_PLAIN_SILENCE = 1.0  # below its frame's best


@inlined
def guess_on(frame: Frame, graph: Graph, beam: Beam, settings: SearchSettings) -> None:
    """Begin and extend guesses. One can have any token, so only those that are heard well are tried."""
    guessing, progress, heard = graph.guessing, beam.progress[0], 0
    for token in range(len(frame.scores)):
        reach = guessing.reach * (_SILENCE_REACH if token == settings.silence else 1.0)
        beam.heard_tokens[heard] = token
        is_tried = token == settings.silence if frame.is_pause else token != settings.blank
        heard += (frame.scores[token] >= max(-reach, frame.floor)) & is_tried
    for index in range(progress.hypotheses if heard else 0):
        source = beam.hypotheses[index]
        is_root = source.node < settings.token_count
        if not (source.node >= guessing.first_node or (is_root and not is_in_mid_spelling(graph, source))):
            continue
        parent = 0 if is_root else source.node - guessing.first_node
        entry_score = settings.word_score if is_root else 0.0
        score_bound = entry_score + settings.lm_weight * (guessing.entry + beam.guesses[parent].score)
        if beam.joined[index].score + score_bound < progress.cutoff:
            continue
        if progress.candidates + heard > len(beam.candidates) or not _has_room(heard, guessing, beam):
            progress.out_of_room = True
            return
        for place in range(heard):
            token = beam.heard_tokens[place] + 0
            before = source.in_blank if token == source.token else beam.joined[index]
            score = frame.scores[token] + 0.0
            if before.score == -math.inf or before.score + score_bound + score < progress.cutoff:
                continue
            if is_root:
                path = Alignment(before.score + entry_score, before.history + 0, frame.time, frame.time, 0.0)
                # An utterance can begin in the middle of a word.
                is_allowed = guessing.opens[token] or (
                    guessing.goes_on[token] and not beam.lattice[path.history].length
                )
            else:
                path = Alignment(
                    before.score, before.history + 0, before.start + 0, before.end + 0, before.mismatch + 0.0
                )
                is_allowed = guessing.goes_on[token]
            path = with_token(path, token, score, frame.time, settings)
            if is_allowed:
                _extend(source, parent, token, path, frame, graph, beam, settings)
            elif token == settings.silence and not is_root:
                _end_word(source, parent, token, path, 0.0 - score, graph, beam, settings)


@inlined
def _has_room(tokens: int, guessing: Guessing, beam: Beam) -> bool:
    progress = beam.progress[0]
    fits: bool = progress.guesses + tokens * guessing.most_units <= len(beam.guesses)
    progress.needs_guesses = not fits
    return fits and progress.lattice_nodes + 2 * tokens <= len(beam.lattice)


@inlined
def _extend(
    source: Record,
    parent: int,
    token: int,
    path: Alignment,
    frame: Frame,
    graph: Graph,
    beam: Beam,
    settings: SearchSettings,
) -> None:
    guessing, place = graph.guessing, parent
    for index in range(guessing.first_unit[token], guessing.first_unit[token + 1]):
        if guessing.units[index] != guessing.edge:
            place = _child(place, guessing.units[index] + 0, guessing, beam)
    before, is_long = beam.lattice[path.history], beam.guesses[place].length > guessing.longest_unmarked
    lacked_silence = settings.silence != NONE and before.boundary > _PLAIN_SILENCE
    is_too_long = beam.guesses[place].length - guessing.longest_unmarked > (0 if lacked_silence else _LONGER_AT_FIRST)
    if (is_long and settings.silence == NONE) or (is_too_long and frame.missing_silence > _MARKED):
        return
    # At first a missing silence costs little, which would cut "baclofen" after "back".
    if lacked_silence and before.length == 1 and frame.missing_silence > -math.inf:
        return
    lookahead = settings.lm_weight * (guessing.entry + beam.guesses[place].score)
    if path.score + lookahead < beam.progress[0].cutoff:
        return
    if not place:  # a piece that is only a space, which no word need follow
        idle = Alignment(path.score - settings.word_score, path.history, path.start, path.end, path.mismatch)
        ahead, is_first = settings.lm_weight * graph.nodes[0].lookahead, not beam.lattice[path.history].length
        root = settings.blank if is_first else token
        arrive(idle, root, graph.nodes[root], source.lm_state + 0, 0, ahead, is_first, beam, settings)
        if is_first:  # there it is as good as a blank, since any piece can begin the first word
            return
    if settings.silence == NONE:
        _end_word(source, place, token, path, 0.0 - frame.scores[token], graph, beam, settings)
    elif frame.missing_silence > -math.inf and not is_long:
        ended = Alignment(path.score + frame.missing_silence, path.history, path.start, path.end, path.mismatch)
        _end_word(source, place, token, ended, -frame.missing_silence, graph, beam, settings)
    node = beam.childless_node[0]
    node.token = token
    # A guess ends any phrase. That field tells apart the cuts of a word that end in different pieces.
    arrive(path, guessing.first_node + place, node, source.lm_state + 0, token, lookahead, False, beam, settings)


@inlined
def _child(parent: int, unit: int, guessing: Guessing, beam: Beam) -> int:
    above = beam.guesses[parent]
    place = above.first_child + 0
    while place and beam.guesses[place].unit != unit:
        place = beam.guesses[place].sibling + 0
    if not place:
        place = beam.progress[0].guesses
        beam.progress[0].guesses += 1
        made = beam.guesses[place]
        made.parent, made.unit, made.first_child, made.sibling = parent, unit, 0, above.first_child
        made.hash = (above.hash + np.uint64(unit + 1)) * HASH_FACTOR
        made.score = above.score + guessing.weight * guessing.ngram[above.state, unit]
        made.state = (above.state * guessing.ngram.shape[1] + unit) % len(guessing.ngram)
        made.length, above.first_child = above.length + 1, place
    return int(place)


@inlined
def _end_word(
    source: Record,
    place: int,
    token: int,
    path: Alignment,
    boundary: float,
    graph: Graph,
    beam: Beam,
    settings: SearchSettings,
) -> None:
    guessing, guess = graph.guessing, beam.guesses[place]
    score = guess.score + guessing.weight * guessing.ngram[guess.state, guessing.edge]
    estimate = path.score + settings.lm_weight * (guessing.entry + score + graph.nodes[0].lookahead)
    if not place or estimate < beam.progress[0].cutoff:
        return
    # What a trie has is scored there, and only there. But a trie misses a first word that lacks its mark.
    may_lack_mark = guessing.has_pieces and not beam.lattice[path.history].length
    if may_lack_mark or not (_holds(guessing.known, guess.hash) or _holds(guessing.known_hotwords, guess.hash)):
        end = queue_word_end(source, path, guessing.first_word + place, MISSING, estimate, beam)
        end.own_score, end.identity = guessing.entry + score - guessing.missing_score, guess.hash
        end.root, end.boundary = token, boundary


@inlined
def _holds(ordered: NDArray[np.uint64], value: int) -> bool:
    low, high = 0, len(ordered)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ordered[middle] < value else (low, middle)
    return bool(low < len(ordered) and ordered[low] == value)


@compiled_in_place
def keep_guesses(guesses: Records, moved: NDArray[np.int32]) -> int:
    """Keep those that `moved` marks with 1, and their beginnings. It gets their new places. Returns their count."""
    for place in range(len(guesses) - 1, 0, -1):
        moved[guesses[place].parent] |= moved[place]
    guesses[0].first_child, moved[0], count = 0, 0, 1
    for place in range(1, len(guesses)):
        if moved[place]:
            guesses[count] = guesses[place]
            kept = guesses[count]
            kept.parent, kept.first_child = moved[kept.parent], 0
            kept.sibling, guesses[kept.parent].first_child = guesses[kept.parent].first_child, count
            moved[place], count = count, count + 1
    return count
