"""Pins a pod to CPUs of its own, and under a NUMA policy chooses its cards with them."""

from functools import cached_property

import msgspec
import numpy as np

from cranesched.kernels.arrays import Floats, Mask, Rows
from cranesched.model.config import Config
from cranesched.model.hardware.card_set import NO_CARDS
from cranesched.model.hardware.cards import Cards, cards_for, device_annotations
from cranesched.model.hardware.cpu_demand import Cores, CpuDemand, NumaPolicy
from cranesched.model.hardware.gpu_demand import GpuDemand, Style
from cranesched.model.hardware.pinning import Pinning, pinning_annotations
from cranesched.model.pod import Pod
from cranesched.model.shape import Shape
from cranesched.plugins.base import (
    FILTERING,
    SCORING,
    Allocator,
    Filter,
    NoArgs,
    Plugin,
    Rank,
    Reason,
    Reservation,
)
from cranesched.plugins.hardware.card_fit import demand_of
from cranesched.plugins.hardware.numa_search import Machine, Seat, find_seat
from cranesched.state.cards import CardLedger
from cranesched.state.cpus import FREE, MOST_FREE, USABLE, CpuLedger

_REASONS = (
    Reason("node(s) had no CPU topology data"),
    Reason("node(s) had too few CPUs that can be pinned"),
    Reason("node(s) had too few free CPUs to pin", resolvable=True),
    Reason("node(s) had a NUMA topology policy other than the pod's"),
    Reason("node(s) had a CPU bind policy other than the pod's"),
    Reason("node(s) couldn't give the CPUs that the bind policy requires", resolvable=True),
    Reason("node(s) couldn't meet the NUMA topology policy", resolvable=True),
)
_NO_DATA, _TOO_SMALL, _TOO_FULL, _OTHER_NUMA_POLICY, _OTHER_BINDING, _NO_CORES, _NO_SPAN = (
    1 << bit for bit in range(7)
)
_NODE_LABEL = "node.koordinator.sh/"
_NODE_BINDINGS = {"FullPCPUsOnly": Cores.WHOLE, "SpreadByPCPUs": Cores.SPREAD}
_NODE_POLICIES = {policy.value: policy for policy in NumaPolicy}


class CpuPinning(Plugin[NoArgs]):
    name = "NodeNUMAResource"
    points = FILTERING | SCORING
    reads = (*CpuLedger.reads, *CardLedger.reads)

    @classmethod
    def need_of(cls, shape: Shape, config: Config) -> str | None:
        return "needs CPU pinning" if shape.cpus else None

    @cached_property
    def _cpus(self) -> CpuLedger:
        return self.cluster.ledger(CpuLedger)

    @cached_property
    def _cards(self) -> CardLedger:
        return self.cluster.ledger(CardLedger)

    def filter(self, shape: Shape) -> Filter | None:
        if (demand := shape.cpus) is None:
            return None
        ledger, gpus = self._cpus, demand_of(shape, self.config)

        def check(rows: Rows) -> Mask:
            usable, free = ledger.counts[USABLE].take(rows), ledger.counts[FREE].take(rows)
            tests = [usable == 0, usable < demand.count, free < demand.count]
            mask = np.select(tests, [_NO_DATA, _TOO_SMALL, _TOO_FULL]).astype(np.uint32)
            for place in np.flatnonzero(mask == 0).tolist():
                found = self._seat(demand, gpus, int(rows[place]))
                mask[place] = 0 if isinstance(found, Seat) else found
            return mask

        def choose(pod: Pod, row: int) -> Pod:
            seat = self._seat(demand, gpus, row)
            assert isinstance(seat, Seat)
            if gpus and seat.cards:  # In place of any that were chosen with no regard to the CPUs.
                others = tuple(grant for grant in pod.grants if not isinstance(grant, Cards))
                pod = msgspec.structs.replace(pod, grants=(cards_for(gpus, seat.cards), *others))
            return pod.granted(Pinning(seat.cpus))

        def confirm(pod: Pod) -> Reservation:
            row, pinning, cards = (
                self.cluster.nodes.row_of[pod.node_name],
                pod.grant(Pinning),
                pod.grant(Cards),
            )
            assert pinning
            annotations = pinning_annotations(demand, pinning.cpus, ledger.topology(row))
            if cards and gpus and gpus.style is Style.LINKED and demand.numa_policy:
                annotations |= device_annotations(cards, self._cards.cards_of(row).reported)
            return Reservation(annotations=annotations)

        return Filter(_REASONS, check, is_search=True, allocator=Allocator(choose, confirm))

    def rank(self, shape: Shape) -> Rank | None:
        """A node with room in one NUMA node comes before one where the pod would span several."""
        demand, gpus = shape.cpus, demand_of(shape, self.config)
        if demand is None or demand.numa_policy is NumaPolicy.SINGLE:
            return None

        def figures(rows: Rows) -> Floats:
            spans = self._cpus.counts[MOST_FREE].take(rows) < demand.count
            for place in np.flatnonzero(~spans).tolist() if gpus and demand.numa_policy else ():
                assert gpus
                spans[place] = not self._has_both_in_one(demand, gpus, int(rows[place]))
            return np.array(spans, np.float64)

        return Rank(figures)

    def _has_both_in_one(self, demand: CpuDemand, gpus: GpuDemand, row: int) -> bool:
        free, homes = self._cpus.free(row), [numa for _, numa in self._free_cards(gpus, row)]
        return any(
            homes.count(numa.id) >= gpus.cards and (numa.cpus & free).bit_count() >= demand.count
            for numa in self._cpus.topology(row).numa_nodes
        )

    def _seat(self, demand: CpuDemand, gpus: GpuDemand | None, row: int) -> Seat | int:
        """Or the reason why there is none."""
        labels, topology = self.cluster.nodes[row].labels, self._cpus.topology(row)
        if policy := _NODE_POLICIES.get(
            labels.get(f"{_NODE_LABEL}numa-topology-policy", ""), topology.policy
        ):
            if demand.numa_policy not in (None, policy):
                return _OTHER_NUMA_POLICY
            demand = msgspec.structs.replace(demand, numa_policy=policy)
        if cores := _NODE_BINDINGS.get(labels.get(f"{_NODE_LABEL}cpu-bind-policy", "")):
            if demand.insists_on_cores and demand.cores is not cores:
                return _OTHER_BINDING
            demand = msgspec.structs.replace(demand, cores=cores, insists_on_cores=True)
        strategy = labels.get(f"{_NODE_LABEL}numa-allocate-strategy")
        machine = self._machine(demand, row)._replace(
            prefers_emptier=strategy in ("LeastAllocated", "DistributeEvenly")
        )
        cards = self._cards.cards_of(row) if gpus and demand.numa_policy else NO_CARDS
        # Where the kubelet chooses the cards, only the CPUs can be placed.
        is_joint = (
            gpus
            and demand.numa_policy
            and (cards.reported or demand.numa_policy is not NumaPolicy.BEST_EFFORT)
        )
        if gpus and is_joint:
            machine = machine._replace(cards=self._free_cards(gpus, row), links=cards.links)
        seat = find_seat(machine, demand, gpus.cards if gpus and is_joint else 0)
        return seat or (_NO_CORES if demand.insists_on_cores and not demand.numa_policy else _NO_SPAN)

    def _free_cards(self, gpus: GpuDemand, row: int) -> tuple[tuple[int, int | None], ...]:
        numa_of = {card.index: card.numa_node for card in self._cards.cards_of(row).reported}
        return tuple((card, numa_of.get(card)) for card in self._cards.roomy(row, gpus))

    def _machine(self, demand: CpuDemand, row: int) -> Machine:
        numa_nodes = self._cpus.topology(row).numa_nodes
        shunned, not_alone, not_among = 0, set[int](), set[int]()
        for pod, cpus in self._cpus.pinned(row):
            theirs, span = pod.shape.cpus, [numa for numa in numa_nodes if numa.cpus & cpus]
            if demand.keeps_numa_apart or (theirs and theirs.keeps_numa_apart):
                (not_alone if len(span) > 1 else not_among).update(numa.id for numa in span)
            if demand.apart and theirs and theirs.apart == demand.apart:
                for numa in span:
                    shunned |= (
                        sum(c for c in numa.cores if c & cpus) if demand.apart == "PCPULevel" else numa.cpus
                    )
        return Machine(numa_nodes, self._cpus.free(row), shunned, frozenset(not_alone), frozenset(not_among))
