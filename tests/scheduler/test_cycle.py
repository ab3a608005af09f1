from collections import Counter

import pytest

from cranesched.framework.diagnosis import Diagnosis
from cranesched.framework.plugin import ExtensionPoint, Plugin
from cranesched.framework.rules import BindActions
from cranesched.framework.steps import Bind, Write
from cranesched.kube.conditions import condition_for
from cranesched.plugins.registry import PLUGINS
from testkit import builders as b
from testkit.builders import node, pod
from testkit.core import Core


def test_the_message_is_kube_schedulers():
    nodes = [node(f"small-{index}", "1") for index in range(10)]
    nodes += [node(f"tainted-{index}", "1", taints=[b.taint("t")]) for index in range(2)]
    core = Core(*nodes, pod(cpu="2"))
    core.run()
    assert core.messages["pod"].startswith(
        "0/12 nodes are available: 10 Insufficient cpu, 2 node(s) had untolerated taint(s)."
    )


def test_an_empty_cluster():
    (rejection,) = Core(pod()).run()
    assert (condition_for(rejection).reason, condition_for(rejection).message) == (
        "Unschedulable",
        "no nodes available to schedule pods",
    )


def test_each_decision_sees_the_room_held_by_earlier_ones():
    core = Core(node("a", "2"), node("b", "2"), *(pod(f"p{index}", "1") for index in range(5)))
    core.run()
    assert Counter(core.placed.values()) == {"a": 2, "b": 2}


def test_a_failed_placement_frees_its_room_and_is_retried_after_backoff():
    core = Core(node("a", "1"), pod("p", "1"))
    (placement,) = core.run()
    assert condition_for(core.engine.undo(placement, "it failed", core.now_s)).reason == "SchedulerError"
    assert core.feasible(pod(cpu="1")) == ["a"]
    assert core.run() == []
    assert core.run(after_s=1)[0].attempts == 2


def test_the_watch_overrules_a_reservation():
    core = Core(node("a", "1"), node("b", "1"), pod("p", "1"))
    (placement,) = core.run()
    core.apply(pod("p", "1", on="b"))
    assert core.engine.undo(placement, "already assigned", core.now_s) is None
    assert core.feasible(pod(cpu="1")) == ["a"]


def test_a_late_update_of_a_pod_being_bound_keeps_its_room():
    core = Core(node("a", "1"), pod("p", "1"))
    core.run()
    core.apply(pod("p", "1", labels={"new": "label"}))
    assert core.run() == []
    assert core.feasible(pod(cpu="1")) == []


@pytest.mark.parametrize(("percentage", "always_best"), [(0, True), (100, True), (10, False)])
def test_percentage_of_nodes_to_score(percentage, always_best):
    nodes = [node(f"n{index:03}", labels={"best": str(index == 7)}) for index in range(400)]
    affinity = b.node_affinity(preferred=[(100, b.node_term(b.expression("best", "In", "True")))])
    core = Core(
        *nodes,
        *(pod(f"p{index}", affinity=affinity) for index in range(8)),
        config=b.configuration(percentageOfNodesToScore=percentage),
    )
    core.run()
    assert "n007" in core.placed.values()
    assert (set(core.placed.values()) == {"n007"}) == always_best


class Scripted(Plugin):
    name = "Scripted"
    points = frozenset({ExtensionPoint.FILTER, ExtensionPoint.RESERVE, ExtensionPoint.PERMIT})

    def filter(self, shape):
        if "defect" in shape.labels:
            raise KeyError("defect")

    def reserve(self, pod, now_s):
        if pod.name == "unreserved":
            return Diagnosis("no", pod_specific=True)
        return BindActions((Write("/x", {}),), {"card": "1"})

    def permit(self, pod, now_s):
        return Diagnosis("not yet", retry_at_s=7) if pod.name == "early" and now_s < 7 else None


def scripted(*manifests):
    return Core(node("a", "1"), *manifests, plugins=(*PLUGINS, Scripted))


def test_a_refusal_about_one_pod_undoes_its_reservation_and_spares_its_siblings():
    core = scripted(pod("unreserved", "1"), pod("sibling", "1"))
    _, placement = core.run()
    assert placement.pod.name == "sibling"
    assert placement.steps == (Write("/x", {}), Bind({"card": "1"}))


def test_a_refusal_may_name_a_time_to_retry():
    core = scripted(pod("early", "1"))
    core.run()
    assert core.run(after_s=6) == []
    core.run(after_s=1)
    assert core.placed == {"early": "a"}


def test_a_defect_or_a_malformed_pod_affects_only_that_pod():
    malformed = pod("malformed", topologySpreadConstraints=[b.spread(b.ZONE, "web", skew=0)])
    core = scripted(pod("trips", labels={"defect": ""}), malformed, pod("fine"))
    core.run()
    assert core.placed == {"fine": "a"}
    assert "internal error" in core.messages["trips"]
    assert core.messages["malformed"].startswith("spec.topologySpreadConstraints[0].maxSkew")
