"""The one thing that most stands in a waiting pod's way. It costs one attempt, so thousands can have one."""

from cranesched.engine.engine import Engine
from cranesched.engine.explain.inspection import Inspection
from cranesched.engine.explain.rehearsal import Rehearsals
from cranesched.model.pod import Pod
from cranesched.plugins.advice.base import Obstacle

FITS = "Fits"


def diagnose(engine: Engine, pod: Pod, now_s: float) -> Obstacle:
    """What no node can help with, or else what its nearest miss has against it. Refresh the engine first."""
    with Rehearsals(engine, now_s).scene(pod) as scene:
        if scene.node:
            return Obstacle(FITS, "nothing is in its way", None)
        if first := next(iter(scene.blockers), scene.shortage_of_seats):
            return first
        inspection = Inspection(engine, scene.pod, scene.plan, now_s)
        for row in inspection.nearest():
            with inspection.obstacles(row) as obstacles:
                if obstacles:
                    return obstacles[0]
        return Obstacle("NoNodeFits", scene.message, None)
