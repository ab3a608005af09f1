import asyncio
from asyncio import sleep

import pytest

from cranesched.config.scheduler import config_from
from cranesched.kube import informer
from cranesched.kube.lease import LeaseLostError
from cranesched.kube.transport import KubeError, NoAnswerError
from testkit.apiserver.fake_api import FakeApi, reply
from testkit.builders import configuration, node, pod
from testkit.service import start_replica
from testkit.virtual_time import in_virtual_time


def lease(api):
    return api.objects["leases", "kube-system", "cranesched"]


def held_by_another(**spec):
    metadata = {"name": "cranesched", "namespace": "kube-system"}
    spec = {"holderIdentity": "another", "leaseDurationSeconds": 40, "leaseTransitions": 3} | spec
    return {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec}


def failure(task):
    error = task.exception()
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    return error


@pytest.mark.parametrize(
    ("names", "given", "expected"),
    [(["a", "b"], "", "a"), (["a", "default-scheduler"], "", "kube-scheduler"), (["a"], "own", "own")],
)
def test_the_leases_name(names, given, expected):
    config = config_from(configuration(leaderElection={"resourceName": given})).serving(names)
    assert config.lease().resource_name == expected


@in_virtual_time
async def test_a_holder_is_waited_out_by_our_own_clock_and_its_own_duration():
    api = FakeApi(node("a"), pod(), held_by_another(renewTime="2001-01-01T00:00:00.000000Z"))
    replica = start_replica(api)
    await sleep(30)
    api.put(held_by_another(renewTime="2001-01-01T00:00:30.000000Z"))
    await sleep(39)
    assert [request for request in api.requests if request[1] not in ("GET", "WATCH")] == []
    assert all(replica.scheduler.checks("readyz").values())
    await sleep(2)
    assert api.node_of("pod") == "a"
    assert (lease(api)["spec"]["leaseTransitions"], lease(api)["spec"]["leaseDurationSeconds"]) == (4, 15)


@pytest.mark.parametrize("few_objects", [0, 100])
@in_virtual_time
async def test_a_new_leader_sees_what_the_last_one_bound(monkeypatch, few_objects):
    monkeypatch.setattr(informer, "_FEW_OBJECTS", few_objects)
    api = FakeApi(node("a", "1"), pod("first", "1"), pod("second", "1"), held_by_another())
    api.watch_lag_s = 30
    start_replica(api)
    await sleep(1)
    api.put(pod("second", "1", on="a"))
    api.put(held_by_another(holderIdentity=""))
    await sleep(3)
    assert api.sent("PATCH", "first/status")
    await sleep(60)
    assert api.sent("POST", "/binding") == []


@in_virtual_time
async def test_a_leader_that_cannot_renew_stops_writing_in_time():
    api = FakeApi(node("a", resources={"pods": "999"}), *(pod(f"p{index}") for index in range(300)))
    replica = start_replica(api, start=asyncio.create_task, clientConnection={"qps": 10})
    await sleep(1)
    api.intercept = lambda request: sleep(60 if "leases" in request.path else 0)
    await sleep(30)
    assert isinstance(failure(replica.task), LeaseLostError)
    sent = [(at_s, path) for at_s, _, path, _ in api.requests if "/binding" in path]
    assert 9 < sent[-1][0] < 10.1
    # Nor can one that was sent in time land after the Lease has expired.
    assert all(at_s + int(path.partition("timeout=")[2][:-2]) / 1000 < 15.1 for at_s, path in sent)


@in_virtual_time
async def test_a_leader_stops_when_the_lease_is_taken_from_it():
    api = FakeApi()
    replica = start_replica(api, start=asyncio.create_task)
    await sleep(1)
    api.put(held_by_another())
    await sleep(3)
    assert str(failure(replica.task)) == "lost the Lease kube-system/cranesched: another holds it"


@in_virtual_time
async def test_a_renewal_whose_answer_was_lost_does_not_cost_the_lease():
    api = FakeApi()
    replica = start_replica(api)
    await sleep(1)

    async def lose_reply(request):
        api.intercept = None
        api.handle(request)
        raise NoAnswerError("timed out", maybe_sent=True)

    api.intercept = lose_reply
    await sleep(60)
    assert not replica.task.done()


@pytest.mark.parametrize(("binding_s", "is_released"), [(3, True), (60, False)])
@in_virtual_time
async def test_on_stopping_the_lease_is_released_only_after_the_bindings_in_flight(binding_s, is_released):
    api = FakeApi(node("a"), pod())
    api.intercept = lambda request: sleep(binding_s if "/binding" in request.path else 0)
    replica = start_replica(api)
    await sleep(1)
    replica.stop.set()
    api.put(pod("late"))
    await sleep(1)
    assert not replica.scheduler.checks("readyz")["shutdown"]
    assert lease(api)["spec"]["holderIdentity"]
    await replica.task
    assert (lease(api)["spec"]["holderIdentity"] == "") == is_released == bool(api.node_of("pod"))
    assert api.node_of("late") is None


@in_virtual_time
async def test_a_part_that_dies_takes_the_leader_with_it():
    api = FakeApi(node("a"))
    replica = start_replica(api, start=asyncio.create_task)
    await sleep(1)
    replica.engine.observe = lambda *_: 1 / 0
    api.put(pod())
    await sleep(1)
    assert isinstance(failure(replica.task), ZeroDivisionError)


@in_virtual_time
async def test_having_no_right_to_the_lease_is_fatal():
    api = FakeApi()
    api.intercept = lambda request: sleep(0, reply(403) if "leases" in request.path else None)
    replica = start_replica(api, start=asyncio.create_task)
    await sleep(1)
    assert isinstance(failure(replica.task), KubeError)
    assert "cannot use the Lease kube-system/cranesched" in str(failure(replica.task))


@in_virtual_time
async def test_with_delay_cache_until_active_a_standby_watches_nothing():
    api = FakeApi(node("a"), pod(), held_by_another())
    replica = start_replica(api, delayCacheUntilActive=True)
    await sleep(30)
    assert api.sent("GET", "pods") == []
    assert all(replica.scheduler.checks("readyz").values())
    await sleep(12)
    assert api.node_of("pod") == "a"


@in_virtual_time
async def test_a_low_client_rate_does_not_drag_out_a_handover():
    api = FakeApi(node("a"), *(pod(f"p{index}") for index in range(100)))
    replica = start_replica(api, clientConnection={"qps": 1})
    await sleep(1)
    replica.stop.set()
    await sleep(5)
    assert lease(api)["spec"]["holderIdentity"] == ""


@in_virtual_time
async def test_the_holder_of_a_deleted_lease_is_waited_out():
    api = FakeApi(node("a"), pod(), held_by_another())
    start_replica(api)
    await sleep(1)
    api.delete(held_by_another())
    await sleep(38)
    assert api.node_of("pod") is None
    await sleep(5)
    assert api.node_of("pod") == "a"
