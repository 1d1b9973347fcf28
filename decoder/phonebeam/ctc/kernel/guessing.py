"""Words that no trie has. Their own tree grows as they are heard, and an n-gram of units scores them."""

import math

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.arithmetic import lower_bound
from phonebeam.compiled.dtypes import float64, int64
from phonebeam.compiled.jit import NONE, compiled_in_place, inlined
from phonebeam.ctc.kernel.candidates import arrive
from phonebeam.ctc.kernel.frame import Frame
from phonebeam.ctc.kernel.graph import is_in_mid_spelling
from phonebeam.ctc.kernel.paths import load, with_token
from phonebeam.ctc.kernel.records import Alignment, Beam, BeamHypothesis, Graph, Guessing, GuessNode, SearchSettings
from phonebeam.ctc.kernel.word_ends import queue_word_end
from phonebeam.ctc.model.units import HASH_FACTOR
from phonebeam.ngram.scoring import MISSING

_SILENCE_THRESHOLD_FACTOR = 2.0  # a silence may score worse than a sound, since a word must be able to end
_MARKED_WORDS_SCORE = -8.0  # a missing silence scores this or less once the model is seen to mark its words
_LONGER_AT_FIRST = 5  # units, until a word has ended without a silence
_PLAIN_SILENCE = 1.0  # below its frame's best


@inlined
def guess_on(frame: Frame, graph: Graph, beam: Beam, settings: SearchSettings) -> None:
    """Begin and extend guesses. One can have any token, so only those that are heard well are tried."""
    guessing = graph.guessing
    progress = beam.progress[0]
    heard_count = 0
    for token in range(len(frame.scores)):
        threshold = guessing.token_threshold
        if token == settings.silence:
            threshold *= _SILENCE_THRESHOLD_FACTOR
        beam.heard_tokens[heard_count] = token
        is_tried = token == settings.silence if frame.is_pause else token != settings.blank
        heard_count += (frame.scores[token] >= max(-threshold, frame.floor)) & is_tried
    if not heard_count:
        return
    for index in range(progress.hypotheses):
        source = beam.hypotheses[index]
        is_root = source.node < settings.token_count
        if not (source.node >= guessing.first_node or (is_root and not is_in_mid_spelling(graph, source))):
            continue
        if is_root:
            parent = 0
            entry_score = settings.word_score
        else:
            parent = source.node - guessing.first_node
            entry_score = 0.0
        score_bound = entry_score + settings.lm_weight * (guessing.entry_score + beam.guesses[parent].score)
        if beam.joined[index].score + score_bound < progress.cutoff:
            continue
        if progress.candidates + heard_count > len(beam.candidates) or not _has_room(heard_count, guessing, beam):
            progress.out_of_room = True
            return
        for row in range(heard_count):
            token = int64(beam.heard_tokens[row])
            before = source.in_blank if token == source.token else beam.joined[index]
            score = float64(frame.scores[token])
            if before.score == -math.inf or before.score + score_bound + score < progress.cutoff:
                continue
            if is_root:
                path = Alignment(before.score + entry_score, int64(before.history), frame.time, frame.time, 0.0)
                # An utterance can begin in the middle of a word.
                is_first_word = beam.lattice[path.history].length == 0
                is_allowed = guessing.can_begin[token] or (guessing.can_continue[token] and is_first_word)
            else:
                path = load(before)
                is_allowed = guessing.can_continue[token]
            path = with_token(path, token, score, frame.time, settings)
            if is_allowed:
                _extend(source, parent, token, path, frame, graph, beam, settings)
            elif token == settings.silence and not is_root:
                _end_word(source, parent, token, path, 0.0 - score, graph, beam, settings)


@inlined
def _has_room(tokens: int, guessing: Guessing, beam: Beam) -> bool:
    progress = beam.progress[0]
    fits: bool = progress.guesses + tokens * guessing.max_units <= len(beam.guesses)
    progress.needs_guesses = not fits
    return fits and progress.lattice_nodes + 2 * tokens <= len(beam.lattice)


@inlined
def _extend(
    source: BeamHypothesis,
    parent: int,
    token: int,
    path: Alignment,
    frame: Frame,
    graph: Graph,
    beam: Beam,
    settings: SearchSettings,
) -> None:
    guessing = graph.guessing
    guess = parent
    for index in range(guessing.first_unit[token], guessing.first_unit[token + 1]):
        if guessing.units[index] != guessing.edge:
            guess = _child(guess, int64(guessing.units[index]), guessing, beam)
    before = beam.lattice[path.history]
    excess_units = beam.guesses[guess].length - guessing.max_unmarked_units
    is_long = excess_units > 0
    lacked_silence = settings.silence != NONE and before.boundary > _PLAIN_SILENCE
    is_too_long = excess_units > _LONGER_AT_FIRST or (is_long and lacked_silence)
    if (is_long and settings.silence == NONE) or (is_too_long and frame.missing_silence > _MARKED_WORDS_SCORE):
        return
    # At first a missing silence costs little, which would cut "baclofen" after "back".
    if lacked_silence and before.length == 1 and frame.missing_silence > -math.inf:
        return
    lookahead = settings.lm_weight * (guessing.entry_score + beam.guesses[guess].score)
    if path.score + lookahead < beam.progress[0].cutoff:
        return
    if not guess:  # a piece that is only a space, which no word need follow
        between_words = Alignment(path.score - settings.word_score, path.history, path.start, path.end, path.mismatch)
        root_lookahead = settings.lm_weight * graph.nodes[0].lookahead
        is_first = not beam.lattice[path.history].length
        root = settings.blank if is_first else token
        arrive(
            between_words, root, graph.nodes[root], int64(source.lm_state), 0, root_lookahead, is_first, beam, settings
        )
        if is_first:  # there it is as good as a blank, since any piece can begin the first word
            return
    if settings.silence == NONE:
        _end_word(source, guess, token, path, 0.0 - frame.scores[token], graph, beam, settings)
    elif frame.missing_silence > -math.inf and not is_long:
        ended = Alignment(path.score + frame.missing_silence, path.history, path.start, path.end, path.mismatch)
        _end_word(source, guess, token, ended, -frame.missing_silence, graph, beam, settings)
    node = beam.childless_node[0]
    node.token = token
    # A guess ends any phrase. That field tells apart the cuts of a word that end in different pieces.
    arrive(path, guessing.first_node + guess, node, int64(source.lm_state), token, lookahead, False, beam, settings)


@inlined
def _child(parent: int, unit: int, guessing: Guessing, beam: Beam) -> int:
    """The guess that extends `parent` by a unit. It is added to the tree if it is new."""
    prefix = beam.guesses[parent]
    index = int64(prefix.first_child)
    while index and beam.guesses[index].unit != unit:
        index = int64(beam.guesses[index].sibling)
    if not index:
        index = beam.progress[0].guesses
        beam.progress[0].guesses += 1
        child = beam.guesses[index]
        child.parent = parent
        child.unit = unit
        child.first_child = 0
        child.sibling = prefix.first_child
        child.hash = (prefix.hash + np.uint64(unit + 1)) * HASH_FACTOR
        child.score = prefix.score + guessing.weight * guessing.ngram[prefix.state, unit]
        child.state = (prefix.state * guessing.ngram.shape[1] + unit) % len(guessing.ngram)
        child.length = prefix.length + 1
        prefix.first_child = index
    return int(index)


@inlined
def _end_word(
    source: BeamHypothesis,
    index: int,
    token: int,
    path: Alignment,
    boundary: float,
    graph: Graph,
    beam: Beam,
    settings: SearchSettings,
) -> None:
    guessing = graph.guessing
    guess = beam.guesses[index]
    score = guess.score + guessing.weight * guessing.ngram[guess.state, guessing.edge]
    estimate = path.score + settings.lm_weight * (guessing.entry_score + score + graph.nodes[0].lookahead)
    if not index or estimate < beam.progress[0].cutoff:
        return
    # What a trie has is scored there, and only there. But a trie misses a first word that lacks its mark.
    may_lack_mark = guessing.has_pieces and not beam.lattice[path.history].length
    if may_lack_mark or not (
        _contains(guessing.lexicon_hashes, guess.hash) or _contains(guessing.hotword_hashes, guess.hash)
    ):
        end = queue_word_end(source, path, guessing.first_word + index, MISSING, estimate, beam)
        end.extra_score = guessing.entry_score + score - guessing.missing_score
        end.identity = guess.hash
        end.root = token
        end.boundary = boundary


@inlined
def _contains(ordered: NDArray[np.uint64], value: int) -> bool:
    index = lower_bound(ordered, int64(0), len(ordered), value)
    return bool(index < len(ordered) and ordered[index] == value)


@compiled_in_place
def keep_guesses(guesses: NDArray[GuessNode], moved: NDArray[np.int32]) -> int:
    """Keep the guesses that `moved` marks with 1, and their prefixes, and return their count.

    `moved` receives their new indices.
    """
    for index in range(len(guesses) - 1, 0, -1):
        moved[guesses[index].parent] |= moved[index]
    guesses[0].first_child = 0
    moved[0] = 0
    count = 1
    for index in range(1, len(guesses)):
        if moved[index]:
            guesses[count] = guesses[index]
            guess = guesses[count]
            guess.parent = moved[guess.parent]
            guess.first_child = 0
            guess.sibling = guesses[guess.parent].first_child
            guesses[guess.parent].first_child = count
            moved[index] = count
            count += 1
    return count
