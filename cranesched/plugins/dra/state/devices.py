"""Every device on offer, as a slot in arrays, and the nodes that can reach it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from itertools import count
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from cranesched.api import wire
from cranesched.api.dra.devices import Device, DeviceId, NodeTopology, PoolId, Slice, node_terms
from cranesched.cache.lru import NodeSizedCache
from cranesched.cache.nodes import NodeTable
from cranesched.kernels.arrays import Flags, Floats, Ints

Notes = NDArray[np.int8]
_Scalar = TypeVar("_Scalar", bound=np.generic)


@dataclass(slots=True)
class _DeviceGroup:
    """The devices that have one reach."""

    number: int
    slots: dict[PoolId, list[int]] = field(default_factory=dict)
    # Pools that lack a slice or name a device twice, so that what they hold is not known.
    doubtful: set[PoolId] = field(default_factory=set)


class _Links:
    """Each pair of a node and a site that it reaches, in order of row."""

    def __init__(self, nodes: NodeTable, sites: dict[NodeTopology, _DeviceGroup]) -> None:
        self.by_number = {site.number: site for site in sites.values()}
        local = [
            (nodes.row_of[r.node_name], s.number) for r, s in sites.items() if r.node_name in nodes.row_of
        ]
        parts = [np.array(local, np.int64).reshape(-1, 2)]
        for reach, site in sites.items():
            if not reach.node_name:
                terms = node_terms(None if reach.term is None else wire.NodeSelector((reach.term,)))
                rows = nodes.rows if terms is None else nodes.rows[nodes.matching(terms).take(nodes.rows)]
                parts.append(np.column_stack((rows, np.full(len(rows), site.number))))
        pairs = np.concatenate(parts)
        self.rows, self.numbers = pairs[np.argsort(pairs[:, 0], kind="stable")].T.copy()
        self.starts = np.searchsorted(self.rows, np.arange(nodes.capacity + 1))
        self.capacity = nodes.capacity
        self.findings: NodeSizedCache[Hashable, tuple[Notes, Floats]] = NodeSizedCache(lambda: self.capacity)

    def sum_by_row(self, by_site: Ints) -> Floats:
        return np.bincount(self.rows, by_site.take(self.numbers), self.capacity).astype(
            np.float64, copy=False
        )


class DeviceTable:
    def __init__(self, nodes: NodeTable, is_taken: Callable[[DeviceId], bool]) -> None:
        self._nodes = nodes
        self._is_taken = is_taken
        self._slices: dict[str, Slice] = {}
        self._pools: dict[PoolId, dict[str, Slice]] = {}
        self._reaches_of: dict[PoolId, set[NodeTopology]] = {}
        self._sites: dict[NodeTopology, _DeviceGroup] = {}
        # Site 0 has the unused slots, and no node reaches it.
        self._new_numbers = count(1)
        self._spare_numbers: list[int] = []
        self._spare_slots: list[int] = []
        self._slot_of: dict[DeviceId, int] = {}
        self._links: _Links | None = None
        self._clock = 0
        self._stamps: tuple[int, Floats] | None = None
        # By slot.
        self.devices: list[Device] = []
        self.is_free: Flags = np.zeros(16, np.bool_)
        self._site_of: Ints = np.zeros(16, np.int64)
        self._filled_at: Ints = np.zeros(16, np.int64)
        self._last_filled_at = 0
        self._notes: NodeSizedCache[Hashable, _SlotNotes] = NodeSizedCache(lambda: len(self.is_free))
        # By site: when one of its devices last came, went, or was taken or freed.
        self._changed_at: Ints = np.zeros(16, np.int64)

    def __contains__(self, device: DeviceId) -> bool:
        return device in self._slot_of

    def put_slice(self, name: str, new: Slice | None) -> None:
        if old := self._slices.pop(name, None):
            del self._pools[old.pool][name]
        if new:
            self._slices[name] = self._pools.setdefault(new.pool, {})[name] = new
        for pool in {one.pool for one in (old, new) if one}:
            former = self._withdraw(pool)
            self._offer(pool)
            for reach in former:
                if not self._sites[reach].slots:
                    self._spare_numbers.append(self._sites.pop(reach).number)
                    self._links = None

    def nodes_changed(self) -> None:
        self._links = None

    def use_changed(self, device: DeviceId) -> None:
        if (slot := self._slot_of.get(device)) is not None:
            self.is_free[slot] = not self._is_taken(device)
            self._touch(self._site_of[slot])

    def slots_on(self, row: int) -> list[int]:
        """In an order that does not depend on history: the node's own devices first, then by pool."""
        pools = [
            (not self.devices[slots[0]].reach.node_name, pool, self.devices[slots[0]].id, slots)
            for site in self._sites_on(row)
            for pool, slots in site.slots.items()
            if slots
        ]
        return [slot for *_, slots in sorted(pools) for slot in slots]

    def has_doubtful_pool(self, row: int) -> bool:
        return any(site.doubtful for site in self._sites_on(row))

    def count_by_row(self, chosen: Flags) -> Floats:
        """For each node, how many of the chosen slots it reaches."""
        return self._linked().sum_by_row(np.bincount(self._site_of[chosen], minlength=len(self._changed_at)))

    def notes(self, topic: Hashable) -> Notes:
        """For the caller to fill in: an entry per slot, which returns to 0 when the device changes."""
        notes = self._notes.get(topic, lambda _: _SlotNotes(np.zeros(0, np.int8), -1))
        if notes.as_of != self._last_filled_at:
            notes.entries = _grown(notes.entries, len(self.is_free))
            notes.entries[self._filled_at > notes.as_of] = 0
            notes.as_of = self._last_filled_at
        return notes.entries

    def findings(self, topic: Hashable) -> Notes:
        """The same by node. An entry returns to 0 when any of the node's devices or their use changes."""
        links = self._linked()
        if self._stamps is None or self._stamps[0] != self._clock:
            self._stamps = self._clock, links.sum_by_row(self._changed_at)
        timestamp_annotations = self._stamps[1]
        entries, seen = links.findings.get(
            topic, lambda _: (np.zeros(len(timestamp_annotations), np.int8), timestamp_annotations.copy())
        )
        entries[seen != timestamp_annotations] = 0
        seen[:] = timestamp_annotations
        return entries

    def _linked(self) -> _Links:
        if self._links is None:
            self._links, self._stamps = _Links(self._nodes, self._sites), None
        return self._links

    def _sites_on(self, row: int) -> list[_DeviceGroup]:
        links = self._linked()
        return [links.by_number[n] for n in links.numbers[links.starts[row] : links.starts[row + 1]].tolist()]

    def _withdraw(self, pool: PoolId) -> set[NodeTopology]:
        reaches = self._reaches_of.pop(pool, set())
        for site in (self._sites[reach] for reach in reaches):
            for slot in site.slots.pop(pool):
                del self._slot_of[self.devices[slot].id]
                self._site_of[slot] = 0
                self._spare_slots.append(slot)
            site.doubtful.discard(pool)
            self._touch(site.number)
        return reaches

    def _offer(self, pool: PoolId) -> None:
        if not (slices := self._pools[pool]):
            del self._pools[pool]
            return
        generation = max(one.generation for one in slices.values())
        current = [one for _, one in sorted(slices.items()) if one.generation == generation]
        devices = [device for one in current for device in one.devices]
        is_sound = len({device.id for device in devices}) == len(devices)
        reaches = {one.reach for one in current if one.reach} | {device.reach for device in devices}
        self._reaches_of[pool] = reaches
        for site in map(self._site, reaches):
            site.slots[pool] = []
            if not is_sound or len(current) != current[0].slice_count:
                site.doubtful.add(pool)
            self._touch(site.number)
        for device in devices if is_sound else ():
            self._fill(device, self._sites[device.reach], pool)

    def _site(self, reach: NodeTopology) -> _DeviceGroup:
        if reach not in self._sites:
            number = self._spare_numbers.pop() if self._spare_numbers else next(self._new_numbers)
            if number == len(self._changed_at):
                self._changed_at = _grown(self._changed_at, 2 * number)
            self._sites[reach], self._links = _DeviceGroup(number), None
        return self._sites[reach]

    def _fill(self, device: Device, site: _DeviceGroup, pool: PoolId) -> None:
        if self._spare_slots:
            slot = self._spare_slots.pop()
            self.devices[slot] = device
        else:
            slot = len(self.devices)
            self.devices.append(device)
        if slot == len(self.is_free):
            size = slot + slot // 4
            self.is_free = _grown(self.is_free, size)
            self._site_of, self._filled_at = _grown(self._site_of, size), _grown(self._filled_at, size)
        self._slot_of[device.id] = slot
        site.slots[pool].append(slot)
        self.is_free[slot] = not self._is_taken(device.id)
        self._site_of[slot] = site.number
        self._filled_at[slot] = self._last_filled_at = self._clock

    def _touch(self, number: int) -> None:
        self._clock += 1
        self._changed_at[number] = self._clock


@dataclass(slots=True)
class _SlotNotes:
    entries: Notes
    as_of: int


def _grown(array: NDArray[_Scalar], size: int) -> NDArray[_Scalar]:
    return array if len(array) == size else np.concatenate((array, np.zeros(size - len(array), array.dtype)))
