"""Advice on GPU cards and pinned CPUs."""

from collections.abc import Iterator

from cranesched.kernels import cards
from cranesched.model.hardware import cpu_demand
from cranesched.model.hardware.gpu_demand import GPU_RESOURCES
from cranesched.model.quantity import CPU
from cranesched.plugins.advice.base import Advisor, Case, Remedy, Shortage
from cranesched.plugins.advice.changes import unmark_pod
from cranesched.plugins.advice.requests import request_less
from cranesched.plugins.hardware.cpu_pinning import CpuPinning
from cranesched.plugins.hardware.gpu_share import GpuShare
from cranesched.plugins.hardware.gpu_topology import GpuTopology
from cranesched.state.cards import CardLedger
from cranesched.state.cpus import FREE, CpuLedger

_ABOUT_ROOM = ("GpuCardsTooSmall", "GpuMemoryScattered", "GpuCardsFull")


class CardAdvisor(Advisor[GpuShare | GpuTopology]):
    def shortage(self, case: Case) -> Shortage | None:
        demand, ledger = case.shape.gpus, case.cluster.ledger(CardLedger)
        assert demand and case.row is not None
        if case.obstacle.code not in _ABOUT_ROOM:
            return None
        most = max(int(ledger.facts[cards.MOST_FREE, case.row]), 0)
        if demand.cards == 1 and demand.memory > most:
            return Shortage("GPU memory on one card", demand.memory, most)
        return Shortage("GPU cards with room", demand.cards, len(ledger.roomy(case.row, demand)))

    def remedies(self, case: Case) -> Iterator[Remedy]:
        for resource in (
            sorted(GPU_RESOURCES.intersection(case.pod.footprint))
            if case.obstacle.code in _ABOUT_ROOM
            else ()
        ):
            yield from request_less(case, resource, clears_plugin=True)


class PinningAdvisor(Advisor[CpuPinning]):
    def shortage(self, case: Case) -> Shortage | None:
        assert case.shape.cpus
        if case.obstacle.code not in ("TooFewCpusToPin", "TooFewFreeCpus"):
            return None
        free = int(case.cluster.ledger(CpuLedger).counts[FREE, case.row])
        return Shortage("CPUs to pin", case.shape.cpus.count, free)

    def remedies(self, case: Case) -> Iterator[Remedy]:
        yield from request_less(case, CPU, clears_plugin=True)
        yield from unmark_pod(case.pod, *cpu_demand.MARKS, effect="so that its CPUs are not pinned")
