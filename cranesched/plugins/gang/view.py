"""Gangs, those that wait first."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from cranesched.api.pod import Pod
from cranesched.framework.window import Window
from cranesched.plugins.gang.api import GroupKey
from cranesched.scheduler.engine import Engine


def gang_list(engine: Engine, waiting: Iterable[Pod], window: Window) -> dict[str, Any]:
    roster = engine.cluster.gangs
    unplaced: dict[GroupKey, list[str]] = defaultdict(list)
    for pod in waiting:
        if pod.shape.gang and not pod.terminating:
            unplaced[pod.shape.gang.key].append(pod.name)
    keys = sorted(window.matching(roster.known(), "/".join), key=lambda key: (key not in unplaced, key))

    def gang(key: GroupKey) -> dict[str, Any]:
        settings, placed = roster.settings(key), roster.placed(key)
        return {
            "namespace": key[0],
            "name": key[1],
            "minimum": settings.minimum if settings else None,
            "placed": len(placed),
            "succeeded": len(roster.members(key).succeeded),
            "nodes": len({pod.node_name for pod in placed}),
            "waiting": len(unplaced.get(key, ())),
            "firstWaiting": min(unplaced.get(key, ()), default=None),
        }

    return {"total": len(keys), "gangs": list(map(gang, keys[: window.limit]))}
