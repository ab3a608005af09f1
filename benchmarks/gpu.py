"""The experiment of "Beware of Fragmentation" (Weng et al., USENIX ATC 2023), through the real engine.

Pods of Alibaba's cluster-trace-gpu-v2023 are offered once each, in a random order, until they have asked for
130% of the cards. The figure is the share of the cards that is allocated at the end.
"""

import argparse
import csv
import random
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import workloads
from benchmarks.tables import print_table
from benchmarks.workloads import Json
from cranesched.api.pod import Pod
from cranesched.api.quantity import CPU
from cranesched.api.shape import Shape
from cranesched.config.scheduler import default_config, load_config
from cranesched.framework.plugin import SCORING, NoArgs, Plugin
from cranesched.framework.rules import Rank
from cranesched.plugins.hardware.api.gpu_demand import GPU_COUNT, GPU_MEMORY, GpuDemand
from cranesched.plugins.registry import PLUGINS
from cranesched.scheduler.decisions import Placement
from cranesched.scheduler.engine import Engine
from testkit.core import Core, convert, exceptions_in

CARD = 1000
DEMAND = 1.3
FIRST_SEED = 42
PACKING, DEFAULT, SPREAD, BEST_FIT = "config/gpu-packing.yaml", "Default", "Spread", "Best fit"


class Request(NamedTuple):
    cpu_milli: int
    memory_mib: int
    cards: int
    # Of each card.
    gpu_milli: int


# How many times each pod of the trace is in the mix.
MIXES: dict[str, Callable[[Request], int]] = {
    "The trace": lambda pod: 1,
    "CPU-only pods x2": lambda pod: 2 if not pod.cards else 1,
    "Fractional pods x3": lambda pod: 3 if 0 < pod.gpu_milli < CARD else 1,
    "Multi-card pods x7": lambda pod: 7 if pod.cards > 1 else 1,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench-gpu TRACE=FOLDER ARGS=", description=__doc__)
    parser.add_argument("trace", type=Path, help="the folder with the trace's two CSV files")
    parser.add_argument("--seeds", type=int, default=10, help="for the trace itself")
    parser.add_argument("--other-seeds", type=int, default=3, help="for each of the other mixes")
    options = parser.parse_args()
    try:
        nodes, pods = _read(options.trace)
    except OSError as error:
        parser.error(f"{error.filename}: {error.strerror}")

    policies = (PACKING, DEFAULT, SPREAD, BEST_FIT)
    rows = []
    with ProcessPoolExecutor() as pool:
        for name, copies in MIXES.items():
            mix = [pod for pod in pods for _ in range(copies(pod))]
            seeds = range(FIRST_SEED, FIRST_SEED + (options.other_seeds if rows else options.seeds))
            runs = [
                [pool.submit(_allocated, policy, nodes, mix, seed) for seed in seeds] for policy in policies
            ]
            if seeds:
                rows.append(
                    [name, str(len(seeds)), *(_spread([run.result() for run in own]) for own in runs)]
                )
    print_table(["GPUs allocated, %: mean (range)", "Seeds", *policies], rows)
    _print_costs(nodes, pods)


def _read(folder: Path) -> tuple[list[Json], list[Request]]:
    def rows(name: str) -> list[dict[str, str]]:
        return list(csv.DictReader((folder / name).read_text(encoding="utf-8-sig").splitlines()))

    nodes = []
    for index, row in enumerate(rows("openb_node_list_gpu_node.csv")):
        amounts = {"cpu": f"{row['cpu_milli']}m", "memory": f"{row['memory_mib']}Mi", "pods": "1001"}
        amounts |= {GPU_MEMORY: str(CARD * int(row["gpu"])), GPU_COUNT: row["gpu"]}
        nodes.append(workloads.node(index) | {"status": {"capacity": amounts, "allocatable": amounts}})
    columns = ("cpu_milli", "memory_mib", "num_gpu", "gpu_milli")
    return nodes, [
        Request(*(int(row[name]) for name in columns)) for row in rows("openb_pod_list_default.csv")
    ]


def _arrivals(nodes: list[Json], mix: Sequence[Request], seed: int) -> Iterator[Json]:
    chance, asked, limit = random.Random(seed), 0, DEMAND * _capacity(nodes)
    shuffled = chance.sample(mix, len(mix))
    for index in range(10 * len(mix)):
        pod = shuffled[index] if index < len(mix) else chance.choice(mix)
        if (asked := asked + pod.cards * pod.gpu_milli) > limit:
            return
        manifest = workloads.pod(f"pod-{index}", "trace", f"{pod.cpu_milli}m", f"{pod.memory_mib}Mi")
        if pod.cards:
            resources, amount = manifest["spec"]["containers"][0]["resources"], str(pod.cards * pod.gpu_milli)
            resources["requests"][GPU_MEMORY], resources["limits"] = amount, {GPU_MEMORY: amount}
            manifest["metadata"]["labels"][GPU_COUNT] = str(pod.cards)
        yield manifest


def _capacity(nodes: list[Json]) -> int:
    return sum(int(node["status"]["capacity"][GPU_MEMORY]) for node in nodes)


class BestFit(Plugin[NoArgs]):
    """The paper's baseline: the node with the least CPU and GPU left, as shares of the largest's."""

    name = "BestFit"
    points = SCORING
    replaces_scores = ("GPUShare", "GPUPacking")

    def rank(self, shape: Shape) -> Rank:
        ledger = self.cluster.resources
        columns = [ledger.column(CPU), ledger.column(GPU_MEMORY)]
        scales = 1 / ledger.allocatable[columns].max(axis=1)
        return Rank(
            lambda rows: (scales @ (ledger.allocatable[columns] - ledger.requested[columns])).take(rows)
        )


def _engine(policy: str, nodes: list[Json]) -> Engine:
    config = load_config(Path(__file__).parents[1] / policy) if policy == PACKING else default_config()
    kept = (plugin for plugin in PLUGINS if not (policy == SPREAD and plugin.name == "GPUPacking"))
    plugins = (*kept, *[BestFit] * (policy == BEST_FIT))
    return Core(*nodes, config=config, plugins=plugins, serves_any_name=True).engine


def _offer(
    engine: Engine, manifest: Json, before: Callable[[Pod], None] = lambda pod: None
) -> tuple[Pod | None, float]:
    """The pod if it was placed, and the time that the decision took."""
    ref, pod = convert(manifest)
    engine.observe(ref, pod, 0.0)
    before(pod)
    started_at_s = time.perf_counter()
    decision = engine.decide(0.0)
    taken_s = time.perf_counter() - started_at_s
    if exceptions := exceptions_in(decision or ()):
        raise exceptions[0]
    placed = next((action.pod for action in decision or () if isinstance(action, Placement)), None)
    engine.observe(ref, placed, 0.0)
    return placed, taken_s


def _allocated(policy: str, nodes: list[Json], mix: Sequence[Request], seed: int) -> float:
    engine = _engine(policy, nodes)
    placed = (_offer(engine, manifest)[0] for manifest in _arrivals(nodes, mix, seed))
    return 100 * sum(pod.requests.get(GPU_MEMORY, 0) for pod in placed if pod) / _capacity(nodes)


def _print_costs(nodes: list[Json], pods: Sequence[Request]) -> None:
    """A plain pod is offered to a second engine after each pod of the trace, so both meet the same noise."""
    packing, plain = _engine(PACKING, nodes), _engine(DEFAULT, nodes)
    filters: dict[str, list[float]] = {"Resource-fit filter": [], "GPU filter": []}

    def time_filters(pod: Pod) -> None:
        plan, rows = packing.compiled(pod), packing.cluster.nodes.rows
        rules = [rule for rule in plan.filters if rule.demand is not None or rule.allocator]
        for times, rule in zip(filters.values(), rules, strict=True) if pod.shape.part(GpuDemand) else ():
            started_at_s = time.perf_counter()
            rule.check(rows)
            times.append(time.perf_counter() - started_at_s)

    ours, theirs = [], []
    for index, manifest in enumerate(_arrivals(nodes, pods, FIRST_SEED)):
        ours.append(_offer(packing, manifest)[1])
        theirs.append(_offer(plain, workloads.pod(f"plain-{index}", "plain"))[1])
    packing = _engine(PACKING, nodes)
    for manifest in _arrivals(nodes, pods, FIRST_SEED):
        _offer(packing, manifest, time_filters)
    timed = {**filters, "A plain decision": theirs, "A decision with the fragmentation rank": ours}
    print_table(
        [f"On {len(nodes):,} nodes, µs", "Mean", "p99"],
        (
            [name, f"{1e6 * np.mean(times):.1f}", f"{1e6 * np.percentile(times, 99):.1f}"]
            for name, times in timed.items()
        ),
    )


def _spread(figures: list[float]) -> str:
    return f"{statistics.mean(figures):.2f} ({min(figures):.2f} to {max(figures):.2f})"


if __name__ == "__main__":
    main()
