"""Pins a pod to CPUs of its own, and under a NUMA policy chooses its cards with them."""

from functools import cached_property

import msgspec
import numpy as np

from cranesched.kernels import cards as kernels
from cranesched.kernels.arrays import Floats, Mask, Rows
from cranesched.model.config import Config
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
    Reason("node(s) had no CPU topology data", code="CpuTopologyMissing"),
    Reason("node(s) had too few CPUs that can be pinned", code="TooFewCpusToPin"),
    Reason("node(s) had too few free CPUs to pin", resolvable=True, code="TooFewFreeCpus"),
    Reason("node(s) had a NUMA topology policy other than the pod's", code="NumaPolicyMismatch"),
    Reason("node(s) had a CPU bind policy other than the pod's", code="CpuBindPolicyMismatch"),
    Reason(
        "node(s) couldn't give the CPUs that the bind policy requires",
        resolvable=True,
        code="CpuBindPolicyUnmet",
    ),
    Reason("node(s) couldn't meet the NUMA topology policy", resolvable=True, code="NumaPolicyUnmet"),
    Reason("node(s) couldn't tell which NUMA node the pod's GPU cards would be on", code="GpuNumaUnknown"),
)
_NO_DATA, _TOO_SMALL, _TOO_FULL, _OTHER_NUMA_POLICY, _OTHER_BINDING, _NO_CORES, _NO_SPAN, _NO_CARD_DATA = (
    1 << bit for bit in range(8)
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

        cpus = self._cpus
        if gpus is None or demand.numa_policy is None:
            return Rank(lambda rows: np.array(cpus.counts[MOST_FREE].take(rows) < demand.count, np.float64))
        cards, terms = self._cards, (demand.count, gpus.cards, gpus.memory, gpus.percent, gpus.core)

        def figures(rows: Rows) -> Floats:
            tables = (cards.sizes, cards.free, cards.free_core, cards.homes, cpus.numa_ids, cpus.free_by_numa)
            return kernels.spans_numa_nodes(*tables, *terms, rows)

        return Rank(figures)

    def _seat(self, demand: CpuDemand, gpus: GpuDemand | None, row: int) -> Seat | int:
        """Or the reason why there is none."""
        labels, topology = self.cluster.nodes[row].labels, self._cpus.topology(row)
        is_strict = demand.numa_policy in (NumaPolicy.SINGLE, NumaPolicy.RESTRICTED)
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
        joint_cards = 0
        if gpus and demand.numa_policy:
            cards = self._cards.cards_of(row)
            if cards.kubelet_chooses(gpus):  # It keeps to the node's policy, and knows nothing of the pod's.
                if is_strict and not policy:
                    return _NO_CARD_DATA
            elif any(card.numa_node is not None for card in cards.reported):
                machine, joint_cards = self._with_cards(machine, gpus, row), gpus.cards
            elif is_strict:
                return _NO_CARD_DATA
        seat = find_seat(machine, demand, joint_cards)
        return seat or (_NO_CORES if demand.insists_on_cores and not demand.numa_policy else _NO_SPAN)

    def _with_cards(self, machine: Machine, gpus: GpuDemand, row: int) -> Machine:
        cards, roomy = self._cards.cards_of(row), self._cards.roomy(row, gpus)
        if gpus.is_whole:
            machine = machine._replace(links=cards.links)
        else:
            costs = tuple((self._cards.free[row] * (-1 if cards.spreads else 1)).tolist())
            machine, roomy = machine._replace(card_costs=costs), sorted(roomy, key=costs.__getitem__)
        numa_of = {card.index: card.numa_node for card in cards.reported}
        return machine._replace(cards=tuple((card, numa_of.get(card)) for card in roomy))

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
