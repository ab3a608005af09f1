"""A decision that outlasts the Lease, in a real process."""

import sys
import time

import pytest

from testkit.builders import node, pod, priority_class
from testkit.live.cluster import LEASE_S, PODS, QUICK_ELECTION, await_log
from testkit.waiting import eventually

LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/cranesched"
# Runs the scheduler, and holds up its first decision about a waiting pod until a file exists.
HELD_UP = """
import sys
from pathlib import Path

from cranesched.cli.app import main
from cranesched.scheduler.cycle import SchedulingCycle as Cycle
from cranesched.server import lease_thread

release, how = Path(sys.argv.pop(1)), sys.argv.pop(1)
run = Cycle.run
if how == "endless":
    lease_thread.MAX_STEP_S = 3


def held_up(cycle, *arguments):
    print("the decision has begun", flush=True)
    while not release.exists():
        sum(range(100_000))
        if how != "stuck":
            run(cycle, *arguments)
    return run(cycle, *arguments)


Cycle.run = held_up
main()
"""


@pytest.fixture
def release(tmp_path):
    return tmp_path / "release"


def start_preempting(plane, release, how):
    """Returns the leader, in the middle of its decision."""
    plane.api.create_all([node("a", "1"), pod("low", "1", on="a"), priority_class(10)])
    flags = [f"--kubeconfig={plane.kubeconfig}", "--secure-port=0", *QUICK_ELECTION]
    leader = plane.group.start("cranesched", [sys.executable, "-c", HELD_UP, release, how, "run", *flags])
    await_log(leader, "scheduling")
    plane.api.create(pod("high", "1", priorityClassName=priority_class(10)["metadata"]["name"]))
    await_log(leader, "the decision has begun")
    return leader


def is_evicted(api):
    return "deletionTimestamp" in api.get(f"{PODS}/low")["metadata"]


def holder(api):
    return api.get(LEASE)["spec"]["holderIdentity"]


def test_a_decision_that_makes_progress_keeps_the_lease_and_its_evictions_go_out(plane, api, release):
    leader = start_preempting(plane, release, "slow")
    first = holder(api)
    await_log(plane.start_cranesched(*QUICK_ELECTION), "held by another")
    time.sleep(2 * LEASE_S + 2)
    assert (holder(api), is_evicted(api)) == (first, False)
    release.touch()
    await_log(leader, "preempted a pod")
    assert (holder(api), is_evicted(api)) == (first, True)
    leader.popen.terminate()
    assert leader.popen.wait(20) == 0
    assert "released the Lease" in leader.log()


@pytest.mark.parametrize(
    ("how", "cause"), [("stuck", "made no progress for 4s"), ("endless", "one step has lasted more than 3s")]
)
def test_a_leader_that_gave_up_the_lease_does_not_act_on_its_decision(plane, api, release, how, cause):
    leader = start_preempting(plane, release, how)
    await_log(leader, "no longer renewing the Lease")
    release.touch()
    assert leader.popen.wait(20) == 1
    assert "lost the Lease" in leader.log().splitlines()[-1]
    assert cause in leader.log().splitlines()[-1]
    assert not is_evicted(api)
    assert "nominatedNodeName" not in api.get(f"{PODS}/high")["status"]


def test_a_rival_takes_over_from_a_stuck_leader_which_says_where_it_is_and_exits(plane, api, release):
    leader = start_preempting(plane, release, "stuck")
    await_log(plane.start_cranesched(*QUICK_ELECTION), "preempted a pod")
    eventually(leader.popen.poll)
    assert leader.popen.returncode == 1
    assert "held_up" in leader.log()
