"""What is free on each card."""

from collections import defaultdict
from typing import Any

import numpy as np

from cranesched.kernels import cards as kernels
from cranesched.kernels.arrays import Table
from cranesched.model.hardware.card_reports import CardNotes, DeviceCard
from cranesched.model.hardware.card_set import NO_CARDS, CardSet, card_set
from cranesched.model.hardware.cards import Cards
from cranesched.model.hardware.gpu_demand import GPU_CORE, GPU_MEMORY, LINKED_GPU, PLAIN_GPU, GpuDemand, Style
from cranesched.model.hardware.kinds import CONFIG_MAP, DEVICE
from cranesched.model.kind import Kind
from cranesched.model.node import Node
from cranesched.model.pod import Pod
from cranesched.state.ledger import Ledger
from cranesched.state.nodes import NodeTable


class CardLedger(Ledger):
    """The tables are those of `kernels.cards`. They are replaced when they grow."""

    reads = (DEVICE, CONFIG_MAP)

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self.facts: Table = np.zeros((len(kernels.FACTS), nodes.capacity), np.int64)
        self.sizes: Table = np.zeros((nodes.capacity, 1), np.int64)
        self.free: Table = np.full_like(self.sizes, -1)
        self.free_core: Table = np.zeros_like(self.sizes)
        # Each style and size of card that has been seen, by its number in the line PROFILE. 0 is no cards.
        self.profiles: dict[tuple[Style, int], int] = {(Style.NONE, 0): 0}
        # The same for each matrix of links, and the line WIRING.
        self._wirings: dict[tuple[tuple[float, ...], ...], int] = {(): 0}
        self._sets: dict[int, CardSet] = {}
        self._holders: dict[int, dict[str, Pod]] = {}
        self._reported: dict[str, tuple[DeviceCard, ...]] = {}
        self._notes: dict[str, dict[tuple[str, str], CardNotes]] = defaultdict(dict)
        self._noted_node: dict[tuple[str, str], str] = {}

    def cards_of(self, row: int) -> CardSet:
        return self._sets.get(row, NO_CARDS)

    def holders(self, row: int) -> list[Pod]:
        return list(self._holders.get(row, {}).values())

    def roomy(self, row: int, demand: GpuDemand) -> list[int]:
        """The cards that could each take the pod's share of one."""
        lines = zip(
            self.sizes[row].tolist(), self.free[row].tolist(), self.free_core[row].tolist(), strict=True
        )
        return [
            card
            for card, (size, free, core) in enumerate(lines)
            if free >= demand.memory + size * demand.percent // 100 and core >= demand.core
        ]

    def add(self, pod: Pod, row: int) -> None:
        if pod.shape.gpus or (pod.grants and pod.grant(Cards)):
            self._holders.setdefault(row, {})[pod.uid] = pod
            self._recount(row)

    def remove(self, pod: Pod, row: int) -> None:
        if pod.uid in self._holders.get(row, ()):
            del self._holders[row][pod.uid]
            if not self._holders[row]:
                del self._holders[row]
            self._recount(row)

    def node_changed(self, row: int, old: Node | None, new: Node | None) -> None:
        cards = NO_CARDS
        if new:
            cards = card_set(new, self._reported.get(new.name, ()), self._notes.get(new.name, {}).values())
        if cards == self.cards_of(row):
            return
        self._sets[row] = cards
        if (missing := len(cards.sizes) - self.sizes.shape[1]) > 0:
            self._pad(0, missing)
        self.sizes[row], self.free[row] = 0, -1
        self.sizes[row, : len(cards.sizes)] = cards.sizes
        profile = (cards.style, size) if (size := max(cards.sizes, default=0)) else (Style.NONE, 0)
        self.facts[kernels.STYLE, row] = cards.style
        self.facts[kernels.PROFILE, row] = self.profiles.setdefault(profile, len(self.profiles))
        self.facts[kernels.WIRING, row] = self._wirings.setdefault(cards.links, len(self._wirings))
        self._recount(row)

    def object_changed(self, kind: Kind, key: tuple[str, str], value: Any | None) -> None:
        names = [key[1]]
        if kind is DEVICE and value:
            self._reported[key[1]] = value
        elif kind is DEVICE:
            self._reported.pop(key[1], None)
        else:
            names = [self._noted_node.pop(key, ""), value.node if value else ""]
            if names[0] and self._notes[names[0]].pop(key) and not self._notes[names[0]]:
                del self._notes[names[0]]
            if value and value.node:
                self._notes[value.node][key], self._noted_node[key] = value, value.node
        for name in names:
            if (row := self.nodes.row_of.get(name)) is not None:
                self.node_changed(row, self.nodes[row], self.nodes[row])

    def grow(self) -> None:
        self._pad(self.nodes.capacity - len(self.sizes), 0)

    def _pad(self, rows: int, cards: int) -> None:
        added = ((0, rows), (0, cards))
        self.facts = np.pad(self.facts, ((0, 0), (0, rows)))
        self.sizes, self.free_core = np.pad(self.sizes, added), np.pad(self.free_core, added)
        self.free = np.pad(self.free, added, constant_values=-1)

    def _recount(self, row: int) -> None:
        """From the node's few holders, since a card can change size or vanish under them."""
        cards = self.cards_of(row)
        count = len(cards.sizes)
        memory, percent, core = [0] * count, [0] * count, [0] * count
        quirks, strays = kernels.SPREADS * cards.spreads + kernels.NO_COMPUTE * (not cards.shares_compute), 0
        for pod in self._holders.get(row, {}).values():
            held, footprint = pod.grant(Cards), pod.footprint
            if GPU_MEMORY in footprint:
                quirks |= kernels.HAS_COMPUTE_PODS if GPU_CORE in footprint else kernels.HAS_MEMORY_PODS
            if held is None:
                strays += footprint.get(PLAIN_GPU, 0) + footprint.get(LINKED_GPU, 0)
                continue
            quirks |= kernels.HAS_HOLDERS
            for share in held.shares:
                if 0 <= share.card < count:
                    memory[share.card] += share.memory
                    percent[share.card] += share.percent
                    core[share.card] += share.core
        free = [
            max(size - memory[card] - size * percent[card] // 100, 0) if size else -1
            for card, size in enumerate(cards.sizes)
        ]
        whole = [card for card, size in enumerate(cards.sizes) if free[card] == size and not core[card]]
        # Pods whose cards the kubelet chose are counted on the last ones.
        for _ in range(min(strays, len(whole))):
            free[whole.pop()] = 0
        self.free[row, :count], self.free_core[row, :count] = free, [100 - used for used in core]
        self.facts[kernels.QUIRKS : kernels.PROFILE, row] = (
            quirks | kernels.HAS_STRAYS * (strays > 0),
            max(free, default=0),
            sum(room for room in free if room > 0),
            len(whole),
        )
