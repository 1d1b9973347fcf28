"""Word ends: collected during a frame, scored from the memo or the n-gram, then sent back to a root."""

from phonebeam.compiled.arithmetic import pair
from phonebeam.compiled.dtypes import int64
from phonebeam.compiled.jit import NONE, inlined
from phonebeam.ctc.kernel.candidates import arrive
from phonebeam.ctc.kernel.exact_words import changes_negation, contradicts_exact_words
from phonebeam.ctc.kernel.graph import MIN_LETTERS, label_at, next_phrase_state
from phonebeam.ctc.kernel.paths import append_word, store
from phonebeam.ctc.kernel.records import (
    IDENTITY_OFFSET,
    SPELLING_CUE,
    UNSETTLED,
    Alignment,
    Beam,
    BeamHypothesis,
    Graph,
    SearchSettings,
    TrieNode,
    WordEnd,
)
from phonebeam.ngram.scoring import NgramMemory, NgramTables, memo_entry, prefetch_words, score_anew

# Asking for a score is the costliest step, so a word must clear the cut-off by this much (log10) on its unigram.
_QUERY_MARGIN = 1.0
# A word that is heard plainly needs no margin. There are few, and their context can make a rare one the best.
_PLAIN_MISMATCH = 1.0
# A bonus is for words that were heard: their tokens, and the boundaries on both sides, lie within these natural
# logs of their frames' best. Otherwise a large bonus would pay for words in silence, or for pieces of other words.
_MISMATCH_PER_TOKEN = 4.0
_BOUNDARY_MISMATCH = 7.0
# More than any n-gram or LLM makes up for. It is finite, so that a search with no other way still ends.
_NEGATION_PENALTY = 100.0


@inlined
def collect_words(
    source: BeamHypothesis,
    node: TrieNode,
    last_token: int,
    path: Alignment,
    boundary: float,
    graph: Graph,
    beam: Beam,
    settings: SearchSettings,
) -> None:
    """Queue the words of `node`, which `path` has completed with `last_token`."""
    progress = beam.progress[0]
    credit = graph.phrase_states[source.phrase].credit + graph.nodes[0].lookahead
    stands_alone = max(boundary, beam.lattice[path.history].boundary) <= _BOUNDARY_MISMATCH
    may_earn_bonus = stands_alone and not contradicts_exact_words(path, beam, settings)
    margin = 0.0 if path.mismatch < _PLAIN_MISMATCH else _QUERY_MARGIN
    for index in range(node.first_label, node.label_end):
        label = label_at(graph, index)
        estimate = path.score + settings.lm_weight * (label.estimate + credit - margin)
        if estimate < progress.cutoff:
            return
        if index < len(graph.labels) and graph.in_overlay[label.word]:
            continue
        if label.word >= graph.guessing.first_letter:
            after_cue = graph.guessing.first_spelling
            end = queue_word_end(source, path, label.word, label.lm_word, estimate, beam)
            end.extra_score = label.estimate - graph.guessing.missing_score
            end.root = last_token
            end.boundary = boundary
            end.phrase = min(max(int64(source.phrase), after_cue) + 1, after_cue + MIN_LETTERS)
            continue
        earns_bonus = may_earn_bonus and path.mismatch <= _MISMATCH_PER_TOKEN * label.token_count
        phrase = next_phrase_state(graph, int64(source.phrase), label.word)
        if not (earns_bonus or graph.phrase_states[phrase].suppresses):
            phrase = 0
        end = queue_word_end(source, path, label.word, label.lm_word, estimate, beam)
        word_bonus = label.bonus if earns_bonus else min(label.bonus, 0.0)
        end.bonus = word_bonus + graph.phrase_states[phrase].bonus
        if phrase == 0 and label.word < len(graph.word_kinds) and graph.word_kinds[label.word] == SPELLING_CUE:
            phrase = graph.guessing.first_spelling
        end.root = last_token
        end.phrase = phrase
        end.boundary = boundary


@inlined
def queue_word_end(
    source: BeamHypothesis, path: Alignment, word: int, lm_word: int, estimate: float, beam: Beam
) -> WordEnd:
    """Add a word end, and return it for the caller to complete. A full queue sets `out_of_room`."""
    progress = beam.progress[0]
    if progress.word_ends == len(beam.word_ends):
        progress.out_of_room = True
        progress.word_ends -= 1
    end: WordEnd = beam.word_ends[progress.word_ends]
    progress.word_ends += 1
    store(end.path, path)
    end.estimate = estimate
    end.word = word
    end.lm_word = lm_word
    end.lm_state = source.lm_state
    end.bonus = 0.0
    end.boundary = 0.0
    end.root = 0
    end.phrase = 0
    end.extra_score = 0.0
    end.identity = word + IDENTITY_OFFSET
    return end


@inlined
def look_up_scores(beam: Beam, ngram: NgramTables, memory: NgramMemory) -> int:
    """Score the word ends that the memo knows. Write a query for each of the others, and count those."""
    progress = beam.progress[0]
    queries = 0
    for index in range(progress.word_ends):
        end = beam.word_ends[index]
        if end.estimate < progress.cutoff:
            continue
        entry = memo_entry(memory, int64(end.lm_state), int64(end.lm_word))
        is_known = entry.key == pair(int64(end.lm_state), int64(end.lm_word))
        end.query = NONE if is_known else queries
        end.ngram = entry.score
        end.next_lm_state = entry.next_state
        beam.queries[queries, 0] = end.lm_state
        beam.queries[queries, 1] = end.lm_word
        queries += not is_known
    prefetch_words(ngram, memory, beam.queries[:queries])
    return queries


@inlined
def enter_words(graph: Graph, beam: Beam, ngram: NgramTables, memory: NgramMemory, settings: SearchSettings) -> None:
    """Turn the word ends into candidates, in an order that does not depend on what the memo knew."""
    progress = beam.progress[0]
    for index in range(progress.word_ends):
        end = beam.word_ends[index]
        if end.estimate < progress.cutoff:
            continue
        if end.query != NONE:
            entry = score_anew(ngram, memory, int64(end.lm_state), int64(end.lm_word), int64(end.query))
            end.ngram = entry.score
            end.next_lm_state = entry.next_state
        end.ngram += end.extra_score
        if end.word == UNSETTLED:
            end.ngram = 0.0
        score = end.path.score + settings.lm_weight * end.ngram + settings.lm_weight * end.bonus
        if changes_negation(end, graph, beam, settings):
            score -= _NEGATION_PENALTY
        lookahead = settings.lm_weight * (graph.phrase_states[end.phrase].credit + graph.nodes[0].lookahead)
        if score + lookahead >= progress.cutoff:
            lm_state = 0 if end.word < 0 else int64(end.next_lm_state)
            path = append_word(end, score, beam)
            root = int64(end.root)
            in_blank = end.root == settings.silence
            arrive(path, root, graph.nodes[root], lm_state, int64(end.phrase), lookahead, in_blank, beam, settings)
