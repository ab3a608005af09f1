"""The dashboard's list of GPUs and how full each is."""

from typing import Any

import numpy as np

from cranesched.framework.handle import SchedulerView
from cranesched.framework.window import Window
from cranesched.plugins.hardware.api.gpu_demand import SharingMode
from cranesched.plugins.hardware.kernels import gpus as kernels
from cranesched.plugins.hardware.state.gpus import GpuTracker


def gpu_list(engine: SchedulerView, window: Window) -> dict[str, Any]:
    table, tracker = engine.cluster.nodes, engine.cluster.tracker(GpuTracker)
    owners = sorted(name for name, row in table.row_of.items() if tracker.gpus_of(row).sizes)
    names = window.matching(owners, str)
    rows = np.array([table.row_of[name] for name in names], np.intp)
    sizes, free, free_core = tracker.sizes[rows], tracker.free[rows], tracker.free_core[rows]
    usable, idle = sizes > 0, (free == sizes) & (free_core == 100)
    full = (free == 0) | (free_core <= 0)
    return {
        "total": len(names),
        "idle": int((usable & idle).sum()),
        "full": int((usable & full).sum()),
        "shared": int((usable & ~idle & ~full).sum()),
        "isolated": sum(tracker.gpus_of(row).sizes.count(0) for row in rows.tolist()),
        "nodes": [_node(tracker, name, table.row_of[name]) for name in names[: window.limit]],
    }


def _node(tracker: GpuTracker, name: str, row: int) -> dict[str, Any]:
    gpus = tracker.gpus_of(row)

    def gpu(index: int, size: int) -> dict[str, Any] | None:
        if not size:
            return None
        used = size - int(tracker.free[row, index])
        return {
            "percent": round(100 * used / size),
            # Elsewhere the size is nominal, or in bytes that pods do not ask in.
            "memory": f"{used} of {size}" if gpus.style is SharingMode.SHARED else None,
            "compute": 100 - int(tracker.free_core[row, index]),
        }

    return {
        "name": name,
        "cards": [gpu(index, size) for index, size in enumerate(gpus.sizes)],
        "isGuessed": bool(tracker.facts[kernels.FLAGS, row] & kernels.HAS_UNKNOWN_GPUS),
    }
