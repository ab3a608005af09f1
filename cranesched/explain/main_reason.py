"""The one thing that most stands in a waiting pod's way. It costs one attempt, so thousands can have one."""

from cranesched.api.pod import Pod
from cranesched.explain.dry_run import DryRun
from cranesched.explain.node_diagnosis import NodeDiagnosis
from cranesched.framework.advice.base import FailureReason
from cranesched.scheduler.engine import Engine


def diagnose(engine: Engine, pod: Pod, now_s: float) -> FailureReason:
    """What no node can help with, or else what turned down the last nodes left. Refresh the engine first."""
    with DryRun(engine, now_s).scene(pod) as scene:
        if scene.node:
            return unclaimed(engine, pod) or FailureReason("Fits", "nothing is in its way")
        if first := next(iter(scene.blockers), scene.shortage_of_seats):
            return first
        findings, _ = NodeDiagnosis(engine, scene.pod, scene.plan, now_s).verdicts()
        if not findings:
            return FailureReason("NoNodeFits", scene.message, None)
        last = (finding for finding in findings if finding[0].plugin is findings[-1][0].plugin)
        return max(last, key=lambda finding: len(finding[1]))[0]


def unclaimed(engine: Engine, pod: Pod) -> FailureReason | None:
    """For a pod that fits. A scheduler that has seen a pod either binds it or says why not."""
    name = pod.shape.spec.scheduler_name
    if name in engine.profiles or pod.condition:
        return None
    return FailureReason("OtherScheduler", f"its scheduler, {name}, has not looked at it: is that running?")
