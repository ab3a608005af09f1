"""Everything that scheduling reads, and the only place where it changes."""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

from cranesched.api.kinds import BUDGET, Ref
from cranesched.api.node import Node
from cranesched.api.pod import Pod
from cranesched.cache.budgets import Budgets
from cranesched.cache.nodes import NodeTable
from cranesched.cache.object_store import ObjectStore
from cranesched.cache.pending_pods import PendingPods
from cranesched.cache.resources import ResourceTracker
from cranesched.cache.tracker import Tracker
from cranesched.plugins.gang.state import PlacedMembers, PodGroupCache

_Tracker = TypeVar("_Tracker", bound=Tracker)


class Transaction:
    """A run of adds and removes that is undone when its block ends, unless it is kept."""

    def __init__(self) -> None:
        self.kept = False

    def keep(self) -> None:
        self.kept = True


class Cluster:
    def __init__(self) -> None:
        self.nodes = NodeTable()
        self.store = ObjectStore()
        self.pending = PendingPods()
        # Pods that are on a node or have one reserved, by UID.
        self.pods: dict[str, Pod] = {}
        self.budgets = Budgets(
            lambda uid: uid in self.pods and not self.pods[uid].terminating, lambda: self.now_s
        )
        # Rises when anything but a pod changes. What plugins compile for a shape lasts for one epoch.
        self.epoch = 0
        # Rises with each attempt and each pod added or removed. It tells a long decision from a stuck one.
        self.progress = 0
        # By name and not by row, since a pod may be seen before its node or outlive it.
        self._pods_on: dict[str, dict[str, Pod]] = {}
        self._trackers: dict[type[Tracker], Tracker] = {}
        # Every ledger, those that count pods, and those that change with time.
        self._followers: list[Tracker] = []
        self._counters: list[Tracker] = []
        self._timed: list[Tracker] = []
        self.now_s = 0.0
        # In a trial: each UID that was touched, with the pod that it had before.
        self._undo: list[tuple[str, Pod | None]] | None = None
        self.resources = self.tracker(ResourceTracker)
        self.gangs = PodGroupCache(self.store, self.tracker(PlacedMembers))

    def tracker(self, kind: type[_Tracker]) -> _Tracker:
        """The cluster's one ledger of this kind, built from the present state when first asked for."""
        if kind not in self._trackers:
            self._trackers[kind] = self.follow(kind(self.nodes))
        return cast(_Tracker, self._trackers[kind])

    def follow(self, tracker: _Tracker) -> _Tracker:
        """Brings a ledger up to date, and keeps it so."""
        for read in tracker.reads:
            for key, value in self.store.objects(read).items():
                tracker.object_changed(read, key, value)
        for name, row in self.nodes.row_of.items():
            tracker.node_changed(row, None, self.nodes[row])
            for pod in self.pods_on(name) if tracker.counts_pods else ():
                tracker.add(pod, row)
        if tracker.due_s <= self.now_s:
            tracker.advance(self.now_s)
        self._followers.append(tracker)
        if tracker.counts_pods:
            self._counters.append(tracker)
        if type(tracker).advance is not Tracker.advance:
            self._timed.append(tracker)
        return tracker

    def advance(self, now_s: float) -> bool:
        """Returns whether time alone has changed what a waiting pod would find."""
        self.now_s, changed = now_s, False
        for tracker in self._timed:
            if tracker.due_s <= now_s:
                changed |= tracker.advance(now_s)
        return changed

    def next_due_s(self) -> float | None:
        return min((tracker.due_s for tracker in self._timed if tracker.due_s < math.inf), default=None)

    def pods_on(self, node_name: str) -> Collection[Pod]:
        return self._pods_on.get(node_name, {}).values()

    def add_pod(self, pod: Pod) -> None:
        """Accounts for the pod on `pod.node_name`, in place of any earlier version of it."""
        self.remove_pod(pod.uid)
        if self._undo is not None:
            self._undo.append((pod.uid, None))
        self.progress += 1
        self.pods[pod.uid] = pod
        self.pending.seat(pod.uid)
        self._pods_on.setdefault(pod.node_name, {})[pod.uid] = pod
        if (row := self.nodes.row_of.get(pod.node_name)) is not None:
            for tracker in self._counters:
                tracker.add(pod, row)

    def refresh_pod(self, pod: Pod) -> None:
        """Keeps a newer version of a pod that no ledger could tell from the last."""
        self.pods[pod.uid] = self._pods_on[pod.node_name][pod.uid] = pod

    def remove_pod(self, uid: str) -> Pod | None:
        pod = self.pods.pop(uid, None)
        if pod is None:
            return None
        if self._undo is not None:
            self._undo.append((uid, pod))
        self.progress += 1
        self.pending.unseat(uid)
        neighbours = self._pods_on[pod.node_name]
        del neighbours[uid]
        if not neighbours:
            del self._pods_on[pod.node_name]
        if (row := self.nodes.row_of.get(pod.node_name)) is not None:
            for tracker in self._counters:
                tracker.remove(pod, row)
        return pod

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """Trials nest: what an inner one keeps is still undone with the outer one. Never `await` in one."""
        outer, transaction = self._undo, Transaction()
        steps = self._undo = []
        try:
            yield transaction
        finally:
            if not transaction.kept:
                self._undo = None
                for uid, before in reversed(steps):
                    if before is None:
                        self.remove_pod(uid)
                    else:
                        self.add_pod(before)
            elif outer is not None:
                outer += steps
            self._undo = outer

    def put_node(self, node: Node) -> bool:
        """Returns whether that changed anything, as do the two methods below."""
        old, capacity = self.nodes.get(node.name), self.nodes.capacity
        if old == node:
            return False
        is_relabelled = old is not None and old.labels != node.labels
        recounting = [tracker for tracker in self._followers if is_relabelled and tracker.follows_labels]
        for tracker in recounting:
            for pod in self.pods_on(node.name):
                tracker.remove(pod, self.nodes.row_of[node.name])
        row = self.nodes.put(node)
        for tracker in self._followers:
            if self.nodes.capacity != capacity:
                tracker.grow()
            tracker.node_changed(row, old, node)
            if old is None or tracker in recounting:
                for pod in self.pods_on(node.name):
                    tracker.add(pod, row)
        self.epoch += 1
        return True

    def remove_node(self, name: str) -> bool:
        row = self.nodes.row_of.get(name)
        if row is None:
            return False
        for tracker in self._followers:
            for pod in self.pods_on(name):
                tracker.remove(pod, row)
            tracker.node_changed(row, self.nodes[row], None)
        self.nodes.remove(name)
        self.epoch += 1
        return True

    def put_object(self, ref: Ref, value: Any | None) -> bool:
        if ref.kind is BUDGET:  # It bears on who is evicted, and never on whether a pod fits.
            self.budgets.put(ref.namespace, ref.name, value)
            return False
        if not self.store.put(ref, value):
            return False
        for tracker in self._followers:
            if ref.kind in tracker.reads:
                tracker.object_changed(ref.kind, (ref.namespace, ref.name), value)
        self.epoch += 1
        return True
