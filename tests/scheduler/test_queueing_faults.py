"""Faults in sharing a full cluster that `make prove` has found."""

from testkit import builders as b
from testkit.core import Core
from testkit.quotas import flat, flavor, jobs, leaf


def test_a_quota_with_a_flavor_preempts_its_own_pods_to_get_under_its_max():
    core = Core(b.node("n", "8", labels={"model": "x"}), flavor("x"), flat(leaf("a", 0, 2, flavors="x")))
    core.apply(*jobs("a", 2))
    core.settle()
    core.apply(b.pod("urgent", "2", namespace="a", priority=10))
    assert core.settle().running == {"urgent": "n"}
