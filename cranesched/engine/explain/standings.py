"""Where a pod's policy, quota and gang stand."""

from cranesched.engine.engine import Engine
from cranesched.engine.explain.explanation import (
    GangStanding,
    ObjectName,
    PolicyStanding,
    PoolStanding,
    QuotaStanding,
)
from cranesched.engine.pools.route import Route
from cranesched.model.kinds import Ref
from cranesched.model.pod import Pod
from cranesched.model.quantity import format_amount
from cranesched.model.requests import Amounts
from cranesched.state.pools import PoolLedger


def name_of(ref: Ref) -> ObjectName:
    return ObjectName(ref.kind.api_version, ref.kind.name, ref.namespace, ref.name)


def policy_standing(engine: Engine, route: Route) -> PolicyStanding | None:
    if (order := route.order) is None:
        return None
    running, closed = (
        engine.cluster.ledger(PoolLedger).running,
        {one.pool: one.why for _, one in route.closed},
    )
    pools = (PoolStanding(pool.name, running[order, i], closed.get(i)) for i, pool in enumerate(order.pools))
    return PolicyStanding(name_of(order.source) if order.source else None, tuple(pools))


def quota_standings(engine: Engine, pod: Pod) -> tuple[QuotaStanding, ...]:
    leaf, used = engine.accounts.leaf_of(pod.shape), engine.accounts.ledger.used
    return tuple(
        QuotaStanding(
            quota.name,
            _quantities(quota.min),
            _quantities(quota.max),
            _quantities({resource: used[quota, resource] for resource in quota.min | quota.max}),
        )
        for quota in (leaf.path if leaf else ())
    )


def gang_standing(engine: Engine, pod: Pod) -> GangStanding | None:
    if (gang := pod.shape.gang) is None:
        return None
    roster = engine.cluster.gangs
    settings, placed = roster.settings(gang.key), len(roster.placed(gang.key))
    return GangStanding(
        gang.key[1], settings.minimum if settings else None, placed, len(engine.queue.members(gang.key))
    )


def _quantities(amounts: Amounts) -> dict[str, str]:
    return {resource: format_amount(resource, amount) for resource, amount in amounts.items()}
