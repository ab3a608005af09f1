"""The eviction watermark is 80 and the scheduling watermark 60."""

import math
import random

import pytest

from cranesched.api.eviction import veto_in
from testkit import builders as b
from testkit import devices as d
from testkit import volumes as v
from testkit.cases.descheduling import CYCLE_S, app, cpu_of, evicted, with_hot_nodes
from testkit.extenders import extender
from testkit.load import node_policy
from testkit.policies import group, placement_policy, pool_node
from testkit.sim_cluster import START_S, stamp

COOL = {"b": 0, "c": 0, "d": 0, "e": 0}
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"


def heated(load, others=COOL, *objects, usages=(10, 10, 10, 10), **settings):
    """Node a is at `load`, with one pod of each app. Each app's other replica is on node z."""
    cluster = with_hot_nodes({"a": load - sum(usages), **others, "z": 70 - sum(usages)}, *objects, **settings)
    for index, usage in enumerate(usages):
        cluster.deploy(app(f"app{index}", usage), "a", "z")
    return cluster


def with_one(given, *objects, on=("a", "z"), others=COOL, **settings):
    """Node a is at 85, and the app's pod is all that could leave it."""
    usage = given.usage[0] / 1000
    cluster = with_hot_nodes({"a": 85 - usage, **others, "z": 70 - usage}, *objects, **settings)
    cluster.deploy(given, *on)
    return cluster


@pytest.mark.parametrize(
    ("load", "others", "left"),
    [
        (80, COOL, 50),
        (80, {"b": 0, "c": 0, "d": 0, "e": 60}, 50),
        (80, {"b": 0, "c": 0, "d": 60, "e": 60}, 80),
        (79, COOL, 79),
    ],
)
def test_tkes_table(load, others, left):
    cluster = heated(load, others)
    cluster.run(10 * CYCLE_S)
    assert (cpu_of(cluster)["a"], len(cluster.evictions)) == (left, (load - left) // 10)


def test_a_node_between_the_watermarks_gets_no_pod_and_loses_none():
    cluster = heated(70)
    cluster.run(CYCLE_S)
    newcomer = cluster.deploy(app("new", nodeSelector={"pool": "a"}))
    cluster.scale(newcomer, 1)
    cluster.run(5 * CYCLE_S)
    assert (cluster.placement(newcomer), cluster.evictions) == ({None: 1}, [])


@pytest.mark.parametrize(
    ("settings", "left"),
    [({"stopWatermark": {"cpu": 70}}, 65), ({"useStopWatermark": False}, 75), ({"minLowLoadNodes": 5}, 85)],
)
def test_the_settings(settings, left):
    cluster = heated(85, hotNodes=settings)
    cluster.run(10 * CYCLE_S)
    assert cpu_of(cluster)["a"] == left


def test_a_policy_gives_the_watermarks():
    policy = node_policy(target={"cpu": 45}, evict={"cpu": 50}, pool="a")
    cluster = heated(55, COOL, policy)
    cluster.run(10 * CYCLE_S)
    assert cpu_of(cluster)["a"] == 35


@pytest.mark.parametrize("seed", range(8))
def test_no_pod_leaves_that_could_have_stayed_however_the_metrics_lag(seed):
    dice = random.Random(seed)
    usages = [dice.randint(2, 15) for _ in range(8)]
    cluster = heated(max(sum(usages), dice.randint(80, 95)), usages=usages, lag_s=dice.choice((0, 60, 120)))
    cluster.run(20 * CYCLE_S)
    left = cpu_of(cluster)["a"]
    assert left < 60 <= left + min(usages[int(name[3:])] for name in evicted(cluster))
    assert all(load < 60 for name, load in cpu_of(cluster).items() if name in COOL)


def test_victims_go_by_priority_then_qos_then_usage_and_memory_is_relieved_first():
    cluster = with_hot_nodes({"a": (45, 45), **COOL, "z": 30})
    guaranteed = {"containers": [b.container(resources={"cpu": "1", "memory": "1Gi"})]}
    for given in (
        app("important", (9, 0), priority=5),
        app("guaranteed", (9, 0), **guaranteed),
        app("small", (5, 0)),
        app("large", (8, 0)),
        app("besteffort", (4, 0), None),
        app("memory", (1, 40), priority=9),
    ):
        cluster.deploy(given, "a", "z")
    cluster.run(10 * CYCLE_S)
    # All of 21 has to go, and the pod with the memory takes 1 of it along.
    assert evicted(cluster) == ["memory", "besteffort", "large", "guaranteed"]


def test_a_spike_shorter_than_the_count_evicts_nothing():
    cluster = heated(79, hotNodes={"timesOverWatermark": 6})
    for _ in range(10):
        cluster.background["a"] = (60_000, 0)
        cluster.run(120)
        cluster.background["a"] = (39_000, 0)
        cluster.run(60)
    assert cluster.evictions == []


def test_nothing_is_evicted_on_stale_data():
    cluster = heated(90, hotNodes={"timesOverWatermark": 5}, lag_s=0)
    cluster.run(100)
    cluster.is_measured = False
    cluster.run(10 * CYCLE_S)
    assert cluster.evictions == []


def test_a_pod_that_strongly_prefers_the_hot_node_is_evicted_once():
    wish = b.node_affinity(preferred=[(100, b.node_term(b.expression("pool", "In", "a")))])
    cluster = with_one(fond := app("fond", 30, affinity=wish), minPodAge="0s")
    cluster.run(10 * CYCLE_S)
    assert (evicted(cluster), cluster.placement(fond)[cluster.evictions[0].target]) == (["fond"], 1)


@pytest.mark.parametrize(
    ("given", "options", "why"),
    [
        (app("x", 65), {}, "fits on no node that would stay cool"),
        (app("x", 30), {"others": dict.fromkeys(COOL, 35)}, "fits on no node that would stay cool"),
        (app("x", 30, nodeSelector={"pool": "a"}), {}, "fits on no node"),
        (app("x", 30, is_evictable=False), {}, "has not opted in"),
        (app("x", 30), {"on": ["a"]}, "only replica"),
        (app("x", 30), {"extenders": [extender("bind", manages=None)]}, "is wanted by an extender"),
        (app("x", 30, priority=2_000_000_000), {}, "critical"),
        (app("x", 30, labels={"scheduling.x-k8s.io/pod-group": "job"}), {}, "is in a gang"),
        (
            app(
                "x", 30, metadata={"annotations": {"descheduler.alpha.kubernetes.io/prefer-no-eviction": ""}}
            ),
            {},
            "has the annotation",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_pod_that_has_to_stay(given, options, why):
    cluster = with_one(given, **options)
    cluster.run(10 * CYCLE_S)
    assert cluster.evictions == []
    assert why in cluster.stays["a"]


@pytest.mark.parametrize(
    ("value", "started_at_s", "stays"),
    [
        ("true", 0, True),
        ("4h", 1, True),
        ("4h", 0, False),
        ("+3h60m0.5s", 0, True),
        ("1s", math.inf, True),
        *((value, math.inf, False) for value in ("false", "", "0", "0s", "-4h", "4", "1d", "9999999h")),
    ],
)
def test_karpenters_annotation_at_four_hours(value, started_at_s, stays):
    assert bool(veto_in({DO_NOT_DISRUPT: value}, age_s=4 * 3600 - started_at_s)) == stays


def test_a_pod_stays_until_karpenters_duration_has_passed():
    # Deployed pods started at half of START_S.
    annotations = {DO_NOT_DISRUPT: f"{START_S / 2 + 10 * CYCLE_S}s"}
    cluster = with_one(app("x", 30, metadata={"annotations": annotations}))
    cluster.run(10 * CYCLE_S)
    assert cluster.evictions == []
    assert DO_NOT_DISRUPT in cluster.stays["a"]
    cluster.run(2 * CYCLE_S)
    assert evicted(cluster) == ["x"]


def test_an_extender_holds_no_pod_that_it_does_not_want():
    cluster = with_one(app("x", 30), extenders=[extender("filter")])
    cluster.run(10 * CYCLE_S)
    assert evicted(cluster) == ["x"]


@pytest.mark.parametrize(("allowed", "count"), [(0, 0), (1, 1)])
def test_a_budget_holds(allowed, count):
    cluster = with_one(app("x", 30), b.budget("x", allowed))
    cluster.run(10 * CYCLE_S)
    assert len(cluster.evictions) == count


@pytest.mark.parametrize(("better", "count"), [("a", 0), ("b", 1)])
def test_no_pod_moves_to_a_worse_pool(better, count):
    policy = placement_policy(group(better, 9), *(group(pool) for pool in "abz" if pool != better))
    cluster = with_one(app("x", 30), policy)
    cluster.run(10 * CYCLE_S)
    assert len(cluster.evictions) == count


def test_a_workload_loses_one_pod_at_a_time_and_waits_for_ready():
    cluster = with_hot_nodes({"a": 50, "z": 50, **COOL})
    slow = cluster.deploy(app("slow", 10, startup_s=100), *"aaaazzzz")
    fewest = 8
    for _ in range(600):
        cluster.run(5)
        fewest = min(fewest, sum(pod["status"].get("phase") == "Running" for pod in slow.pods.values()))
    assert (fewest, cpu_of(cluster)["a"], cpu_of(cluster)["z"]) == (7, 50, 50)


def test_a_replacement_that_is_never_ready_spares_the_rest():
    cluster = with_hot_nodes({"a": 50, **COOL})
    cluster.deploy(app("broken", 10, startup_s=10**6), *"aaaab")
    cluster.run(15 * CYCLE_S)
    assert evicted(cluster) == ["broken"]


def test_a_node_that_is_being_relieved_gets_no_pod():
    cluster = heated(90, is_load_aware=False, hotNodes={"stopWatermark": {"cpu": 60}})
    while not cluster.evictions:
        cluster.run(5)
    cluster.scale(newcomer := cluster.deploy(app("new", nodeSelector={"pool": "a"})), 1)
    cluster.run(10)
    assert cluster.placement(newcomer) == {None: 1}
    cluster.run(2 * CYCLE_S)
    assert cluster.placement(newcomer) == {"a": 1}


def test_a_replacement_that_stays_pending_stops_all_moves_and_may_go_back():
    cluster = heated(90, is_load_aware=False, hotNodes={"stopWatermark": {"cpu": 60}})

    def cordon(_):
        cluster.apply(*(pool_node(name, "100", memory="100Gi", unschedulable=True) for name in [*COOL, "z"]))

    cluster.refuses = cordon
    cluster.run(3 * CYCLE_S)
    cluster.apply(*(pool_node(name, "100", memory="100Gi") for name in COOL))
    cluster.run(10 * CYCLE_S)
    assert (len(cluster.evictions), cluster.placement()) == (1, {"a": 4, "z": 4})


def test_a_refused_eviction_is_not_counted_as_relief():
    cluster = heated(85)
    cluster.refuses = lambda move: True if move.pod.name.startswith("app0") else None
    cluster.run(10 * CYCLE_S)
    assert (sorted(evicted(cluster)), cpu_of(cluster)["a"]) == (["app1", "app2", "app3"], 55)


def test_a_dry_run_plans_the_same_and_changes_nothing():
    dry, real = heated(85, dryRun=True), heated(85)
    dry.run(CYCLE_S + 30)
    real.run(10 * CYCLE_S)
    assert (evicted(dry), cpu_of(dry)["a"]) == (evicted(real), 85)


@pytest.mark.parametrize(("reach", "targets"), [("a", []), ("d", ["d"])])
def test_a_pod_moves_only_to_where_its_volume_is_in_reach(reach, targets):
    affinity = v.within(b.expression(b.HOST, "In", "a", "z", reach))
    stateful = app("db", 30, kind="StatefulSet", volumes=v.mounts("data"))
    cluster = with_one(stateful, *v.bound(nodeAffinity=affinity))
    cluster.run(10 * CYCLE_S)
    assert [move.target for move in cluster.evictions] == targets
    assert cluster.placement(stateful) == {(targets or "a")[0]: 1, "z": 1}


def test_a_pod_with_an_allocated_device_stays_with_it():
    result = {"request": "r0", "driver": d.DRIVER, "pool": "a", "device": "d0"}
    status = {"allocation": {"devices": {"results": [result]}, "nodeSelector": d.on_node("a")}}
    objects = [
        d.device_class(),
        d.claim("card", status=status),
        *(d.resource_slice(name, 1) for name in "abcde"),
    ]
    cluster = with_one(app("x", 30, resourceClaims=[{"name": "c", "resourceClaimName": "card"}]), *objects)
    cluster.run(10 * CYCLE_S)
    assert (cluster.evictions, "fits on no node" in cluster.stays["a"]) == ([], True)


@pytest.mark.parametrize(("usage", "grace_s", "count"), [(40, 120, 0), (5, 600, 3), (40, -600, 4)])
def test_a_pod_that_is_leaving_anyway_is_credited_unless_it_is_stuck(usage, grace_s, count):
    cluster = heated(90 - usage)
    hog = cluster.deploy(app("hog", usage, is_evictable=False), "a")
    cluster.run(150)
    (manifest,) = hog.pods.values()
    manifest["metadata"]["deletionTimestamp"] = stamp(cluster.now_s + grace_s)
    cluster.apply(manifest)
    cluster.run(120 if grace_s == 120 else 400)
    assert len(cluster.evictions) == count


@pytest.mark.parametrize("key", ["cpu", "cpu_usage_avg_5m"])
def test_a_nodes_own_eviction_watermark_counts_under_either_name(key):
    cluster = heated(85, COOL, node_policy(evict={key: 95}, pool="a"))
    cluster.run(10 * CYCLE_S)
    assert evicted(cluster) == []


def test_nodes_that_are_set_aside_are_not_low_load_nodes():
    taints = [b.taint("node-role.kubernetes.io/control-plane")]
    cluster = heated(
        85, {"b": 0}, *(b.node(f"m{index}", "100", "100Gi", taints=taints) for index in range(3))
    )
    cluster.run(10 * CYCLE_S)
    assert evicted(cluster) == []


@pytest.mark.parametrize("new_on", [(), ("b", "c")], ids=["pending", "running"])
def test_a_deployment_that_is_being_rolled_out_loses_no_pod(new_on):
    opted_in = {"annotations": {"descheduler.alpha.kubernetes.io/evictable": "true"}}
    cluster = with_one(app("web-old", 30, labels={"pod-template-hash": "old"}, metadata=opted_in))
    new = app("web-new", cpu="1" if new_on else "500", labels={"pod-template-hash": "new"})
    cluster.scale(cluster.deploy(new, *new_on), 2)
    cluster.run(10 * CYCLE_S)
    assert evicted(cluster) == []


@pytest.mark.parametrize(("target", "count"), [(70, 0), (90, 1)])
def test_nodes_that_take_pods_at_a_load_that_evicts_are_counted(target, count):
    cluster = with_hot_nodes({"a": 0, **COOL}, node_policy(target={"cpu": target}, pool="a"))
    cluster.run(CYCLE_S)
    assert cluster.planner.inverted_nodes == count
