"""Where a pod's policy, quota and gang stand."""

from cranesched.api.kinds import Ref
from cranesched.api.pod import Pod
from cranesched.api.quantity import format_amount
from cranesched.api.requests import Amounts
from cranesched.explain.explanation import GangStatus, ObjectName, PolicyStatus, PoolStatus, QuotaStatus
from cranesched.plugins.pools.eligibility import EligiblePools
from cranesched.plugins.pools.state import PoolTracker
from cranesched.scheduler.engine import Engine


def name_of(ref: Ref) -> ObjectName:
    return ObjectName(ref.kind.api_version, ref.kind.name, ref.namespace, ref.name)


def policy_standing(engine: Engine, route: EligiblePools) -> PolicyStatus | None:
    if (order := route.order) is None:
        return None
    running, closed = (
        engine.cluster.tracker(PoolTracker).running,
        {one.pool: one.why for _, one in route.closed},
    )
    pools = (PoolStatus(pool.name, running[order, i], closed.get(i)) for i, pool in enumerate(order.pools))
    return PolicyStatus(name_of(order.source) if order.source else None, tuple(pools))


def quota_standings(engine: Engine, pod: Pod) -> tuple[QuotaStatus, ...]:
    leaf, used = engine.accounts.leaf_of(pod.shape), engine.accounts.tracker.used
    return tuple(
        QuotaStatus(
            quota.name,
            _quantities(quota.min),
            _quantities(quota.max),
            _quantities({resource: used[quota, resource] for resource in quota.min | quota.max}),
        )
        for quota in (leaf.path if leaf else ())
    )


def gang_standing(engine: Engine, pod: Pod) -> GangStatus | None:
    if (gang := pod.shape.gang) is None:
        return None
    roster = engine.cluster.gangs
    settings, placed = roster.settings(gang.key), len(roster.placed(gang.key))
    return GangStatus(
        gang.key[1], settings.minimum if settings else None, placed, len(engine.queue.members(gang.key))
    )


def _quantities(amounts: Amounts) -> dict[str, str]:
    return {resource: format_amount(resource, amount) for resource, amount in amounts.items()}
