"""What goes into each policy's status."""

from collections import Counter, defaultdict
from typing import NamedTuple

from cranesched.api.kinds import Ref
from cranesched.plugins.pools.policy import PoolPolicy
from cranesched.plugins.pools.state import PoolTracker
from cranesched.scheduler.engine import Engine


class GroupSummary(NamedTuple):
    name: str
    nodes: int
    pods: int


class PolicySummary(NamedTuple):
    groups: tuple[GroupSummary, ...]
    pods_outside_groups: int
    pods_of_other_schedulers: int
    warnings: tuple[str, ...]


def summarise(engine: Engine) -> dict[Ref, PolicySummary]:
    # Each profile compiles a policy for itself.
    orders: dict[Ref, list[PoolPolicy]] = defaultdict(list)
    for profile in engine.profiles.values():
        for order in (order for plugin in profile.pooling for order in plugin.all_pools()):
            assert order.source
            orders[order.source].append(order)
    if not orders:
        return {}
    engine.orders.refresh()
    cluster, tracker = engine.cluster, engine.cluster.tracker(PoolTracker)
    missed: Counter[PoolPolicy | None] = Counter()
    waiting = ((shape, None, count) for shape, count in cluster.pending.by_shape.items())
    for shape, known, count in (*tracker.shapes(), *waiting):
        if not engine.serves(shape):
            missed[known or engine.orders.of(shape)] += count

    def summary(ref: Ref, compiled: list[PoolPolicy]) -> PolicySummary:
        first = compiled[0]
        groups = tuple(
            GroupSummary(
                pool.name,
                len(cluster.nodes.rows_within(pool.nodes, tuple(first.rivals_of(index, {})))),
                sum(tracker.running[order, index] for order in compiled),
            )
            for index, pool in enumerate(first.pools)
        )
        warnings = cluster.store.objects(ref.kind)[ref.namespace, ref.name].spec.warnings()
        for group, pool in zip(groups, first.pools, strict=True):
            if not group.nodes:
                is_shadowed = len(cluster.nodes.rows_within(pool.nodes, ()))
                warnings.append(
                    f"{group.name} matches no node{' that an earlier group leaves' * bool(is_shadowed)}"
                )
        outside = sum(tracker.running[order, -1] for order in compiled)
        return PolicySummary(groups, outside, sum(missed[order] for order in compiled), tuple(warnings))

    return {ref: summary(ref, compiled) for ref, compiled in orders.items()}
