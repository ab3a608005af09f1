"""Each gang's settings and members."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from cranesched.api import kinds
from cranesched.api.crds.base import Resource, amounts_of
from cranesched.api.kind import Kind
from cranesched.api.pod import Pod
from cranesched.api.requests import Amounts
from cranesched.cache.nodes import NodeTable
from cranesched.cache.object_store import ObjectStore
from cranesched.cache.tracker import Tracker
from cranesched.plugins.gang.api import Declaration, FinishedMember, GroupKey, MatchPolicy
from cranesched.plugins.gang.pod_group import PodGroupSpec


class GangSettings(NamedTuple):
    minimum: int
    match_policy: MatchPolicy
    group: tuple[GroupKey, ...]
    timeout_s: float | None
    min_resources: Amounts


class PlacedMembers(Tracker):
    """The members that are on a node, or have one reserved, and are not being deleted."""

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self.placed: dict[GroupKey, dict[str, Pod]] = {}

    def add(self, pod: Pod, row: int) -> None:
        if pod.shape.gang and not pod.terminating:
            self.placed.setdefault(pod.shape.gang.key, {})[pod.uid] = pod

    def remove(self, pod: Pod, row: int) -> None:
        if pod.shape.gang and not pod.terminating:
            del self.placed[pod.shape.gang.key][pod.uid]
            if not self.placed[pod.shape.gang.key]:
                del self.placed[pod.shape.gang.key]


@dataclass(slots=True)
class Members:
    """As last seen. Trials do not change it."""

    # Not finished, and not being deleted.
    active: dict[str, Pod] = field(default_factory=dict)
    bound: set[str] = field(default_factory=set)
    evicted: set[str] = field(default_factory=set)
    succeeded: set[str] = field(default_factory=set)
    failed: set[str] = field(default_factory=set)
    # By the pod that was last added or edited.
    declaration: Declaration = field(default_factory=Declaration)
    was_satisfied: bool = False
    # Whether it is satisfied again if all of `evicted` are spared. False once one of them has gone.
    is_satisfied_if_spared: bool = False


class PodGroupCache:
    def __init__(self, store: ObjectStore, tracker: PlacedMembers) -> None:
        self._store = store
        self._tracker = tracker
        self._members: dict[GroupKey, Members] = {}
        self._active_in: dict[str, GroupKey] = {}
        self._finished_in: dict[str, GroupKey] = {}
        # Gangs that we evicted whole, for as long as a PodGroup's status still says that they were satisfied.
        self._broken: set[GroupKey] = set()

    def members(self, key: GroupKey) -> Members:
        return self._members.get(key) or Members()

    def known(self) -> Collection[GroupKey]:
        """Those that have a member."""
        return self._members.keys()

    def placed(self, key: GroupKey) -> Collection[Pod]:
        return self._tracker.placed.get(key, {}).values()

    def pod_group(self, key: GroupKey) -> tuple[Kind, Resource[PodGroupSpec]] | None:
        for kind in kinds.POD_GROUPS:
            if found := self._store.objects(kind).get(key):
                return kind, found
        return None

    def settings(self, key: GroupKey) -> GangSettings | None:
        """None if nothing gives the gang a minimum. A PodGroup overrides its pods."""
        own = self.members(key).declaration
        if (found := self.pod_group(key)) is None:
            policy = own.match_policy or MatchPolicy.ONCE_SATISFIED
            return GangSettings(own.minimum, policy, own.group, own.timeout_s, {}) if own.minimum else None
        kind, group = found
        declared: Declaration = group.facts.declaration
        default = MatchPolicy.WAITING_AND_RUNNING if kind is kinds.POD_GROUP else MatchPolicy.ONCE_SATISFIED
        return GangSettings(
            group.spec.min_member,
            declared.match_policy or own.match_policy or default,
            declared.group or own.group,
            group.spec.schedule_timeout_seconds or declared.timeout_s or own.timeout_s,
            amounts_of(group.spec.min_resources),
        )

    def was_satisfied(self, key: GroupKey) -> bool:
        members, found = self.members(key), self.pod_group(key)
        if not members.was_satisfied and members.bound and (settings := self.settings(key)):
            members.was_satisfied = len(members.bound) + len(members.succeeded) >= settings.minimum
        is_remembered = bool(found and found[1].facts.was_satisfied)
        if members.was_satisfied or not is_remembered:
            self._broken.discard(key)
        return members.was_satisfied or (is_remembered and key not in self._broken)

    def broke(self, key: GroupKey) -> None:
        """All its placed members are being evicted, so it has to start whole again."""
        if members := self._members.get(key):
            members.is_satisfied_if_spared |= bool(self.placed(key)) and self.was_satisfied(key)
            members.evicted |= {pod.uid for pod in self.placed(key)}
            members.bound -= members.evicted
            members.was_satisfied = False
            if self.pod_group(key):
                self._broken.add(key)

    def spare(self, uid: str) -> None:
        """Undoes `broke` for a member whose eviction was called off."""
        key = self._active_in.get(uid)
        if key is None or uid not in (members := self._members[key]).evicted:
            return
        members.evicted.remove(uid)
        if members.is_satisfied_if_spared and not members.evicted:
            members.was_satisfied, members.is_satisfied_if_spared = True, False
        self.put(members.active[uid])

    @contextmanager
    def supposing(self, key: GroupKey, pods: Iterable[Pod]) -> Iterator[None]:
        """For a while, the gang has these versions of waiting members. What it learns then is forgotten."""
        real, broken = self._members[key], self._broken
        self._members[key], self._broken = replace(real, active=dict(real.active)), set(broken)
        try:
            for pod in pods:
                self.put(pod)
            yield
        finally:
            self._members[key], self._broken = real, broken

    def put(self, pod: Pod) -> None:
        gang = None if pod.terminating else pod.shape.gang
        if self._active_in.get(pod.uid) != (gang and gang.key):
            self.discard(pod.uid)
        if gang is None:
            return
        members = self._members.setdefault(gang.key, Members())
        known = members.active.get(pod.uid)
        is_news = (
            known is None or known.shape.gang is None or known.shape.gang.declaration != gang.declaration
        )
        if is_news and (gang.declaration.minimum or not members.declaration.minimum):
            members.declaration = gang.declaration
        members.active[pod.uid], self._active_in[pod.uid] = pod, gang.key
        if pod.node_name and pod.uid not in members.bound and pod.uid not in members.evicted:
            members.bound.add(pod.uid)
            self.was_satisfied(gang.key)

    def discard(self, uid: str) -> None:
        if key := self._active_in.pop(uid, None):
            self.was_satisfied(key)
            members = self._members[key]
            del members.active[uid]
            members.bound.discard(uid)
            members.is_satisfied_if_spared &= uid not in members.evicted
            members.evicted.discard(uid)
            self._tidy(key)

    def put_finished(self, uid: str, outcome: FinishedMember | None) -> GroupKey | None:
        """None means that it has been deleted. Returns its gang."""
        if key := self._finished_in.pop(uid, None):
            self._members[key].succeeded.discard(uid)
            self._members[key].failed.discard(uid)
        if outcome and outcome.gang:
            members = self._members.setdefault(outcome.gang, Members())
            (members.succeeded if outcome.succeeded else members.failed).add(uid)
            self._finished_in[uid] = outcome.gang
        if key:
            self._tidy(key)
        return outcome.gang if outcome else key

    def _tidy(self, key: GroupKey) -> None:
        """With none left running, the next pods of that name are a new job, unless a PodGroup remembers."""
        members = self._members[key]
        if not members.bound and not members.succeeded:
            members.was_satisfied = False
            if not members.active and not members.failed:
                del self._members[key]
