"""A pod with scheduling gates is left alone until the last one is removed."""

from collections.abc import Iterator

from cranesched.api.patches import remove
from cranesched.api.pod import Pod
from cranesched.framework.advice.base import AdviceContext, Advisor, CandidateFix
from cranesched.framework.advice.changes import patch_pod
from cranesched.framework.plugin import NoArgs, Plugin


class GateAdvisor(Advisor["SchedulingGates"]):
    """Names the pod's scheduling gates, and suggests removing them."""

    def detail(self, case: AdviceContext) -> str:
        return f"it has {self._gates(case)}"

    def fixes(self, case: AdviceContext) -> Iterator[CandidateFix]:
        text = f"Remove {self._gates(case)}"
        yield patch_pod(case.pod, text, [remove("spec", "schedulingGates")], in_place=True)

    def _gates(self, case: AdviceContext) -> str:
        gates = case.pod.shape.spec.scheduling_gates
        return f"the scheduling gate{'s' * (len(gates) > 1)} {' and '.join(gate.name for gate in gates)}"


class SchedulingGates(Plugin[NoArgs]):
    """Keeps a pod out of the queue while it has scheduling gates."""

    name = "SchedulingGates"
    advisor = GateAdvisor

    def pre_enqueue(self, pod: Pod) -> bool:
        return not pod.shape.spec.scheduling_gates
