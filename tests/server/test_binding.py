from asyncio import sleep
from itertools import pairwise

import pytest

from cranesched.framework.plugin import ExtensionPoint, Plugin
from cranesched.framework.rules import BindActions
from cranesched.framework.steps import WaitUntil, Write
from cranesched.kube.transport import NoAnswerError
from testkit.apiserver.fake_api import LATENCY_S, FakeApi, reply
from testkit.builders import node, pod
from testkit.live.cluster import condition_of
from testkit.service import start_scheduler
from testkit.virtual_time import in_virtual_time


@in_virtual_time
async def test_nothing_is_scheduled_before_every_list_is_in():
    api = FakeApi(node("a"), pod())
    api.intercept = lambda request: sleep(5 if "services" in request.path else 0)
    start_scheduler(api)
    await sleep(4)
    assert api.node_of("pod") is None
    await sleep(2)
    assert api.node_of("pod") == "a"


@in_virtual_time
async def test_a_binding_that_hangs_holds_up_no_other():
    api = FakeApi(node("a"), pod("a-slow"), pod("b-quick"))
    api.intercept = lambda request: sleep(10 if "a-slow/binding" in request.path else 0)
    start_scheduler(api)
    await sleep(1)
    assert (api.node_of("a-slow"), api.node_of("b-quick")) == (None, "a")


@in_virtual_time
async def test_a_refused_binding_frees_the_room_and_says_why():
    api = FakeApi(node("a", "1"), pod("first", "1"), pod("second", "1"))
    api.intercept = lambda request: sleep(0, reply(403) if "first/binding" in request.path else None)
    start_scheduler(api)
    await sleep(0.5)
    condition = condition_of(api.pod("first"))
    assert condition["reason"] == "SchedulerError"
    assert condition["message"] == 'running Bind plugin "DefaultBinder": status 403'
    await sleep(10)
    assert api.node_of("second") == "a"


@pytest.mark.parametrize("lands_after_s", [0, 14, None])
@in_virtual_time
async def test_a_binding_without_an_answer_keeps_its_room_until_its_fate_is_known(lands_after_s):
    api = FakeApi(node("a", "1"), pod("first", "1"), pod("second", "1"))
    api.watch_lag_s = 100
    lost = []

    async def lose_reply(request):
        if "first/binding" in request.path:
            lost.append(request)
            raise NoAnswerError("timed out", maybe_sent=True)

    api.intercept = lose_reply
    start_scheduler(api)
    await sleep(0.1)
    if lands_after_s is not None:
        await sleep(lands_after_s)
        api.handle(lost[0])
    await sleep(90)
    expected = (None, "a") if lands_after_s is None else ("a", None)
    assert (api.node_of("first"), api.node_of("second")) == expected


@in_virtual_time
async def test_the_client_rate_is_kept():
    api = FakeApi(node("a"), *(pod(f"p{index}") for index in range(100)))
    start_scheduler(api, clientConnection={"qps": 10, "burst": 20})
    await sleep(3.05)
    assert len(api.sent("POST", "/binding")) == 50
    await sleep(6)
    assert len(api.sent("POST", "/binding")) == 100


class NeedsLabel(Plugin):
    """Labels the pod, and waits for a node named after it."""

    name = "NeedsLabel"
    points = frozenset({ExtensionPoint.RESERVE})

    def reserve(self, pod, now_s):
        steps = (
            Write(f"/api/v1/namespaces/default/pods/{pod.name}", {"metadata": {"labels": {"seen": "yes"}}}),
            WaitUntil("its sign", lambda: self.cluster.nodes.get(pod.name) is not None, timeout_s=30),
        )
        return BindActions(steps, {"card": "0"}, timestamp_annotations=("at",))


def sign(name):
    return node(name, unschedulable=True)


@in_virtual_time
async def test_steps_run_in_order_and_a_pod_that_waits_delays_no_other():
    api = FakeApi(node("a"), pod("one"), pod("two"), sign("two"))
    start_scheduler(api, plugins=[NeedsLabel])
    await sleep(5)
    assert api.pod("one")["metadata"]["labels"] == {"seen": "yes"}
    assert (api.node_of("one"), api.node_of("two")) == (None, "a")
    api.put(sign("one"))
    await sleep(1)
    first, second = (api.pod(name)["metadata"]["annotations"] for name in ("two", "one"))
    assert first["card"] == second["card"] == "0"
    assert int(first["at"]) < int(second["at"])


@in_virtual_time
async def test_stamped_bindings_go_one_at_a_time_per_node():
    names = [f"p{index}" for index in range(5)]
    api = FakeApi(node("a"), *map(pod, names), *map(sign, names))
    start_scheduler(api, plugins=[NeedsLabel])
    await sleep(5)
    sent = api.sent("POST", "/binding")
    assert len(sent) == 5
    for (earlier_s, earlier), (later_s, later) in pairwise(sent):
        assert later_s - earlier_s >= LATENCY_S * 0.99
        assert int(earlier["metadata"]["annotations"]["at"]) < int(later["metadata"]["annotations"]["at"])


@in_virtual_time
async def test_a_step_that_times_out_undoes_the_reservation():
    api = FakeApi(node("a"), pod("one"))
    engine = start_scheduler(api, plugins=[NeedsLabel])
    await sleep(29)
    assert list(engine.cluster.pods) == ["one"]
    await sleep(1.5)
    assert engine.cluster.pods == {}
    assert condition_of(api.pod("one"))["message"] == "timed out after 30s waiting for its sign"


@in_virtual_time
async def test_a_conflict_that_hides_a_timeout_of_etcds_keeps_the_room():
    api = FakeApi(node("a", "1"), pod("first", "1"), pod("second", "1"))
    timed_out = reply(409, {"message": "Operation cannot be fulfilled: etcdserver: request timed out"})
    api.intercept = lambda request: sleep(0, timed_out if "first/binding" in request.path else None)
    start_scheduler(api)
    await sleep(3)
    api.put(pod("first", "1", on="a"))
    await sleep(60)
    assert api.node_of("second") is None
