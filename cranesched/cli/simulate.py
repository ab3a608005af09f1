"""`cranesched simulate`."""

import json

from cranesched.cli import output
from cranesched.cli.reading import reading, say_notes
from cranesched.engine.pools.summaries import summarise
from cranesched.engine.quotas.usage import tree_statuses
from cranesched.engine.simulation import Eviction, Outcome, Simulation
from cranesched.survey.situation import Sources, survey


def run_simulate(sources: Sources, *, as_json: bool) -> None:
    with reading() as progress:
        situation = survey(sources, progress)
        engine, warnings = situation.engine, situation.notes
        simulation = Simulation(engine, situation.now_s)
        simulation.run(situation.scenario.pods())
    outcomes, evictions = list(simulation.outcomes.values()), simulation.evictions
    for ref, policy in summarise(engine).items():
        warnings += [f"{ref.kind.name} {ref.name}: {warning}" for warning in policy.warnings]
    for ref, status in tree_statuses(engine).items():
        warnings += [f"{ref.kind.name} {ref.name}: {warning}" for warning in status["warnings"]]
    say_notes(warnings)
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
