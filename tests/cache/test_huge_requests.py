"""Sums of requests that are beyond int64."""

import json

import pytest

from testkit.builders import node, pod
from testkit.core import Core
from testkit.gangs import gang
from testkit.hardware import ALLOCATED, koordinator_node
from testkit.quotas import leaf, quota, tree


def huge(count, **fields):
    return [pod(f"huge-{index}", memory="9Ei", on="a", **fields) for index in range(count)]


@pytest.mark.parametrize("count", [300, 512])
def test_a_node_stays_full_until_the_last_of_them_has_gone(count):
    core = Core(node("a", resources={"pods": "1000"}), pod("small", memory="1Gi", on="a"), *huge(count))
    new, before = pod("new", memory="7Gi"), Core(node("a"), pod("small", memory="1Gi", on="a"))
    for index in range(count):
        assert core.feasible(new) == []
        core.remove(f"huge-{index}")
    assert core.feasible(new) == ["a"]
    assert (core.cluster.resources.requested == before.cluster.resources.requested).all()


def test_the_node_scores_as_full():
    core = Core(node("a", resources={"pods": "1000"}), *huge(512))
    assert core.scores(pod())["NodeResourcesFit"]["a"] == 0


@pytest.mark.parametrize("count", [400, 512])
@pytest.mark.parametrize("priority", [0, 99])
def test_preemption_takes_all_of_them_or_none(count, priority):
    core = Core(node("a", resources={"pods": "1000"}), *huge(count, priority=priority))
    core.apply(pod("small", memory="1Gi", on="a"), pod("urgent", memory="1Gi", priority=9))
    core.run()
    assert (core.placed, len(core.evicted)) == ({}, 0 if priority else count)


def test_a_quota_stays_full():
    limits = tree(quota("root", leaf("default", None, {"memory": "1Ti"})))
    core = Core(node("a"), node("b"), limits, *huge(512), pod("new", memory="1Gi")).settle()
    assert core.causes == {"new": "QuotaExceeded"}


def test_a_gang_of_them_does_not_fit():
    core = Core(node("a", resources={"pods": "1000"}), *gang("g", 512, memory="9Ei")).settle()
    assert (core.running, set(core.causes.values())) == ({}, {"Unschedulable"})


def test_room_that_is_held_for_them_does_not_stop_a_reclaim():
    limits = tree(quota("root", leaf("mine", {"memory": "4Gi"}), leaf("default"), leaf("other")))
    waiting = {"schedulerName": "other", "priority": 99, "status": {"nominatedNodeName": "a"}}
    nominees = [pod(f"huge-{index}", memory="9Ei", namespace="other", **waiting) for index in range(600)]
    core = Core(node("a"), node("b"), limits, *nominees, pod("borrower", memory="8Gi", on="b"))
    core.apply(pod("owner", memory="1Gi", namespace="mine"))
    assert core.settle().running == {"owner": "b"}


def test_a_card_stays_full():
    resources = {"koordinator.sh/gpu-core": "9Ei", "koordinator.sh/gpu-memory-ratio": "1"}
    annotations = {ALLOCATED: json.dumps({"gpu": [{"minor": 0, "resources": resources}]})}
    asked = {"koordinator.sh/gpu-memory": "1"}
    holders = [
        pod(f"p{n}", on="a", resources=asked, metadata={"annotations": annotations}) for n in range(300)
    ]
    machine, device = koordinator_node("a", 1, 24)
    machine["status"]["allocatable"]["pods"] = "1000"
    assert Core(machine, device, *holders).feasible(pod(resources=asked)) == []
