"""Word ends: collected during a frame, scored from the memo or the n-gram, then sent back to a root."""

from phonebeam.compiled.arithmetic import pair
from phonebeam.compiled.jit import NONE, Record, inlined
from phonebeam.ctc.kernel.candidates import arrive
from phonebeam.ctc.kernel.exact_words import changes_negation, contradicts_exact_words
from phonebeam.ctc.kernel.graph import LEAST_LETTERS, label_at, next_phrase_state
from phonebeam.ctc.kernel.paths import append_word, store
from phonebeam.ctc.kernel.records import SPELLING_CUE, UNSETTLED, Alignment, Beam, Graph, SearchSettings
from phonebeam.ngram.scoring import NgramMemory, NgramTables, memo_entry, prefetch_words, score_anew

# Asking for a score is the dearest step, so a word must clear the cut-off by this much (log10) on its unigram.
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
    source: Record,
    node: Record,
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
            cue = graph.guessing.first_spelling
            end = queue_word_end(source, path, label.word, label.lm_word, estimate, beam)
            end.own_score = label.estimate - graph.guessing.missing_score
            end.root, end.boundary = last_token, boundary
            end.phrase = min(max(source.phrase + 0, cue) + 1, cue + LEAST_LETTERS)
            continue
        heard = may_earn_bonus and path.mismatch <= _MISMATCH_PER_TOKEN * label.token_count
        phrase = next_phrase_state(graph, source.phrase + 0, label.word)
        if not (heard or graph.phrase_states[phrase].suppresses):
            phrase = 0
        end = queue_word_end(source, path, label.word, label.lm_word, estimate, beam)
        end.bonus = (label.bonus if heard else min(label.bonus, 0.0)) + graph.phrase_states[phrase].bonus
        if phrase == 0 and label.word < len(graph.word_kinds) and graph.word_kinds[label.word] == SPELLING_CUE:
            phrase = graph.guessing.first_spelling
        end.root, end.phrase, end.boundary = last_token, phrase, boundary


@inlined
def queue_word_end(source: Record, path: Alignment, word: int, lm_word: int, estimate: float, beam: Beam) -> Record:
    progress = beam.progress[0]
    if progress.word_ends == len(beam.word_ends):
        progress.out_of_room = True
        progress.word_ends -= 1
    end = beam.word_ends[progress.word_ends]
    progress.word_ends += 1
    store(end.path, path)
    end.estimate, end.word, end.lm_word, end.lm_state = estimate, word, lm_word, source.lm_state
    end.bonus, end.boundary, end.root, end.phrase = 0.0, 0.0, 0, 0
    end.own_score, end.identity = 0.0, word + 3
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
        entry = memo_entry(memory, end.lm_state + 0, end.lm_word + 0)
        is_known = entry.key == pair(end.lm_state + 0, end.lm_word + 0)
        end.query, end.ngram, end.next_lm_state = NONE if is_known else queries, entry.score, entry.next_state
        beam.queries[queries, 0], beam.queries[queries, 1] = end.lm_state, end.lm_word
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
            entry = score_anew(ngram, memory, end.lm_state + 0, end.lm_word + 0, end.query + 0)
            end.ngram, end.next_lm_state = entry.score, entry.next_state
        end.ngram = 0.0 if end.word == UNSETTLED else end.ngram + end.own_score
        score = end.path.score + settings.lm_weight * end.ngram + settings.lm_weight * end.bonus
        if changes_negation(end, graph, beam, settings):
            score -= _NEGATION_PENALTY
        lookahead = settings.lm_weight * (graph.phrase_states[end.phrase].credit + graph.nodes[0].lookahead)
        if score + lookahead >= progress.cutoff:
            lm_state = 0 if end.word < 0 else end.next_lm_state + 0
            path, root, in_blank = append_word(end, score, beam), end.root + 0, end.root == settings.silence
            arrive(path, root, graph.nodes[root], lm_state, end.phrase + 0, lookahead, in_blank, beam, settings)
