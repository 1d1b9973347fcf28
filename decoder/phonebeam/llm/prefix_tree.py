"""Token sequences as a prefix tree that caches what a transformer has computed for each node."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SPARE_NODES = 200


@dataclass(slots=True, eq=False)
class Node:
    token: int
    parent: "Node | None" = None
    depth: int = 0
    score: float | None = None  # of this token after its ancestors
    slot: int | None = None  # of its keys and values in the cache, counted after the context's
    children: dict[int, "Node"] = field(default_factory=dict)

    def lineage(self) -> Iterator["Node"]:
        """This node, then its ancestors."""
        node: Node | None = self
        while node:
            yield node
            node = node.parent

    def total(self) -> float:
        return sum(node.score for node in self.lineage() if node.score is not None)

    def lacks_scores(self) -> bool:
        return any(child.score is None for child in self.children.values())


class PrefixTree:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.cache: Any = None
        self._context: Sequence[int] = ()
        self._nodes: list[Node] = []  # parents before children

    def update(self, context: Sequence[int], sequences: Sequence[Sequence[int]]) -> list[Node]:
        """Hold these sequences, keeping what is known about their prefixes. Returns each one's last node."""
        if context != self._context:
            self.clear()
            self._context = context
            self._nodes = [Node(context[-1])]
        wanted = {self._nodes[0]: None}
        ends = []
        for sequence in sequences:
            node = self._nodes[0]
            for token in sequence:
                if token not in node.children:
                    node.children[token] = Node(token, node, node.depth + 1)
                node = node.children[token]
                wanted[node] = None
            ends.append(node)
        if len(self._nodes) <= len(wanted) + _SPARE_NODES:  # a sentence that has left the list often comes back
            wanted = dict.fromkeys(self._nodes) | wanted
        for node in self._nodes:
            if node not in wanted and node.parent:
                del node.parent.children[node.token]
        self._nodes = list(wanted)
        return ends

    def pending(self) -> list[Node]:
        """The nodes to run: those with an unscored child, and their ancestors that are not in the cache."""
        needed: set[Node] = set()
        for node in filter(Node.lacks_scores, self._nodes):
            needed.add(node)
            needed.update(ancestor for ancestor in node.lineage() if ancestor.slot is None)
        return [node for node in self._nodes if node in needed]

    def renumber_slots(self, pending: Sequence[Node]) -> list[int]:
        """Close the gaps left by dropped nodes and by those about to run again. Returns the old slots to keep."""
        for node in pending:
            node.slot = None
        cached = sorted(((node.slot, node) for node in self._nodes if node.slot is not None), key=lambda pair: pair[0])
        for slot, (_, node) in enumerate(cached):
            node.slot = slot
        return [slot for slot, _ in cached]

    def assign_slots(self, nodes: Sequence[Node], shared: int, first_slot: int) -> NDArray[np.bool_]:
        """Give these nodes the next slots. Returns what each may attend to: the context, its ancestors, itself."""
        visible = np.zeros((len(nodes), shared + first_slot + len(nodes)), np.bool_)
        visible[:, :shared] = True
        for row, node in enumerate(nodes):
            node.slot = first_slot + row
            visible[row, [shared + ancestor.slot for ancestor in node.lineage() if ancestor.slot is not None]] = True
        return visible

    def unscored_branches(self) -> list[list[Node]]:
        """The fewest paths from the root that pass through every node with an unscored child."""
        branches: list[list[Node]] = []
        covered: set[Node] = set()
        for node in reversed(self._nodes):
            if node not in covered and node.lacks_scores():
                branches.append([*node.lineage()][::-1])
                covered.update(branches[-1])
        return branches
