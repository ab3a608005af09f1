"""Every team has a backlog, and the oldest pod ends at each step. Nothing is evicted."""

from itertools import count

import pytest

from testkit.builders import node
from testkit.core import Core
from testkit.quotas import attributes, flat, jobs, leaf, quota, quota_args

BOUNDS = pytest.mark.parametrize("root", [{}, {"max": {"cpu": 12}}], ids=["nodes full", "root full"])


def churn(core, names, steps):
    """The running pods of each team, after each step."""
    serial, seen = count(1000 + int(core.now_s) * 100, 2), []
    for _ in range(steps):
        for name in names:
            waiting = sum(one.startswith(f"{name}-") for one in core.pods.keys() - core.running.keys())
            core.apply(*jobs(name, 2 - waiting, first=next(serial)))
        core.step(20)
        core.remove(next(name for name in core.placed if name in core.pods))
        core.step(20)
        seen.append({name: core.counts().get(name, 0) for name in names})
    assert core.evicted == []
    return seen


def filled_by_a(*manifests, cpus="12", **args):
    return Core(node("n", cpus), *manifests, *jobs("a", 40), profile=quota_args(**args)).settle()


@BOUNDS
@pytest.mark.parametrize(
    ("quotas", "expected"),
    [
        pytest.param([leaf("a", 0), leaf("b")], {"a": 6, "b": 6}, id="equal"),
        pytest.param([leaf("a", 0), leaf("b", weight=3)], {"a": 3, "b": 9}, id="1 to 3"),
        pytest.param([leaf("a", 4), leaf("b", weight=3)], {"a": 6, "b": 6}, id="above the min"),
        pytest.param([leaf("a", 0, weight=0), leaf("b")], {"a": 0, "b": 12}, id="no weight"),
        pytest.param(
            [leaf("a", 0), quota("p", leaf("b"), leaf("c", weight=3), attributes=attributes(weight=2))],
            {"a": 4, "b": 2, "c": 6},
            id="nested",
        ),
    ],
)
def test_shares_settle_by_weight_as_pods_end(root, quotas, expected):
    core = filled_by_a(flat(*quotas, **root), cpus="20" if root else "12")
    assert churn(core, list(expected), 24)[14:] == [expected] * 10


def test_what_a_max_keeps_from_one_team_goes_to_the_others():
    core = filled_by_a(flat(leaf("a", 0), leaf("b", 0, 2)))
    assert churn(core, "ab", 24)[2:] == [{"a": 10, "b": 2}] * 22


def test_namespaces_take_turns_only_if_that_is_switched_on():
    assert churn(filled_by_a(shareBetweenNamespaces=True), "ab", 12)[-1] == {"a": 6, "b": 6}
    assert churn(filled_by_a(), "ab", 12)[-1]["b"] <= 2


def test_first_come_first_served_leaves_the_room_to_the_older_backlog():
    core = filled_by_a(flat(leaf("a", 0), leaf("b")), lending="FirstComeFirstServed")
    assert churn(core, "ab", 12)[-1]["b"] <= 2


def test_priority_orders_jobs_only_within_a_quota():
    waiting = jobs("a", 4, priority=5) + jobs("a", 2, first=4, priority=9) + jobs("b", 4)
    core = Core(node("n"), flat(leaf("a", 0), leaf("b")), *waiting).settle()
    assert sorted(core.running) == ["a-4", "a-5", "b-0", "b-1"]


def test_a_team_that_had_the_cluster_to_itself_yields_for_a_while():
    core = filled_by_a(flat(leaf("a", 0), leaf("b")), usageHalfLife="10m")
    core.step(3600)
    used = [one["b"] for one in churn(core, "ab", 60)]
    assert max(used) >= 8
    assert set(used[-10:]) <= {6, 7}
