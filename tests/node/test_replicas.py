"""Scheduling goes on when the leader fails, and while both replicas are replaced."""

from itertools import count

from testkit.node.pods import PODS, await_running, pod, scheduler_of
from testkit.waiting import eventually


def test_the_standby_takes_over_from_a_frozen_leader_which_then_restarts(api, cluster, release):
    def container_status(name):
        return release.replicas()[name]["status"]["containerStatuses"][0]

    leader = release.leader()
    (standby,) = release.replicas().keys() - {leader}
    assert container_status(leader)["restartCount"] == container_status(standby)["restartCount"] == 0
    task = container_status(leader)["containerID"].removeprefix("containerd://")
    cluster.ctr("tasks", "kill", "--signal=SIGSTOP", task)
    try:
        api.create(pod("meanwhile"))
        await_running(api, "meanwhile")
    finally:
        cluster.ctr("tasks", "kill", "--signal=SIGCONT", task)
    assert scheduler_of(api, "meanwhile").endswith(standby)
    eventually(lambda: container_status(leader)["restartCount"] == 1)
    release.await_settled()
    assert release.leader() == standby


def test_an_upgrade_replaces_both_replicas_while_pods_are_scheduled(api, release):
    old = release.replicas().keys()
    release.upgrade(schedulerNames=["cranesched", "added"])
    for index in count():
        name = f"during-{index}"
        api.create(pod(name))
        await_running(api, name)
        api.delete(f"{PODS}/{name}", gracePeriodSeconds=1)
        if not old & release.replicas().keys():
            break
        assert index < 100, "the old replicas are still there"
    release.await_settled()
    api.create(pod("after", schedulerName="added"))
    await_running(api, "after")
    assert scheduler_of(api, "after").endswith(release.leader())
