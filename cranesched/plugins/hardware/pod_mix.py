"""The mix of GPU pods in the cluster, used to predict future requests."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from cranesched.api.pod import Pod
from cranesched.api.quantity import CPU, MEMORY
from cranesched.api.shape import Shape
from cranesched.cache.nodes import NodeTable
from cranesched.cache.pending_pods import PendingPods
from cranesched.cache.tracker import Tracker
from cranesched.kernels.arrays import Floats
from cranesched.plugins.hardware.api.gpu_demand import GpuDemand, SharingMode
from cranesched.plugins.hardware.kernels.fragmentation import WHOLE, remainder_curve

# A gap on a GPU is taken to be offered to about 300 more pods. The result changes little from 100 to 1,000.
_GIVING_UP = 1 / 300
# More kinds than this are sampled evenly, so that a decision costs the same on any cluster.
_MAX_KINDS = 48
# The mixes are computed again once this share of the pods has come or gone.
_DRIFT = 0.1

# With its CPU and memory.
_Kind = tuple[GpuDemand, int, int]


class GpuDemandMix(NamedTuple):
    """The expected requests for GPUs of one mode and size, as `kernels.fragmentation` takes them."""

    curve: Floats
    mix: Floats
    large: Floats


class PodMix(Tracker):
    """Counts placed and pending GPU pods by what they request."""

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self._placed: Counter[_Kind] = Counter()
        self._learnt: Counter[_Kind] = Counter()
        self._changes_left = 0.0
        self._mixes: dict[tuple[SharingMode, int], GpuDemandMix] = {}

    def add(self, pod: Pod, row: int) -> None:
        if kind := _kind_of(pod.shape):
            self._placed[kind] += 1
            self._changes_left -= 1

    def remove(self, pod: Pod, row: int) -> None:
        if kind := _kind_of(pod.shape):
            self._placed[kind] -= 1
            self._changes_left -= 1
            if not self._placed[kind]:
                del self._placed[kind]

    def learn(self, pending: PendingPods, incoming: Shape) -> None:
        if self._changes_left > 0 and (self._learnt or not incoming.part(GpuDemand)):
            return
        self._learnt = self._placed.copy()
        for shape, count in pending.by_shape.items():
            if kind := _kind_of(shape):
                self._learnt[kind] += count
        self._changes_left = 1 + _DRIFT * self._learnt.total()
        self._mixes.clear()

    def demand_mix(self, style: SharingMode, size: int) -> GpuDemandMix:
        if (style, size) not in self._mixes:
            self._mixes[style, size] = _demand_mix(self._learnt, style, size)
        return self._mixes[style, size]


def _kind_of(shape: Shape) -> _Kind | None:
    demand = shape.part(GpuDemand)
    return (demand, shape.requests.get(CPU, 0), shape.requests.get(MEMORY, 0)) if demand else None


def _demand_mix(learnt: Counter[_Kind], style: SharingMode, size: int) -> GpuDemandMix:
    slices: Counter[int] = Counter()
    ratios: Counter[tuple[float, float]] = Counter()
    large: dict[int, Floats] = defaultdict(lambda: np.zeros(3))
    for (demand, cpu, memory), count in learnt.items():
        part = max(WHOLE * demand.memory // size + WHOLE * demand.percent // 100, 1)
        if part <= WHOLE and (
            demand.style is style or (demand.style, style) == (SharingMode.PLAIN, SharingMode.KOORDINATOR)
        ):
            slices[part] += count
            ratios[part * demand.count / max(cpu, 1e-3), part * demand.count / max(memory, 1e-3)] += count
            if demand.count > 1 and part == WHOLE:
                large[demand.count] += np.array((1.0, cpu, memory)) * count
    total = max(slices.total(), 1)
    return GpuDemandMix(
        remainder_curve(
            np.array(list(slices), np.int64), np.array(list(slices.values()), float) / total, _GIVING_UP
        ),
        np.array([(count / total, *ratio) for ratio, count in _sampled(ratios).items()], float).ravel(),
        np.array(
            [(sums[0] / total, gpus, *(sums[1:] / sums[0])) for gpus, sums in large.items()], float
        ).ravel(),
    )


def _sampled(ratios: Counter[tuple[float, float]]) -> dict[tuple[float, float], float]:
    if len(ratios) <= _MAX_KINDS:
        return dict(ratios)
    ordered, step = sorted(ratios), ratios.total() / _MAX_KINDS
    ends = np.cumsum([ratios[ratio] for ratio in ordered])
    picks = Counter(np.searchsorted(ends, (np.arange(_MAX_KINDS) + 0.5) * step).tolist())
    return {ordered[place]: count * step for place, count in picks.items()}
