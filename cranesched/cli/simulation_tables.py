"""The result of `simulate`, for people."""

from collections.abc import Callable, Sequence

from cranesched.api.quantity import CPU, MEMORY, PODS, is_extended
from cranesched.cli import output
from cranesched.simulate.pool_usage import PoolUsage
from cranesched.simulate.simulation import PodOutcome
from cranesched.sources.what_if import PoolChange, SimulationResult


def print_tables(forecast: SimulationResult, *, with_pools: bool) -> None:
    _print(
        ("NAMESPACE", "POD", "NODE", "REASON"),
        [(o.pod.namespace, o.pod.name, _place(o), o.reason or "") for o in forecast.outcomes],
    )
    _print(
        ("REMOVED", "NODE", "CAUSE"),
        [
            (f"{pod.namespace}/{pod.name}", pod.body.spec.node_name or "<pending>", cause)
            for pod, cause in forecast.removals
        ],
    )
    _print(
        ("PREEMPTED", "NODE", "FOR", "REPLACEMENT"),
        [
            (victim.key, victim.node_name, by.key, _place(successor))
            for victim, by, successor in forecast.evictions
        ],
    )
    if with_pools:
        _print_pools(forecast.pools)
    print("Pods placed: {placed}. Pods pending: {pending}. Nodes: {nodes}.".format(**forecast.summary))


def _print(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    if rows:
        output.print_table(header, rows)
        print()


def _place(outcome: PodOutcome | None) -> str:
    return (outcome.node or "<pending>") if outcome else "<none>"


def _print_pools(pools: Sequence[PoolChange]) -> None:
    asked = {name for _, before, after in pools for name in before.requested + after.requested}
    resources = [CPU, MEMORY, *sorted(filter(is_extended, asked))]
    figures = [lambda one: str(one.nodes), lambda one: str(one.requested[PODS]), *map(_share_of, resources)]
    has_policies = any(pool.group.policy for pool in pools)
    _print(
        ("POOL", "NODES", "PODS", *map(str.upper, resources), "POLICY" * has_policies),
        [
            (group.name, *(" -> ".join(dict.fromkeys((f(before), f(after)))) for f in figures), group.policy)
            for group, before, after in pools
        ],
    )


def _share_of(resource: str) -> Callable[[PoolUsage], str]:
    def share(one: PoolUsage) -> str:
        total = one.allocatable[resource]
        return f"{100 * one.requested[resource] // total}%" if total else "-"

    return share
