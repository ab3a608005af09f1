"""What a real process may have known when it acted. From outside, only time can bound that."""

import json
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

from testkit.checker.history import History
from testkit.checker.record import CHECKPOINT, Act, Change, ObservedVersions, Reservation
from testkit.checker.rules.load import METRICS
from testkit.generator.settings import BIND_TIMEOUT_S, LOAD_INTERVAL_S

# From a change to the landing of a write that was decided without it.
_LAG_S = 3.0
# After an outage, a watch may be backing off for this long.
_RECOVERY_S = 10.0
# The checkpoint is written every 5 s, and a pod's backoff takes up to 4.
_HELD_WITHIN_S = 12.0


def saved_reservations(changes: Sequence[Change]) -> list[Reservation]:
    """The checkpoint says which jobs had room held of late, but not where. So each counts on every node."""
    history, since_s, saved = History(), changes[-1].at_s - _HELD_WITHIN_S, list[dict[str, str]]()
    for change in changes:
        history.apply(change)
        if change.key == CHECKPOINT and change.manifest:
            entries = json.loads(change.manifest["data"].get("Backfill.json", "[]"))
            saved = entries + (saved if change.at_s > since_s else [])
    room = {name: {"pods": 10**9} for _, name in history.current["Node"]}
    pods = (history.every_pod[entry["pod"]] for entry in saved if "pausedUntilS" not in entry)
    return [
        Reservation(str(pod), pod.namespace, frozenset([pod.uid]), pod.priority, None, room, {})
        for pod in pods
    ]


class VersionBounds:
    def __init__(self, changes: Sequence[Change], outages: Sequence[tuple[float, float]]) -> None:
        in_time = sorted(changes, key=lambda change: change.at_s)
        self._times_s = [change.at_s for change in in_time]
        self._versions = [0, *accumulate((change.version for change in in_time), max)]
        self._outages = outages

    def __call__(self, change: Change, act: Act, uid: str) -> ObservedVersions:
        spec = change.manifest["spec"] if change.manifest else {}
        has_waited = act is Act.PLACEMENT and ("volumes" in spec or "resourceClaims" in spec)
        lag_s = _LAG_S + BIND_TIMEOUT_S * has_waited
        oldest = self._known(change.at_s, lag_s)
        return ObservedVersions(
            serial=change.version,
            at_s=change.at_s,
            oldest=defaultdict(lambda: oldest, {METRICS: self._known(change.at_s, lag_s + LOAD_INTERVAL_S)}),
            newest=defaultdict(lambda: change.version - 1),
        )

    def _known(self, at_s: float, lag_s: float) -> int:
        since_s = at_s - lag_s
        for began_at_s, ended_at_s in reversed(self._outages):
            if began_at_s < at_s and since_s < ended_at_s + _RECOVERY_S:
                since_s = min(since_s, began_at_s - lag_s)
        return self._versions[bisect_right(self._times_s, since_s)]
