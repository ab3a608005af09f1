"""Keeps a small cluster full of jobs that end, so that a large job gets room only if some is kept for it."""

from itertools import count
from random import Random

from testkit.checker.pods import Json
from testkit.generator import machines, policies
from testkit.generator.cluster import Cluster
from testkit.generator.manifest import NAMESPACES
from testkit.generator.workloads import Workload

_NODE_CPUS = 8
# How many small jobs, and how many large ones, wait at a time.
_SMALL_BACKLOG, _LARGE_BACKLOGS = 3, (1, 1, 2, 4)


class Stream:
    def __init__(self, cluster: Cluster, random: Random) -> None:
        self._cluster, self._random, self._serial = cluster, random, count(1)
        self._node_count, self._large_backlog = random.choice((2, 2, 3)), random.choice(_LARGE_BACKLOGS)
        self._namespaces = random.sample(NAMESPACES, random.choice((1, 2, 4, 4)))
        self._limited_share = random.choice((0.0, 0.7, 1.0, 1.0))
        self._overrun_share = random.choice((0.0, 0.0, 0.05))
        self._has_priorities = random.random() < 0.3

    def begin(self) -> None:
        nodes = [machines.plain_node(number, _NODE_CPUS) for number in range(self._node_count)]
        tree = policies.stream_tree(self._random, self._node_count * _NODE_CPUS)
        self._create([*policies.fixtures(), *nodes, *[tree] * (self._random.random() < 0.6)])
        for _ in range(3 * self._node_count):
            self._submit("small")

    def step(self) -> None:
        pods = self._cluster.objects("Pod").values()
        waiting = {pod["metadata"]["labels"]["app"] for pod in pods if not pod["spec"].get("nodeName")}
        small = sum(name.startswith("small") for name in waiting)
        for _ in range(_SMALL_BACKLOG - small):
            self._submit("small")
        if len(waiting) - small < self._large_backlog and self._random.random() < 0.1:
            self._submit("large")

    def _submit(self, kind: str) -> None:
        random, nodes = self._random, self._node_count
        if kind == "small":
            size, cpus = random.choice(((1, 1), (1, 2), (1, 2), (1, 3), (2, 2)))
            priority = "high" if self._has_priorities and random.random() < 0.01 else "low"
        else:
            size, cpus = random.choice(((1, _NODE_CPUS), (1, _NODE_CPUS - 1), (nodes, 6), (nodes + 1, 4)))
            priority = random.choice(("low", "patient")) if self._has_priorities else "low"
        name, namespace = f"{kind}{next(self._serial)}", random.choice(self._namespaces)
        workload = Workload(random, name, namespace, priority, size=size, cpus=cpus)
        if size == nodes and random.random() < 0.3:
            workload.keep_apart()
        runs_s = random.randint(10, 35)
        limit_s = None
        if random.random() < self._limited_share:
            is_overrun = random.random() < self._overrun_share
            limit_s = runs_s // 2 if is_overrun else runs_s + random.choice((1, 1, 10, runs_s))
        self._create(workload.finite(runs_s, limit_s))

    def _create(self, manifests: list[Json]) -> None:
        for one in manifests:
            self._cluster.create(one)
