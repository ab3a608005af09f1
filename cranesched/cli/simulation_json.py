"""The result of `simulate`, for programs."""

from cranesched.api.quantity import PODS
from cranesched.simulate.pool_usage import PoolUsage
from cranesched.simulate.simulation import Eviction, PodOutcome
from cranesched.sources.changes.removal import Removal
from cranesched.sources.what_if import PoolChange, SimulationResult


def as_json(forecast: SimulationResult) -> dict[str, object]:
    return {
        "pods": [*map(_outcome, forecast.outcomes)],
        "preempted": [*map(_eviction, forecast.evictions)],
        "removed": [*map(_removal, forecast.removals)],
        "pools": [*map(_pool, forecast.pools)],
        "summary": forecast.summary,
        "warnings": forecast.warnings,
    }


def _outcome(outcome: PodOutcome) -> dict[str, object]:
    return {
        "namespace": outcome.pod.namespace,
        "name": outcome.pod.name,
        "node": outcome.node,
        "reason": outcome.reason,
        "annotations": outcome.annotations,
    }


def _eviction(eviction: Eviction) -> dict[str, object]:
    victim, preemptor, successor = eviction
    return {
        "namespace": victim.namespace,
        "name": victim.name,
        "node": victim.node_name,
        "by": {"namespace": preemptor.namespace, "name": preemptor.name},
    } | ({"replacement": {"node": successor.node, "reason": successor.reason}} if successor else {})


def _removal(removal: Removal) -> dict[str, object]:
    pod, cause = removal
    return {
        "namespace": pod.namespace,
        "name": pod.name,
        "node": pod.body.spec.node_name or None,
        "cause": cause,
    }


def _pool(pool: PoolChange) -> dict[str, object]:
    group, before, after = pool
    return {
        "policy": group.policy or None,
        "name": group.name,
        "before": _allocation(before),
        "after": _allocation(after),
    }


def _allocation(allocation: PoolUsage) -> dict[str, object]:
    nodes, requested, allocatable = allocation
    return {
        "nodes": nodes,
        "pods": requested[PODS],
        "requested": {resource: requested[resource] for resource in sorted(allocatable | requested)},
        "allocatable": {resource: allocatable[resource] for resource in sorted(allocatable | requested)},
    }
