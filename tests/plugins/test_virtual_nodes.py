import pytest

from testkit import builders as b
from testkit.builders import node, pod
from testkit.core import Core
from testkit.policies import COST, by_pool, replicas, resource_policy, virtual_node

BURST = "alibabacloud.com/burst-resource"
TOLERATES = {"tolerations": [{"operator": "Exists"}]}


def wish(value):
    return {"metadata": {"annotations": {BURST: value}}}


def placed(*manifests):
    core = Core(*manifests)
    core.run()
    return by_pool(core.placed.values())


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, {"r": 2}),
        (TOLERATES, {"r": 2, "v": 2}),
        (wish("eci"), {"r": 2, "v": 2}),
        ({"labels": {BURST: "eci"}}, {"r": 2, "v": 2}),
        (wish("eci_only"), {"v": 4}),
        (wish("ecs") | TOLERATES, {"r": 2}),
        (wish("anything") | TOLERATES, {"r": 2}),
        ({"labels": {"alibabacloud.com/eci": "true"}}, {"v": 4}),
        ({"namespace": "serverless"}, {"v": 4}),
    ],
)
def test_where_pods_go(fields, expected):
    forced = b.namespace("serverless", **{"alibabacloud.com/eci": "true"})
    prefers_real = b.node_affinity(preferred=[(1, b.node_term(b.expression("type", "DoesNotExist")))])
    pods = replicas(4, affinity=prefers_real, **fields)
    assert placed(node("real", "2"), virtual_node(), forced, *pods) == expected


def test_bursting_pods_leave_first():
    first, second = Core(node("real", "1"), virtual_node(), *replicas(2, **wish("eci"))).run()
    assert [placement.steps[-1].annotations[COST] for placement in (first, second)] == ["0", "-1000"]


def test_the_eci_label_overrides_a_policy():
    forced = pod(labels={"alibabacloud.com/eci": "true"})
    assert placed(node("real"), virtual_node(), resource_policy({}), forced) == {"v": 1}


@pytest.mark.parametrize(
    ("profile", "plugin"), [({}, "NodeResourcesFit"), (b.with_args(Binpack={}), "Binpack")]
)
def test_a_virtual_node_scores_nothing_for_resource_fit(profile, plugin):
    core = Core(node("real"), virtual_node(), pod("old", "500", on="virtual"), profile=profile)
    scores = core.scores(pod(cpu="1", **TOLERATES))[plugin]
    assert scores["virtual"] == 0 < scores["real"]


def test_zone_spreading_and_affinity_apply_to_virtual_nodes():
    nodes = [virtual_node(f"{zone}-virtual", zone=zone) for zone in "abc"]
    not_c = b.node_affinity(b.node_term(b.expression(b.ZONE, "NotIn", "c")))
    rules = {
        "affinity": not_c,
        "topologySpreadConstraints": [b.spread(b.ZONE, "web", nodeTaintsPolicy="Honor")],
    }
    assert placed(*nodes, *replicas(6, **rules, **wish("eci_only"))) == {"a": 3, "b": 3}


@pytest.mark.parametrize(("selector", "expected"), [({}, "x"), ({"kubernetes.io/arch": "arm64"}, "a")])
def test_only_a_pod_that_selects_arm_goes_to_an_arm_virtual_node(selector, expected):
    arm = virtual_node(
        "arm", labels={"kubernetes.io/arch": "arm64"}, taints=[b.taint("kubernetes.io/arch", value="arm64")]
    )
    assert placed(arm, virtual_node("x86"), *replicas(2, nodeSelector=selector, **wish("eci"))) == {
        expected: 2
    }
