"""`cranesched simulate`."""

import json
import sys
from pathlib import Path

from cranesched.cli import output
from cranesched.cli.configuration import build_engine, read_config
from cranesched.engine.load_needs import load_needs
from cranesched.engine.pools.summaries import summarise
from cranesched.engine.quotas.usage import tree_statuses
from cranesched.engine.simulation import Eviction, Outcome, Simulation
from cranesched.model import documents
from cranesched.model.manifests.inventory import Inventory
from cranesched.model.manifests.scenario import build_scenario


def run_simulate(paths: list[Path], config_path: Path | None, *, as_json: bool) -> None:
    engine, warnings = build_engine(read_config(config_path), config_path, serves_any_name=True)
    needs = load_needs(engine)
    scenario = build_scenario(_read_inventory(paths), needs.source if needs else None)
    simulation = Simulation(engine, scenario.now_s)
    simulation.run(scenario.objects)
    outcomes, evictions = list(simulation.outcomes.values()), simulation.evictions
    for ref, policy in summarise(engine).items():
        warnings += [f"{ref.kind.name} {ref.name}: {warning}" for warning in policy.warnings]
    for ref, status in tree_statuses(engine).items():
        warnings += [f"{ref.kind.name} {ref.name}: {warning}" for warning in status["warnings"]]
    for note in warnings + scenario.notes:
        output.say(f"note: {note}")
    placed = sum(outcome.node is not None for outcome in outcomes)
    summary = {"nodes": len(engine.cluster.nodes), "placed": placed, "pending": len(outcomes) - placed}
    if as_json:
        result = {
            "pods": [*map(_entry, outcomes)],
            "preempted": [*map(_eviction, evictions)],
            "summary": summary,
        }
        print(json.dumps(result, indent=2))
        return
    if outcomes:
        output.print_table(
            ("NAMESPACE", "POD", "NODE", "REASON"),
            ((o.pod.namespace, o.pod.name, o.node or "<pending>", o.reason or "") for o in outcomes),
        )
        print()
    if evictions:
        output.print_table(
            ("PREEMPTED", "NODE", "FOR"),
            ((e.victim.key, e.victim.node_name, e.preemptor.key) for e in evictions),
        )
        print()
    print("Pods placed: {placed}. Pods pending: {pending}. Nodes: {nodes}.".format(**summary))


def _read_inventory(paths: list[Path]) -> Inventory:
    inventory = Inventory()
    for path in paths:
        if str(path) == "-":
            data = sys.stdin.buffer.read(documents.MAX_FILE_BYTES + 1) if sys.stdin else b""
            inventory.add_documents(documents.parse(data, source="standard input"), source="standard input")
        else:
            inventory.add_path(path)
    return inventory


def _entry(outcome: Outcome) -> dict[str, object]:
    return {
        "namespace": outcome.pod.namespace,
        "name": outcome.pod.name,
        "node": outcome.node,
        "reason": outcome.reason,
        "annotations": outcome.annotations,
    }


def _eviction(eviction: Eviction) -> dict[str, object]:
    victim, preemptor = eviction
    return {
        "namespace": victim.namespace,
        "name": victim.name,
        "node": victim.node_name,
        "by": {"namespace": preemptor.namespace, "name": preemptor.name},
    }
