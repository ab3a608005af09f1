"""Dynamic amplification: each node's ratios, from what its pods use of what they request."""

import numpy as np

from cranesched.cache.cluster import Cluster
from cranesched.framework.handle import SchedulerView
from cranesched.kernels.arrays import Grid
from cranesched.plugins.load.api.annotations import TARGET
from cranesched.plugins.load.api.report import AVERAGE, HOUR_PEAK, NEWEST, RESOURCES
from cranesched.plugins.load.needs import load_plugin
from cranesched.plugins.load.state import LoadTracker

_STEP = 0.1
# A few idle pods say little about the next hundred, so a ratio stays within this of what is requested.
_MAX_LEAD = 0.5
# For a node with no scheduling watermark.
_USUAL_WATERMARKS = ((65.0,), (80.0,))


def next_ratios(engine: SchedulerView, current: Grid, now_s: float) -> Grid:
    """By resource and row. A node with no fresh reading keeps its ratio."""
    cluster, plugin = engine.cluster, load_plugin(engine)
    load, resources = cluster.tracker(LoadTracker), cluster.resources
    requested = resources.requested[[resources.column(name) for name in RESOURCES]] / load.machine
    peak = np.fmax.reduce([load.percents(statistic) for statistic in (NEWEST, AVERAGE, HOUR_PEAK)])
    if plugin:
        peak += 100 * plugin.arrivals(now_s).unseen / load.machine
    else:
        peak += 100 * _starting(cluster) / load.machine
    watermarks = (
        plugin.watermarks()
        if plugin
        else [load.watermark(TARGET + name, otherwise=np.inf) for name in RESOURCES]
    )
    goal = requested * np.where(np.isinf(watermarks), _USUAL_WATERMARKS, watermarks) / np.maximum(peak, 1.0)
    goal = np.floor(np.minimum(goal, requested + _MAX_LEAD) / _STEP + 1e-6) * _STEP
    # It rises by a step, and falls at once as far as the pods that are there allow.
    floor = np.minimum(np.ceil(requested / _STEP - 1e-6) * _STEP, current)
    stepped: Grid = np.where(np.isnan(goal), current, np.clip(goal, floor, current + _STEP)).clip(1.0)
    return stepped


def _starting(cluster: Cluster) -> Grid:
    """What the pods that do not run yet request. Left out, they would pass for idle."""
    amounts = np.zeros((len(RESOURCES), cluster.nodes.capacity))
    for pod in cluster.pods.values():
        if not pod.is_running and (row := cluster.nodes.row_of.get(pod.node_name)) is not None:
            amounts[:, row] += [pod.requests.get(name, 0) for name in RESOURCES]
    return amounts
