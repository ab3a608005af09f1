import pytest

from testkit import builders as b
from testkit.builders import HOST, ZONE, node, pod, spread
from testkit.core import Core

WEB = {"app": "web"}
NODES = (node("a1", zone="a"), node("a2", zone="a"), node("b1", zone="b"), node("none"))


def web(name="pod", *constraints, **fields):
    return pod(name, **({"labels": WEB} | fields), topologySpreadConstraints=list(constraints))


CASES = {
    "the fuller zone is barred": ([web("x", on="a1")], web("p", spread(ZONE, "web")), ["b1"]),
    "within the skew": ([web("x", on="a1")], web("p", spread(ZONE, "web", skew=2)), ["a1", "a2", "b1"]),
    "a pod that does not match itself": (
        [web("x", on="a1")],
        web("p", spread(ZONE, "web"), labels={}),
        ["a1", "a2", "b1"],
    ),
    "terminating pods and other namespaces do not count": (
        [web("x", on="a1", metadata=b.TERMINATING), web("y", on="a1", namespace="other")],
        web("p", spread(ZONE, "web")),
        ["a1", "a2", "b1"],
    ),
    "too few domains": (
        [web("x", on="a1"), web("y", on="b1")],
        web("p", spread(ZONE, "web", minDomains=3)),
        [],
    ),
    "both constraints": (
        [web("x", on="a1"), web("y", on="b1")],
        web("p", spread(ZONE, "web"), spread(HOST, "web")),
        ["a2"],
    ),
    "only zones that the pod may use": (
        [web("x", on="a1")],
        web("p", spread(ZONE, "web"), nodeSelector={ZONE: "a"}),
        ["a1", "a2"],
    ),
    "unless told to ignore that": (
        [web("x", on="a1")],
        web("p", spread(ZONE, "web", nodeAffinityPolicy="Ignore"), nodeSelector={ZONE: "a"}),
        [],
    ),
    "a tainted zone still counts": (
        [web("x", on="a1"), node("b1", zone="b", taints=[b.taint("t")])],
        web("p", spread(ZONE, "web")),
        [],
    ),
    "unless told to honour taints": (
        [web("x", on="a1"), node("b1", zone="b", taints=[b.taint("t")])],
        web("p", spread(ZONE, "web", nodeTaintsPolicy="Honor")),
        ["a1", "a2"],
    ),
    "matchLabelKeys": (
        [web("x", on="a1", labels=WEB | {"rev": "1"}), web("y", on="b1", labels=WEB | {"rev": "2"})],
        web("p", spread(ZONE, "web", matchLabelKeys=["rev"]), labels=WEB | {"rev": "2"}),
        ["a1", "a2"],
    ),
}


@pytest.mark.parametrize(("existing", "incoming", "feasible"), CASES.values(), ids=CASES)
def test_hard_constraints(existing, incoming, feasible):
    assert Core(*NODES, *existing).feasible(incoming) == feasible


def test_a_soft_constraint_prefers_the_emptier_zone():
    core = Core(*NODES, web("x", on="a1"), web("y", on="a1"), web("z", on="b1"))
    scores = core.scores(web("p", spread(ZONE, "web", hard=False)))["PodTopologySpread"]
    assert scores == {"a1": 2 * 33, "a2": 2 * 33, "b1": 200, "none": 0}


@pytest.mark.parametrize("group", [b.service("web", WEB), b.workload("ReplicaSet", "web")])
def test_pods_of_a_service_or_controller_are_spread_by_default(group):
    core, incoming = Core(*NODES[:3], web("x", on="a1")), web(metadata=b.owned_by("ReplicaSet", "web"))
    assert "PodTopologySpread" not in core.scores(incoming)
    core.apply(group)
    scores = core.scores(incoming)["PodTopologySpread"]
    assert scores["b1"] > scores["a2"] > scores["a1"]
