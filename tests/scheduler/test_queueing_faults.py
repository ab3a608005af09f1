"""Faults in sharing a full cluster that `make prove` has found."""

from testkit import builders as b
from testkit.batch import BatchCluster
from testkit.core import Core
from testkit.quotas import flat, flavor, jobs, leaf


def test_a_quota_with_a_flavor_preempts_its_own_pods_to_get_under_its_max():
    core = Core(b.node("n", "8", labels={"model": "x"}), flavor("x"), flat(leaf("a", 0, 2, flavors="x")))
    core.apply(*jobs("a", 2))
    core.settle()
    core.apply(b.pod("urgent", "2", namespace="a", priority=10))
    assert core.settle().running == {"urgent": "n"}


def test_a_hold_under_a_max_is_named_only_to_pods_that_it_keeps_waiting():
    """Or each hold would rewrite the message of every pod that is over the max anyway."""
    core = BatchCluster(b.node("n", "16"), flat(leaf("a", 0, 4)))
    core.submit("running", cpu="3", limit_s=100, namespace="a").until(core.now_s + 1)
    core.submit("first", cpu="4", limit_s=100, namespace="a").until(core.now_s + 1)
    core.submit("small", cpu="1", namespace="a").submit("large", cpu="2", namespace="a").until(core.now_s + 1)
    assert "were held for pod a/first-0" in core.messages["small-0"]
    assert core.messages["large-0"] == "2 more cpu would take quota a past its max of 4"
