"""Two replicas under a stream of pods that fills the nodes exactly."""

import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from testkit.builders import node, pod
from testkit.live.cluster import LEASE_S, PODS, QUICK_ELECTION, await_bound, await_log, nodes_by_pod
from testkit.waiting import eventually

LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
NODES, PODS_PER_NODE = 10, 12


def bound_count(api):
    return len(api.items(PODS, fieldSelector="spec.nodeName!="))


def kill(api, leader):
    leader.kill()


def pause(api, leader):
    holder = api.get(f"{LEASES}/cranesched")["spec"]["holderIdentity"]
    leader.popen.send_signal(signal.SIGSTOP)
    eventually(lambda: api.get(f"{LEASES}/cranesched")["spec"]["holderIdentity"] != holder)
    leader.popen.send_signal(signal.SIGCONT)
    assert leader.popen.wait(20) == 1
    assert "lost the Lease" in leader.log().splitlines()[-1]


def terminate(api, leader):
    leader.popen.terminate()
    assert leader.popen.wait(20) == 0


@pytest.mark.parametrize("watch_delay_s", [0, 2])
@pytest.mark.parametrize("stop", [kill, pause, terminate])
def test_every_pod_is_bound_and_no_node_is_overcommitted(plane, api, kubelet, proxy, stop, watch_delay_s):
    api.create_all(node(f"n{index}", str(PODS_PER_NODE)) for index in range(NODES))
    leader = plane.start_cranesched(*QUICK_ELECTION, "--kube-api-qps=40", "--kube-api-burst=1")
    await_log(leader, "scheduling")
    # It packs, so that a stale view would not lead it to the very nodes that the leader chose.
    await_log(
        plane.start_cranesched(*QUICK_ELECTION, proxy.flag, "--config=config/ack.yaml"), "held by another"
    )
    proxy.pod_watch_delay_s = watch_delay_s

    def stream():
        for index in range(NODES * PODS_PER_NODE):
            api.create(pod(f"p{index}", "1"))
            time.sleep(0.02)

    with ThreadPoolExecutor(1) as pool:
        streaming = pool.submit(stream)
        eventually(lambda: bound_count(api) >= 50)
        stop(api, leader)
        streaming.result()
    proxy.pod_watch_delay_s = 0
    assert set(Counter(await_bound(api).values()).values()) == {PODS_PER_NODE}


@pytest.mark.parametrize("node_count", [1, 2100], ids=["listing again", "by a bookmark"])
def test_after_sigterm_the_standby_binds_within_a_retry_period_and_a_second(plane, api, node_count):
    api.create_all(node(f"n{index}") for index in range(node_count))
    leader = plane.start_cranesched()
    await_log(leader, "scheduling")
    await_log(plane.start_cranesched(), "held by another")
    leader.popen.terminate()
    await_log(leader, "released the Lease")
    api.create(pod())
    await_bound(api, timeout_s=2 + 1)


def test_the_lease_passes_to_kube_scheduler_and_back(plane, api):
    def bound_by(name):
        api.create(pod(name, schedulerName="default-scheduler"))
        await_bound(api)
        return api.get(f"{LEASES}/kube-scheduler")["spec"]

    api.create(node("a"))
    first = plane.start_cranesched("--scheduler-name=default-scheduler", *QUICK_ELECTION)
    ours = bound_by("one")
    stock = plane.start_kube_scheduler({"leaderElection": {"leaderElect": True}})
    await_log(stock, "attempting to acquire")
    time.sleep(LEASE_S + 1)
    assert api.get(f"{LEASES}/kube-scheduler")["spec"]["holderIdentity"] == ours["holderIdentity"]

    terminate(api, first)
    theirs = bound_by("two")
    second = plane.start_cranesched("--scheduler-name=default-scheduler", *QUICK_ELECTION)
    await_log(second, theirs["holderIdentity"])
    stock.popen.terminate()
    again = bound_by("three")
    assert again["holderIdentity"] in second.log()
    assert [lease.get("leaseTransitions", 0) for lease in (ours, theirs, again)] == [0, 1, 2]
    assert all(nodes_by_pod(api).values())
