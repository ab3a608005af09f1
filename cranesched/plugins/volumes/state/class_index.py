"""One storage class's free volumes, or its reported capacities, as arrays."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from cranesched.api.storage.candidate import ClaimRequirements, VolumeCandidate
from cranesched.cache.lru import NodeSizedCache
from cranesched.cache.nodes import NodeTable
from cranesched.kernels.arrays import Flags, Ints, Rows
from cranesched.plugins.volumes import kernels as volumes
from cranesched.plugins.volumes.state.node_topologies import NodeTopologies

# Unused topologies are forgotten once they outnumber the candidates by this many.
_SPARE_REACHES = 1024


class _Layout:
    """Candidates in slots, smallest first. A removed one keeps its slot, so bindings are cheap."""

    def __init__(
        self, candidates: dict[str, VolumeCandidate], held: Iterable[str], reaches: NodeTopologies
    ) -> None:
        self.names = sorted(candidates, key=lambda name: (candidates[name].size_bytes, name))
        self.slot_of = {name: slot for slot, name in enumerate(self.names)}
        self._candidates = [candidates[name] for name in self.names]
        self.sizes = np.array([candidate.size_bytes for candidate in self._candidates], np.int64)
        self.reach_of = reaches.include([candidate.reach for candidate in self._candidates])
        self.is_open = np.ones(len(candidates), np.bool_)
        self.is_open[[self.slot_of[name] for name in held if name in candidates]] = False
        self._labelled: dict[tuple[str, str], list[int]] = defaultdict(list)
        for slot, candidate in enumerate(self._candidates):
            for label in candidate.labels.items():
                self._labelled[label].append(slot)
        self._accepted: NodeSizedCache[ClaimRequirements, Flags] = NodeSizedCache(lambda: len(self.names) + 1)

    def accepted(self, requirements: ClaimRequirements) -> Flags:
        return self._accepted.get(requirements, self._match)

    def _match(self, requirements: ClaimRequirements) -> Flags:
        # Claims that each select a volume of their own must not each look at them all.
        shortlists = [
            [self._labelled.get((requirement.key, value), []) for value in requirement.values]
            for requirement in requirements.selector.requirements
            if requirement.operator == "In"
        ]
        everything: Sequence[Sequence[int]] = [range(len(self.names))]
        parts = min([everything, *shortlists], key=lambda parts: sum(map(len, parts)))
        flags = np.zeros(len(self.names), np.bool_)
        flags[[slot for part in parts for slot in part if requirements.accepts(self._candidates[slot])]] = (
            True
        )
        return flags


class StorageClassIndex:
    """Finds the smallest suitable volume or capacity of one storage class for each node."""

    def __init__(self, nodes: NodeTable) -> None:
        self.candidates: dict[str, VolumeCandidate] = {}
        # By name, how many assumed pods have chosen it.
        self.assumed_by: Counter[str] = Counter()
        self._nodes = nodes
        self._reaches = NodeTopologies(nodes)
        self._layout: _Layout | None = None

    def put(self, name: str, candidate: VolumeCandidate) -> None:
        if self.candidates.get(name) != candidate:
            self.candidates[name], self._layout = candidate, None

    def discard(self, name: str) -> None:
        self.candidates.pop(name, None)
        self._mark(name)

    def assume(self, name: str, delta: int) -> None:
        self.assumed_by[name] += delta
        if not self.assumed_by[name]:
            del self.assumed_by[name]
        self._mark(name)

    def node_changed(self, row: int, *, is_gone: bool) -> None:
        self._reaches.node_changed(row, is_gone=is_gone)

    def smallest(
        self, size_bytes: int, requirements: ClaimRequirements | None, rows: Rows, taken: Sequence[Ints] = ()
    ) -> Ints:
        """For each of the rows, the slot of the smallest candidate that will do, or -1.

        `taken` are earlier answers for the same rows. Slots last until the candidates change.
        """
        layout = self._laid_out()
        suitable = layout.is_open & (layout.sizes >= size_bytes)
        if requirements:
            suitable &= layout.accepted(requirements)
        earlier = np.array(taken, np.int64).reshape(len(taken), len(rows))
        return volumes.first_within_reach(
            suitable, layout.reach_of, len(self._reaches.numbers), *self._reaches.table(), earlier, rows
        )

    def name_in(self, slot: int) -> str:
        return self._laid_out().names[slot]

    def _laid_out(self) -> _Layout:
        if self._layout is None:
            if len(self._reaches.numbers) > 2 * len(self.candidates) + _SPARE_REACHES:
                self._reaches = NodeTopologies(self._nodes)
            self._layout = _Layout(self.candidates, self.assumed_by, self._reaches)
        return self._layout

    def _mark(self, name: str) -> None:
        if self._layout and (slot := self._layout.slot_of.get(name)) is not None:
            self._layout.is_open[slot] = name in self.candidates and name not in self.assumed_by
