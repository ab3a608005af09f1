"""Whole cards: the set with the best links, for a pod or for the part of its gang that a node can hold."""

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np

from cranesched.kernels import cards as kernels
from cranesched.kernels.arrays import Floats, Ints, Rows
from cranesched.model.config import Config
from cranesched.model.hardware.cards import Cards, cards_for, device_annotations, group_annotations
from cranesched.model.hardware.gpu_demand import GPU_MEMORY, LINKED_GPU, GpuDemand, Style
from cranesched.model.hardware.kinds import DEVICE
from cranesched.model.pod import Pod
from cranesched.model.quantity import CPU, MEMORY, PODS
from cranesched.model.shape import Shape
from cranesched.plugins.base import FILTERING, SCORING, Allocator, Filter, NoArgs, Plugin, Rank, Reservation
from cranesched.plugins.hardware.card_fit import card_filter, demand_of
from cranesched.plugins.hardware.card_links import Choice, best_cards
from cranesched.state.cards import CardLedger


class GpuTopology(Plugin[NoArgs]):
    name = "GPUTopology"
    points = FILTERING | SCORING
    reads = CardLedger.reads

    @classmethod
    def need_of(cls, shape: Shape, config: Config) -> str | None:
        demand = demand_of(shape, config)
        return (
            "needs its GPU cards chosen"
            if demand and demand.is_whole and demand.style is not Style.PLAIN
            else None
        )

    @cached_property
    def _ledger(self) -> CardLedger:
        return self.cluster.ledger(CardLedger)

    def filter(self, shape: Shape) -> Filter | None:
        if (demand := self._demand(shape)) is None:
            return None
        ledger = self._ledger

        def choose(pod: Pod, row: int) -> Pod:
            cards = ledger.cards_of(row)
            if pod.grant(Cards) or cards.kubelet_chooses(demand):
                return pod
            count = int(self._jointly(shape, demand, np.array([row], np.uint32))[0])
            joint = self._best(shape, demand, row, count).cards
            return pod.granted(cards_for(demand, best_cards(cards.links, joint, demand.cards).cards))

        def confirm(pod: Pod) -> Reservation | None:
            held, row = pod.grant(Cards), self.cluster.nodes.row_of[pod.node_name]
            if held is None:
                return None
            if demand.style is Style.LINKED:
                return Reservation(
                    annotations=group_annotations(held, self._gang_cards(shape).get(row, held.indexes))
                )
            return Reservation(annotations=device_annotations(held, ledger.cards_of(row).reported))

        return card_filter(ledger, demand, Allocator(choose, confirm))

    def rank(self, shape: Shape) -> Rank | None:
        demand = self._demand(shape)
        if demand is None or demand.style is not Style.LINKED or not (demand.cards > 1 or shape.gang):
            return None
        return Rank(self._figures(shape, demand))

    def _figures(self, shape: Shape, demand: GpuDemand) -> Callable[[Rows], Floats]:
        ledger = self._ledger

        def figures(rows: Rows) -> Floats:
            """0 for the nodes that could hold the most of the job, then do, then have the best links.

            The rest get 1.
            """
            counts, gang_cards = self._jointly(shape, demand, rows), self._gang_cards(shape)
            held_by_row = np.zeros(len(ledger.sizes), np.int64)
            held_by_row[list(gang_cards)] = list(map(len, gang_cards.values()))
            held = held_by_row.take(rows)
            places = np.flatnonzero(counts + held == (counts + held).max())
            # Or a large gang would start on every node that ties, and fill none.
            places = places[held[places] == held[places].max()]
            finalists = rows[places]
            # Nodes of one kind with the same cards free are judged once.
            states = np.column_stack(
                (
                    ledger.facts[kernels.WIRING].take(finalists),
                    (held[places] > 0) * (finalists.astype(np.int64) + 1),
                    np.packbits(ledger.free[finalists] == ledger.sizes[finalists], axis=1),
                )
            )
            _, firsts, groups = np.unique(
                states.view(f"V{states.strides[0]}"), return_index=True, return_inverse=True
            )
            costs = [
                self._best(shape, demand, int(finalists[first]), int(counts[places[first]])).cost
                for first in firsts
            ]
            lowest, result = min(costs), np.ones(len(rows))
            result[places] = np.array([cost != lowest for cost in costs]).take(groups.ravel())
            return result

        return figures

    def _demand(self, shape: Shape) -> GpuDemand | None:
        demand = demand_of(shape, self.config)
        if demand and demand.style is Style.PLAIN:  # On most clusters these are the kubelet's business alone.
            column = self.cluster.resources.column
            return (
                demand
                if self.cluster.catalog.objects(DEVICE) or column(GPU_MEMORY) or column(LINKED_GPU)
                else None
            )
        return demand if demand and demand.is_whole else None

    def _best(self, shape: Shape, demand: GpuDemand, row: int, count: int) -> Choice:
        ledger = self._ledger
        return best_cards(
            ledger.cards_of(row).links, ledger.roomy(row, demand), count, self._gang_cards(shape).get(row, ())
        )

    def _jointly(self, shape: Shape, demand: GpuDemand, rows: Rows) -> Ints:
        """How many cards each node could give to this pod and to the members that follow it."""
        pods, resources = np.full(len(rows), self._members_to_come(shape, demand)), self.cluster.resources
        pods = np.minimum(pods, self._ledger.facts[kernels.WHOLE_FREE].take(rows) // demand.cards)
        for resource in (CPU, MEMORY, PODS) if shape.gang else ():
            if amount := shape.footprint.get(resource):
                column = resources.column(resource)
                room = resources.free(column, rows)
                pods = np.minimum(pods, room // amount)
        counts: Ints = np.maximum(pods, 1) * demand.cards
        return counts

    def _members_to_come(self, shape: Shape, demand: GpuDemand) -> int:
        """Counted in pods of this size, this one among them, and only as far as one node could hold."""
        if shape.gang is None:
            return 1
        cards, placed, most = 0, self.cluster.pods, self._ledger.sizes.shape[1]
        # The first to arrive are the first to be placed.
        for pod in reversed(self.cluster.gangs.members(shape.gang.key).active.values()):
            if pod.shape.gpus and pod.uid not in placed and (cards := cards + pod.shape.gpus.cards) >= most:
                break
        return max(cards // demand.cards, 1)

    def _gang_cards(self, shape: Shape) -> Mapping[int, list[int]]:
        return self._ledger.gang_cards(shape.gang.key) if shape.gang else {}
