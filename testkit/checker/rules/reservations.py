"""Room that is reserved for a waiting job, and who may use it meanwhile."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

from testkit.checker import runtimes
from testkit.checker.context import Rule, RuleContext
from testkit.checker.pods import Pod, amount, total
from testkit.checker.possible_states import PossibleStates
from testkit.checker.record import Reservation
from testkit.checker.rules import gangs, quotas

# A job may start this long after its own planned start without moving the next one's.
SLACK_S = 5


def beside(pod: Pod, reservations: Iterable[Reservation], context: RuleContext) -> RuleContext:
    """With the room that other jobs have reserved counted as taken, unless the pod's priority passes them."""
    on_nodes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    withheld = Counter(context.withheld)
    for one in reservations:
        if pod.uid not in one.uids and not _passes(pod, one, context):
            withheld |= Counter(one.charges)
            for name, amounts in one.room.items():
                on_nodes[name].update(amounts)
    return replace(context, reserved=on_nodes, withheld=withheld)


def rule(possible: PossibleStates) -> Rule:
    """A pod that may still run at a job's planned start leaves that job its room."""

    def objection(pod: Pod, context: RuleContext) -> str | None:
        for one in in_the_way(pod, possible):
            assert one.start_s is not None
            if runtimes.end_s(pod, context.at_s, context) <= one.start_s + SLACK_S or _is_entitled(
                pod, one, possible, context
            ):
                continue
            own = (other for other in context.possible if other.uid in one.uids)
            if any(runtimes.end_s(other, one.start_s, context) <= one.start_s for other in own):
                continue  # Its Job's deadline comes first, so it will never run.
            staying = total(
                other
                for other in context.beside(pod)
                if not other.is_terminating
                and runtimes.end_s(other, possible.start_s(other), context) > one.start_s + SLACK_S
            )
            for resource, reserved in one.room[pod.node].items():
                whole = amount(context.node_of(pod)["status"]["allocatable"].get(resource, 0))
                if resource in pod.requests and staying[resource] + pod.requests[resource] + reserved > whole:
                    return f"it may run past the planned start of {one.name}, which needs that {resource}"
        return None

    return Rule("backfill", (*runtimes.READS, "ResourceClaim"), objection)


def in_the_way(pod: Pod, possible: PossibleStates) -> list[Reservation]:
    """Other jobs' reservations on its node that have a planned start."""
    return [
        one
        for one in possible.observed.reservations
        if one.start_s is not None and pod.node in one.room and pod.uid not in one.uids
    ]


def _passes(pod: Pod, reservation: Reservation, context: RuleContext) -> bool:
    """Priority does not order the jobs of different quotas."""
    return pod.priority > reservation.priority and not _is_of_another_quota(pod, reservation, context)


def _is_of_another_quota(pod: Pod, reservation: Reservation, context: RuleContext) -> bool:
    own, other = (
        quotas.path_of(one, context) for one in (pod, replace(pod, namespace=reservation.namespace))
    )
    return bool(own and other) and own[0] is not other[0]


def _is_entitled(pod: Pod, reservation: Reservation, possible: PossibleStates, context: RuleContext) -> bool:
    """It has a higher priority, has evicted for its room, joins a gang that runs, or is within its min."""
    if pod.priority > reservation.priority or pod.job in possible.observed.nominated:
        return True
    if pod.gang and gangs.members(
        pod, (one for one in context.possible if one.node and one.uid not in possible.observed.together)
    ):
        return True
    if not (path := quotas.path_of(pod, context)) or pod.namespace == reservation.namespace:
        return False
    others = (one for one in possible.staying if one.uid not in possible.observed.together)
    after = quotas.used(path[0], [*others, pod], context)
    return any(after[name] <= quotas.floor_of(path[0], name) for name in quotas.charge([pod], context))
