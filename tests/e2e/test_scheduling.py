import json
from collections import Counter

from cranesched.sandbox.api import object_path
from testkit import builders as b
from testkit.builders import node, pod
from testkit.live.cluster import PODS, await_bound, await_condition, await_event, await_log, nodes_by_pod
from testkit.waiting import eventually


def test_a_deployment_fills_the_cluster_exactly_and_takes_up_new_room(plane, api, kubelet):
    plane.start_controllers()
    plane.start_cranesched()
    api.create_all(node(name, "4") for name in "abc")
    api.create(b.workload("Deployment", "web", pod(cpu="500m"), replicas=30))
    eventually(lambda: Counter(nodes_by_pod(api).values()) == {"a": 8, "b": 8, "c": 8, None: 6})
    api.create(node("d", "4"))
    assert Counter(await_bound(api).values())["d"] == 6
    eventually(lambda: len(api.items(PODS, fieldSelector="status.phase=Running")) == 30)


def test_a_finished_pod_frees_its_room_and_a_gate_holds_a_pod_back(plane, api):
    api.create_all([node("a", "1"), pod("job", "1", on="a"), pod("next", "1")])
    gated = api.create(pod("gated", schedulingGates=[{"name": "example.com/wait"}]))
    plane.start_cranesched()
    await_condition(api, "next", "Insufficient cpu")
    api.patch(f"{PODS}/job/status", {"status": {"phase": "Succeeded"}})
    assert await_bound(api, "next")["gated"] is None
    api.patch(object_path(gated), {"spec": {"schedulingGates": None}})
    await_bound(api, "gated")


def test_conditions_and_events_are_written_as_kube_scheduler_writes_them(plane, api):
    api.create(node("a"))
    plane.start_cranesched()
    plane.start_kube_scheduler({})
    written = []
    for scheduler in ("cranesched", "default-scheduler"):
        fits, big = f"{scheduler}-fits", f"{scheduler}-big"
        api.create_all([pod(fits, schedulerName=scheduler), pod(big, "9", schedulerName=scheduler)])
        condition = await_condition(api, big, "0/1 nodes")
        events = [await_event(api, fits, "Scheduled"), await_event(api, big, "FailedScheduling")]
        for item in (condition, *events):
            for varying in ("metadata", "eventTime", "lastTransitionTime", "series"):
                item.pop(varying, None)
            item["regarding"] = sorted(item.get("regarding", ()))
        text = json.dumps([condition, events], sort_keys=True).replace(scheduler, "NAME")
        written.append(text.replace("no new claims to deallocate, ", ""))
    assert written[0] == written[1]


def test_json_logs(plane, api):
    api.create_all([node("a"), pod()])
    process = plane.start_cranesched("--logging-format=json", "-v=2")
    await_log(process, '"bound"')
    entries = [json.loads(line) for line in process.log().splitlines()]
    assert [(e["pod"], e["node"]) for e in entries if e["event"] == "bound"] == [("default/pod", "a")]


def test_the_stand_in_kubelet_catches_an_overcommitted_node(api, kubelet):
    for manifest in (node("a", "1"), pod("first", "600m", on="a"), pod("second", "600m", on="a")):
        api.create(manifest)
    eventually(lambda: api.get(f"{PODS}/second")["status"].get("reason") == "OutOfcpu")
    assert kubelet.refusals.pop() == "second on a: OutOfcpu"
