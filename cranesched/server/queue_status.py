"""Writes each waiting job's position, expected start and team's share to its object's status."""

import math
from collections.abc import Iterator
from datetime import datetime
from itertools import chain
from typing import Any

from cranesched.api.crds.base import JobStatus
from cranesched.api.kinds import Ref
from cranesched.api.shape import GroupKey
from cranesched.explain.queue import team_of, team_shares, timestamp, waiting_jobs
from cranesched.kube.clock import Clock
from cranesched.kube.patches import StatusWriter
from cranesched.kube.write_scheduler import RateLimit
from cranesched.scheduler.engine import Engine

_PERIOD_S = 3.0
# With a long queue the rounds space out, so that they take no more than this share of the time.
_MAX_LOAD = 0.05
_WRITES_PER_S, _BURST = 2, 20
# An expected start is rounded up. It is rewritten when it moves by this time, and by this part of the wait.
_ROUNDING_S = 10
_MIN_SHIFT_S, _MIN_SHIFT_SHARE = 30.0, 0.05
_FIELD, _START, _UNKNOWN = "queue", "expectedStart", "unknown"

_Entry = dict[str, Any]


class QueueStatuses:
    """Keeps `status.queue` of every kind whose status is a `JobStatus`.

    One job's start shifts the position of all the others. So the writes have a budget, which goes in turn
    to the front of the queue and to the object that has been out of date for longest.
    """

    def __init__(self, engine: Engine, statuses: StatusWriter, clock: Clock) -> None:
        self._engine, self._statuses, self._clock = engine, statuses, clock
        self._kinds = [
            kind
            for kind in engine.watched_kinds()
            if kind.definition and issubclass(kind.definition.status, JobStatus)
        ]
        self._budget = RateLimit(_WRITES_PER_S, _BURST)
        # What has yet to be written, the longest out of date first.
        self._outdated: dict[Ref, _Entry | None] = {}

    def cleared(self, ref: Ref) -> dict[str, None]:
        """To go with the write of a job's other fields, so that clearing costs no write of its own."""
        has_started = ref.kind in self._kinds and not self._is_pending((ref.namespace, ref.name))
        return {_FIELD: None} if has_started else {}

    async def run(self) -> None:
        busy_s = 0.0
        while True:
            await self._clock.sleep(max(_PERIOD_S, busy_s / _MAX_LOAD))
            began_at_s = self._clock.now_s()
            self._round(began_at_s)
            busy_s = self._clock.now_s() - began_at_s

    def _round(self, now_s: float) -> None:
        pending = [
            Ref(kind, *key, found.uid)
            for kind in self._kinds
            for key, found in self._engine.cluster.store.objects(kind).items()
            if self._is_pending(key)
        ]
        entries = dict(self._entries(now_s)) if pending else {}
        changes = {ref: entries.get((ref.namespace, ref.name)) for ref in pending}
        changes = {ref: entry for ref, entry in changes.items() if self._differs(ref, entry, now_s)}
        front = sorted(changes, key=lambda ref: (changes[ref] or {}).get("position", 0))
        outdated = self._outdated = {
            ref: changes[ref] for ref in chain(self._outdated, front) if ref in changes
        }
        for ref in dict.fromkeys(chain.from_iterable(zip(front, outdated, strict=True))):
            if self._budget.take(now_s):
                break
            self._statuses.put(ref, {_FIELD: outdated.pop(ref)})

    def _is_pending(self, key: GroupKey) -> bool:
        return bool(self._engine.cluster.groups.pending(key))

    def _entries(self, now_s: float) -> Iterator[tuple[GroupKey, _Entry]]:
        self._engine.refresh(now_s)
        shares = team_shares(self._engine)
        for job in waiting_jobs(self._engine):
            start_s = job.expected_start_s
            start = _UNKNOWN if start_s is None else timestamp(math.ceil(start_s / _ROUNDING_S) * _ROUNDING_S)
            for pod_set in job.unit.pod_sets:
                if pod_set.group and pod_set.pods:
                    team = team_of(self._engine, pod_set.pods[0].shape)
                    share = shares.get(team or "")
                    yield (
                        pod_set.group,
                        {
                            "position": job.position,
                            _START: start,
                            "reserved": job.is_reserved,
                            "team": team,
                            "weight": share and share.weight,
                            "borrowedShare": share and round(share.borrowed, 2),
                            "fairShare": share and round(share.fair, 2),
                        },
                    )

    def _differs(self, ref: Ref, entry: _Entry | None, now_s: float) -> bool:
        """From what was sent, and not from what is stored: another project's CRD drops these fields."""
        fields = self._statuses.wanted(ref)
        if entry is None or (sent := fields.get(_FIELD)) is None:
            return _FIELD not in fields or fields[_FIELD] != entry
        return sent | {_START: entry[_START]} != entry or _has_moved(sent[_START], entry[_START], now_s)


def _has_moved(old: str, new: str, now_s: float) -> bool:
    if _UNKNOWN in (old, new):
        return old != new
    # A time that has passed means "at any moment", and so needs no update while that stays true.
    old_wait_s, new_wait_s = (max(datetime.fromisoformat(one).timestamp() - now_s, 0) for one in (old, new))
    return abs(new_wait_s - old_wait_s) > max(_MIN_SHIFT_S, _MIN_SHIFT_SHARE * new_wait_s)
