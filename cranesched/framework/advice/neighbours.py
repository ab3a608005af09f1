"""Advice on rules about other pods: spreading, affinity and anti-affinity."""

from collections.abc import Iterator
from functools import partial

from cranesched.api import wire
from cranesched.api.patches import put, remove
from cranesched.api.pod import Pod
from cranesched.framework.advice.base import AdviceContext, Advisor, CandidateFix, Change, RangeFix
from cranesched.framework.advice.changes import patch_pod
from cranesched.plugins.inter_pod_affinity import InterPodAffinity
from cranesched.plugins.pod_topology_spread import PodTopologySpread

_CONSTRAINTS = ("spec", "topologySpreadConstraints")


class SpreadAdvisor(Advisor[PodTopologySpread]):
    def detail(self, case: AdviceContext) -> str:
        hard, labels = _hard(case.pod).values(), case.node.labels
        if case.failure.code == "SpreadLabelMissing":
            return ", ".join(
                f"the node has no label {one.topology_key}" for one in hard if one.topology_key not in labels
            )
        return " or ".join(
            f"one more in {one.topology_key}={labels[one.topology_key]} would exceed maxSkew {one.max_skew}"
            for one in hard
            if one.topology_key in labels
        )

    def fixes(self, case: AdviceContext) -> Iterator[CandidateFix]:
        pod, hard = case.pod, _hard(case.pod)
        for chosen in _each_then_all(list(hard)):
            constraints = {index: hard[index] for index in chosen}
            if case.failure.code == "SpreadSkew":
                yield RangeFix(partial(_more_skew, pod, constraints), 1, len(case.cluster.pods) + 1)
            else:
                patch = [put("ScheduleAnyway", *_CONSTRAINTS, index, "whenUnsatisfiable") for index in chosen]
                text = f"Make the spread over {_keys(constraints)} a preference (ScheduleAnyway)"
                yield patch_pod(pod, text, patch, cost=2)


class PodAffinityAdvisor(Advisor[InterPodAffinity]):
    def fixes(self, case: AdviceContext) -> Iterator[CandidateFix]:
        affinity = case.pod.shape.spec.affinity
        field, terms = {
            "PodAffinity": ("podAffinity", affinity.pod_affinity.required),
            "PodAntiAffinity": ("podAntiAffinity", affinity.pod_anti_affinity.required),
        }.get(case.failure.code, ("", ()))
        for chosen in _each_then_all(list(range(len(terms)))):
            patch = [remove("spec", "affinity", field, wire.REQUIRED, index) for index in reversed(chosen)]
            which = " and ".join(_term(terms[index]) for index in chosen)
            yield patch_pod(case.pod, f"Remove the pod's required {field} {which}", patch, cost=2.5)


def _hard(pod: Pod) -> dict[int, wire.SpreadConstraint]:
    constraints = enumerate(pod.shape.spec.topology_spread_constraints)
    return {index: one for index, one in constraints if one.when_unsatisfiable == "DoNotSchedule"}


def _more_skew(pod: Pod, constraints: dict[int, wire.SpreadConstraint], more: int) -> Change:
    patch = [put(one.max_skew + more, *_CONSTRAINTS, index, "maxSkew") for index, one in constraints.items()]
    return patch_pod(pod, f"Raise the maxSkew over {_keys(constraints)} by {more}", patch, cost=1.5)


def _keys(constraints: dict[int, wire.SpreadConstraint]) -> str:
    return " and ".join(one.topology_key for one in constraints.values())


def _term(term: wire.PodAffinityTerm) -> str:
    labels = term.label_selector.match_labels if term.label_selector else {}
    pods = ",".join(f"{key}={value}" for key, value in labels.items())
    return f"for {pods} by {term.topology_key}" if pods else f"by {term.topology_key}"


def _each_then_all(indexes: list[int]) -> list[list[int]]:
    """A filter does not say which entry is at fault, so trials have to."""
    return [[index] for index in indexes] + [indexes] * (len(indexes) > 1)
