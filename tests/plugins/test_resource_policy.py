import pytest

from cranesched.framework.steps import Bind, Write
from testkit import builders as b
from testkit.builders import pod
from testkit.cases.next_unit import NEXT_UNIT_CASES
from testkit.core import Core
from testkit.policies import (
    COST,
    MARK,
    by_pool,
    created,
    group,
    placement_policy,
    pool_node,
    replicas,
    resource_policy,
    unit,
    virtual_node,
)


def run(*manifests):
    core = Core(*manifests)
    core.run()
    return core


def placed(*manifests):
    return by_pool(run(*manifests).placed.values())


@pytest.mark.parametrize("case", NEXT_UNIT_CASES, ids=str)
def test_when_the_next_unit_is_tried(case):
    core = run(*case.nodes(), case.policy("90s"), *case.residents(b.TERMINATING), case.pod())
    assert bool(core.placed) == (case.outcome == "next")
    core.run(after_s=89)
    assert bool(core.placed) == (case.outcome == "next")
    core.run(after_s=1)
    assert by_pool(core.placed.values()) == ({} if case.outcome == "wait" else {"b": 1})


def test_each_pod_has_a_timeout_of_its_own_and_takes_room_that_comes_in_time():
    policy = resource_policy(unit("a", max=5), unit("b"), when="TimeoutOrExceedMax", timeout="1m")
    core = Core(pool_node("b"), policy, pod("young", metadata=created(50)), pod("old", metadata=created(0)))
    core.run(after_s=50)
    assert "(waiting up to 60s for room in ecs-1)" in core.messages["old"]
    core.run(after_s=10)
    core.apply(pool_node("a"))
    core.run(after_s=10)
    assert core.placed == {"old": "b", "young": "a"}


@pytest.mark.parametrize(
    ("first", "spec", "residents", "on_first"),
    [
        (unit("a", max=0), {}, [], 0),
        (unit("a", maxResources={"cpu": "2500m", "nvidia.com/gpu": 0}), {}, [], 2),
        (unit("a", max=3), {}, replicas(2, "web-0", on="a"), 1),
        (unit("a", max=3), {"matchLabelKeys": ["pod-template-hash"]}, replicas(2, "web-0", on="a"), 3),
        (unit("a", max=3), {}, replicas(2, "web-0", on="a", metadata=b.TERMINATING), 3),
        (
            unit("a", max=3),
            {"ignoreTerminatingPod": False},
            replicas(2, "web-0", on="a", metadata=b.TERMINATING),
            1,
        ),
        (unit("a", max=3), {"ignorePreviousPod": True}, replicas(2, "web-0", on="a", metadata=created(1)), 3),
        (unit("a", max=3), {"selector": {"app": "web"}}, replicas(2, "db-0", on="a"), 3),
        (unit("a", max=3), {}, replicas(2, "web-0", on="a", namespace="other"), 3),
        (
            unit("a", max=3, podLabels={"x": "y"}),
            {},
            [pod("plain", on="a"), pod("x", on="a", labels={"x": "y"})],
            2,
        ),
        (
            unit("a", max=3, podAnnotations={"x": "y"}),
            {},
            [pod("plain", on="a"), pod("x", on="a", metadata={"annotations": {"x": "y"}})],
            2,
        ),
    ],
)
def test_what_counts_against_a_limit(first, spec, residents, on_first):
    policy = resource_policy(first, unit("b"), metadata=created(5), **spec)
    counts = placed(
        pool_node("a", "16"), pool_node("b"), policy, *residents, *replicas(4, metadata=created(5))
    )
    assert (counts.get("a", 0), sum(counts.values())) == (on_first, 4)


def test_nodes_outside_the_units_are_never_used_except_by_a_daemon_set():
    daemon = pod("daemon", metadata=b.owned_by("DaemonSet", "agent"))
    core = run(pool_node("c"), resource_policy(unit("a")), pod(), daemon)
    assert core.placed == {"daemon": "c"}
    assert "1 node(s) Violate resourcepolicy policy (outside its pools)" in core.messages["pod"]


def test_a_pod_without_one_of_the_match_label_keys_is_refused():
    core = run(pool_node("a"), resource_policy(unit("a"), matchLabelKeys=["team"]), pod())
    assert "lacks the label team" in core.messages["pod"]


def test_a_later_unit_does_not_overfill_an_earlier_one_whose_nodes_it_shares():
    policy = resource_policy(unit("a", max=1), {"resource": "ecs"})
    assert placed(pool_node("a"), pool_node("b"), policy, *replicas(6)) == {"a": 1, "b": 4}


def test_units_on_the_same_nodes_are_told_apart_by_their_labels():
    policy = resource_policy(unit("a", max=1), unit("a", max=2, podLabels={"x": "y"}), unit("b"))
    assert placed(pool_node("a"), pool_node("b"), policy, *replicas(6)) == {"a": 3, "b": 3}


def test_labels_are_written_first_and_count_before_they_are_seen():
    marks = {
        "podLabels": {"x": "y", "k8s.aliyun.com/resource-policy-wait-for-ecs-scaling": "true"},
        "podAnnotations": {"n": "1"},
    }
    core = Core(
        pool_node("a"), pool_node("b"), resource_policy(unit("a", max=1, **marks), unit("b")), pod("one")
    )
    (placement,) = core.run()
    assert placement.steps == (
        Write("/api/v1/namespaces/default/pods/one", {"metadata": {"uid": "one", "labels": {"x": "y"}}}),
        Bind({COST: "2000", MARK: "2000", "n": "1", "cranesched.io/pool": "ecs-1"}),
    )
    core.apply(pod("one", labels={"unrelated": "edit"}), pod("two"))
    core.run()
    assert core.placed == {"one": "a", "two": "b"}


@pytest.mark.parametrize(
    ("fields", "labels"),
    [
        ({"resource": "eci"}, None),
        ({"resource": "acs"}, {"compute-class": "general-purpose", "compute-qos": "default"}),
        (
            {
                "resource": "acs",
                "podLabels": {"alibabacloud.com/compute-class": "gpu"},
                "podAnnotations": {"alpha.alibabacloud.com/compute-qos-strategy": "best-effort-first"},
            },
            {"compute-class": "gpu"},
        ),
    ],
)
def test_virtual_units_need_no_toleration(fields, labels):
    core = Core(pool_node("a", "1"), virtual_node(), resource_policy({}, fields), *replicas(2))
    _, placement = core.run()
    assert by_pool(core.placed.values()) == {"a": 1, "v": 1}
    written = [step.patch["metadata"]["labels"] for step in placement.steps[:-1]]
    assert written == (
        [{f"alibabacloud.com/{key}": value for key, value in labels.items()}] if labels else []
    )


@pytest.mark.parametrize(
    ("preempt", "second_is_full", "evicted", "where"),
    [
        ("AfterAllUnits", False, [], "b"),
        ("AfterAllUnits", True, ["on-b"], None),
        ("BeforeNextUnit", False, ["on-a"], None),
        ("BeforeNextUnit", True, ["on-a"], None),
    ],
)
def test_preempt_policy(preempt, second_is_full, evicted, where):
    policy = resource_policy(unit("a"), unit("b"), preemptPolicy=preempt, selector={"app": "web"})
    residents = [pod("on-a", "4", on="a", priority=1), pod("on-c", "4", on="c", priority=-9)]
    residents += [pod("on-b", "4", on="b")] * second_is_full
    core = run(*map(pool_node, "abc"), policy, *residents, *replicas(1, priority=9))
    core.run(after_s=60)
    assert (core.evicted, core.placed.get("web-1-000")) == (evicted, where)


def test_the_oldest_resource_policy_applies_and_the_decision_says_so():
    policies = [
        placement_policy(group("a", 9), name="pp", metadata=created(0)),
        resource_policy(unit("b"), name="a-new", metadata=created(2)),
        resource_policy(unit("c"), name="z-old", metadata=created(1)),
    ]
    (placement,) = Core(*map(pool_node, "abc"), *policies, pod()).run()
    assert placement.pod.node_name == "c"
    assert (
        placement.conflict
        == "ResourcePolicy z-old applies to this pod, and ResourcePolicy a-new, PlacementPolicy pp do not"
    )


UNPLACED = {"matchExpressions": [b.expression("tier", "DoesNotExist")]}


@pytest.mark.parametrize(
    ("written", "spec", "why"),
    [
        ({"app": "other"}, {}, "take the pod from its controller"),
        ({"pod-template-hash": "2"}, {}, "change the pod's own label pod-template-hash"),
        ({"tier": "x"}, UNPLACED, "take the pod out of this policy's count"),
    ],
)
def test_a_unit_whose_labels_would_make_it_another_pod_is_closed_to_it(written, spec, why):
    owner = b.workload("ReplicaSet", "web-1", selector={"matchLabels": {"app": "web"}})
    core = run(pool_node("a"), owner, resource_policy(unit("a", podLabels=written), **spec), *replicas(1))
    assert f"(the podLabels of ecs-1 would {why})" in core.messages["web-1-000"]


@pytest.mark.parametrize(
    ("units", "own"),
    [
        ([unit("a", max=2), unit("a", max=2, podLabels={"x": "y"})], {"labels": {"x": "y"}}),
        (
            [unit("a", max=2, podAnnotations={"x": "y"}), unit("a", max=2)],
            {"metadata": {"annotations": {"x": "y"}}},
        ),
    ],
)
def test_a_pod_that_comes_with_a_units_marks_counts_where_it_was_placed(units, own):
    core = Core(pool_node("a", "16"), pool_node("b"), resource_policy(*units, unit("b")))
    for replica in replicas(8, **own):
        core.apply(replica)
        core.step()
    assert by_pool(core.running.values()) == {"a": 4, "b": 4}


def test_a_nominee_keeps_its_room_while_its_own_victims_terminate():
    policy = resource_policy(unit("a"), unit("b"), when="LackResourceAndNoTerminating")
    core = run(
        pool_node("a"),
        pool_node("b", "1"),
        policy,
        *replicas(2, cpu="2", on="a"),
        pod("high", "4", priority=9),
    )
    core.apply(*replicas(2, cpu="2", on="a", metadata=b.TERMINATING))
    core.run(after_s=10)
    assert (len(core.evicted), core.nominated["high"]) == (2, "a")


def test_spreading_counts_only_the_zones_that_the_units_reach():
    nodes = [pool_node("a1", zone="1"), pool_node("a2", zone="2"), pool_node("c", zone="3")]
    pods = replicas(6, topologySpreadConstraints=[b.spread(b.ZONE, "web")])
    assert placed(*nodes, resource_policy(unit("a")), *pods) == {"a": 6}
