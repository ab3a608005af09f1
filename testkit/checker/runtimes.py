"""How long a pod may run, from the first place that gives a limit."""

import math

from testkit.checker.context import RuleContext
from testkit.checker.pods import POD_GROUP, Pod, annotations_of, seconds
from testkit.checker.rules import quotas

MAX_RUNTIME, KUEUE_LIMIT = "cranesched.io/max-runtime", "kueue.x-k8s.io/max-exec-time-seconds"
READS = ("PodGroup", "Job", quotas.TREE)


def end_s(pod: Pod, start_s: float, context: RuleContext) -> float:
    """When its limit ends, if it starts then. Infinity if it has none."""
    group = context.get("PodGroup", pod.gang, pod.namespace) if POD_GROUP in pod.labels else None
    if text := pod.annotations.get(MAX_RUNTIME) or (group and annotations_of(group).get(MAX_RUNTIME)):
        return start_s + quotas.duration_s(text)
    job = context.get("Job", pod.owner, pod.namespace) or {"metadata": {}, "spec": {}}
    own_s, jobs_s = (spec.get("activeDeadlineSeconds", math.inf) for spec in (pod.spec, job["spec"]))
    if min(own_s, jobs_s) < math.inf:
        began = job.get("status", {}).get("startTime")
        deadline_s = seconds(began) + jobs_s if began else math.inf
        return float(min(start_s + min(own_s, jobs_s), max(deadline_s, start_s)))
    if text := pod.labels.get(KUEUE_LIMIT) or job["metadata"].get("labels", {}).get(KUEUE_LIMIT):
        return start_s + int(text)
    default = None if pod.is_service else quotas.inherited(pod, MAX_RUNTIME, context)
    return start_s + (quotas.duration_s(default or "0s") or math.inf)
