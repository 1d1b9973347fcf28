"""Build the graph that Kaldi's decoders search, from the bundled tokens, lexicon and n-gram.

It is the usual TLG: the exact CTC topology over the determinised lexicon and n-gram, with weights pushed in the log
semiring and the ends of words shared. OpenFst needs over 10 GB to compose and determinise this n-gram, so the arcs are
made directly. An input label is its column plus 1, and an output label is its word's id in the lexicon plus 1.
"""

import struct
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from phonebeam.ctc.model.model import Model
from phonebeam.ctc.model.units import Runs
from phonebeam.ngram import packed_trie
from phonebeam.ngram.packed_trie import PackedTrie, TrieLevel

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

_ARC = np.dtype([("input", "<i4"), ("output", "<i4"), ("cost", "<f4"), ("target", "<i4")])
_STATE = np.dtype([("final", "<f4"), ("first", "<u4"), ("arcs", "<u4"), ("no_input", "<u4"), ("no_output", "<u4")])
# Before the start and the counts: the magic number, the types, the version, no flags, and the property "expanded".
_HEADER = struct.pack("<ii5si8siiQ", 2125659606, 5, b"const", 8, b"standard", 2, 0, 1)


class Arcs(NamedTuple):
    source: Ints
    target: Ints
    word: Ints
    cost: Floats  # a negative natural log


class Grammar(NamedTuple):
    """The n-gram, with a state for each context that has longer n-grams. Words have the ids of its file."""

    arcs: Arcs
    back_offs: Arcs
    start: int
    final_costs: Floats


@numba.njit  # type: ignore[untyped-decorator]
def _unpacked(levels: NDArray[TrieLevel], depth: int) -> Ints:
    """For each entry of a level: its oldest word, the bits of its score and of its back-off, and its first child."""
    level = levels[depth]
    rows = np.zeros((level.entries + 1, 4), np.int64)
    for entry in range(len(rows)):
        rows[entry, 0] = packed_trie._bits(level, entry, 0, level.word_mask) if depth else entry
        rows[entry, 1] = packed_trie._value_bits(level, level.score, entry)
        rows[entry, 2] = packed_trie._value_bits(level, level.backoff, entry)
        rows[entry, 3] = packed_trie.pointer_at(level, entry)
    return rows


def read_grammar(trie: PackedTrie) -> Grammar:
    """Row 0 is the empty context, and the n-grams follow by their length. A suffix lacks the oldest word."""
    levels = [_unpacked(trie.levels, depth) for depth in range(len(trie.levels))]
    rows = np.concatenate([np.zeros((1, 4), np.int64), *(level[:-1] for level in levels)])
    child_counts = np.concatenate([[len(levels[0]) - 1], *(np.diff(level[:, 3]) for level in levels[:-1])])
    suffix = np.concatenate([[0], np.repeat(np.arange(len(child_counts)), child_counts)])
    scores, back_offs = rows[:, 1:3].astype(np.uint32).view(np.float32).T * np.log(10)
    ends = np.cumsum([1, *trie.levels["entries"]])
    keys = (suffix << 32) + rows[:, 0]
    word = rows[:, 0].copy()
    context = np.zeros(len(rows), np.int64)
    for level in map(slice, ends[1:], ends[2:]):
        wanted = (context[suffix[level]] << 32) + rows[level, 0]
        found = np.searchsorted(keys, wanted)
        context[level] = np.where(keys[found] == wanted, found, -1)  # KenLM's own fillers have none
        word[level] = word[suffix[level]]

    ngrams = 1 + np.flatnonzero(context[1:] >= 0)
    is_state = np.bincount(context[ngrams], minlength=len(rows)) > 0
    state = np.cumsum(is_state) - 1
    skipped_cost = np.zeros(len(rows))  # of backing off from an n-gram to its state
    for level in map(slice, ends, ends[1:]):
        state[level] = np.where(is_state[level], state[level], state[suffix[level]])
        skipped_cost[level] = np.where(is_state[level], 0, skipped_cost[suffix[level]] - back_offs[level])
    contexts = np.flatnonzero(is_state)[1:]
    shorter = suffix[contexts]
    start, end = trie.find(["<s>", "</s>"])
    finals = ngrams[word[ngrams] == end]
    final_costs = np.full(len(contexts) + 1, np.inf)
    final_costs[state[context[finals]]] = np.abs(scores[finals])
    return Grammar(
        Arcs(state[context[ngrams]], state[ngrams], word[ngrams], np.abs(scores[ngrams]) + skipped_cost[ngrams]),
        Arcs(state[contexts], state[shorter], np.full(len(contexts), -1), skipped_cost[shorter] - back_offs[contexts]),
        int(state[1 + start]),
        final_costs,
    )


def pronounced(arcs: Arcs, model: Model) -> tuple[Arcs, Ints]:
    """An arc for each pronunciation of each arc's word, with the lexicon's word ids; and those pronunciations."""
    words = np.repeat(np.arange(len(model.lexicon)), model.lexicon.flat.counts)
    file_ids = model.ngram.tables.file_ids[model.ngram.word_ids[words], 0]
    order = np.argsort(file_ids, kind="stable")
    order = order[file_ids[order] > 0]
    first = np.searchsorted(file_ids[order], arcs.word)
    counts = np.searchsorted(file_ids[order], arcs.word, side="right") - first
    rows = np.repeat(np.arange(len(counts)), counts)
    variants = order[np.arange(len(rows)) - (np.cumsum(counts) - counts - first)[rows]]
    return Arcs(arcs.source[rows], arcs.target[rows], words[variants], arcs.cost[rows]), variants


def spelled_out(words: Arcs, variants: Ints, sounds: Runs, tokens: list[Ints]) -> list[Arcs]:
    """Arcs of single tokens for arcs of words. Each state is entered by one token, and new ones join `tokens`."""
    arcs = []
    size = int(sounds.units.max()) + 1
    position = sounds.starts[variants]
    last = position + sounds.lengths[variants] - 1

    def new_states(keys: Ints) -> Ints:
        tokens.append(keys % size)
        return sum(map(len, tokens[:-1])) + np.arange(len(keys))

    # Words that begin alike after a context share a tree, for as long as a branch has several.
    pushed = np.zeros(len(position))
    rows = np.flatnonzero(position < last)
    while len(rows):
        keys = words.source[rows] * size + sounds.units[position[rows]]
        _, branch, counts = np.unique(keys, return_inverse=True, return_counts=True)
        rows = rows[counts[branch] > 1]
        keys, example, branch = np.unique(keys[counts[branch] > 1], return_index=True, return_inverse=True)
        costs = -np.log(np.bincount(branch, np.exp(-words.cost[rows])))
        states = new_states(keys)
        arcs.append(Arcs(keys // size, states, np.full(len(keys), -1), costs - pushed[rows[example]]))
        words.source[rows] = states[branch]
        pushed[rows] = costs[branch]
        position[rows] += 1
        rows = rows[position[rows] < last[rows]]

    # The rest of a word is shared by all that end alike and lead to the same context.
    while len(rows := np.flatnonzero(position < last)):
        last[rows] -= 1
        keys, branch = np.unique(words.target[rows] * size + sounds.units[last[rows]], return_inverse=True)
        states = new_states(keys)
        arcs.append(Arcs(states, keys // size, np.full(len(keys), -1), np.zeros(len(keys))))
        words.target[rows] = states[branch]
    return [*arcs, words._replace(cost=words.cost - pushed)]


def with_topology(arcs: list[Arcs], back_offs: Arcs, tokens: Ints, blank: int) -> list[tuple[Ints, NDArray[Any]]]:
    """Blocks of sources and their arcs. State n becomes 2n, after its token, and 2n + 1, after a blank."""

    def block(source: Ints, target: Ints, token: Any, word: Any = -1, cost: Any = 0.0) -> tuple[Ints, NDArray[Any]]:
        rows = np.empty(len(source), _ARC)
        rows["input"] = token + 1
        rows["output"] = word + 1
        rows["cost"] = cost
        rows["target"] = target
        return source.astype(np.int32), rows

    states = 2 * np.arange(len(tokens))
    contexts = states[: len(back_offs.source) + 1]
    blocks = [block(states, states, tokens), block(states, states + 1, blank), block(states + 1, states + 1, blank)]
    blocks.append(block(contexts + 1, contexts, tokens[: len(contexts)]))  # more silence between words
    for side in (0, 1):
        blocks.append(block(2 * back_offs.source + side, 2 * back_offs.target + side, -1, -1, back_offs.cost))
    for source, target, word, cost in arcs:
        blocks.append(block(2 * source + 1, 2 * target, tokens[target], word, cost))
        rows = tokens[source] != tokens[target]
        blocks.append(block(2 * source[rows], 2 * target[rows], tokens[target[rows]], word[rows], cost[rows]))
    return blocks


def write_graph(model: Model, path: Path) -> None:
    """Write the graph as OpenFst's ConstFst. It takes half a minute, and 4 GB of memory."""
    [file] = model.ngram.files
    assert isinstance(file.source, PackedTrie)
    grammar = read_grammar(file.source)
    tokens = [np.full(len(grammar.final_costs), model.tokens.silence)]
    spelled = spelled_out(*pronounced(grammar.arcs, model), model.word_units, tokens)
    blocks = with_topology(spelled, grammar.back_offs, np.concatenate(tokens), model.tokens.blank)
    del spelled
    sources, arcs = map(np.concatenate, zip(*blocks, strict=True))
    del blocks
    states = np.zeros(sources.max() + 1, _STATE)
    states["final"] = np.inf
    states["final"][: 2 * len(grammar.final_costs)] = np.repeat(grammar.final_costs, 2)
    states["arcs"] = np.bincount(sources)
    states["first"] = np.cumsum(states["arcs"]) - states["arcs"]
    states["no_input"] = np.bincount(sources[arcs["input"] == 0], minlength=len(states))
    states["no_output"] = states["arcs"] - np.bincount(sources[arcs["output"] > 0], minlength=len(states))
    unfinished = path.with_suffix(".part")
    with unfinished.open("wb") as output:
        output.write(_HEADER + struct.pack("<qqq", 2 * grammar.start + 1, len(states), len(arcs)))
        states.tofile(output)
        for rows in np.array_split(np.argsort(sources, kind="stable"), 20):
            arcs.take(rows).tofile(output)
    unfinished.replace(path)
