from asyncio import sleep

import pytest

from testkit.apiserver.fake_api import FakeApi, reply
from testkit.builders import node, pod
from testkit.live.cluster import condition_of
from testkit.service import start_scheduler
from testkit.virtual_time import in_virtual_time


def full_node():
    return FakeApi(node("a", "1"), pod("victim", "1", on="a"), pod("urgent", "1", priority=1))


def is_evicted(api):
    return "deletionTimestamp" in api.pod("victim")["metadata"]


@in_virtual_time
async def test_the_condition_precedes_a_deletion_that_names_the_uid():
    api = full_node()
    start_scheduler(api)
    await sleep(100)
    ((marked_at_s, _),), ((deleted_at_s, options),) = (
        api.sent("PATCH", "victim/"),
        api.sent("DELETE", "victim"),
    )
    assert marked_at_s < deleted_at_s
    assert options == {"preconditions": {"uid": "victim"}}


@in_virtual_time
async def test_a_successor_of_the_same_name_is_not_touched():
    api = full_node()
    api.intercept = lambda request: sleep(2 if "victim/" in request.path else 0)
    api.watch_lag_s = 5
    start_scheduler(api)
    await sleep(1)
    api.delete(pod("victim"))
    api.put(pod("victim", on="a", metadata={"uid": "successor"}))
    await sleep(20)
    assert (is_evicted(api), condition_of(api.pod("victim"), "DisruptionTarget")) == (False, None)
    assert api.node_of("urgent") == "a"


@in_virtual_time
async def test_a_failed_deletion_is_tried_again():
    api = full_node()
    api.intercept = lambda request: sleep(0, reply(500) if request.method == "DELETE" else None)
    start_scheduler(api)
    await sleep(30)
    assert not is_evicted(api)
    assert len(api.sent("DELETE", "victim")) < 10
    api.intercept = None
    await sleep(11)
    assert is_evicted(api)


@in_virtual_time
async def test_an_eviction_is_called_off_if_the_preemptor_goes_before_its_turn():
    api = full_node()
    api.put(pod("first", priority=2))
    start_scheduler(api, clientConnection={"qps": 0.2, "burst": 1})
    await sleep(1)
    api.delete(pod("urgent"))
    await sleep(60)
    assert api.sent("PATCH", "victim") == []


@in_virtual_time
async def test_a_nomination_that_is_lost_leaves_the_status():
    api = full_node()
    start_scheduler(api)
    await sleep(1)
    assert api.pod("urgent")["status"]["nominatedNodeName"] == "a"
    api.put(node("a", "1", unschedulable=True))
    await sleep(11)
    assert "nominatedNodeName" not in api.pod("urgent")["status"]


@pytest.mark.parametrize("status", [409, 422])
@in_virtual_time
async def test_a_refusal_is_not_mistaken_for_a_victim_that_has_gone(status):
    api = full_node()
    refusal = reply(status, {"message": 'pods "druid" is forbidden'})
    api.intercept = lambda request: sleep(0, refusal if request.method == "DELETE" else None)
    start_scheduler(api)
    await sleep(3)
    api.intercept = None
    await sleep(11)
    assert is_evicted(api)
