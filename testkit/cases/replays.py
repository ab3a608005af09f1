"""Seeded replays of load-aware scheduling and of consolidation, in virtual time."""

import math
import random
from typing import Any, NamedTuple

from testkit import builders as b
from testkit.load import descheduler
from testkit.sim_cluster import App, SimCluster

NODES = 200
NODE_CPU, NODE_MEMORY_GI = 32, 128
HOT_PERCENT = 80
LAG_S = 60
THRESHOLD = 50


class Replay(NamedTuple):
    """The result of a replay of load."""

    # With CPU or memory over the mark.
    hot_node_minutes: int
    placed: int
    # Pods without a node, summed over the minutes.
    waiting_minutes: int


class Packing(NamedTuple):
    """The result of a consolidation."""

    nodes_in_use: int
    lower_bound: int
    evictions: int
    pods: int
    waiting: int


def _app(dice: random.Random, name: str, cpus: tuple[float, ...]) -> tuple[App, float, float]:
    """With its requests, in CPUs and GiB."""
    cpu = dice.choice(cpus)
    memory = cpu * dice.choice((1, 2, 4))
    usage = 1000 * cpu * dice.uniform(0.2, 1.5), 2**30 * memory * dice.uniform(0.2, 1.5)
    return (
        App(name, b.pod("", f"{cpu * 1000:.0f}m", f"{memory * 1024:.0f}Mi"), usage),
        cpu,
        memory,
    )


def replay(config: Any, mix: tuple[float, ...], seed: int, nodes: int = NODES, minutes: int = 180) -> Replay:
    """Apps come in bursts and last for about an hour. Together they request 60% of the CPUs."""
    dice, cluster = (
        random.Random(seed),
        SimCluster(*map(_node, range(nodes)), config=config, lag_s=LAG_S, step_s=10),
    )
    living: list[tuple[int, App, float]] = []
    hot, waiting, wanted = 0, 0, 0.6 * nodes * NODE_CPU
    for minute in range(minutes):
        for entry in [entry for entry in living if entry[0] <= minute]:
            living.remove(entry)
            cluster.scale(entry[1], 0)
        while sum(cpus for _, _, cpus in living) < wanted * min((minute + 1) / 20, 1):
            app, cpu, _ = _app(dice, f"app-{minute}-{len(living)}", mix)
            app.replicas = dice.randint(2, max(nodes // 7, 3))
            living.append((minute + dice.randint(20, 100), cluster.deploy(app), cpu * app.replicas))
        cluster.run(60)
        for cpu, memory in cluster.usage().values():
            hot += 100 * max(cpu / 1000 / NODE_CPU, memory / 2**30 / NODE_MEMORY_GI) > HOT_PERCENT
        waiting += cluster.placement()[None]
    return Replay(hot, cluster.bindings, waiting)


def consolidation(seed: int, nodes: int = NODES) -> Packing:
    """Every node starts with 20 to 40% of its CPUs requested. It ends after two quiet hours."""
    dice = random.Random(seed)
    settings = descheduler(consolidation={"thresholds": {"cpu": THRESHOLD, "memory": THRESHOLD}})
    cluster = SimCluster(*map(_node, range(nodes)), companions=[settings], step_s=10)
    cluster.is_measured = False
    room = {_node_name(index): dice.uniform(0.2, 0.4) * NODE_CPU for index in range(nodes)}
    used, total_memory = dict.fromkeys(room, 0.0), 0.0
    while light := [name for name in room if used[name] < max(room[name] - 2, 0.2 * NODE_CPU)]:
        app, cpu, memory = _app(dice, f"app-{dice.getrandbits(32)}", (0.25, 0.5, 1, 2))
        hosts = dice.sample(light, min(dice.randint(2, 20), len(light)))
        hosts += [] if len(hosts) > 1 else [min(used.keys() - hosts, key=lambda name: (used[name], name))]
        cluster.deploy(app, *hosts)
        used |= {name: used[name] + cpu for name in hosts}
        total_memory += memory * len(hosts)
    moved = -1
    while moved < len(cluster.evictions):
        moved = len(cluster.evictions)
        cluster.run(2 * 3600)
    bound = math.ceil(max(sum(used.values()) / NODE_CPU, total_memory / NODE_MEMORY_GI))
    placement = cluster.placement()
    return Packing(len(placement.keys() - {None}), bound, moved, placement.total(), placement[None])


def _node_name(index: int) -> str:
    return f"node-{index:05}"


def _node(index: int) -> dict:
    labels = {"kubernetes.io/os": "linux"}
    return b.node(
        _node_name(index), str(NODE_CPU), f"{NODE_MEMORY_GI}Gi", zone=f"zone-{index % 3}", labels=labels
    )
