"""Everything that scheduling reads, and the only place where it changes."""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

from cranesched.model.kinds import BUDGET, Ref
from cranesched.model.node import Node
from cranesched.model.pod import Pod
from cranesched.state.backlog import Backlog
from cranesched.state.budgets import Budgets
from cranesched.state.catalog import Catalog
from cranesched.state.gangs import GangLedger, Roster
from cranesched.state.ledger import Ledger
from cranesched.state.nodes import NodeTable
from cranesched.state.resources import ResourceLedger

_Ledger = TypeVar("_Ledger", bound=Ledger)


class Trial:
    """A run of adds and removes that is undone when its block ends, unless it is kept."""

    def __init__(self) -> None:
        self.kept = False

    def keep(self) -> None:
        self.kept = True


class Cluster:
    def __init__(self) -> None:
        self.nodes = NodeTable()
        self.catalog = Catalog()
        self.backlog = Backlog()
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
        self._ledgers: dict[type[Ledger], Ledger] = {}
        # Every ledger, those that count pods, and those that change with time.
        self._followers: list[Ledger] = []
        self._counters: list[Ledger] = []
        self._timed: list[Ledger] = []
        self.now_s = 0.0
        # In a trial: each UID that was touched, with the pod that it had before.
        self._undo: list[tuple[str, Pod | None]] | None = None
        self.resources = self.ledger(ResourceLedger)
        self.gangs = Roster(self.catalog, self.ledger(GangLedger))

    def ledger(self, kind: type[_Ledger]) -> _Ledger:
        """The cluster's one ledger of this kind, built from the present state when first asked for."""
        if kind not in self._ledgers:
            self._ledgers[kind] = self.follow(kind(self.nodes))
        return cast(_Ledger, self._ledgers[kind])

    def follow(self, ledger: _Ledger) -> _Ledger:
        """Brings a ledger up to date, and keeps it so."""
        for read in ledger.reads:
            for key, value in self.catalog.objects(read).items():
                ledger.object_changed(read, key, value)
        for name, row in self.nodes.row_of.items():
            ledger.node_changed(row, None, self.nodes[row])
            for pod in self.pods_on(name) if ledger.counts_pods else ():
                ledger.add(pod, row)
        if ledger.due_s <= self.now_s:
            ledger.advance(self.now_s)
        self._followers.append(ledger)
        if ledger.counts_pods:
            self._counters.append(ledger)
        if type(ledger).advance is not Ledger.advance:
            self._timed.append(ledger)
        return ledger

    def advance(self, now_s: float) -> bool:
        """Returns whether time alone has changed what a waiting pod would find."""
        self.now_s, changed = now_s, False
        for ledger in self._timed:
            if ledger.due_s <= now_s:
                changed |= ledger.advance(now_s)
        return changed

    def next_due_s(self) -> float | None:
        return min((ledger.due_s for ledger in self._timed if ledger.due_s < math.inf), default=None)

    def pods_on(self, node_name: str) -> Collection[Pod]:
        return self._pods_on.get(node_name, {}).values()

    def add_pod(self, pod: Pod) -> None:
        """Accounts for the pod on `pod.node_name`, in place of any earlier version of it."""
        self.remove_pod(pod.uid)
        if self._undo is not None:
            self._undo.append((pod.uid, None))
        self.progress += 1
        self.pods[pod.uid] = pod
        self.backlog.seat(pod.uid)
        self._pods_on.setdefault(pod.node_name, {})[pod.uid] = pod
        if (row := self.nodes.row_of.get(pod.node_name)) is not None:
            for ledger in self._counters:
                ledger.add(pod, row)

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
        self.backlog.unseat(uid)
        neighbours = self._pods_on[pod.node_name]
        del neighbours[uid]
        if not neighbours:
            del self._pods_on[pod.node_name]
        if (row := self.nodes.row_of.get(pod.node_name)) is not None:
            for ledger in self._counters:
                ledger.remove(pod, row)
        return pod

    @contextmanager
    def trial(self) -> Iterator[Trial]:
        """Trials nest: what an inner one keeps is still undone with the outer one. Never `await` in one."""
        outer, trial = self._undo, Trial()
        steps = self._undo = []
        try:
            yield trial
        finally:
            if not trial.kept:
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
        recounting = [ledger for ledger in self._followers if is_relabelled and ledger.follows_labels]
        for ledger in recounting:
            for pod in self.pods_on(node.name):
                ledger.remove(pod, self.nodes.row_of[node.name])
        row = self.nodes.put(node)
        for ledger in self._followers:
            if self.nodes.capacity != capacity:
                ledger.grow()
            ledger.node_changed(row, old, node)
            if old is None or ledger in recounting:
                for pod in self.pods_on(node.name):
                    ledger.add(pod, row)
        self.epoch += 1
        return True

    def remove_node(self, name: str) -> bool:
        row = self.nodes.row_of.get(name)
        if row is None:
            return False
        for ledger in self._followers:
            for pod in self.pods_on(name):
                ledger.remove(pod, row)
            ledger.node_changed(row, self.nodes[row], None)
        self.nodes.remove(name)
        self.epoch += 1
        return True

    def put_object(self, ref: Ref, value: Any | None) -> bool:
        if ref.kind is BUDGET:  # It bears on who is evicted, and never on whether a pod fits.
            self.budgets.put(ref.namespace, ref.name, value)
            return False
        if not self.catalog.put(ref, value):
            return False
        for ledger in self._followers:
            if ref.kind in ledger.reads:
                ledger.object_changed(ref.kind, (ref.namespace, ref.name), value)
        self.epoch += 1
        return True
