"""Keeps a stream of small pods from starving a gang, by holding nodes for it while they drain."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from cranesched.api.pod import Pod
from cranesched.api.quantity import is_allocatable
from cranesched.framework.options import NodeSubset
from cranesched.plugins.gang.api import GroupKey
from cranesched.plugins.gang.units import Muster
from cranesched.plugins.quota.tree import Quota
from cranesched.scheduler.all_or_nothing import total_demand
from cranesched.scheduler.commit import SchedulerState

# Bounds on one hold, since a gang's owner chooses its timeout, and on the wait between two.
_SHORTEST_S, _LONGEST_S = 1.0, 1800.0


@dataclass(slots=True)
class _Hold:
    key: frozenset[GroupKey]
    name: str
    priority: int
    since_created_s: float
    member: Pod
    # What it needs of each quota with a max.
    headroom: Counter[tuple[Quota, str]]
    node_names: frozenset[str]
    resources: frozenset[str]
    duration_s: float
    until_s: float = 0.0
    load: float = 0.0


class StarvationReservations:
    """One at a time, so that at most one gang's worth of nodes stands idle."""

    def __init__(self, docket: SchedulerState) -> None:
        self.is_enabled = True
        self._docket = docket
        self._hold: _Hold | None = None
        docket.accounts.held_against = self._headroom_held_against
        # For gangs whose holds got nowhere: how many, and when the next may begin.
        self._failures: dict[frozenset[GroupKey], tuple[int, float]] = {}

    def next_due_s(self) -> float | None:
        return self._hold.until_s if self._hold else None

    def is_for(self, muster: Muster) -> bool:
        return self._hold is not None and self._hold.key == muster.key

    def subsets(self, pod: Pod) -> tuple[NodeSubset, ...]:
        if (hold := self._against(pod)) is None or not hold.node_names:
            return ()
        nodes = self._docket.cluster.nodes
        allowed = nodes.derived(
            hold.node_names, lambda: nodes.flags(lambda node: node.name not in hold.node_names)
        )
        return (NodeSubset(allowed, f"node(s) were held for {hold.name}", code="HeldForGang"),)

    def _headroom_held_against(self, pod: Pod) -> tuple[Counter[tuple[Quota, str]], str] | None:
        hold = self._against(pod)
        return (hold.headroom, hold.name) if hold else None

    def _against(self, pod: Pod) -> _Hold | None:
        hold, shape, docket = self._hold, pod.shape, self._docket
        if hold is None or shape.priority > hold.priority or pod.created_at_s < hold.since_created_s:
            return None
        # These have a claim of their own: to one node, a running gang's room, victims' or a quota's min.
        is_member = shape.gang and (shape.gang.key in hold.key or docket.cluster.gangs.placed(shape.gang.key))
        if (
            shape.is_daemon
            or is_member
            or docket.nominations.get(pod.uid)
            or docket.accounts.is_owed(pod, hold.member)
        ):
            return None
        return hold

    def available_at_s(self, muster: Muster, after_s: float) -> float | None:
        """When this gang may have a hold. None while there is one."""
        if self._hold or not self.is_enabled:
            return None
        complete_s = max(
            sorted(e.pod.created_at_s for e in squad.entries)[squad.need - 1] for squad in muster.squads
        )
        return max(complete_s + after_s, self._failures.get(muster.key, (0, 0.0))[1])

    def begin(
        self, muster: Muster, node_names: frozenset[str] | None, timeout_s: float, now_s: float
    ) -> None:
        """With None, the gang would not fit on an empty cluster either, and is not asked again soon."""
        duration_s, headroom = min(max(timeout_s, _SHORTEST_S), _LONGEST_S), Counter[tuple[Quota, str]]()
        for squad in muster.squads:
            leaf, demand = self._docket.accounts.leaf_of(squad.entries[0].pod.shape), total_demand(squad)
            for quota in leaf.path if leaf else ():
                headroom.update(
                    {(quota, resource): demand[resource] for resource in quota.max if demand[resource]}
                )
        is_too_large = any(amount > quota.max[resource] for (quota, resource), amount in headroom.items())
        if node_names is None or is_too_large or not (node_names or headroom):
            return self._back_off(muster.key, duration_s, now_s)
        pods = [entry.pod for entry in muster.entries]
        self._hold = _Hold(
            muster.key,
            muster.name,
            min(pod.shape.priority for pod in pods),
            min(pod.created_at_s for pod in pods),
            pods[0],
            headroom,
            node_names,
            frozenset(name for pod in pods for name in pod.requests if is_allocatable(name)),
            duration_s,
        )
        self._hold.until_s, self._hold.load = now_s + duration_s, self._load(self._hold)
        return self._docket.queue.wake()

    def end(self, key: GroupKey) -> None:
        """The gang has started, or has too few pods to."""
        if self._hold and key in self._hold.key:
            self._hold = None
            self._docket.queue.wake()

    def settle(self, now_s: float) -> None:
        if (hold := self._hold) is None:
            return
        if not all(self._docket.queue.members(key) for key in hold.key):
            self.end(next(iter(hold.key)))
        elif now_s >= hold.until_s and (load := self._load(hold)) < hold.load:
            hold.until_s, hold.load = now_s + hold.duration_s, load
        elif now_s >= hold.until_s:
            self._back_off(hold.key, hold.duration_s, now_s)
            self.end(next(iter(hold.key)))

    def _back_off(self, key: frozenset[GroupKey], duration_s: float, now_s: float) -> None:
        members = self._docket.queue.members
        self._failures = {other: found for other, found in self._failures.items() if all(map(members, other))}
        failures = self._failures.get(key, (0, 0.0))[0] + 1
        self._failures[key] = (
            failures,
            now_s + min(duration_s * 2.0 ** min(failures, 20), _LONGEST_S),
        )

    def _load(self, hold: _Hold) -> float:
        cluster, tracker = self._docket.cluster, self._docket.cluster.resources
        rows = [
            cluster.nodes.row_of[name] for name in sorted(hold.node_names) if name in cluster.nodes.row_of
        ]
        cells = np.ix_(sorted(map(tracker.column, hold.resources)), rows)
        used = self._docket.accounts.tracker.used
        # Only what is in the gang's way counts.
        overdrawn = sum(
            max((used[key] + amount) / key[0].max[key[1]], 1) for key, amount in hold.headroom.items()
        )
        return float((tracker.requested[cells] / tracker.allocatable[cells].clip(1)).sum()) + overdrawn
