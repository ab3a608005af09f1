"""The descheduler's section of the checkpoint."""

import json
import math

import pytest

from cranesched.framework.checkpoint import History
from cranesched.plugins.relocation import NO_RETURN_S, RelocationTracker
from testkit.cases.descheduling import app, with_hot_nodes

LOADS = {"a": 75, "b": 0, "c": 0, "d": 0, "z": 50}
WEB = ("default", "ReplicaSet", "web")


def moving(for_s):
    cluster = with_hot_nodes(LOADS)
    cluster.deploy(app("web", 10), "a", "z")
    while not cluster.evictions:
        cluster.run(5)
    cluster.run(for_s)
    return cluster


def saved_by(cluster):
    sections, problems = History(cluster.core.engine).sections({}, cluster.now_s)
    assert problems == []
    return sections


def successor(sections, now_s, **settings):
    core = with_hot_nodes(LOADS, **settings).core
    problems = History(core.engine).restore({"version": "1", **sections}, now_s)
    return core.cluster.tracker(RelocationTracker), problems


def test_what_follows_a_move_is_restored_and_then_runs_out():
    cluster = moving(25)
    before = cluster.core.cluster.tracker(RelocationTracker)
    after, _ = successor(saved_by(cluster), cluster.now_s)
    for field in ("cooldowns", "sources", "ignored_until_s"):
        assert getattr(after, field) == getattr(before, field) != {}
    cluster.background["a"] = (0, 0)
    cluster.run(3600)
    assert saved_by(cluster) == {}


def test_a_move_under_way_keeps_its_workload_off_the_source_for_a_bounded_time():
    cluster = moving(0)
    assert cluster.core.cluster.tracker(RelocationTracker).sources == {WEB: {"a": math.inf}}
    assert successor(saved_by(cluster), 1000)[0].sources == {WEB: {"a": 1000 + NO_RETURN_S}}


@pytest.mark.parametrize(("cooldown", "until_s"), [("1h", 3000), ("1m", 1060)])
def test_the_stop_lasts_no_longer_than_the_present_cooldown(cooldown, until_s):
    sections = {"Relocation.json": json.dumps({"haltedUntil": 3000})}
    assert successor(sections, 1000, cooldown=cooldown)[0].halted_until_s == until_s


def test_a_section_of_the_wrong_form_changes_nothing():
    tracker, (problem,) = successor({"Relocation.json": '{"haltedUntil": 3000, "pods": [1]}'}, 1000)
    assert (tracker.halted_until_s, "$.pods" in problem) == (-math.inf, True)
