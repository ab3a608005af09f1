import json
import random
from itertools import combinations

import pytest

from cranesched.api.errors import InputError
from cranesched.plugins.hardware.api.index_lists import format_indexes, parse_indexes
from testkit import builders as b
from testkit.core import Core, convert
from testkit.hardware import (
    ALLOCATED,
    LINKED,
    MEM,
    PLAIN,
    STATUS,
    annotations_of,
    cpu_details,
    cpu_topology,
    cpus_of,
    device,
    group_of,
    memory_by_card,
    pinned_pod,
    reserved_pod,
    sharing_node,
    sharing_pod,
)


def machine(name="a", details=None, labels=None, **fields):
    """By default NUMA node 0 has CPUs 0-3 and 8-11, and CPUs n and n+8 share a core. Each has two cards."""
    node = b.node(name, "64", labels=labels, resources={LINKED: "4"})
    return node, cpu_topology(name, details, **fields), device(name, [16] * 4, numa=[0, 0, 1, 1])


def reserved_gpu_pod(resources, policy=None):
    spec = {"scheduling.koordinator.sh/numa-topology-spec": json.dumps({"numaTopologyPolicy": policy})}
    labels = {"koordinator.sh/qosClass": "LSR"}
    return b.pod("pod", "2", resources=resources, labels=labels, metadata={"annotations": spec})


def placed(*objects):
    core = Core(*objects).settle()
    return {name: cpus_of(core.pods[name]) for name in core.running}


@pytest.mark.parametrize(("text", "indexes"), [("", []), ("0-2, 8,", [0, 1, 2, 8]), ("3,1,3", [1, 3])])
def test_cpu_lists(text, indexes):
    assert parse_indexes(text) == parse_indexes(format_indexes(indexes)) == indexes


@pytest.mark.parametrize("text", ["3-1", "a", "-1", "0-99999999", "1 2", "\N{SUPERSCRIPT TWO}"])
def test_bad_cpu_lists(text):
    with pytest.raises(InputError, match="not a list"):
        parse_indexes(text)


def test_a_numa_node_out_of_range_is_refused():
    with pytest.raises(InputError, match="node must be in"):
        convert(cpu_topology("a", [{"id": 0, "node": -1}]))


def test_acks_form_pins_each_container():
    containers = [
        b.container(name=name, resources={"cpu": cpus}) for name, cpus in (("log", "1"), ("app", "2"))
    ]
    core = Core(
        *machine(), pinned_pod("pod", 0, containers=[*containers, b.container(name="proxy")])
    ).settle()
    assert (
        annotations_of(core.pods["pod"])["cpuset"]
        == '{"app":{"0":{"elems":{"0":{},"8":{}}}},"log":{"0":{"elems":{"1":{}}}}}'
    )


def test_koordinators_form_lists_each_numa_node():
    core = Core(*machine(), reserved_pod("pod", 10)).settle()
    assert json.loads(annotations_of(core.pods["pod"])[STATUS]) == {
        "cpuset": "0-4,8-12",
        "numaNodeResources": [{"node": 0, "resources": {"cpu": "8"}}, {"node": 1, "resources": {"cpu": "2"}}],
    }


def test_reserved_and_kubelet_pinned_cpus_are_never_given():
    annotations = {
        "node.koordinator.sh/pod-cpu-allocs": '[{"name":"x","cpuset":"2-3","managedByKubelet":true}]',
        "kubelet.koordinator.sh/cpu-manager-policy": '{"policy":"static","reservedCPUs":"1"}',
    }
    found = placed(
        *machine(reserved="0", annotations=annotations), pinned_pod("all", 12), pinned_pod("more", 1)
    )
    assert found == {"all": list(range(4, 16))}


@pytest.mark.parametrize(
    ("labels", "pods", "expected"),
    [
        ({}, [reserved_pod("p", 4)], [0, 1, 8, 9]),
        ({}, [reserved_pod("p", 4, preferredCPUBindPolicy="SpreadByPCPUs")], [0, 1, 2, 3]),
        ({}, [reserved_pod("p", 6, requiredCPUBindPolicy="SpreadByPCPUs")], [0, 1, 2, 3, 4, 5]),
        ({}, [reserved_pod("p", 9, requiredCPUBindPolicy="SpreadByPCPUs")], None),
        ({}, [reserved_pod("p", 3, requiredCPUBindPolicy="FullPCPUs")], None),
        ({}, [reserved_pod("o", 1), reserved_pod("p", 1)], [8]),
        ({}, [reserved_pod(name, 1, preferredCPUExclusivePolicy="PCPULevel") for name in "op"], [1]),
        ({}, [reserved_pod(name, 2, preferredCPUExclusivePolicy="NUMANodeLevel") for name in "op"], [4, 12]),
        (
            {"node.koordinator.sh/numa-allocate-strategy": "LeastAllocated"},
            [reserved_pod(name, 2) for name in "op"],
            [4, 12],
        ),
        ({"node.koordinator.sh/cpu-bind-policy": "FullPCPUsOnly"}, [reserved_pod("p", 3)], None),
        ({"node.koordinator.sh/numa-topology-policy": "SingleNUMANode"}, [reserved_pod("p", 10)], None),
    ],
)
def test_policies_for_cores(labels, pods, expected):
    assert placed(*machine(labels=labels), *pods).get("p") == expected


def test_a_bursting_pod_gets_a_whole_l3_group():
    details = cpu_details(sockets=1, l3_per_numa=2, cores_per_l3=2)
    bursting = pinned_pod("p", 2, annotations={"cpu-policy": "static-burst"})
    assert placed(*machine(details=details), pinned_pod("o", 1), bursting)["p"] == [2, 3, 6, 7]


def test_bursting_gives_way_to_a_required_spread():
    labels = {"node.koordinator.sh/cpu-bind-policy": "SpreadByPCPUs"}
    bursting = pinned_pod("p", 2, annotations={"cpu-policy": "static-burst"})
    assert placed(*machine("a", cpu_details(sockets=1, l3_per_numa=2), labels), bursting) == {"p": [0, 1]}


@pytest.mark.parametrize(
    ("pod", "key", "copied"),
    [
        (pinned_pod("pod", 2), STATUS, '{"cpuset":"4,12"}'),
        (reserved_pod("pod", 2), "cpuset", '{"main":{"1":{"elems":{"4":{},"12":{}}}}}'),
    ],
)
def test_copied_annotations_are_overwritten(pod, key, copied):
    copy = pod | {"metadata": pod["metadata"] | {"annotations": annotations_of(pod) | {key: copied}}}
    core = Core(*machine(), copy, pinned_pod("rest", 14)).settle()
    assert (annotations_of(core.pods["pod"])[key], len(core.running)) == ("{}", 2)


@pytest.mark.parametrize("held", [pinned_pod("old", 7), None])
def test_a_node_with_cpus_and_cards_in_one_numa_node_is_preferred(held):
    """On the emptier node, the NUMA node with two cards lacks CPUs, or none has two."""
    node, topology, _ = machine("a")
    core = Core(node, topology, device("a", [8] * 4, numa=[0, 0, 1, 2] if held else [0, 1, 2, 3]))
    core.apply(*filter(None, [held]))
    core.settle().apply(*machine("b"), b.pod("load", "32", on="b"))
    core.apply(pinned_pod("pod", 2, gpus=2, policy="Restricted", exclusive="Preferred"))
    assert core.settle().running["pod"] == "b"


def test_a_node_with_room_in_one_numa_node_is_preferred():
    small = machine("a", cpu_details(cores_per_l3=2))
    core = Core(*small, *machine("b"), b.pod("load", "32", on="b"), pinned_pod("pod", 6)).settle()
    assert core.running["pod"] == "b"


def test_the_search_goes_on_past_better_scoring_nodes_without_data():
    bare = [b.node(f"n{index}", "128") for index in range(40)]
    core = Core(
        *bare, *machine(), b.pod("load", "32", on="a"), pinned_pod("one", 16), pinned_pod("two", 1)
    ).settle()
    assert core.running["one"] == "a"
    assert (
        "1 node(s) had too few free CPUs to pin, 40 node(s) had no CPU topology data" in core.messages["two"]
    )


@pytest.mark.parametrize(
    ("pod", "message"),
    [
        (pinned_pod("pod", "1500m"), "limits.cpu of container main must be a whole number"),
        (reserved_pod("pod", "500m"), "requests.cpu must be a whole number"),
        (reserved_pod("pod", 1, requiredCPUBindPolicy="Full"), "requiredCPUBindPolicy: 'Full' is not one of"),
        (pinned_pod("pod", 1, policy="Tight"), "numaTopologyPolicy: 'Tight' is not one of"),
        (b.pod(cpu="1", metadata={"annotations": {"cpuset-scheduler": "true"}}), "must have limits.cpu"),
        (b.pod(metadata={"annotations": {"cpuset-scheduler": "maybe"}}), "must be true, false or required"),
    ],
)
def test_a_request_that_makes_no_sense_names_its_field(pod, message):
    assert message in Core(*machine(), pod).settle().messages["pod"]


@pytest.mark.parametrize(
    ("policy", "cpus", "gpus", "cpus_by_numa", "cards_by_numa"),
    [
        ("SingleNUMANode", 8, 2, [8, 0], [2, 0]),
        ("SingleNUMANode", 4, 3, None, None),
        ("SingleNUMANode", 10, 1, None, None),
        ("Restricted", 4, 2, [4, 0], [2, 0]),
        ("Restricted", 6, 3, [4, 2], [2, 1]),
        ("Restricted", 12, 2, [6, 6], [1, 1]),
        ("Restricted", 10, 1, None, None),
        ("BestEffort", 4, 2, [4, 0], [2, 0]),
        ("BestEffort", 10, 1, [8, 2], [1, 0]),
        ("BestEffort", 1, 3, [1, 0], [2, 1]),
    ],
)
def test_cpus_and_cards_together(policy, cpus, gpus, cpus_by_numa, cards_by_numa):
    core = Core(*machine(), pinned_pod("pod", cpus, gpus=gpus, policy=policy)).settle()
    pod = core.pods["pod"]
    if cpus_by_numa is None:
        assert "couldn't meet the NUMA topology policy" in core.messages["pod"]
        return
    assert [sum(cpu % 8 // 4 == numa for cpu in cpus_of(pod)) for numa in (0, 1)] == cpus_by_numa
    assert [sum(card // 2 == numa for card in group_of(pod)) for numa in (0, 1)] == cards_by_numa
    assert [card["minor"] for card in json.loads(annotations_of(pod)[ALLOCATED])["gpu"]] == group_of(pod)
    assert STATUS in annotations_of(pod)


@pytest.mark.parametrize(("exclusive", "both_run"), [(None, False), ("Required", False), ("Preferred", True)])
@pytest.mark.parametrize("sizes", [(2, 10), (10, 2)])
def test_pods_of_one_numa_node_and_of_several_do_not_mix(exclusive, both_run, sizes):
    pods = [pinned_pod(f"p{size}", size, policy="BestEffort", exclusive=exclusive) for size in sizes]
    assert len(placed(*machine(), *pods)) == 1 + both_run


def test_a_node_with_another_numa_policy_is_rejected():
    core = Core(*machine(topologyPolicies=["SingleNUMANodePodLevel"]))
    assert core.feasible(pinned_pod("pod", 2, policy="SingleNUMANode")) == ["a"]
    assert core.reasons(pinned_pod("pod", 2, policy="Restricted")) == {
        "node(s) had a NUMA topology policy other than the pod's": 1
    }


@pytest.mark.parametrize(
    ("resource", "own", "nodes", "fits"),
    [
        (PLAIN, None, "SingleNUMANode", True),
        (PLAIN, "SingleNUMANode", "SingleNUMANode", True),
        (PLAIN, "BestEffort", None, True),
        (PLAIN, "Restricted", None, False),
        (LINKED, None, "Restricted", True),
        (LINKED, "SingleNUMANode", "SingleNUMANode", False),
    ],
)
def test_a_numa_policy_where_no_device_says_where_the_cards_are(resource, own, nodes, fits):
    topology = cpu_topology("a", topologyPolicies=[f"{nodes}PodLevel"] if nodes else [])
    core = Core(
        b.node("a", resources={resource: "2"}), topology, reserved_gpu_pod({resource: "1"}, own)
    ).settle()
    assert len(cpus_of(core.pods["pod"])) == 2 * fits
    assert fits or "couldn't tell which NUMA node" in core.messages["pod"]


@pytest.mark.parametrize("homes", [[0, 0], [0, 1]])
@pytest.mark.parametrize(("placement", "used"), [("binpack", 1), ("spread", 0)])
def test_a_slice_under_a_numa_policy_follows_the_nodes_placement(homes, placement, used):
    node = sharing_node("a", 2, 10, labels={"ack.node.gpu.placement": placement})
    objects = [
        node,
        device("a", [10, 10], numa=homes),
        cpu_topology("a"),
        sharing_pod("old", 5, on="a", card=used),
    ]
    core = Core(*objects, reserved_gpu_pod({MEM: "5"}, "SingleNUMANode")).settle()
    assert memory_by_card(core.pods["pod"]) == {1: 5}


def test_preemption_clears_one_numa_node():
    core = Core(
        *machine(), *(pinned_pod(f"low{index}", 4, priority=index % 2) for index in range(4))
    ).settle()
    core.apply(pinned_pod("urgent", 8, policy="SingleNUMANode", priority=9))
    assert len(core.settle().evicted) == 2
    assert {cpu % 8 // 4 for cpu in cpus_of(core.pods["urgent"])} in ({0}, {1})


@pytest.mark.parametrize("seed", range(80))
def test_the_choice_equals_a_brute_force_search(seed):
    """The fewest NUMA nodes, then sockets, then whole cores if they can be had, then the fewest L3 groups."""
    chance = random.Random(seed)
    details = cpu_details(
        *chance.choice([(2, 2, 2, 2, 1), (2, 2, 1, 2, 2), (2, 1, 2, 2, 2), (1, 2, 4, 1, 2)])
    )
    reserved, count = chance.sample(range(16), chance.randint(3, 8)), chance.randint(1, 7)

    def cost(cpus):
        own = [details[cpu] for cpu in cpus]
        cores = {(cpu["socket"], cpu["core"]) for cpu in own}
        splits_cores = sum((cpu["socket"], cpu["core"]) in cores for cpu in details) > len(cpus)
        numa, sockets, groups = (
            len({cpu.get(key, cpu["node"]) for cpu in own}) for key in ("node", "socket", "l3")
        )
        return numa, sockets, splits_cores, groups

    found = placed(
        *machine(details=details, reserved=",".join(map(str, reserved))), pinned_pod("pod", count)
    )["pod"]
    options = list(combinations(sorted(set(range(16)) - set(reserved)), count))
    assert tuple(found) in options
    assert cost(found) == min(map(cost, options))


@pytest.mark.parametrize("seed", range(60))
def test_a_restricted_pod_gets_the_narrowest_span_that_exists(seed):
    chance = random.Random(seed)
    details, homes = cpu_details(2, 2, 1, 3, 1), [chance.randrange(4) for _ in range(4)]
    reserved, cpus, gpus = chance.sample(range(12), 4), chance.randint(1, 6), chance.randint(1, 3)
    spans = [
        len(span)
        for own in combinations(set(range(12)) - set(reserved), cpus)
        for cards in combinations(homes, gpus)
        if (span := {cpu // 3 for cpu in own}) == set(cards)
    ]
    node, topology, _ = machine(details=details, reserved=",".join(map(str, reserved)))
    core = Core(
        node,
        topology,
        device("a", [8] * 4, numa=homes),
        pinned_pod("pod", cpus, gpus=gpus, policy="Restricted"),
    )
    pod = core.settle().pods["pod"]
    assert {cpu // 3 for cpu in cpus_of(pod)} == {homes[card] for card in group_of(pod)}
    assert len({homes[card] for card in group_of(pod)}) == min(spans, default=0)
