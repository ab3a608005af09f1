from cranesched.scheduler.decisions import Placement, Rejection, Skip
from testkit import builders as b
from testkit.builders import node, pod
from testkit.core import Core


def test_higher_priority_goes_first_and_then_the_earlier_pod():
    core = Core(node("n"), pod("first"), pod("low", priority=-1), pod("second"), pod("high", priority=5))
    core.run()
    assert list(core.placed) == ["high", "first", "second", "low"]


def test_pods_of_other_schedulers_are_left_alone_but_take_room():
    core = Core(node("n"), pod("theirs", schedulerName="x"), pod("bound", "3", on="n", schedulerName="x"))
    core.apply(pod("ours", "2"))
    core.run()
    assert (core.placed, list(core.messages)) == ({}, ["ours"])


def test_a_gated_pod_is_silent_until_its_last_gate_goes():
    core = Core(node("n"), pod(schedulingGates=[{"name": "a"}]))
    assert core.run(after_s=1000) == []
    core.apply(pod())
    core.run()
    assert core.placed == {"pod": "n"}


def test_a_terminating_pod_is_dropped():
    core = Core(node("n"), pod(metadata=b.TERMINATING))
    assert [type(decision) for decision in core.run()] == [Skip]


def test_a_rejected_pod_sleeps_until_something_changes_or_five_minutes_pass():
    core = Core(node("n"), pod(cpu="5"))
    core.run()
    assert core.run(after_s=299) == []
    assert len(core.run(after_s=1)) == 1
    core.apply(node("n", "8"))
    core.run(after_s=2)
    assert core.placed == {"pod": "n"}


def test_backoff_doubles_up_to_its_limit():
    core = Core(node("n"), pod(cpu="5"), config=b.configuration(podMaxBackoffSeconds=6))
    tried_at = []
    for second in range(20):
        core.apply(node("n", labels={"tick": str(second)}))
        tried_at += [second] * len(core.run())
        core.now_s += 1
    assert tried_at == [0, 1, 3, 7, 13, 19]


def test_a_change_costs_one_try_per_shape_and_siblings_follow_a_success():
    core = Core(node("n", "1"), *(pod(f"p{index}", "2") for index in range(50)))
    core.run()
    assert len(core.messages) == 50
    core.apply(node("n", "1500m"))
    assert [len(rejection.pods) for rejection in core.run(after_s=1)] == [1]
    core.apply(node("n", "6"))
    assert [type(decision) for decision in core.run(after_s=2)] == [Placement] * 3 + [Rejection]
    assert list(core.placed) == ["p0", "p1", "p2"]


def test_every_sibling_hears_of_a_new_reason():
    core = Core(node("n", "1"), pod("a", "2"), pod("b", "2"))
    core.run()
    core.apply(node("n", "1", unschedulable=True))
    core.run(after_s=1)
    assert all("were unschedulable" in core.messages[name] for name in "ab")


def test_a_woken_pod_goes_behind_fresh_pods_of_its_priority_but_before_lower_ones():
    core = Core(node("n", "1"), pod("woken", "2"))
    core.run()
    core.apply(node("n", "8"), pod("lower", priority=-1), pod("fresh"))
    core.run(after_s=1)
    assert list(core.placed) == ["fresh", "woken", "lower"]


def test_a_pod_that_is_edited_is_tried_at_once():
    core = Core(node("n", taints=[b.taint("t")]), pod())
    core.run()
    core.apply(pod(tolerations=[{"operator": "Exists"}]))
    core.run()
    assert core.placed == {"pod": "n"}


def test_a_pod_blocked_by_another_pods_anti_affinity_wakes_when_that_pod_goes():
    averse = pod("averse", on="n", affinity=b.apart(b.pod_term(b.HOST, "web")))
    core = Core(node("n"), averse, pod(labels={"app": "web"}))
    core.run()
    core.delete(averse)
    core.run(after_s=1)
    assert core.placed == {"pod": "n"}


def test_sizes_use_the_names_of_kube_schedulers_queues():
    core = Core(node("n"), pod("big", "9"), pod("gated", schedulingGates=[{"name": "a"}]))
    core.run()
    core.apply(pod("fresh"))
    assert core.engine.queue_stats().sizes == {"active": 1, "backoff": 0, "unschedulable": 1, "gated": 1}
