"""The one thing that most stands in a waiting pod's way. It costs one attempt, so thousands can have one."""

from cranesched.engine.engine import Engine
from cranesched.engine.explain.inspection import Inspection
from cranesched.engine.explain.rehearsal import Rehearsals
from cranesched.model.pod import Pod
from cranesched.plugins.advice.base import Obstacle


def diagnose(engine: Engine, pod: Pod, now_s: float) -> Obstacle:
    """What no node can help with, or else what turned down the last nodes left. Refresh the engine first."""
    with Rehearsals(engine, now_s).scene(pod) as scene:
        if scene.node:
            return unclaimed(engine, pod) or Obstacle("Fits", "nothing is in its way")
        if first := next(iter(scene.blockers), scene.shortage_of_seats):
            return first
        findings, _ = Inspection(engine, scene.pod, scene.plan, now_s).verdicts()
        if not findings:
            return Obstacle("NoNodeFits", scene.message, None)
        last = (finding for finding in findings if finding[0].plugin is findings[-1][0].plugin)
        return max(last, key=lambda finding: len(finding[1]))[0]


def unclaimed(engine: Engine, pod: Pod) -> Obstacle | None:
    """For a pod that fits. A scheduler that has seen a pod either binds it or says why not."""
    name = pod.shape.spec.scheduler_name
    if name in engine.profiles or pod.condition:
        return None
    return Obstacle("OtherScheduler", f"its scheduler, {name}, has not looked at it: is that running?")
