"""Advice on GPUs and pinned CPUs."""

from collections.abc import Iterator

from cranesched.api.quantity import CPU
from cranesched.framework.advice.base import AdviceContext, Advisor, CandidateFix, Shortage
from cranesched.framework.advice.changes import unmark_pod
from cranesched.framework.advice.requests import request_less
from cranesched.framework.plugin import AnyPlugin
from cranesched.plugins.hardware.api import cpu_demand
from cranesched.plugins.hardware.api.cpu_demand import CpuDemand
from cranesched.plugins.hardware.api.gpu_demand import GPU_RESOURCES, GpuDemand
from cranesched.plugins.hardware.kernels import gpus as kernels
from cranesched.plugins.hardware.state.cpus import FREE, CpuTracker
from cranesched.plugins.hardware.state.gpus import GpuTracker

_CAPACITY_CODES = ("GpuCardsTooSmall", "GpuMemoryScattered", "GpuCardsFull")


class GpuAdvisor(Advisor[AnyPlugin]):
    """Says which GPUs or GPU memory a node lacks, and suggests a smaller request."""

    def shortage(self, case: AdviceContext) -> Shortage | None:
        demand, tracker = case.shape.part(GpuDemand), case.cluster.tracker(GpuTracker)
        assert demand and case.row is not None
        if case.failure.code not in _CAPACITY_CODES:
            return None
        most = max(int(tracker.facts[kernels.MOST_FREE, case.row]), 0)
        if demand.count == 1 and demand.memory > most:
            return Shortage("GPU memory on one card", demand.memory, most)
        return Shortage("GPU cards with room", demand.count, len(tracker.available(case.row, demand)))

    def fixes(self, case: AdviceContext) -> Iterator[CandidateFix]:
        for resource in (
            sorted(GPU_RESOURCES.intersection(case.pod.requests))
            if case.failure.code in _CAPACITY_CODES
            else ()
        ):
            yield from request_less(case, resource, clears_plugin=True)


class PinningAdvisor(Advisor[AnyPlugin]):
    """Says how many CPUs a node can pin, and suggests fewer or no pinning."""

    def shortage(self, case: AdviceContext) -> Shortage | None:
        demand = case.shape.part(CpuDemand)
        assert demand
        if case.failure.code not in ("TooFewCpusToPin", "TooFewFreeCpus"):
            return None
        free = int(case.cluster.tracker(CpuTracker).counts[FREE, case.row])
        return Shortage("CPUs to pin", demand.count, free)

    def fixes(self, case: AdviceContext) -> Iterator[CandidateFix]:
        yield from request_less(case, CPU, clears_plugin=True)
        yield from unmark_pod(case.pod, *cpu_demand.MARKS, effect="so that its CPUs are not pinned")
