"""A pod with scheduling gates is left alone until the last one is removed."""

from cranesched.api.pod import Pod
from cranesched.framework.plugin import ExtensionPoint, NoArgs, Plugin


class SchedulingGates(Plugin[NoArgs]):
    name = "SchedulingGates"
    points = frozenset({ExtensionPoint.PRE_ENQUEUE})

    def admits(self, pod: Pod) -> bool:
        return not pod.shape.spec.scheduling_gates
