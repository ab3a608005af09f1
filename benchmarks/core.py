"""The engine alone: decisions a second, with no API server."""

import time

import msgspec

from benchmarks import workloads
from benchmarks.workloads import Json, Workload
from cranesched.engine.decisions import Placement
from cranesched.engine.engine import Engine
from cranesched.model import kinds
from cranesched.model.config import default_config
from cranesched.model.kinds import Kind, Ref

NODE_COUNTS = (500, 5_000, 50_000)
WORKLOAD_NAMES = ("plain", "unique", "spread", "affinity")


def decisions_per_s(workload: Workload, node_count: int) -> float:
    engine = Engine(default_config(), serves_any_name=True)
    for index in range(node_count):
        _observe(engine, kinds.NODE, workloads.node(index))
    for pod in workload.backlog():
        _observe(engine, kinds.POD, pod)
    placed = 0
    started_at_s = time.perf_counter()
    while decision := engine.decide(0.0):
        placed += isinstance(decision, Placement)
    elapsed_s = time.perf_counter() - started_at_s
    if placed != workload.pods:
        raise RuntimeError(f"only {placed} of {workload.pods} pods were placed")
    return placed / elapsed_s


def _observe(engine: Engine, kind: Kind, manifest: Json) -> None:
    metadata = manifest["metadata"]
    metadata["uid"] = metadata["name"]
    ref = Ref(kind, metadata.get("namespace", ""), metadata["name"], metadata["uid"])
    engine.observe(ref, kind.convert(msgspec.convert(manifest, kind.wire_type)), 0.0)
