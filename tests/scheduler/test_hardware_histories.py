"""Whatever happens, no card is over-allocated and no CPU is pinned twice.

The check reads only annotations.
"""

import random
from collections import Counter

import pytest

from cranesched.plugins.hardware.state.cpus import CpuTracker
from cranesched.plugins.hardware.state.gpus import GpuTracker
from cranesched.scheduler.decisions import Placement
from testkit import builders as b
from testkit import hardware as h
from testkit.core import Core, exceptions_in
from testkit.gangs import gang

SIZES = {"even": [10, 10, 10], "uneven": [10, 20]}
NUMA = ("numa0", "numa1")
PERCENT = "koordinator.sh/gpu"
# As on a pod that is made from a running one's manifest.
COPIED = {h.IDX: "0", h.ALLOCATED: '{"gpu":[{"minor":1}]}'}
COPIED_CPUS = {h.STATUS: '{"cpuset":"1-2"}', "cpuset": '{"main":{"0":{"elems":{"3":{}}}}}'}


class History:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.profile = self.chance.choice([None, h.PACKING])
        self.isolated = dict.fromkeys((*SIZES, *NUMA, "koordinator"), ())
        self.fixed = [
            h.sharing_node("even", 3, 10),
            h.sharing_node("uneven", 2, 15),
            h.device("uneven", [10, 20]),
            *h.koordinator_node("koordinator", 2, 24),
        ]
        for name in NUMA:
            node = b.node(name, "32", resources={h.LINKED: "4"})
            self.fixed += [
                node,
                h.device(name, [8] * 4, numa=[0, 0, 1, 1]),
                h.cpu_topology(name, reserved="0"),
            ]
        self.core = Core(*self.fixed, profile=self.profile)
        self.arrivals = 0

    def arrive(self):
        self.arrivals += 1
        chance, name, priority = self.chance, f"p{self.arrivals}", self.chance.randrange(3)
        policy = chance.choice([None, "SingleNUMANode", "Restricted", "BestEffort"])
        options = [
            [h.sharing_pod(name, chance.randint(1, 12), priority=priority)],
            [h.sharing_pod(name, 2 * chance.randint(1, 6), cards=2, priority=priority)],
            gang(name, 2, resources={h.MEM: str(chance.randint(2, 7))}, priority=priority),
            gang(name, 2, resources={h.LINKED: "1"}, priority=priority),
            [
                h.pinned_pod(
                    name, chance.randint(1, 9), gpus=chance.randrange(3), policy=policy, priority=priority
                )
            ],
            [h.reserved_pod(name, chance.randint(1, 4))],
            [b.pod(name, resources={PERCENT: chance.choice(["30", "100"])}, priority=priority)],
        ]
        pods = chance.choice(options)
        for pod in pods if chance.random() < 0.3 else ():
            own = h.annotations_of(pod)
            pod["metadata"]["annotations"] = own | COPIED | (COPIED_CPUS if own else {})
        self.core.apply(*pods)

    def leave(self):
        if self.core.pods:
            self.core.remove(self.chance.choice(list(self.core.pods)))

    def isolate(self):
        name = self.chance.choice(list(self.isolated))
        self.isolated[name] = self.chance.sample(range(4), self.chance.randrange(2))
        self.core.apply(*self._isolations())

    def restart(self):
        before = self._room()
        pods = [
            pod | {"status": pod.get("status", {}) | {"nominatedNodeName": self.core.nominated.get(name, "")}}
            for name, pod in self.core.pods.items()
        ]
        self.core = Core(*self.fixed, *self._isolations(), *pods, profile=self.profile)
        assert self._room() == before

    def decide(self):
        for decision in self.core.step(self.chance.choice([0, 10])):
            assert exceptions_in([decision]) == []
            if isinstance(decision, Placement) and (pod := self.core.pods.get(decision.pod.name)):
                assert {*h.memory_by_card(pod), *h.group_of(pod)}.isdisjoint(
                    self.isolated[decision.pod.node_name]
                )
        memory, cards, cpus, ratios = Counter(), Counter(), Counter(), Counter()
        for name, node in self.core.running.items():
            pod = self.core.pods[name]
            asked = pod["spec"]["containers"][0]["resources"]["requests"]
            assert sum(h.memory_by_card(pod).values()) == int(asked.get(h.MEM, 0))
            assert len(h.group_of(pod)) == int(asked.get(h.LINKED, 0))
            assert len(h.cpus_of(pod)) in (0, int(asked.get("cpu", 0)))
            memory.update({(node, card): amount for card, amount in h.memory_by_card(pod).items()})
            cards.update((node, card) for card in h.group_of(pod))
            cpus.update((node, cpu) for cpu in h.cpus_of(pod))
            ratios.update(h.ratio_by_card(pod) if PERCENT in asked else {})
        assert max(ratios.values(), default=0) <= 100
        assert all(amount <= SIZES[node][card] for (node, card), amount in memory.items())
        assert {*cards.values(), *cpus.values()} <= {1}
        assert all(cpu != 0 for _, cpu in cpus)

    def _isolations(self):
        return [
            h.config_map(f"unhealthy-gpu-{name}", gpus=",".join(map(str, cards)))
            for name, cards in self.isolated.items()
        ]

    def _room(self):
        cluster = self.core.cluster
        cards, cpus = cluster.tracker(GpuTracker), cluster.tracker(CpuTracker)
        return {
            name: (cards.free[row].tolist(), cpus.free(row)) for name, row in cluster.nodes.row_of.items()
        }


@pytest.mark.parametrize("seed", range(25))
def test_no_card_is_over_allocated_and_no_cpu_is_shared(seed):
    history, evictions = History(seed), 0
    actions = (
        [history.arrive] * 6 + [history.decide] * 4 + [history.leave] * 2 + [history.isolate, history.restart]
    )
    for _ in range(150):
        history.chance.choice(actions)()
        evictions = max(evictions, len(history.core.evicted))
    assert evictions
    assert history.core.running
