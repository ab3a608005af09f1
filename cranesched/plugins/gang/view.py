"""The dashboard's list of gangs, waiting ones first."""

from collections import defaultdict
from typing import Any

from cranesched.api.shape import GroupKey
from cranesched.framework.handle import SchedulerView
from cranesched.framework.window import Window
from cranesched.plugins.gang.state import PodGroupCache


def gang_list(engine: SchedulerView, window: Window) -> dict[str, Any]:
    gangs = engine.shared(PodGroupCache)
    unplaced: dict[GroupKey, list[str]] = defaultdict(list)
    for pod in engine.cluster.pending.pods.values():
        if pod.shape.group:
            unplaced[pod.shape.group].append(pod.name)
    keys = sorted(window.matching(gangs.known(), "/".join), key=lambda key: (key not in unplaced, key))

    def gang(key: GroupKey) -> dict[str, Any]:
        settings, placed = gangs.settings(key), engine.cluster.groups.placed(key)
        return {
            "namespace": key[0],
            "name": key[1],
            "minimum": settings.minimum if settings else None,
            "placed": len(placed),
            "succeeded": len(gangs.members(key).succeeded),
            "nodes": len({pod.node_name for pod in placed}),
            "waiting": len(unplaced.get(key, ())),
            "firstWaiting": min(unplaced.get(key, ()), default=None),
        }

    return {"total": len(keys), "gangs": list(map(gang, keys[: window.limit]))}
