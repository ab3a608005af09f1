import json

import pytest

from cranesched.api.errors import InputError
from cranesched.plugins.hardware.api.node_gpus import node_gpus
from testkit import builders as b
from testkit.core import Core, convert
from testkit.hardware import (
    ALLOCATED,
    ALLOCATION,
    CORE,
    COUNT,
    IDX,
    MEM,
    PACKING,
    PLAIN,
    annotations_of,
    config_map,
    device,
    koordinator_node,
    memory_by_card,
    ratio_by_card,
    sharing_node,
    sharing_pod,
)


def cards(world):
    return {name: sorted(memory_by_card(pod)) for name, pod in world.pods.items() if memory_by_card(pod)}


def test_a_one_card_pod_gets_both_formats():
    world = Core(
        sharing_node("a", 2, 16), sharing_pod("old", 9, on="a", card=1), sharing_pod("new", 7)
    ).settle()
    written = annotations_of(world.pods["new"])
    assert written.pop("ALIYUN_COM_GPU_MEM_ASSUME_TIME") == written.pop(
        "scheduler.framework.gpushare.assume-time"
    )
    assert written == {
        IDX: "1",
        "ALIYUN_COM_GPU_MEM_POD": "7",
        "ALIYUN_COM_GPU_MEM_DEV": "16",
        "ALIYUN_COM_GPU_MEM_ASSIGNED": "false",
        ALLOCATION: '{"0":{"1":7}}',
        "scheduler.framework.gpushare.assigned": "false",
    }


def test_containers_are_split_over_several_cards_with_their_compute():
    containers = [
        b.container(name="plain"),
        b.container(name="one", resources={MEM: "8", CORE: "60"}),
        b.container(name="two", resources={MEM: "2", CORE: "20"}),
    ]
    world = Core(
        sharing_node("a", 3, 8, compute=True), b.pod(labels={COUNT: "2"}, containers=containers)
    ).settle()
    written = annotations_of(world.pods["pod"])
    assert written[ALLOCATION] == '{"1":{"0":4,"1":4},"2":{"0":1,"1":1}}'
    assert written["gpushare.alibabacloud.com/core-percentage"] == '{"1":{"0":30,"1":30},"2":{"0":10,"1":10}}'
    assert IDX not in written
    world.apply(sharing_pod("compute", 1, core=65), sharing_pod("more", 1, core=65))
    assert cards(world.settle()) == {"pod": [0, 1], "compute": [2]}


def test_cards_of_unequal_size_and_room_that_is_on_different_cards():
    pods = [sharing_pod(f"p{size}", size) for size in (15, 8, 6)]
    world = Core(sharing_node("a", 2, 15), device("a", [10, 20]), *pods).settle()
    assert cards(world) == {"p15": [1], "p8": [0]}
    assert annotations_of(world.pods["p15"])["ALIYUN_COM_GPU_MEM_DEV"] == "20"
    assert "had 7 of GPU memory free, but on different cards (at most 5 on one)" in world.messages["p6"]


@pytest.mark.parametrize("profile", [None, PACKING])
def test_cards_fill_to_the_last_unit(profile):
    pods = [sharing_pod(f"p{index}", size) for index, size in enumerate([23_000, 23_033, 34, 1, 1])]
    assert len(Core(sharing_node("a", 2, 23_034), *pods, profile=profile).settle().running) == 4


@pytest.mark.parametrize(
    ("labels", "profile", "expected"),
    [
        ({}, None, ("busy", [0])),
        ({}, b.with_args(GPUShare={"preferFullestCard": False}), ("idle", [0])),
        ({"ack.node.gpu.placement": "spread"}, None, ("busy", [1])),
        ({"ack.node.gpu.placement": "spread"}, PACKING, ("busy", [1])),
    ],
)
def test_the_fullest_card_is_preferred(labels, profile, expected):
    nodes = [
        sharing_node("busy", 2, 16, labels=labels),
        sharing_node("idle", 2, 16, unschedulable=bool(labels)),
    ]
    old = sharing_pod("old", 8, on="busy", card=0, cpu="32")
    world = Core(*nodes, old, sharing_pod("new", 4), profile=profile).settle()
    assert (world.running["new"], cards(world)["new"]) == expected


def test_a_pods_own_preference_counts_before_the_fullest_card():
    wish = b.node_affinity(preferred=[(1, b.node_term(b.expression(b.HOST, "In", "idle")))])
    nodes = [sharing_node(name, 1, 16) for name in ("busy", "idle")]
    world = Core(*nodes, sharing_pod("old", 8, on="busy", card=0), sharing_pod("new", 4, affinity=wish))
    assert world.settle().running["new"] == "idle"


@pytest.mark.parametrize(
    ("objects", "pod", "reason"),
    [
        ([sharing_node("a", 2, 8)], sharing_pod("p", 9), "too few healthy GPU cards that are large enough"),
        ([sharing_node("a", 2, 8)], sharing_pod("p", 3, cards=3), "too few healthy GPU cards"),
        ([b.node("a", resources={MEM: "8"})], sharing_pod("p", 1), f"{COUNT} is missing"),
        (
            [b.node("a", resources={MEM: "8"}), device("a", [8], unhealthy=[0])],
            sharing_pod("p", 1),
            "too few healthy GPU cards",
        ),
        (
            [sharing_node("a", 1, 8, labels={"ack.node.gpu.schedule": "default"})],
            sharing_pod("p", 1),
            "didn't share GPU cards",
        ),
        (
            [sharing_node("a", 1, 8, compute=True, labels={"ack.node.gpu.schedule": "cgpu"})],
            sharing_pod("p", 1, core=5),
            "didn't share GPU compute",
        ),
        (
            [sharing_node("a", 2, 8, compute=True), sharing_pod("o", 1, on="a", card=0)],
            sharing_pod("p", 1, core=5),
            "share GPU memory alone",
        ),
        (
            [sharing_node("a", 2, 8, compute=True), sharing_pod("o", 1, core=5, on="a", card=0)],
            sharing_pod("p", 1),
            "share GPU memory and compute",
        ),
        (
            [
                b.node("a", resources={MEM: "8", COUNT: "1", PLAIN: "1"}),
                b.pod("o", on="a", resources={PLAIN: "1"}),
            ],
            sharing_pod("p", 1),
            "pods on unknown GPU cards",
        ),
        (
            [b.node("a", resources={MEM: "8", COUNT: "1", PLAIN: "1"}), sharing_pod("o", 1, on="a", card=0)],
            b.pod("p", resources={PLAIN: "1"}),
            "cards that are shared",
        ),
    ],
)
def test_reasons(objects, pod, reason):
    (found,) = Core(*objects).reasons(pod)
    assert reason in found


@pytest.mark.parametrize(
    ("pod", "message"),
    [
        (b.pod(resources={CORE: "50"}), f"{CORE} needs it"),
        (sharing_pod("pod", 4, core=12), "multiple of 5"),
        (sharing_pod("pod", 4, core=105), "at most 100"),
        (sharing_pod("pod", 5, cards=2), "cannot be split evenly over 2 cards"),
        (sharing_pod("pod", 4, cards="two"), "must be a whole number"),
        (b.pod(resources={MEM: "1", PLAIN: "1"}), "cannot be asked for together"),
        (b.pod(resources={"koordinator.sh/gpu": "150"}), "multiple of 100"),
        (b.pod(resources={"koordinator.sh/gpu-core": "50"}), "needs koordinator.sh/gpu-memory"),
    ],
)
def test_a_request_that_makes_no_sense_names_its_field(pod, message):
    world = Core(sharing_node("a", 2, 8, compute=True), pod).settle()
    assert world.causes["pod"] == "SchedulerError"
    assert message in world.messages["pod"]


def test_a_pod_is_not_placed_without_its_card_when_the_plugin_is_off():
    off = {"plugins": {"filter": {"disabled": [{"name": "GPUShare"}]}}}
    world = Core(sharing_node("a", 1, 8), sharing_pod("pod", 1), profile=off).settle()
    assert "the GPUShare plugin is switched off" in world.messages["pod"]


@pytest.mark.parametrize(
    "isolation",
    [
        config_map("unhealthy-gpu-a", gpus="0, 2\n"),
        config_map(
            "a-device-status",
            devices="- {deviceId: 0, deviceType: gpu, healthy: false}\r\n"
            "- {deviceId: '2', healthy: no}\r\n- {deviceId: 1, healthy: true}",
        ),
        device("a", [8, 8, 8], unhealthy=(0, 2)),
    ],
)
def test_an_isolated_card_keeps_its_pods_and_gets_no_more(isolation):
    pods = [sharing_pod("old", 1, on="a", card=0), sharing_pod("one", 5), sharing_pod("two", 5)]
    world = Core(sharing_node("a", 3, 8), isolation, *pods).settle()
    assert (cards(world), world.evicted) == ({"one": [1]}, [])
    world.delete(isolation)
    assert cards(world.settle())["two"] == [0]


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (config_map("unhealthy-gpu-a", gpus="first"), "data.gpus: 'first' is not a list"),
        (
            config_map("a-device-status", devices="- healthy: false"),
            r"data.devices\[0\]: deviceId is required",
        ),
        (
            config_map("x", {"ack.node.gpu.schedule": "topology", "nodename": "a"}, bandwidth="[[1,2]]"),
            "square",
        ),
    ],
)
def test_an_unreadable_config_map_names_its_field(manifest, message):
    with pytest.raises(InputError, match=message):
        convert(manifest)


def test_pods_on_a_vanished_card_count_against_no_other():
    world = Core(sharing_node("a", 3, 8), sharing_pod("lost", 2, on="a", card=2))
    world.apply(sharing_node("a", 2, 8), sharing_pod("full", 8), sharing_pod("rest", 6))
    assert cards(world.settle()) == {"full": [0], "rest": [1]}


@pytest.mark.parametrize(
    ("capacity", "allocatable", "reported", "sizes"),
    [
        pytest.param((16, 2), (8, 2), None, (8, 8), id="a card fails"),
        pytest.param((96, 4), (72, 3), None, (24, 24, 24), id="and leaves the allocatable count"),
        pytest.param((96, 3), (72, 3), None, (24, 24, 24), id="and both counts"),
        pytest.param((96, 3), (72, 3), device("a", [24] * 3), (24, 24, 24), id="and the Device"),
        pytest.param(
            (96, 3), (72, 3), device("a", [24] * 4, unhealthy=[1]), (24, 0, 24, 24), id="known card"
        ),
        pytest.param((96, 4), (72, 3), device("a", [24] * 4, unhealthy=[1]), (24, 0, 24, 24), id="one count"),
        pytest.param((96, 2), (48, 2), device("a", [24] * 4), (24, 24), id="half of the cards go"),
        pytest.param((24, 1), (24, 1), device("a", [24, 24]), (24,), id="more listed than counted"),
        pytest.param((70, 3), (40, 3), device("a", [14, 16, 40], unhealthy=[0, 1]), (0, 0, 40), id="unequal"),
        pytest.param((48, 0), (48, 0), device("a", [24, 24], unhealthy=[0, 1]), (), id="none counted"),
    ],
)
def test_cards_keep_their_size_when_others_fail(capacity, allocatable, reported, sizes):
    node = b.node("a")
    for field, (memory, count) in {"capacity": capacity, "allocatable": allocatable}.items():
        node["status"][field] = {MEM: str(memory), COUNT: str(count)}
    assert node_gpus(convert(node)[1], convert(reported)[1] if reported else (), ()).sizes == sizes


@pytest.mark.parametrize(
    "annotations", [{IDX: "-1"}, {IDX: "x"}, {ALLOCATION: "{"}, {ALLOCATION: '{"0":{"9999":1}}'}]
)
def test_a_running_pod_with_broken_annotations_harms_no_other(annotations):
    odd = sharing_pod("odd", 1, on="a", metadata={"annotations": annotations})
    assert "pod" in Core(sharing_node("a", 2, 8), odd, sharing_pod("pod", 8)).settle().running


def test_preemption_frees_room_on_one_card():
    """The two least important pods would free enough on the node, and nothing that the pod could use."""
    running = [
        sharing_pod("least", 4, on="a", card=0, priority=1),
        sharing_pod("keeps", 6, on="a", card=0, priority=100),
        sharing_pod("lesser", 3, on="a", card=1, priority=2),
        sharing_pod("low", 5, on="a", card=1, priority=3),
        sharing_pod("small", 2, on="a", card=1, priority=4),
    ]
    world = Core(sharing_node("a", 2, 10), *running, sharing_pod("urgent", 7, priority=50)).settle()
    assert (sorted(world.evicted), cards(world)["urgent"]) == (["lesser", "low"], [1])


def test_a_nominees_card_is_held_while_its_victim_leaves():
    victim = sharing_pod("victim", 5, on="a", card=0)
    fixed = [sharing_pod(f"fixed{card}", 4, on="a", card=card, priority=100) for card in (1, 2)]
    core = Core(sharing_node("a", 3, 10), victim, *fixed, sharing_pod("urgent", 10, priority=50))
    core.run()
    core.apply(sharing_pod("small", 1))
    (placement,) = core.run()
    assert core.evicted == ["victim"]
    assert placement.steps[-1].annotations[IDX] == "1"


@pytest.mark.parametrize(("fixed", "card"), [(3, "1"), (9, "0")])
def test_a_higher_pod_takes_a_nominees_card_only_if_it_must(fixed, card):
    running = [
        sharing_pod("victim", 7, on="a", card=0),
        sharing_pod("fixed", fixed, on="a", card=1, priority=9),
    ]
    core = Core(sharing_node("a", 2, 10), *running, sharing_pod("middle", 10, priority=5))
    core.run()
    core.apply(sharing_pod("high", 2, priority=7))
    (placement,) = core.run()
    assert (core.evicted, placement.steps[-1].annotations[IDX]) == (["victim"], card)


def test_a_nominees_card_is_held_after_a_restart():
    fixed = [sharing_pod(f"fixed{card}", 6, on="a", card=card, priority=9) for card in (1, 2)]
    nominee = sharing_pod("nominee", 10, priority=5) | {"status": {"nominatedNodeName": "a"}}
    world = Core(sharing_node("a", 3, 10), *fixed, sharing_pod("peer", 5, priority=5), nominee)
    assert cards(world.settle()) == {"nominee": [0]}


def test_koordinators_requests_share_cards_with_whole_ones():
    world = Core(
        *koordinator_node("a", 2, 24),
        b.pod("half", resources={"koordinator.sh/gpu": "50"}),
        b.pod("whole", resources={PLAIN: "1"}),
        b.pod("bytes", resources={"koordinator.sh/gpu-memory": "12Gi", "koordinator.sh/gpu-core": "25"}),
        b.pod("late", resources={"koordinator.sh/gpu": "1"}),
    ).settle()
    found = {name: json.loads(annotations_of(world.pods[name])[ALLOCATED])["gpu"] for name in world.running}
    assert {
        name: [(card["minor"], *card["resources"].values()) for card in own] for name, own in found.items()
    } == {
        "half": [(0, "50", "50", "12Gi")],
        "whole": [(1, "100", "100", "24Gi")],
        "bytes": [(0, "25", "50", "12Gi")],
    }


def test_a_ratio_under_one_percent_is_written_as_zero():
    manifests = (*koordinator_node("a", 1, 80), b.pod(resources={"koordinator.sh/gpu-memory": "512Mi"}))
    world = Core(*manifests).settle()
    (card,) = json.loads(annotations_of(world.pods["pod"])[ALLOCATED])["gpu"]
    assert card["resources"] == {"koordinator.sh/gpu-memory-ratio": "0", "koordinator.sh/gpu-memory": "512Mi"}
    rest = [b.pod(resources={"koordinator.sh/gpu-memory": size}) for size in ("79Gi", "80Gi")]
    assert [world.feasible(one) for one in rest] == [["a"], []]


def test_the_ratios_of_a_full_card_do_not_pass_100():
    pods = [b.pod(name, resources={"koordinator.sh/gpu-memory": "8Gi"}) for name in "xyz"]
    world = Core(*koordinator_node("a", 1, 24), *pods).settle()
    assert [ratio_by_card(pod) for pod in world.pods.values()] == [{0: 33}] * 3


@pytest.mark.parametrize(
    ("held", "asked", "fits"),
    [
        ("200", {PLAIN: "1"}, False),
        ("100", {PLAIN: "1"}, True),
        ("50", {PLAIN: "2"}, False),
        ("100", {"koordinator.sh/gpu-memory-ratio": "50"}, False),
        ("50", {"koordinator.sh/gpu-memory-ratio": "60"}, False),
    ],
)
def test_koordinators_pods_count_without_their_annotation(held, asked, fits):
    core = Core(*koordinator_node("a", 2, 24), b.pod("old", on="a", resources={"koordinator.sh/gpu": held}))
    assert bool(core.feasible(b.pod(resources=asked))) == fits


@pytest.mark.parametrize("profile", [None, PACKING])
def test_the_kubelet_chooses_among_time_sliced_cards(profile):
    pods = [b.pod(f"p{index}", resources={PLAIN: "1"}) for index in range(9)]
    world = Core(*koordinator_node("a", 2, 24, replicas=4), *pods, profile=profile).settle()
    assert [ratio_by_card(world.pods[name]) for name in world.running] == [{}] * 8


@pytest.mark.parametrize("order", [1, -1])
def test_time_sliced_pods_and_koordinators_do_not_share_a_node(order):
    requests = ({PLAIN: "1"}, {"koordinator.sh/gpu": "100"})
    pods = [b.pod(name, resources=asked) for name, asked in zip("xy", requests[::order], strict=True)]
    assert list(Core(*koordinator_node("a", 2, 24, replicas=4), *pods).settle().running) == ["x"]


def test_a_copied_annotation_holds_no_card_where_the_kubelet_chooses():
    copy = b.pod(
        "copy", on="a", resources={PLAIN: "1"}, metadata={"annotations": {ALLOCATED: '{"gpu":[{"minor":1}]}'}}
    )
    core = Core(b.node("a", resources={PLAIN: "2"}), sharing_node("b", 1, 8), copy)
    assert core.feasible(b.pod(resources={PLAIN: "1"})) == ["a"]


def test_packing_learns_which_gaps_can_be_filled():
    """The fullest card would be left with 1, which no pod asks for.

    The other is left with room for another.
    """
    mix = [sharing_pod(f"seen{index}", 3, on="full", card=index // 3) for index in range(9)]
    objects = [sharing_node("a", 2, 9), sharing_node("full", 3, 9), *mix]
    objects += [
        sharing_pod("five", 5, on="a", card=0),
        sharing_pod("three", 3, on="a", card=1),
        sharing_pod("new", 3),
    ]
    assert cards(Core(*objects).settle())["new"] == [0]
    assert cards(Core(*objects, profile=PACKING).settle())["new"] == [1]


def test_packing_keeps_other_pods_from_taking_the_cpu_that_cards_need():
    nodes = [b.node("gpu", "64", "64Gi", resources={PLAIN: "8"}), b.node("plain", "16", "16Gi")]
    objects = [*nodes, b.pod("job", "8", on="gpu", resources={PLAIN: "1"}), b.pod("web", "8")]
    assert Core(*objects).settle().running["web"] == "gpu"
    assert Core(*objects, profile=PACKING).settle().running["web"] == "plain"


def test_packing_keeps_whole_nodes_for_large_jobs():
    nodes = [b.node(name, "64", resources={PLAIN: "8"}) for name in "abcd"]
    pods = [b.pod(f"small{index}", "1", resources={PLAIN: "1"}) for index in range(8)]
    pods += [b.pod(f"large{index}", "1", resources={PLAIN: "8"}) for index in range(3)]
    spreading = {"plugins": {"multiPoint": {"disabled": [{"name": "GPUPacking"}]}}}
    assert len(Core(*nodes, *pods, profile=spreading).settle().running) == 8
    assert len(Core(*nodes, *pods, profile=PACKING).settle().running) == 11
