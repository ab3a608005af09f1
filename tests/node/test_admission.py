"""The kubelet checks each pod again, and is the referee of what fits."""

import random
from collections import Counter

from testkit.node.cluster import CPU_MILLI, NODE
from testkit.node.isolation import NODE_NAME
from testkit.node.pods import PODS, condition, is_ready, pod
from testkit.node.random_pods import RUNTIME_CLASS, WIDGET, WIDGETS, random_pod
from testkit.waiting import eventually

COUNT = 300
# Starting containers takes most of the time and comes after admission, so only some pods go that far.
STARTING_SHARE = 0.1
SHORTAGES = ("Insufficient cpu", "Insufficient memory", f"Insufficient {WIDGET}", "free ports")


def rejection_of(manifest):
    status = manifest["status"]
    return status["message"] if status["phase"] == "Failed" and status.get("reason") else None


def is_admitted(manifest):
    """For a pod that starts, whether it also runs."""
    return (
        "containerStatuses" in manifest["status"] if manifest["spec"].get("volumes") else is_ready(manifest)
    )


def test_the_kubelet_rejects_a_pod_that_does_not_fit(api):
    api.create(pod("forced", f"{CPU_MILLI}m", on=NODE_NAME))
    assert "cpu" in eventually(lambda: rejection_of(api.get(f"{PODS}/forced")))


def test_the_kubelet_rejects_none_of_the_random_pods_that_we_place(api):
    rng = random.Random(1)
    api.create(RUNTIME_CLASS)
    api.patch(f"{NODE}/status", {"status": {"capacity": {WIDGET: str(WIDGETS)}}})
    eventually(lambda: WIDGET in api.get(NODE)["status"]["allocatable"])
    api.create_all([random_pod(rng, f"pod-{i}", starts=rng.random() < STARTING_SHARE) for i in range(COUNT)])
    admitted, shortages = set(), Counter()

    def make_room():
        """Deletes pods only once the kubelet has seen all that were placed, so that its node is full."""
        pods = api.items(PODS)
        assert {one["metadata"]["name"]: rejection_of(one) for one in pods if rejection_of(one)} == {}
        messages = {condition(one, "PodScheduled").get("message", "") for one in pods}
        shortages.update(text for text in SHORTAGES for message in messages if text in message)
        placed = [one for one in pods if "nodeName" in one["spec"]]
        if not all(
            "startTime" in one["status"] and "deletionTimestamp" not in one["metadata"] for one in placed
        ):
            return False
        names = [one["metadata"]["name"] for one in placed if is_admitted(one)]
        admitted.update(names)
        for name in names:
            if rng.random() < 0.9:
                api.delete(f"{PODS}/{name}", gracePeriodSeconds=1)
        return len(admitted) == COUNT

    eventually(make_room, timeout_s=600, every_s=0.5)
    assert set(shortages) == set(SHORTAGES), "the pods no longer fill the node in every way"
