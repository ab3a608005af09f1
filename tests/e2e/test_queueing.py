"""Sharing a full cluster over time."""

import json
import subprocess
import sys
import time
from collections import Counter
from datetime import datetime
from itertools import count

import pytest

from cranesched.sandbox.api import object_path
from testkit import builders as b
from testkit.batch import limit
from testkit.builders import node, pod
from testkit.gangs import gang, pod_group
from testkit.live.cluster import QUICK_ELECTION, await_bound, await_condition, await_log, nodes_by_pod
from testkit.quotas import flat, jobs, leaf
from testkit.waiting import eventually


@pytest.fixture
def start(plane, crds, kubelet):
    def start_replica(*flags, profile=None, line="scheduling"):
        config = plane.folder / "config.json"
        config.write_text(json.dumps(b.configuration(profile or {})))
        await_log(process := plane.start_cranesched(f"--config={config}", *flags), line)
        return process

    return start_replica


class Backlogs:
    """Each turn ends the job that has run longest, and its team submits another."""

    def __init__(self, api, slots):
        self._api, self._slots, self._serials, self._running = api, slots, count(1000), {}

    def use(self):
        def when_full():
            placed = {
                one["metadata"]["name"]: one
                for one in self._api.items("/api/v1/pods")
                if "nodeName" in one["spec"]
            }
            is_settled = not any("deletionTimestamp" in one["metadata"] for one in placed.values())
            return placed if is_settled and len(placed) == self._slots else None

        placed = eventually(when_full)
        self._running = {name: one for name, one in self._running.items() if name in placed} | placed
        return Counter(one["metadata"]["namespace"] for one in placed.values())

    def turn(self):
        self.use()
        oldest = next(iter(self._running.values()))
        self._api.delete(object_path(oldest | {"apiVersion": "v1", "kind": "Pod"}))
        self._api.create_all(jobs(oldest["metadata"]["namespace"], 1, first=next(self._serials)))
        return self.use()


@pytest.mark.parametrize("root", [{}, {"max": {"cpu": 12}}], ids=["full nodes", "the root's max"])
def test_two_teams_with_equal_quotas_come_to_equal_shares(api, start, root):
    cpus = "32" if root else "12"
    api.create_all(
        [node("n", cpus), b.namespace("a"), b.namespace("b"), flat(leaf("a", 2), leaf("b", 2), **root)]
    )
    api.create_all(jobs("a", 30))
    start()
    backlogs = Backlogs(api, 12)
    assert backlogs.use() == {"a": 12}
    api.create_all(jobs("b", 30))
    eventually(lambda: backlogs.use() == {"a": 10, "b": 2})
    assert [backlogs.turn()["b"] for _ in range(16)] == [3, 4, 5, *[6] * 13]


def test_weights_of_1_and_3_hold_across_a_leaders_death(api, start):
    tree = flat(leaf("a", 1, weight="1"), leaf("b", 1, weight="3"))
    api.create_all(
        [node("n0", "7"), node("n1", "7"), b.namespace("a"), b.namespace("b"), tree, *jobs("a", 30)]
    )
    # Every job has soon waited long enough for a hold, which must not upset the shares.
    profile = b.with_args(Coscheduling={"holdAfterSeconds": 1})
    leader = start(*QUICK_ELECTION, profile=profile)
    start(*QUICK_ELECTION, profile=profile, line="held by another")
    backlogs = Backlogs(api, 14)
    backlogs.use()
    api.create_all(jobs("b", 30))
    eventually(lambda: backlogs.use()["b"] == 1)
    shares = [backlogs.turn() for _ in range(20)][12:]
    leader.kill()
    shares += [backlogs.turn() for _ in range(20)]
    assert all(abs(use["a"] - 1 - 3) <= 1 and abs(use["b"] - 1 - 9) <= 1 for use in shares), shares


def test_a_pod_that_needs_a_whole_node_and_may_not_preempt_starts(api, start):
    api.create_all([node("n", "8"), *jobs("default", 16)])
    start(profile=b.with_args(Coscheduling={"holdAfterSeconds": 3}))
    eventually(lambda: sum(map(bool, nodes_by_pod(api).values())) == 8)
    api.create(pod("whole", "8"))
    for serial in range(16, 120):
        placed = [name for name, where in nodes_by_pod(api).items() if where]
        if "whole" in placed:
            break
        for name in placed[:1]:
            api.delete(object_path(pod(name)))
        api.create_all(jobs("default", 1, first=serial))
        time.sleep(0.3)
    assert [name for name, where in nodes_by_pod(api).items() if where] == ["whole"]
    assert api.items("/apis/events.k8s.io/v1/events", fieldSelector="reason=Preempted") == []


def test_a_reservation_by_a_jobs_deadline_is_shown_and_survives_a_leaders_death(plane, api, start):
    job = b.workload("Job", "first", pod(cpu="6", restartPolicy="Never"), activeDeadlineSeconds=3600)
    del job["spec"]["selector"]
    api.create_all([node("n", "8"), job])
    plane.start_controllers(("job",))
    leader = start(*QUICK_ELECTION)
    start(*QUICK_ELECTION, line="held by another")
    eventually(lambda: any(nodes_by_pod(api).values()))
    ends_at_s = datetime.fromisoformat(api.get(object_path(job))["status"]["startTime"]).timestamp() + 3600

    group = pod_group("wide", 2, metadata=limit(7200))
    api.create_all([group, *gang("wide", 2, None, "4")])
    queue = eventually(
        lambda: (
            (found := api.get(object_path(group)).get("status", {}).get("queue", {})).get("reserved")
            and found
        )
    )
    assert queue["position"] == 1
    assert 0 <= datetime.fromisoformat(queue["expectedStart"]).timestamp() - ends_at_s <= 10
    api.create(pod("long", "1", metadata=limit(4000)))
    await_condition(api, "long", "1 node(s) were held for gang default/wide")

    eventually(
        lambda: api.items(
            "/api/v1/namespaces/kube-system/configmaps", fieldSelector="metadata.name=cranesched-checkpoint"
        )
    )
    command = [sys.executable, "-m", "cranesched", "queue", "-o", "json", f"--kubeconfig={plane.kubeconfig}"]
    listed = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["jobs"]
    assert [(one["name"], one["reserved"], round(one["startsInSeconds"] / 3600)) for one in listed] == [
        ("wide", True, 1),
        ("long", False, 3),
    ]

    leader.kill()
    api.create(pod("short", "1", metadata=limit(600)))
    assert await_bound(api, "short")["long"] is None
