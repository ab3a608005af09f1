"""Saves and restores past use, and which pod reclaimed from which quota."""

from contextlib import suppress
from heapq import nlargest
from typing import Annotated, Any, TypeVar

import msgspec

from cranesched.plugins.quota.shares import Shares
from cranesched.plugins.quota.state import QuotaManager

MAX_TEAMS = MAX_RECLAIMERS = 200
_MAX_NAMES = 8
# Past use is saved again once a restore would be this far off for some team, as a fraction of the cluster.
_TOLERANCE = 0.002
_Share = Annotated[float, msgspec.Meta(ge=0, le=1000)]
_Part = TypeVar("_Part")


class _Usage(msgspec.Struct):
    """A restore assumes that each team has kept its share since, so steady use needs no new write."""

    at: Annotated[float, msgspec.Meta(ge=0, le=1e12)]
    past: dict[str, _Share]
    shares: dict[str, _Share]


class _Reclaimer(msgspec.Struct):
    """An entry of `QuotaManager.reclaimers`."""

    quotas: list[str]
    resources: list[str]


class QuotaCheckpoint:
    """The plugin's part of the scheduler's checkpoint. Teams are known by name."""

    def __init__(self, manager: QuotaManager, shares: Shares) -> None:
        self._manager, self._shares = manager, shares
        self._usage: _Usage | None = None

    def save(self) -> Any:
        newest = list(self._manager.reclaimers.items())[-MAX_RECLAIMERS:]
        reclaimers = {
            uid: _Reclaimer(sorted(quotas)[:_MAX_NAMES], sorted(resources)[:_MAX_NAMES])
            for uid, (quotas, resources) in newest
        }
        parts = {"usage": self._current_usage(), "reclaimers": reclaimers}
        return {key: msgspec.to_builtins(part) for key, part in parts.items() if part} or None

    def restore(self, saved: Any) -> None:
        cluster, shares = self._manager.cluster, self._shares
        self._manager.reclaimers = {
            uid: (set(one.quotas), frozenset(one.resources))
            for uid, one in (_read(saved, "reclaimers", dict[str, _Reclaimer]) or {}).items()
            if uid in cluster.pods or uid in cluster.pending.pods
        }
        usage = self._usage = _read(saved, "usage", _Usage)
        if usage and self._manager.args.usage_half_life:
            # The leader's clock may have been ahead of ours.
            at_s = max(cluster.now_s, usage.at)
            shares.set_past(shares.decayed(usage.past, usage.shares, at_s - usage.at), at_s)
            shares.due_s = cluster.now_s
        else:
            shares.forget_past()

    def _current_usage(self) -> _Usage | None:
        shares, usage = self._shares, self._usage
        past = dict(nlargest(MAX_TEAMS, shares.past.items(), key=lambda item: item[::-1]))
        if not past:
            return None
        if usage:
            restored = shares.decayed(usage.past, usage.shares, shares.sampled_at_s - usage.at)
            errors = (restored.get(name, 0) - shares.past.get(name, 0) for name in restored | past)
            if max(map(abs, errors)) <= _TOLERANCE:
                return usage
        present = shares.present()
        self._usage = _Usage(
            round(shares.sampled_at_s, 3),
            {name: round(past[name], 6) for name in sorted(past)},
            {name: round(present[name], 6) for name in sorted(past) if name in present},
        )
        return self._usage


def _read(saved: Any, key: str, part: type[_Part]) -> _Part | None:
    with suppress(msgspec.ValidationError):
        return msgspec.convert(saved.get(key) if isinstance(saved, dict) else None, part)
    return None
