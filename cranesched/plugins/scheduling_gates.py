"""A pod with scheduling gates is left alone until the last one is removed."""

from cranesched.model.pod import Pod
from cranesched.plugins.base import NoArgs, Plugin, Point


class SchedulingGates(Plugin[NoArgs]):
    name = "SchedulingGates"
    points = frozenset({Point.PRE_ENQUEUE})

    def admits(self, pod: Pod) -> bool:
        return not pod.shape.spec.scheduling_gates
