"""The counter by which the service tells a long decision from a stuck one."""

from testkit.builders import node, pod
from testkit.core import Core


def test_it_rises_with_an_attempt_that_places_nothing():
    core = Core(node("a", "1"), pod("large", "2"))
    before = core.cluster.progress
    core.run()
    assert (core.placed, core.cluster.progress - before) == ({}, 1)


def test_it_rises_with_each_pod_that_a_trial_removes_and_puts_back():
    cluster = Core(node("a"), pod("running", on="a")).cluster
    before = cluster.progress
    with cluster.transaction():
        cluster.remove_pod("running")
        assert cluster.progress == before + 1
    assert cluster.progress == before + 2
