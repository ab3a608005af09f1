"""For each node, which volume topologies (`Reach`) include it."""

from itertools import chain

import numpy as np

from cranesched.api.storage.candidate import Reach
from cranesched.cache.nodes import NodeTable
from cranesched.cache.selector_index import SelectorIndex
from cranesched.kernels.arrays import Ints

# Each new topology costs a pass over the nodes. Past this many, going through the nodes once is cheaper.
_FEW_REACHES = 64


class NodeTopologies:
    """Numbers topologies and matches them to nodes incrementally, as local volumes have one each."""

    def __init__(self, nodes: NodeTable) -> None:
        self.numbers: dict[Reach, int] = {}
        self._nodes = nodes
        self._terms: SelectorIndex[tuple[int, int]] = SelectorIndex()
        self._of_row: dict[int, set[int]] = {}
        self._stale_rows = set(nodes.row_of.values())
        self._table: tuple[Ints, Ints] | None = None

    def include(self, reaches: list[Reach]) -> Ints:
        """Returns their numbers."""
        new = [reach for reach in dict.fromkeys(reaches) if reach not in self.numbers]
        if len(new) > _FEW_REACHES:
            self._of_row.clear()
            self._stale_rows = set(self._nodes.row_of.values())
        for reach in new:
            number = self.numbers[reach] = len(self.numbers)
            for place, term in enumerate(reach):
                self._terms.add((number, place), term.labels, "")
            for row in np.flatnonzero(self._nodes.matching(reach)).tolist() if self._of_row else ():
                if row in self._of_row:
                    self._of_row[row].add(number)
            self._table = None
        return np.array([self.numbers[reach] for reach in reaches], np.int64)

    def node_changed(self, row: int, *, is_gone: bool) -> None:
        self._of_row.pop(row, None)
        if is_gone:
            self._stale_rows.discard(row)
        else:
            self._stale_rows.add(row)
        self._table = None

    def table(self) -> tuple[Ints, Ints]:
        """Where each row's numbers start, and the numbers."""
        if self._table is None:
            for row in self._stale_rows:
                self._of_row[row] = {
                    number for number, _ in self._terms.matching("", self._nodes[row].labels)
                }
            self._stale_rows.clear()
            lines = [self._of_row.get(row, ()) for row in range(self._nodes.capacity)]
            starts = np.cumsum([0, *map(len, lines)], dtype=np.int64)
            self._table = starts, np.fromiter(chain.from_iterable(lines), np.int64)
        return self._table
