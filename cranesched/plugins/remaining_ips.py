"""Keeps pods that need an address off nodes that have none left, going by what Terway writes on the node."""

import numpy as np

from cranesched.api.node import Node
from cranesched.api.node_set import VIRTUAL_NODES
from cranesched.api.pod import Pod
from cranesched.api.shape import Shape
from cranesched.cache.nodes import NodeTable
from cranesched.cache.tracker import Tracker
from cranesched.framework.advice.base import (
    AdviceContext,
    Advisor,
    Shortage,
)
from cranesched.framework.diagnosis import Reason
from cranesched.framework.plugin import NoArgs, Plugin
from cranesched.framework.rules import Filter
from cranesched.kernels.arrays import Ints, Mask, Rows

_REASONS = (
    Reason("node(s) had no free pod IPs", resolvable=True, code="NoFreePodIPs"),
    Reason("node(s) could not obtain more pod IPs", code="PodIPsExhausted"),
)
_NO_LIMIT = 2**62
_EXHAUSTED = -1


class PodIpTracker(Tracker):
    """Tracks each node's pod IP limit and how many are in use."""

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self.used: Ints = np.zeros(nodes.capacity, np.int64)
        self.limits: Ints = np.full(nodes.capacity, _NO_LIMIT)
        self.limited_rows: set[int] = set()

    def add(self, pod: Pod, row: int) -> None:
        if not pod.shape.spec.host_network:
            self.used[row] += 1

    def remove(self, pod: Pod, row: int) -> None:
        if not pod.shape.spec.host_network:
            self.used[row] -= 1

    def node_changed(self, row: int, old: Node | None, new: Node | None) -> None:
        self.limits[row] = _NO_LIMIT
        self.limited_rows.discard(row)
        if new and (new.lacks_ips or new.max_ips is not None) and not VIRTUAL_NODES.contains(new):
            self.limits[row] = _EXHAUSTED if new.lacks_ips else new.max_ips or 0
            self.limited_rows.add(row)

    def grow(self) -> None:
        added = (0, self.nodes.capacity - len(self.used))
        self.used, self.limits = (
            np.pad(self.used, added),
            np.pad(self.limits, added, constant_values=_NO_LIMIT),
        )


class AddressAdvisor(Advisor["RemainingIPs"]):
    """Reports that a node is short of pod IPs."""

    def shortage(self, case: AdviceContext) -> Shortage | None:
        tracker = case.cluster.tracker(PodIpTracker)
        free = int(tracker.limits[case.row] - tracker.used[case.row])
        return Shortage("pod IPs", 1, free) if case.failure.resolvable else None


class RemainingIPs(Plugin[NoArgs]):
    """Rejects nodes that have no pod IP left."""

    name = "RemainingIPs"
    advisor = AddressAdvisor

    def filter(self, shape: Shape) -> Filter | None:
        tracker = self.cluster.tracker(PodIpTracker)
        if shape.spec.host_network or not tracker.limited_rows:
            return None

        def check(rows: Rows) -> Mask:
            limits = tracker.limits.take(rows)
            mask: Mask = (tracker.used.take(rows) >= limits).astype(np.uint32) << (limits == _EXHAUSTED)
            return mask

        return Filter(_REASONS, check, lambda other: not other.spec.host_network)
