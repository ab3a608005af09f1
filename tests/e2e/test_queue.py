"""A waiting gang's place, in its PodGroup's status and in `cranesched queue`, on a real API server."""

import json
import subprocess
import sys
import time
from datetime import datetime

import pytest

from testkit import builders as b
from testkit import quotas as q
from testkit.gangs import gang, pod_group
from testkit.live.cluster import PODS, await_bound
from testkit.waiting import eventually

GROUP = "/apis/scheduling.x-k8s.io/v1alpha1/namespaces/default/podgroups/train"


def test_both_give_the_position_the_reservation_and_the_start(plane, api, crds, kubelet):
    def status():
        return api.get(GROUP).get("status", {}).get("queue", {})

    def listed():
        command = [sys.executable, "-m", "cranesched", "queue", f"--kubeconfig={plane.kubeconfig}", "-ojson"]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["jobs"]

    api.create_all([b.node("a", "2"), q.tree(q.quota("root", q.leaf("default", 1, 9), max={"cpu": 9}))])
    plane.start_cranesched()
    api.create(b.pod("running", "2", activeDeadlineSeconds=3600))
    await_bound(api)
    ends_at_s = time.time() + 3600
    api.create_all([pod_group("train", 2), *gang("train", 2, None)])

    eventually(lambda: status().get("reserved"))
    found = status()
    start_s = datetime.fromisoformat(found.pop("expectedStart")).timestamp()
    assert start_s == pytest.approx(ends_at_s, abs=120)
    shares = {"weight": 1, "borrowedShare": 0.5, "fairShare": 0.5}
    assert found == {"position": 1, "reserved": True, "team": "default", **shares}
    eventually(lambda: [(job["name"], job["reserved"]) for job in listed()] == [("train", True)])

    api.delete(f"{PODS}/running")
    await_bound(api, "train-0", "train-1")
    eventually(lambda: not status())
