"""What one storage class has on offer, as arrays."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from cranesched.api.storage.candidate import ClaimRequirements, VolumeCandidate
from cranesched.cache.lru import NodeSizedCache
from cranesched.cache.nodes import NodeTable
from cranesched.kernels.arrays import Flags, Ints, Rows
from cranesched.plugins.volumes import kernels as volumes
from cranesched.plugins.volumes.state.node_topologies import NodeTopologies

# Reaches that no offer has any more are forgotten once there are this many more of them than offers.
_SPARE_REACHES = 1024


class _Layout:
    """Offers in slots, the smallest first. One that goes keeps its slot, so a burst of bindings is cheap."""

    def __init__(
        self, offers: dict[str, VolumeCandidate], held: Iterable[str], reaches: NodeTopologies
    ) -> None:
        self.names = sorted(offers, key=lambda name: (offers[name].size_bytes, name))
        self.slot_of = {name: slot for slot, name in enumerate(self.names)}
        self._offers = [offers[name] for name in self.names]
        self.sizes = np.array([offer.size_bytes for offer in self._offers], np.int64)
        self.reach_of = reaches.include([offer.reach for offer in self._offers])
        self.is_open = np.ones(len(offers), np.bool_)
        self.is_open[[self.slot_of[name] for name in held if name in offers]] = False
        self._labelled: dict[tuple[str, str], list[int]] = defaultdict(list)
        for slot, offer in enumerate(self._offers):
            for label in offer.labels.items():
                self._labelled[label].append(slot)
        self._accepted: NodeSizedCache[ClaimRequirements, Flags] = NodeSizedCache(lambda: len(self.names) + 1)

    def accepted(self, wants: ClaimRequirements) -> Flags:
        return self._accepted.get(wants, self._judge)

    def _judge(self, wants: ClaimRequirements) -> Flags:
        # Claims that each select a volume of their own must not each look at them all.
        shortlists = [
            [self._labelled.get((requirement.key, value), []) for value in requirement.values]
            for requirement in wants.selector.requirements
            if requirement.operator == "In"
        ]
        everything: Sequence[Sequence[int]] = [range(len(self.names))]
        parts = min([everything, *shortlists], key=lambda parts: sum(map(len, parts)))
        flags = np.zeros(len(self.names), np.bool_)
        flags[[slot for part in parts for slot in part if wants.accepts(self._offers[slot])]] = True
        return flags


class StorageClassIndex:
    def __init__(self, nodes: NodeTable) -> None:
        self.offers: dict[str, VolumeCandidate] = {}
        # By name, the pods that have been promised an offer.
        self.holds: Counter[str] = Counter()
        self._nodes = nodes
        self._reaches = NodeTopologies(nodes)
        self._layout: _Layout | None = None

    def put(self, name: str, offer: VolumeCandidate) -> None:
        if self.offers.get(name) != offer:
            self.offers[name], self._layout = offer, None

    def discard(self, name: str) -> None:
        self.offers.pop(name, None)
        self._mark(name)

    def hold(self, name: str, delta: int) -> None:
        self.holds[name] += delta
        if not self.holds[name]:
            del self.holds[name]
        self._mark(name)

    def node_changed(self, row: int, *, is_gone: bool) -> None:
        self._reaches.node_changed(row, is_gone=is_gone)

    def smallest(
        self, size_bytes: int, wants: ClaimRequirements | None, rows: Rows, taken: Sequence[Ints] = ()
    ) -> Ints:
        """For each of the rows, the slot of the smallest offer that will do, or -1.

        `taken` are earlier answers for the same rows. Slots last until the offers change.
        """
        layout = self._laid_out()
        suitable = layout.is_open & (layout.sizes >= size_bytes)
        if wants:
            suitable &= layout.accepted(wants)
        earlier = np.array(taken, np.int64).reshape(len(taken), len(rows))
        return volumes.first_within_reach(
            suitable, layout.reach_of, len(self._reaches.numbers), *self._reaches.table(), earlier, rows
        )

    def name_in(self, slot: int) -> str:
        return self._laid_out().names[slot]

    def _laid_out(self) -> _Layout:
        if self._layout is None:
            if len(self._reaches.numbers) > 2 * len(self.offers) + _SPARE_REACHES:
                self._reaches = NodeTopologies(self._nodes)
            self._layout = _Layout(self.offers, self.holds, self._reaches)
        return self._layout

    def _mark(self, name: str) -> None:
        if self._layout and (slot := self._layout.slot_of.get(name)) is not None:
            self._layout.is_open[slot] = name in self.offers and name not in self.holds
