"""Seeded replays of load-aware scheduling and of consolidation, in virtual time."""

import math
import random
from itertools import product
from pathlib import Path
from typing import NamedTuple

from benchmarks import workloads
from benchmarks.tables import print_table
from cranesched.model.config import Config, config_from_documents, default_config, load_config
from testkit.town import App, Town

LOAD_AWARE = Path(__file__).parent.parent / "config" / "load-aware.yaml"
SEEDS = range(1, 4)
NODES = 200
NODE_CPU, NODE_MEMORY_GI = 32, 128
HOT_PERCENT = 80
# The CPUs that a pod may request.
MIXES = {"Pods of 0.5 to 4 CPUs": (0.5, 1, 2, 4), "Pods of 1 to 8 CPUs": (1, 2, 4, 8)}
LAG_S = 60
THRESHOLD = 50


class Replay(NamedTuple):
    # With CPU or memory over the mark.
    hot_node_minutes: int
    placed: int
    # Pods without a node, summed over the minutes.
    waiting_minutes: int


class Packing(NamedTuple):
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
        App(name, workloads.pod("", name, f"{cpu * 1000:.0f}m", f"{memory * 1024:.0f}Mi"), usage),
        cpu,
        memory,
    )


def replay(
    config: Config, mix: tuple[float, ...], seed: int, nodes: int = NODES, minutes: int = 180
) -> Replay:
    """Apps come in bursts and last for about an hour. Together they request 60% of the CPUs."""
    dice, town = random.Random(seed), Town(config, *map(workloads.node, range(nodes)), lag_s=LAG_S, step_s=10)
    living: list[tuple[int, App, float]] = []
    hot, waiting, wanted = 0, 0, 0.6 * nodes * NODE_CPU
    for minute in range(minutes):
        for entry in [entry for entry in living if entry[0] <= minute]:
            living.remove(entry)
            town.scale(entry[1], 0)
        while sum(cpus for _, _, cpus in living) < wanted * min((minute + 1) / 20, 1):
            app, cpu, _ = _app(dice, f"app-{minute}-{len(living)}", mix)
            app.replicas = dice.randint(2, max(nodes // 7, 3))
            living.append((minute + dice.randint(20, 100), town.deploy(app), cpu * app.replicas))
        town.run(60)
        for cpu, memory in town.usage().values():
            hot += 100 * max(cpu / 1000 / NODE_CPU, memory / 2**30 / NODE_MEMORY_GI) > HOT_PERCENT
        waiting += town.placement()[None]
    return Replay(hot, town.bindings, waiting)


def consolidation(seed: int, nodes: int = NODES) -> Packing:
    """Every node starts with 20 to 40% of its CPUs requested. It ends after two quiet hours."""
    dice = random.Random(seed)
    document = {
        "kind": "Descheduler",
        "consolidation": {"thresholds": {"cpu": THRESHOLD, "memory": THRESHOLD}},
    }
    config = config_from_documents([default_config().as_document(), document])
    town = Town(config, *map(workloads.node, range(nodes)), step_s=10)
    town.is_measured = False
    room = {workloads.node_name(index): dice.uniform(0.2, 0.4) * NODE_CPU for index in range(nodes)}
    used, total_memory = dict.fromkeys(room, 0.0), 0.0
    while light := [name for name in room if used[name] < max(room[name] - 2, 0.2 * NODE_CPU)]:
        app, cpu, memory = _app(dice, f"app-{dice.getrandbits(32)}", (0.25, 0.5, 1, 2))
        hosts = dice.sample(light, min(dice.randint(2, 20), len(light)))
        hosts += [] if len(hosts) > 1 else [min(used.keys() - hosts, key=lambda name: (used[name], name))]
        town.deploy(app, *hosts)
        used |= {name: used[name] + cpu for name in hosts}
        total_memory += memory * len(hosts)
    moved = -1
    while moved < len(town.evictions):
        moved = len(town.evictions)
        town.run(2 * 3600)
    bound = math.ceil(max(sum(used.values()) / NODE_CPU, total_memory / NODE_MEMORY_GI))
    placement = town.placement()
    return Packing(len(placement.keys() - {None}), bound, moved, placement.total(), placement[None])


def print_figures() -> None:
    configs, rows = {"requests": default_config(), "load": load_config(LOAD_AWARE)}, []
    for (title, mix), (measure, config) in product(MIXES.items(), configs.items()):
        columns = zip(*(replay(config, mix, seed) for seed in SEEDS), strict=True)
        rows.append([f"{title}, by {measure}", *(f"{sum(column):,}" for column in columns)])
    print_table(
        [f"Replay, {len(SEEDS)} seeds", "Hot node-minutes", "Pods placed", "Pod-minutes waiting"],
        rows,
    )
    print_table(
        ["Consolidation, seed", "Nodes in use", "Lower bound", "Evictions", "Pods", "Left waiting"],
        ([str(seed), *map(str, consolidation(seed))] for seed in SEEDS),
    )
