"""Puts each pod, with or without GPUs, where the GPU that nobody will be able to use grows least."""

import numpy as np

from cranesched.kernels import cards, fragmentation
from cranesched.kernels.arrays import Floats, Rows, Table
from cranesched.model.hardware.cards import cards_for
from cranesched.model.hardware.gpu_demand import MAX_CARDS, GpuDemand, Style
from cranesched.model.pod import Pod
from cranesched.model.quantity import CPU, MEMORY
from cranesched.model.shape import Shape
from cranesched.plugins.base import SCORING, Allocator, NoArgs, Plugin, Rank
from cranesched.plugins.hardware.card_fit import demand_of
from cranesched.plugins.hardware.gpu_packing import GpuPacking
from cranesched.plugins.hardware.gpu_share import GpuShare
from cranesched.plugins.hardware.pod_mix import PodMix
from cranesched.state.cards import CardLedger

_NO_GPU = GpuDemand(Style.NONE, "", cards=0)


class GpuFragmentation(Plugin[NoArgs]):
    name = "GPUFragmentation"
    points = SCORING
    on_by_default = False
    replaces_scores = (GpuShare.name, GpuPacking.name)
    reads = CardLedger.reads

    def rank(self, shape: Shape) -> Rank | None:
        if not self.cluster.ledger(CardLedger).facts[cards.PROFILE].any():
            return None
        demand = demand_of(shape, self.config)

        def choose(pod: Pod, row: int) -> Pod:
            assert demand
            _, chosen = self._growth(shape, np.array([row], np.uint32))
            return pod.granted(cards_for(demand, chosen[0].tolist()))

        is_sliced = demand is not None and not demand.is_whole
        return Rank(lambda rows: self._growth(shape, rows)[0], Allocator(choose) if is_sliced else None)

    def _growth(self, shape: Shape, rows: Rows) -> tuple[Floats, Table]:
        """With the cards that the pod would get on each node."""
        cluster, demand = self.cluster, shape.gpus or _NO_GPU
        ledger, mix, resources = cluster.ledger(CardLedger), cluster.ledger(PodMix), cluster.resources
        mix.learn(cluster.backlog, shape)
        count = min(demand.cards, MAX_CARDS)
        growth, chosen = np.zeros(len(rows)), np.empty((len(rows), count), np.int64)
        profiles = ledger.facts[cards.PROFILE].take(rows)
        for (style, size), number in ledger.profiles.items():
            if not number or not len(places := np.flatnonzero(profiles == number)):
                continue
            own, forecast, picks = rows.take(places), mix.forecast(style, size), chosen[: len(places)].copy()
            tables, terms = (
                (ledger.sizes, ledger.free, ledger.free_core),
                (count, demand.memory, demand.percent, demand.core),
            )
            spreads = ledger.facts[cards.QUIRKS].take(own) & cards.SPREADS
            filled = fragmentation.fill_cards(*tables, forecast.curve, spreads, *terms, own, picks)
            cpu, memory = (
                (resources.allocatable[column] - resources.requested[column])
                .take(own)
                .clip(0)
                .astype(np.float64)
                for column in map(resources.column, (CPU, MEMORY))
            )
            taken = (float(shape.footprint.get(CPU, 0)), float(shape.footprint.get(MEMORY, 0)))
            growth[places] = fragmentation.waste_growth(
                filled, cpu, memory, *taken, forecast.mix, forecast.large
            )
            chosen[places] = picks
        return growth, chosen
