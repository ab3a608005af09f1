"""No GPU and no vendor's agent runs here. The device plugin's rule for matching pods is acted out."""

import json
from collections import Counter

from cranesched.sandbox.kubelet import demand
from testkit import hardware as h
from testkit.live.cluster import (
    PODS,
    QUICK_ELECTION,
    await_bound,
    await_condition,
    await_event,
    await_log,
)
from testkit.stand_ins import foreign_crd
from testkit.waiting import eventually

ASSIGNED, ASSUMED = "ALIYUN_COM_GPU_MEM_ASSIGNED", "ALIYUN_COM_GPU_MEM_ASSUME_TIME"


def bound(api):
    return api.items(PODS, fieldSelector="spec.nodeName!=")


def cards_given_by_the_device_plugin(api, since, count):
    """The kubelet starts pods as it sees them.

    The plugin is told only an amount, and picks the oldest match.
    """
    given = {}
    for line in api.watch(PODS, resourceVersion=since, fieldSelector="spec.nodeName!=", timeoutSeconds="30"):
        event = json.loads(line)
        if event["type"] != "ADDED":
            continue
        amount = str(demand(event["object"])[h.MEM])
        waiting = [
            pod
            for pod in bound(api)
            if (h.annotations_of(pod)[ASSIGNED], h.annotations_of(pod)["ALIYUN_COM_GPU_MEM_POD"])
            == ("false", amount)
        ]
        match = min(waiting, key=lambda pod: int(h.annotations_of(pod)[ASSUMED]))
        api.patch(f"{PODS}/{match['metadata']['name']}", {"metadata": {"annotations": {ASSIGNED: "true"}}})
        given[event["object"]["metadata"]["name"]] = h.annotations_of(match)[h.IDX]
        if len(given) == count:
            break
    return given


def test_cards_fill_across_a_failover_and_each_pod_gets_the_card_that_was_chosen(plane, api, kubelet):
    api.create(h.sharing_node("a", 2, 23_034, labels={"ack.node.gpu.placement": "spread"}))
    leader = plane.start_cranesched(*QUICK_ELECTION, "--kube-api-qps=8", "--kube-api-burst=1")
    await_log(leader, "scheduling")
    await_log(plane.start_cranesched(*QUICK_ELECTION), "held by another")
    since = api.get(PODS)["metadata"]["resourceVersion"]
    api.create_all(h.sharing_pod(f"p{index}", 2000) for index in range(24))
    eventually(lambda: len(bound(api)) >= 10, every_s=0.02)
    leader.kill()
    assert len(bound(api)) < 22
    eventually(lambda: len(bound(api)) >= 22)
    for pod in api.items(PODS, fieldSelector="spec.nodeName="):
        await_condition(api, pod["metadata"]["name"], "on different cards")
    chosen = {pod["metadata"]["name"]: h.annotations_of(pod)[h.IDX] for pod in bound(api)}
    assert Counter(chosen.values()) == {"0": 11, "1": 11}
    assert cards_given_by_the_device_plugin(api, since, 22) == chosen


def test_reports_of_hardware_are_followed_live(plane, api, kubelet):
    device, topology = h.device("a", [10, 20]), h.cpu_topology("a", reserved="0-3")
    api.create_crd(foreign_crd(device))
    api.create_all([device, h.sharing_node("a", 2, 15), h.pinned_pod("pinned", 8)])
    plane.start_cranesched()
    await_condition(api, "pinned", "no CPU topology data")
    api.create_crd(foreign_crd(topology))
    api.create(topology)
    await_bound(api, "pinned")
    for size in (15, 8, 6):
        api.create(h.sharing_pod(f"p{size}", size))
    await_condition(api, "p6", "had 7 of GPU memory free, but on different cards")
    assert h.cpus_of(api.get(f"{PODS}/pinned")) == [4, 5, 6, 7, 12, 13, 14, 15]

    api.create(h.config_map("unhealthy-gpu-a", gpus="both"))
    assert "data.gpus: 'both' is not a list" in await_event(api, "unhealthy-gpu-a", "SpecWarning")["note"]
    api.patch("/api/v1/namespaces/kube-system/configmaps/unhealthy-gpu-a", {"data": {"gpus": "0,1"}})
    await_condition(api, "p6", "too few healthy GPU cards")
