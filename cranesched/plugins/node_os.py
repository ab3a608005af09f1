"""A pod that states its operating system goes only to a node that runs it."""

from collections.abc import Iterator

from cranesched.api.patches import remove
from cranesched.api.shape import Shape
from cranesched.framework.advice.base import AdviceContext, Advisor, CandidateFix
from cranesched.framework.advice.changes import patch_pod
from cranesched.framework.diagnosis import Reason
from cranesched.framework.plugin import NoArgs, Plugin
from cranesched.framework.rules import Filter

_OTHER_OS = Reason("node(s) didn't match the pod's operating system", code="OperatingSystemMismatch")


class NodeOSAdvisor(Advisor["NodeOS"]):
    """Suggests removing the pod's `spec.os`."""

    def detail(self, case: AdviceContext) -> str:
        assert case.shape.spec.os
        return f"the pod is for {case.shape.spec.os.name}"

    def fixes(self, case: AdviceContext) -> Iterator[CandidateFix]:
        text = "Remove the pod's spec.os, if its images run on other systems too"
        yield patch_pod(case.pod, text, [remove("spec", "os")], cost=4)


class NodeOS(Plugin[NoArgs]):
    """Rejects nodes whose operating system is not the one in `spec.os`."""

    name = "NodeOS"
    advisor = NodeOSAdvisor

    def filter(self, shape: Shape) -> Filter | None:
        if shape.spec.os is None:
            return None
        nodes, wanted = self.cluster.nodes, shape.spec.os.name
        return nodes.derived(
            (self.name, wanted),
            lambda: self.only(
                nodes.flags(lambda node: node.labels.get("kubernetes.io/os", "linux") == wanted), _OTHER_OS
            ),
        )
