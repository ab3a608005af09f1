import pytest

from cranesched.cache.lru import NodeSizedCache
from testkit.builders import node, pod
from testkit.core import Core, convert


def test_a_pod_seen_before_its_node_counts_once_the_node_arrives():
    core = Core(pod("early", "3", on="a"), node("a", "4"))
    assert core.feasible(pod(cpu="2")) == []


def test_a_pod_that_outlives_its_node_counts_again_when_the_node_returns():
    core = Core(node("a", "4"), pod("old", "3", on="a"))
    core.delete(node("a"))
    core.apply(node("b", "4"), node("a", "4"))
    assert core.feasible(pod(cpu="2")) == ["b"]


def test_an_exception_undoes_a_trial():
    core = Core(node("a", "4"), pod("old", "3", on="a"))
    with pytest.raises(ZeroDivisionError), core.cluster.transaction():
        core.cluster.remove_pod("old")
        core.cluster.add_pod(convert(pod("new", "1", on="a"))[1])
        raise ZeroDivisionError
    assert list(core.cluster.pods) == ["old"]
    assert core.feasible(pod(cpu="2")) == []


def test_a_heartbeat_changes_nothing():
    core = Core(node("a"))
    beat = node("a")
    beat["status"]["conditions"] = [{"type": "Ready", "status": "True"}]
    assert not core.cluster.put_node(beat["metadata"]["name"], convert(beat)[1])


def test_a_cache_holds_fewer_entries_on_a_larger_cluster():
    def kept(node_count):
        cache = NodeSizedCache(lambda: node_count)
        for key in range(5000):
            cache.get(key, str)
        return sum(cache.peek(key) is not None for key in range(5000))

    assert kept(50_000) < kept(5_000) < kept(50) < 5000
