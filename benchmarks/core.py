"""The engine alone: decisions a second, with no API server."""

import time
from collections.abc import Iterable
from typing import Any

import msgspec

from benchmarks import workloads
from benchmarks.workloads import Json, Workload
from cranesched.engine.decisions import Placement, parts_of
from cranesched.engine.engine import Engine
from cranesched.model import kinds
from cranesched.model.config import default_config
from cranesched.model.kinds import Ref

NODE_COUNTS = (500, 5_000, 50_000)
WORKLOAD_NAMES = ("plain", "unique", "spread", "affinity", "volumes")


def loaded_engine(workload: Workload, node_count: int, running: Iterable[tuple[Ref, Any]] = ()) -> Engine:
    engine = Engine(default_config(), serves_any_name=True)
    for index in range(node_count):
        engine.observe(*converted(workloads.node(index)), 0.0)
    for ref, value in running:
        engine.observe(ref, value, 0.0)
    for manifest in (*workload.objects, *workload.backlog()):
        engine.observe(*converted(manifest), 0.0)
    return engine


def time_placements_s(engine: Engine, count: int) -> float:
    placed = 0
    started_at_s = time.perf_counter()
    while placed < count and (decision := engine.decide(0.0)):
        placed += sum(isinstance(part, Placement) for part in parts_of(decision))
    elapsed_s = time.perf_counter() - started_at_s
    if placed != count:
        raise RuntimeError(f"{placed} pods were placed, not {count}")
    return elapsed_s


def decisions_per_s(workload: Workload, node_count: int) -> float:
    return workload.pods / time_placements_s(loaded_engine(workload, node_count), workload.pods)


def converted(manifest: Json) -> tuple[Ref, Any]:
    kind = kinds.kind_of(manifest["kind"], manifest["apiVersion"])
    assert kind
    metadata = manifest["metadata"]
    metadata["uid"] = metadata["name"]
    ref = Ref(kind, metadata.get("namespace", ""), metadata["name"], metadata["uid"])
    return ref, kind.convert(msgspec.convert(manifest, kind.wire_type))
