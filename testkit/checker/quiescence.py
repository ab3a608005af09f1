"""What must be true once faults have stopped and the scheduler has gone quiet."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from testkit.checker.context import RuleContext
from testkit.checker.fitting import seat
from testkit.checker.pods import Pod
from testkit.checker.rules import gangs, pools, quotas

# Whether the descheduler still keeps such a pod off that node.
IsBarred = Callable[[Pod, str], bool]


def missed_pods(waiting: list[Pod], context: RuleContext, is_barred: IsBarred) -> Iterator[str]:
    """The pods outside gangs that could be placed."""
    for pod in waiting:
        if pod.condition("PodScheduled").get("status") != "False":
            yield f"{pod} does not say why it waits"
        if nominated := pod.manifest["status"].get("nominatedNodeName"):
            yield f"{pod} is still nominated for {nominated}"
        for _, name in () if pod.gang else context.objects["Node"]:
            if is_barred(pod, name):
                continue
            if seat(pod, name, context):
                yield f"{pod} waits, and fits on {name}"
            elif _could_preempt(pod, name, context):
                yield f"{pod} waits, and could preempt on {name}"


def unfinished_gangs(waiting: list[Pod], context: RuleContext) -> Iterator[tuple[int, str]]:
    """Each gang whose remainder fits, with how many of its pods are bound."""
    for first in {(pod.namespace, pod.gang): pod for pod in waiting if pod.gang}.values():
        if (minimum := gangs.minimum_of(first, context)) is None:
            continue
        bound, rest = len(gangs.members(first, context.pods)), gangs.members(first, waiting)
        need, names = max(minimum - bound, 1), [name for _, name in context.objects["Node"]]
        pods = rest[:need]
        # A generated gang's minResources are those of a number of pods like its members.
        if bound < minimum and (cpu := gangs.min_resources_of(first, context).get("cpu")):
            to_come = range(cpu // first.requests["cpu"] - minimum)
            pods += [replace(first, uid=f"{first.uid} {index}") for index in to_come]
        # The first member fixes the domain.
        if len(rest) >= need and any(_all_fit(pods, [name, *names], context) for name in names):
            yield (
                bound,
                f"gang {first.gang} has {bound} of {minimum} pods bound, and {need} more fit",
            )


def _all_fit(pods: list[Pod], node_names: list[str], context: RuleContext) -> bool:
    for pod in pods:
        if (seated := next(filter(None, (seat(pod, name, context) for name in node_names)), None)) is None:
            return False
        context = context.adding([seated])
    return True


def _could_preempt(pod: Pod, node_name: str, context: RuleContext) -> bool:
    """By priority alone, within its own quota, and breaking no gang."""
    there, leaf = replace(pod, node=node_name), quotas.path_of(pod, context)[:1]
    prey = {
        other.uid
        for other in context.beside(there)
        if other.priority < pod.priority and not other.gang and quotas.path_of(other, context)[:1] == leaf
    }
    if not prey or pod.spec.get("preemptionPolicy") == "Never":
        return False
    if any(isinstance(rule.seat(there, context), str) for rule in (quotas.RULE, pools.RULE)):
        return False
    emptied = replace(context.without(prey), possible=[o for o in context.possible if o.uid not in prey])
    return seat(pod, node_name, emptied) is not None
