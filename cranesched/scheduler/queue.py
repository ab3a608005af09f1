"""The pods that wait for a node.

Retrying every rejected pod after every change would let a backlog that fits nowhere crowd out the pods that
do. So rejected pods are parked together by shape, and a change costs one try per shape.
"""

from collections import Counter, OrderedDict, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import count

from cranesched.api.pod import Pod
from cranesched.cache.heap import Heap
from cranesched.plugins.gang.api import GroupKey
from cranesched.scheduler.decisions import PodCondition

RETRY_EVERYTHING_S = 300.0
_HEAD_START = 2**62


class _Stage(Enum):
    ASLEEP = auto()  # Nothing has changed since it was rejected.
    BACKING_OFF = auto()
    WOKEN = auto()  # Due, behind fresh pods of its priority.
    OVERDUE = auto()  # Due, and in line with fresh pods, so that they cannot starve it.


@dataclass(slots=True, eq=False)
class QueuedPodInfo:
    pod: Pod
    arrival: int
    queued_at_s: float
    attempts: int = 0
    gated: bool = False
    lot: "_Bucket | None" = None
    was_sent_to_extender: bool = False


@dataclass(slots=True, eq=False)
class _Bucket:
    """Pods that were rejected for the same reason, oldest first."""

    # Their shape or their gang. None for a pod that parks alone.
    key: Hashable
    priority: int
    overdue_at_s: float
    entries: OrderedDict[str, QueuedPodInfo] = field(default_factory=OrderedDict)
    stage: _Stage = _Stage.ASLEEP
    verdict: PodCondition | None = None
    failures: int = 0
    backoff_ends_at_s: float = 0.0

    @property
    def oldest(self) -> QueuedPodInfo:
        return next(iter(self.entries.values()))


def _order(item: QueuedPodInfo | _Bucket) -> tuple[int, bool, int]:
    if isinstance(item, QueuedPodInfo):
        return -item.pod.shape.priority, False, item.arrival
    oldest = item.oldest
    return -oldest.pod.shape.priority, item.stage is _Stage.WOKEN and oldest.arrival >= 0, oldest.arrival


def _keeps_backoff(entry: QueuedPodInfo, lot: _Bucket, pod: Pod) -> bool:
    """Otherwise an extender that labels and refuses the pod in each call is asked without pause."""
    old, new = entry.pod.shape, pod.shape
    is_relabelled = (old.spec, old.gang) == (new.spec, new.gang) and not pod.terminating
    return entry.was_sent_to_extender and is_relabelled and lot.key is not old


class SchedulingQueue:
    def __init__(self, *, initial_backoff_s: float, max_backoff_s: float) -> None:
        self._initial_backoff_s = initial_backoff_s
        self._max_backoff_s = max_backoff_s
        self._entries: dict[str, QueuedPodInfo] = {}
        self._lots: dict[Hashable, _Bucket] = {}
        self._members: dict[GroupKey, dict[str, QueuedPodInfo]] = {}
        self._asleep: dict[_Bucket, None] = {}
        self._backing_off: dict[int, dict[_Bucket, None]] = {}
        self._due: Heap[QueuedPodInfo | _Bucket] = Heap()
        self._timers: Heap[_Bucket] = Heap()
        # Due pods and lots that wait for something that serves one at a time, and the line that each is in.
        self._lines: defaultdict[Hashable, Heap[QueuedPodInfo | _Bucket]] = defaultdict(Heap)
        self._aside: dict[QueuedPodInfo | _Bucket, Hashable] = {}
        self._arrivals = count()
        # How often `wake` has been called.
        self.changes = 0
        # Moves so far, by kube-scheduler's names for the queue entered and the cause.
        self.incoming: Counter[tuple[str, str]] = Counter()

    def get(self, uid: str) -> QueuedPodInfo | None:
        return self._entries.get(uid)

    def pods(self) -> list[Pod]:
        return [entry.pod for entry in self._entries.values()]

    def members(self, gang: GroupKey) -> Collection[QueuedPodInfo]:
        """Those that could be placed: not gated, and not being deleted."""
        return self._members.get(gang, {}).values()

    @contextmanager
    def supposing(self, gang: GroupKey, pods: Iterable[Pod], gated: Collection[str]) -> Iterator[None]:
        """For a while, `members` shows these versions of a gang's waiting pods. Nothing may be decided."""
        real = self._members
        self._members = real | {gang: dict(real.get(gang, {}))}
        try:
            for pod in pods:
                self._list(replace(self._entries[pod.uid], pod=pod, gated=pod.uid in gated))
            yield
        finally:
            self._members = real

    def sizes(self) -> dict[str, int]:
        """Pods by the names of kube-scheduler's queues."""
        sizes = dict.fromkeys(("active", "backoff", "unschedulable", "gated"), 0)
        names = {_Stage.ASLEEP: "unschedulable", _Stage.BACKING_OFF: "backoff"}
        for entry in self._entries.values():
            name = names.get(entry.lot.stage, "active") if entry.lot else "gated" if entry.gated else "active"
            sizes[name] += 1
        return sizes

    def put(self, pod: Pod, now_s: float, *, gated: bool) -> None:
        """Adds or updates a pod. One that changed in a way that scheduling reads starts afresh."""
        entry = self._entries.get(pod.uid)
        if entry and entry.pod.occupies_like(pod) and entry.gated == gated:
            entry.pod = pod
            return
        if entry and entry.lot and not gated and _keeps_backoff(entry, entry.lot, pod):
            entry.pod = pod
            if entry.lot.stage is _Stage.ASLEEP:
                self._back_off(entry.lot)
            return
        self.incoming[
            "gated" if gated else "active", "UnschedulablePodUpdate" if entry else "UnschedulablePodAdd"
        ] += 1
        if entry:
            self._unlist(entry)
        if entry is None or entry.gated:
            entry = self._entries[pod.uid] = QueuedPodInfo(pod, next(self._arrivals), now_s)
        self._detach(entry)
        entry.pod, entry.gated = pod, gated
        self._list(entry)
        if not gated:
            self._enter(entry)

    def remove(self, uid: str) -> QueuedPodInfo | None:
        entry = self._entries.pop(uid, None)
        if entry:
            self._unlist(entry)
            self._detach(entry)
        return entry

    def put_first(self, gang: GroupKey) -> None:
        """Its members go before all other pods of their priority."""
        for entry in self.members(gang):
            if entry.arrival >= 0:
                entry.arrival -= _HEAD_START
                if entry.lot is None:
                    self._enter(entry)

    def wake(self) -> None:
        """Something that scheduling reads has changed."""
        self.changes += 1
        while self._asleep:
            self._back_off(self._asleep.popitem()[0])

    def hurry(self, uid: str) -> None:
        """What the pod was waiting for has happened, so it skips its backoff."""
        entry = self._entries.get(uid)
        if entry and entry.lot:
            self._make_due(entry.lot, overdue=True)

    def extend_backoff(self, uid: str, by_s: float) -> None:
        """A backoff counts from when the decision began, and a long one would have used it up."""
        entry = self._entries.get(uid)
        if entry and entry.lot and entry.lot.stage is _Stage.ASLEEP:
            entry.lot.backoff_ends_at_s += by_s

    def set_aside(self, entry: QueuedPodInfo, line: Hashable) -> None:
        """The pod, with its lot, keeps its place, but is not tried until it is called or moved."""
        item = entry.lot or entry
        if entry.lot and entry.lot.stage in (_Stage.ASLEEP, _Stage.BACKING_OFF):
            self._make_due(entry.lot, overdue=False)
        self._withdraw(item)
        self._aside[item] = line
        self._lines[line].put(item, _order(item))

    def call_next(self, line: Hashable) -> None:
        if self._aside and (first := self._lines[line].first()):
            self._enter(first[1])

    def backing_off(self, *, above: int, up_to: float) -> list[Pod]:
        """One pod of each lot that is waiting out a backoff, within these priorities."""
        return [
            lot.oldest.pod
            for priority, lots in self._backing_off.items()
            if above < priority <= up_to
            for lot in lots
        ]

    def next_due_s(self) -> float | None:
        first = self._timers.first()
        return first[0] if first else None

    def head(self, now_s: float) -> QueuedPodInfo | None:
        """The pod to try next. It stays in the queue until it is placed, parked or removed."""
        while (timer := self._timers.first()) and timer[0] <= now_s:
            self._make_due(timer[1], overdue=timer[1].overdue_at_s <= now_s)
        first = self._due.first()
        if first is None:
            return None
        item = first[1]
        if isinstance(item, _Bucket):
            return item.oldest
        # A newcomer's turn goes to the sibling that has waited longest, so that a shape is served in order.
        lot = self._lots.get(item.pod.shape)
        defers = lot and lot.stage is not _Stage.ASLEEP and not item.pod.nominated_node_name
        return lot.oldest if lot and defers and lot not in self._aside else item

    def join_siblings(self, entry: QueuedPodInfo) -> PodCondition | None:
        """Parks a fresh pod without a try, if its shape was rejected and nothing has changed since."""
        lot = self._lots.get(entry.pod.shape)
        if lot is None or entry.lot or lot.stage is not _Stage.ASLEEP or entry.pod.nominated_node_name:
            return None
        self.incoming["unschedulable", "ScheduleAttemptFailure"] += 1
        self._move(entry, lot)
        return lot.verdict

    def placed(self, entry: QueuedPodInfo) -> None:
        """Takes the pod out. Its siblings follow without backoff."""
        lot = entry.lot
        self.remove(entry.pod.uid)
        self._let_follow(lot)

    def park(
        self,
        entry: QueuedPodInfo,
        verdict: PodCondition,
        now_s: float,
        *,
        key: Hashable,
        retry_at_s: float | None = None,
        along: Iterable[QueuedPodInfo] = (),
    ) -> tuple[Pod, ...]:
        """Parks the pod with the others of that key, or with None alone.

        Returns those to be told the verdict.
        """
        lot = entry.lot if key is None and entry.lot and entry.lot.key is None else self._lots.get(key)
        lot = lot or _Bucket(key, entry.pod.shape.priority, now_s + RETRY_EVERYTHING_S)
        recent_pods = [one for one in dict.fromkeys((entry, *along)) if one.lot is not lot]
        former = {one.lot: None for one in recent_pods}
        for one in recent_pods:
            self._move(one, lot)
        for siblings in former:
            self._let_follow(siblings)
        self._entries[entry.pod.uid] = entry
        self._list(entry)
        self.incoming["unschedulable", "ScheduleAttemptFailure"] += 1
        # Events expire, so everyone is told again now and then even if the verdict stands.
        tell_all = lot.verdict != verdict or lot.overdue_at_s <= now_s
        if lot.overdue_at_s <= now_s:
            lot.overdue_at_s = now_s + RETRY_EVERYTHING_S
        lot.verdict = verdict
        lot.failures += 1
        lot.backoff_ends_at_s = now_s + self.backoff_s(entry.attempts if key is None else lot.failures)
        self._leave_stage(lot)
        lot.stage = _Stage.ASLEEP
        self._asleep[lot] = None
        self._withdraw(lot)
        self._timers.put(lot, lot.overdue_at_s if retry_at_s is None else min(retry_at_s, lot.overdue_at_s))
        return tuple(
            one.pod for one in (lot.entries.values() if tell_all else dict.fromkeys((entry, *recent_pods)))
        )

    def backoff_s(self, failures: int) -> float:
        return min(self._initial_backoff_s * 2.0 ** min(failures - 1, 40), self._max_backoff_s)

    def _back_off(self, lot: _Bucket) -> None:
        self._asleep.pop(lot, None)
        lot.stage = _Stage.BACKING_OFF
        self._backing_off.setdefault(lot.priority, {})[lot] = None
        self.incoming["backoff", "ClusterChange"] += len(lot.entries)
        self._timers.put(lot, min(lot.backoff_ends_at_s, lot.overdue_at_s))

    def _let_follow(self, lot: _Bucket | None) -> None:
        if lot and lot.entries:
            lot.failures = 0
            self._make_due(lot, overdue=lot.stage is _Stage.OVERDUE)

    def _make_due(self, lot: _Bucket, *, overdue: bool) -> None:
        self._leave_stage(lot)
        if lot.stage in (_Stage.ASLEEP, _Stage.BACKING_OFF):
            cause = "UnschedulableTimeout" if lot.stage is _Stage.ASLEEP else "BackoffComplete"
            self.incoming["active", cause] += len(lot.entries)
        if overdue:
            lot.stage = _Stage.OVERDUE
            self._timers.discard(lot)
        else:
            lot.stage = _Stage.WOKEN
            self._timers.put(lot, lot.overdue_at_s)
        self._enter(lot)

    def _enter(self, item: QueuedPodInfo | _Bucket) -> None:
        self._withdraw(item)
        self._due.put(item, _order(item))

    def _withdraw(self, item: QueuedPodInfo | _Bucket) -> None:
        self._due.discard(item)
        if item in self._aside:
            self._lines[self._aside.pop(item)].discard(item)

    def _list(self, entry: QueuedPodInfo) -> None:
        if entry.pod.shape.gang and not entry.gated and not entry.pod.terminating:
            self._members.setdefault(entry.pod.shape.gang.key, {})[entry.pod.uid] = entry

    def _unlist(self, entry: QueuedPodInfo) -> None:
        gang = entry.pod.shape.gang
        if gang and self._members.get(gang.key, {}).pop(entry.pod.uid, None) and not self._members[gang.key]:
            del self._members[gang.key]

    def _leave_stage(self, lot: _Bucket) -> None:
        self._asleep.pop(lot, None)
        if lot.stage is _Stage.BACKING_OFF:
            del self._backing_off[lot.priority][lot]
            if not self._backing_off[lot.priority]:
                del self._backing_off[lot.priority]

    def _move(self, entry: QueuedPodInfo, lot: _Bucket) -> None:
        self._detach(entry)
        entry.lot = lot
        lot.entries[entry.pod.uid] = entry
        if lot.key:
            self._lots[lot.key] = lot

    def _detach(self, entry: QueuedPodInfo) -> None:
        self._withdraw(entry)
        lot, entry.lot = entry.lot, None
        if lot is None:
            return
        del lot.entries[entry.pod.uid]
        if not lot.entries:
            self._leave_stage(lot)
            self._withdraw(lot)
            self._timers.discard(lot)
            if lot.key:
                del self._lots[lot.key]
