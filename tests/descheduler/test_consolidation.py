from collections import Counter

import pytest

from testkit import builders as b
from testkit.cases import replays
from testkit.cases.descheduling import CYCLE_S, app, cpu_of, evicted, with_descheduler
from testkit.policies import pool_node


def consolidating(names, *objects, thresholds=None, is_load_aware=False, **settings):
    loads = names if isinstance(names, dict) else dict.fromkeys(names, 0)
    consolidation = {"thresholds": thresholds or {"cpu": 50, "memory": 50}}
    return with_descheduler(
        loads, *objects, is_load_aware=is_load_aware, consolidation=consolidation, **settings
    )


def test_the_emptiest_node_is_emptied_onto_the_trials_targets_and_then_ranks_last():
    cluster = consolidating("abc")
    cluster.deploy(app("base", cpu="55", is_evictable=False), "b", "c")
    web = cluster.deploy(app("web", cpu="10"), "a", "a", "b")
    cluster.run(10 * CYCLE_S)
    assert (
        cluster.placement(web)
        == Counter(["b", *(move.target for move in cluster.evictions)])
        == {"b": 2, "c": 1}
    )
    cluster.scale(later := cluster.deploy(app("later", cpu="15")), 4)
    cluster.run(10)
    assert cluster.placement(later)["a"] == 1


@pytest.mark.parametrize(
    "stuck",
    [
        app("stuck", cpu="35"),
        app("stuck", is_evictable=False),
        app("stuck", affinity=b.apart(b.pod_term(b.HOST, "stuck"))),
    ],
    ids=["no room", "not opted in", "anti-affinity"],
)
def test_a_node_is_emptied_whole_or_not_at_all(stuck):
    cluster = consolidating("ab")
    cluster.deploy(app("base", cpu="30", is_evictable=False), "b", "b")
    cluster.deploy(app("web"), "a", "b")
    cluster.deploy(stuck, "a", "b")
    cluster.run(10 * CYCLE_S)
    assert cluster.evictions == []


def test_pods_do_not_move_to_an_empty_node():
    cluster = consolidating("ab")
    cluster.deploy(app("web"), "a", "a")
    cluster.run(10 * CYCLE_S)
    assert cluster.evictions == []


def test_a_daemon_does_not_keep_its_node():
    cluster = consolidating("ab", b.pod("agent", "1", on="a", metadata=b.owned_by("DaemonSet", "agent")))
    cluster.deploy(app("web", cpu="10"), "a", "b", "b")
    cluster.run(10 * CYCLE_S)
    assert cluster.placement() == {"b": 3}


@pytest.mark.parametrize(("thresholds", "moved"), [({"cpu": 50}, 0), ({"gpu": 50}, 1), ({"gpu": 25}, 0)])
def test_gpus_decide_where_there_are_any(thresholds, moved):
    nodes = [pool_node(name, "100", resources={"nvidia.com/gpu": "4"}) for name in "ab"]
    cluster = consolidating("", *nodes, thresholds=thresholds)
    cluster.deploy(app("train", resources={"nvidia.com/gpu": "1"}), "a", "b", "b")
    cluster.run(10 * CYCLE_S)
    assert len(cluster.evictions) == moved


@pytest.mark.parametrize(("load", "loads"), [(20, {"a": 0, "b": 50}), (35, {"a": 10, "b": 55})])
def test_no_target_is_pushed_over_its_watermark(load, loads):
    cluster = consolidating({"a": 0, "b": load}, is_load_aware=True)
    cluster.deploy(app("base", is_evictable=False), "b")
    cluster.deploy(app("web", 10), "a", "b", "b")
    cluster.run(10 * CYCLE_S)
    assert cpu_of(cluster) == loads


def test_a_refusal_that_will_not_pass_calls_the_node_off():
    cluster = consolidating("ab")
    cluster.deploy(app("base", cpu="30", is_evictable=False), "b", "b")
    cluster.deploy(app("web"), "a", "a", "b")
    cluster.refuses = lambda move: False
    cluster.run(10 * CYCLE_S)
    assert (evicted(cluster), cluster.placement()["a"]) == ([], 2)


def test_a_small_replay_ends_near_the_lower_bound():
    packing = replays.consolidation(1, nodes=30)
    assert (packing.waiting, packing.nodes_in_use <= 1.25 * packing.lower_bound) == (0, True)


def test_a_scale_up_may_use_the_node_that_was_just_emptied():
    cluster = consolidating("ab")
    cluster.deploy(app("base", cpu="55", is_evictable=False), "b")
    web = cluster.deploy(app("web", cpu="20"), "a", "b")
    cluster.run(40)
    assert cluster.placement(web) == {"b": 2}
    cluster.scale(web, 5)
    cluster.run(10)
    assert cluster.placement(web) == {"a": 3, "b": 2}


def test_replicas_that_prefer_to_be_apart_stay_so():
    cluster = consolidating("abc")
    apart = b.apart(preferred=[(100, b.pod_term(b.HOST, "web"))])
    cluster.deploy(app("web", cpu="10", affinity=apart), *"abc")
    cluster.run(30 * CYCLE_S)
    assert cluster.evictions == []
