"""Words that no trie has. They stand in the tree of guesses, and take only the tokens that are heard well."""

import math

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.arithmetic import lower_bound
from phonebeam.compiled.dtypes import float64, int64
from phonebeam.compiled.intrinsics import choose
from phonebeam.compiled.jit import NONE, inlined
from phonebeam.ctc.kernel.candidates import arrive
from phonebeam.ctc.kernel.frame import Frame
from phonebeam.ctc.kernel.graph import is_in_mid_spelling
from phonebeam.ctc.kernel.guess_tree import extended_guess
from phonebeam.ctc.kernel.paths import load, with_token
from phonebeam.ctc.kernel.records import Alignment, Beam, BeamHypothesis, Graph, Guessing, SearchSettings
from phonebeam.ctc.kernel.word_ends import queue_word_end
from phonebeam.ngram.scoring import MISSING

_SILENCE_THRESHOLD_FACTOR = 2.0  # a silence may score worse than a sound, since a word must be able to end
_MARKED_WORDS_SCORE = -8.0  # a missing silence scores this or less once the model is seen to mark its words
_LONGER_AT_FIRST = 5  # units, until a word has ended without a silence
_PLAIN_SILENCE = 1.0  # below its frame's best


@inlined
def guess_on(frame: Frame, graph: Graph, beam: Beam, settings: SearchSettings) -> None:
    """Begin and extend guesses, after the frame's other moves."""
    progress = beam.progress[0]
    heard_count = _keep_heard_tokens(frame, graph.guessing, beam, settings)
    if not heard_count:
        return
    for row in range(_list_guessers(frame, graph.guessing, beam, settings)):
        if progress.candidates + heard_count > len(beam.candidates) or not _has_room(heard_count, graph.guessing, beam):
            progress.out_of_room = True
            return
        index = int64(beam.sources[row])
        for rank in range(heard_count):
            _try_token(index, int64(beam.tokens[rank]), frame, graph, beam, settings)


@inlined
def _keep_heard_tokens(frame: Frame, guessing: Guessing, beam: Beam, settings: SearchSettings) -> int:
    """A guess can have any token, so only those that are heard well are tried."""
    kept = 0
    for rank in range(min(beam.progress[0].tokens, settings.token_beam_size)):
        token = beam.tokens[rank]
        is_silence = token == settings.silence
        threshold = guessing.token_threshold * choose(is_silence, _SILENCE_THRESHOLD_FACTOR, 1.0)
        beam.tokens[kept] = token
        kept += (frame.scores[token] >= -threshold) & (is_silence | (not frame.is_pause))
    return kept


@inlined
def _list_guessers(frame: Frame, guessing: Guessing, beam: Beam, settings: SearchSettings) -> int:
    """Write into `beam.sources` the guesses and the roots that the best token may take to the cut-off."""
    needed = beam.progress[0].cutoff - frame.scores[beam.tokens[0]]
    entry_score = settings.word_score + settings.lm_weight * guessing.entry_score
    count = 0
    for index in range(beam.progress[0].hypotheses):
        hypothesis = beam.hypotheses[index]
        is_root = hypothesis.node < settings.token_count
        score_bound = beam.joined[index].score + choose(is_root, entry_score, hypothesis.lookahead)
        beam.sources[np.uint32(count)] = index
        count += (is_root | (hypothesis.node >= guessing.first_node)) & (score_bound >= needed)
    return count


@inlined
def _try_token(index: int, token: int, frame: Frame, graph: Graph, beam: Beam, settings: SearchSettings) -> None:
    guessing = graph.guessing
    source = beam.hypotheses[index]
    path = load(source.in_blank if token == source.token else beam.joined[index])
    is_root = source.node < settings.token_count
    if is_root:
        parent = 0
        path = Alignment(path.score + settings.word_score, path.history, frame.time, frame.time, 0.0)
        # An utterance can begin in the middle of a word.
        is_first_word = beam.lattice[path.history].length == 0
        is_allowed = guessing.can_begin[token] or (guessing.can_continue[token] and is_first_word)
        is_allowed = is_allowed and not is_in_mid_spelling(graph, source)
    else:
        parent = source.node - guessing.first_node
        is_allowed = guessing.can_continue[token]
    score = float64(frame.scores[token])
    path = with_token(path, token, score, frame.time, settings)
    estimate = path.score + settings.lm_weight * (guessing.entry_score + beam.guesses[parent].score)
    if path.score == -math.inf or estimate < beam.progress[0].cutoff:
        return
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
            guess = extended_guess(guess, int64(guessing.units[index]), guessing, beam)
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
