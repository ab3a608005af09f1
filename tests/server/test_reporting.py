"""Conditions and Events."""

from asyncio import sleep

import pytest

from testkit.apiserver.fake_api import FakeApi, reply
from testkit.builders import node, pod
from testkit.live.cluster import condition_of
from testkit.service import start_scheduler
from testkit.virtual_time import in_virtual_time


@in_virtual_time
async def test_a_verdict_is_written_once_and_its_event_becomes_a_series():
    api = FakeApi(node("a", "1"), pod(cpu="2"))
    start_scheduler(api)
    for tick in range(5):
        await sleep(20)
        api.put(node("a", "1", labels={"tick": str(tick)}))
    await sleep(20)
    assert len(api.sent("PATCH", "/status")) == len(api.sent("POST", "/events")) == 1
    assert [body["series"]["count"] for _, body in api.sent("PATCH", "/events/")] == [2]


@in_virtual_time
async def test_a_new_reason_keeps_the_transition_time():
    api = FakeApi(node("a", "1"), pod(cpu="2"))
    start_scheduler(api)
    await sleep(5)
    before = condition_of(api.pod("pod"))
    api.put(node("b", "1"))
    await sleep(5)
    after = condition_of(api.pod("pod"))
    assert after["message"].startswith("0/2 nodes")
    assert after["lastTransitionTime"] == before["lastTransitionTime"]


@in_virtual_time
async def test_a_slow_condition_never_lands_after_the_binding():
    api = FakeApi(node("a", "1"), pod(cpu="2"))
    api.intercept = lambda request: sleep(8 if "/status" in request.path else 0)
    start_scheduler(api)
    await sleep(1)
    api.put(node("b"))
    await sleep(20)
    assert (api.node_of("pod"), condition_of(api.pod("pod"))["status"]) == ("b", "True")


@in_virtual_time
async def test_a_condition_is_retried_until_the_server_takes_it():
    api = FakeApi(node("a", "1"), pod(cpu="2"))
    api.intercept = lambda request: sleep(0, reply(503) if "/status" in request.path else None)
    start_scheduler(api)
    await sleep(120)
    api.intercept = None
    await sleep(11)
    assert condition_of(api.pod("pod"))["reason"] == "Unschedulable"


@in_virtual_time
async def test_events_yield_to_bindings_but_do_not_starve():
    api = FakeApi(node("a", resources={"pods": "999"}), *(pod(f"p{index}") for index in range(800)))
    start_scheduler(api)
    await sleep(5)
    last_binding_s = api.sent("POST", "/binding")[-1][0]
    events = api.sent("POST", "/events")
    assert len(events) == 800
    assert 0 < sum(at_s < last_binding_s for at_s, _ in events) < 50


@pytest.mark.parametrize(("burst", "fewest", "most"), [(50, 1, 20), (5, 40, 50)], ids=["backlog", "trickle"])
@in_virtual_time
async def test_events_use_the_gaps_between_bindings_only_if_none_has_had_to_wait(burst, fewest, most):
    api = FakeApi(node("a", resources={"pods": "999"}))
    start_scheduler(api)
    await sleep(1)
    for wave in range(10):
        for index in range(burst):
            api.put(pod(f"p{wave}-{index}"))
        await sleep(0.1)
    assert len(api.sent("POST", "/binding")) == 10 * burst
    assert fewest <= len(api.sent("POST", "/events")) <= most
    await sleep(1)
    assert len(api.sent("POST", "/events")) == 10 * burst
