"""Runs a what-if: from the inputs as they are to where every pod ends up."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from cranesched.engine.pools.allocation import Allocation, NodeGroup, allocations, node_groups
from cranesched.engine.pools.summaries import summarise
from cranesched.engine.quotas.usage import tree_statuses
from cranesched.engine.simulation import Eviction, Outcome, Simulation
from cranesched.model import kinds
from cranesched.model.manifests.changes.removal import Removal
from cranesched.model.manifests.changes.request import Changes
from cranesched.model.manifests.inventory import Inventory
from cranesched.model.manifests.notes import note_on
from cranesched.model.manifests.scenario import Scenario, build_scenario
from cranesched.model.node import Node
from cranesched.model.pod import Pod
from cranesched.survey.capture import Progress
from cranesched.survey.situation import Situation, Sources, field_warnings, gather, situation_of


class PoolChange(NamedTuple):
    group: NodeGroup
    before: Allocation
    after: Allocation


@dataclass(frozen=True, slots=True)
class Forecast:
    # For each pod that came without a node, or that a change made.
    outcomes: list[Outcome]
    evictions: list[Eviction]
    removals: list[Removal]
    pools: list[PoolChange]
    nodes: int
    # Whether there was a cluster to start from, or a change to make.
    is_what_if: bool
    notes: list[str]
    # The notes about unknown fields and resource names.
    warnings: list[str]
    # The inputs that held nothing, as the output of a command that failed does.
    empty_inputs: list[str]

    @property
    def summary(self) -> dict[str, int]:
        placed = sum(outcome.node is not None for outcome in self.outcomes)
        return {"nodes": self.nodes, "placed": placed, "pending": len(self.outcomes) - placed}

    @property
    def leaves_pending(self) -> bool:
        successors = (eviction.successor for eviction in self.evictions if eviction.successor)
        return any(outcome.node is None for outcome in (*self.outcomes, *successors))


def forecast(sources: Sources, changes: Changes, pool_label: str | None, progress: Progress) -> Forecast:
    inventory, choice = gather(sources, progress)
    has_objects = inventory.snapshot or inventory.overrides or inventory.ignored or any(inventory)
    empty_inputs = inventory.empty_paths or ([] if has_objects else ["any input"])
    is_what_if = bool(changes or inventory.overrides or inventory.snapshot)
    start = _as_given(inventory) if is_what_if else None
    situation = situation_of(inventory, choice, progress, changes)
    nodes, pods = start or _nodes_and_pods(situation.scenario)
    progress("Scheduling")
    engine = situation.engine
    simulation = Simulation(engine, situation.now_s, situation.successor_of)
    simulation.run(situation.scenario.pods())

    table = engine.cluster.nodes
    remaining = [table[row] for name, row in table.row_of.items() if name not in situation.effects.drained]
    groups = node_groups(engine, nodes + remaining, pool_label)
    before, after = (
        allocations(groups, nodes, pods),
        allocations(groups, remaining, engine.cluster.pods.values()),
    )
    notes = situation.notes + _warnings(situation)
    if overdrawn := _overdrawn_budgets(situation, simulation.outcomes.values()):
        notes.append(note_on("a real drain would stop at budgets whose pods stay Pending", overdrawn))
    if pool_label and not any(pool_label in node.labels for node in nodes + remaining):
        notes.append(f"no node has the label {pool_label}")
    return Forecast(
        list(simulation.outcomes.values()),
        simulation.evictions,
        situation.effects.removals,
        list(map(PoolChange, groups, before, after)),
        len(remaining),
        is_what_if,
        notes,
        field_warnings(inventory),
        empty_inputs,
    )


def _as_given(inventory: Inventory) -> tuple[list[Node], list[Pod]]:
    """With a cluster among the inputs, all files are changes to it."""
    if not inventory.snapshot:
        return _nodes_and_pods(build_scenario(inventory))
    stored = [manifest.stored for manifest in inventory if manifest.stored]
    nodes, pods = ([value for kind, value in stored if kind is one] for one in (kinds.NODE, kinds.POD))
    return nodes, pods


def _nodes_and_pods(scenario: Scenario) -> tuple[list[Node], list[Pod]]:
    return [value for ref, value in scenario.objects if ref.kind is kinds.NODE], list(scenario.pods())


def _overdrawn_budgets(situation: Situation, outcomes: Iterable[Outcome]) -> list[str]:
    """Those that allow some disruptions, but fewer than the replacements that find no node."""
    budgets = situation.engine.cluster.budgets
    drained = {(pod.namespace, pod.name) for pod, cause in situation.effects.removals if cause == "drained"}
    stuck = (one.pod for one in outcomes if not one.node and (one.pod.namespace, one.pod.name) in drained)
    counts = Counter(account for pod in stuck for account in budgets.enforced_on(pod.shape))
    return [
        "/".join(key) for key, account in budgets.accounts.items() if 0 < account.allowed < counts[account]
    ]


def _warnings(situation: Situation) -> list[str]:
    found = [(ref, policy.warnings) for ref, policy in summarise(situation.engine).items()]
    found += [(ref, status["warnings"]) for ref, status in tree_statuses(situation.engine).items()]
    return [f"{ref.kind.name} {ref.name}: {warning}" for ref, warnings in found for warning in warnings]
