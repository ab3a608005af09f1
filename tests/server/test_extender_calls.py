import json
from asyncio import sleep

import pytest

from cranesched.kube.extenders.endpoint import CallError
from testkit.apiserver.fake_api import FakeApi, reply
from testkit.builders import node, pod
from testkit.extenders import WIDGET, extender, widget
from testkit.gangs import on_node
from testkit.live.cluster import condition_of
from testkit.service import start_replica
from testkit.virtual_time import in_virtual_time


class Scripted:
    """An endpoint. `respond` is given the request's JSON, and returns JSON or bytes."""

    def __init__(self, respond, delay_s=0.01):
        self.respond, self.delay_s, self.requests = respond, delay_s, []

    async def post(self, path, body, *, max_bytes):
        self.requests.append(json.loads(body))
        await sleep(self.delay_s)
        answer = self.respond(self.requests[-1])
        return answer if isinstance(answer, bytes) else json.dumps(answer).encode()


def start(api, settings, endpoint):
    return start_replica(
        api, leaderElection={"leaderElect": False}, extenders=[settings], endpoints=[endpoint]
    )


def message_of(api, name="widget"):
    condition = condition_of(api.pod(name))
    return f"{condition['reason']}: {condition['message']}"


def binding_on(api):
    def bind(request):
        api.put(on_node(api.pod(request["PodName"]), request["Node"]))
        return {}

    return bind


@in_virtual_time
async def test_it_is_sent_the_latest_whole_objects_with_fields_that_we_do_not_read():
    api = FakeApi(node("a"), node("b"))
    endpoint = Scripted(lambda request: {"nodes": {"items": request["Nodes"]["items"][1:]}})
    start(api, extender("filter"), endpoint)
    await sleep(1)
    latest = api.put(node("b", providerID="cloud://b"))
    await sleep(1)
    created = api.put(widget(hostname="unread"))
    await sleep(1)
    (request,) = endpoint.requests
    assert (request["Pod"], request["Nodes"]["items"][1], request["NodeNames"]) == (created, latest, None)
    assert api.node_of("widget") == "b"


@pytest.mark.parametrize(
    ("verb", "answer"),
    [
        ("filter", {"NodeNames": ["b"], "Nodes": None, "FailedNodes": None, "Error": ""}),
        ("filter", {"nodenames": ["b"], "failedNodes": {"a": None, "unknown": "x"}, "more": 1}),
        ("filter", {"Nodes": {"items": [{"metadata": {"name": "b"}}]}}),
        ("prioritize", [{"host": "b", "score": 1}, {"Host": "unknown", "Score": 10}, None]),
        ("prioritize", [{"Host": "a", "Score": 3}, {"Host": "b", "Score": 2}, {"Host": "b", "Score": 2}]),
    ],
)
@in_virtual_time
async def test_answers_are_read_as_go_reads_them(verb, answer):
    api, endpoint = FakeApi(node("a"), node("b"), widget()), Scripted(lambda _: answer)
    start(api, extender(verb, nodeCacheCapable=True), endpoint)
    await sleep(1)
    assert (endpoint.requests[0]["NodeNames"], endpoint.requests[0]["Nodes"]) == (["a", "b"], None)
    assert api.node_of("widget") == "b"


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (b"<html>", "its answer is not JSON"),
        (b"", "its answer is not JSON"),
        (b'{"Error": "\xff"}', "its answer is not JSON"),
        (b'{"x":' + b"[" * 100_000, "its answer is not JSON"),
        (b'{"x": [' + b"{}," * 200_000 + b"{}]}", "its answer has more than"),
        ([], "in its answer, the top level has the wrong type"),
        ({"NodeNames": "a"}, "in its answer, NodeNames has the wrong type"),
        ({"NodeNames": [["a"]]}, "in its answer, NodeNames has the wrong type"),
        ({"FailedNodes": {"a": 1}}, "in its answer, FailedNodes has the wrong type"),
        ({"NodeNames": ["a", "z"]}, "its answer has the node 'z', which it was not asked about"),
        ({"Nodes": {"items": [{}]}}, "its answer has the node None"),
        ({"Error": "out\x1b[2J\nof order" + "!" * 5000}, "out [2J of order!"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@in_virtual_time
async def test_nonsense_stops_only_its_own_pod_and_only_while_it_lasts(answer, cause):
    api, endpoint = FakeApi(node("a"), widget("a-widget"), pod("plain")), Scripted(lambda _: answer)
    start(api, extender("filter", nodeCacheCapable=True), endpoint)
    await sleep(1)
    message = message_of(api, "a-widget")
    assert message.startswith(f"SchedulerError: running filter of extenders[0]: {cause}")
    assert len(message) < 400
    assert api.node_of("plain") == "a"
    endpoint.respond = lambda _: {"NodeNames": ["a"]}
    await sleep(3)
    assert api.node_of("a-widget") == "a"


@pytest.mark.parametrize("verb", ["filter", "prioritize", "bind"])
@in_virtual_time
async def test_one_that_hangs_delays_no_other_pod(verb):
    api = FakeApi(node("a"), node("b"), *(widget(f"a-widget{index}") for index in range(200)), pod("plain"))
    start(api, extender(verb), Scripted(None, delay_s=1e6))
    await sleep(1)
    assert api.node_of("plain")


@pytest.mark.parametrize("ignorable", [False, True])
@in_virtual_time
async def test_the_timeout_ends_a_call_which_is_counted(ignorable):
    api = FakeApi(node("a"), widget())
    replica = start(
        api, extender("filter", httpTimeout="2s", ignorable=ignorable), Scripted(None, delay_s=1e6)
    )
    await sleep(2.5)
    if ignorable:
        assert api.node_of("widget") == "a"
    else:
        assert message_of(api).endswith("no answer within 2s")
    labels = {"extender": "0", "verb": "filter", "result": "error"}
    registry = replica.scheduler.metrics.registry
    assert registry.get_sample_value("cranesched_extender_call_duration_seconds_count", labels) == 1


@in_virtual_time
async def test_an_open_question_does_not_hold_up_a_shutdown():
    replica = start(FakeApi(node("a"), widget()), extender("filter", httpTimeout="1m"), Scripted(None, 1e6))
    await sleep(1)
    replica.stop.set()
    await sleep(2)
    assert replica.task.done()


def crowded():
    return FakeApi(node("a", "1"), pod("low", "1", on="a", hostname="unread"), widget(cpu="1", priority=5))


@pytest.mark.parametrize("by_name", [False, True])
@in_virtual_time
async def test_victims_are_sent_whole_or_by_uid(by_name):
    api = crowded()
    victim = {"UID": "low"} if by_name else api.pod("low")
    endpoint = Scripted(lambda _: {"nodeNameToMetaVictims": {"a": {"pods": [{"uid": "low"}]}}})
    start(api, extender("preempt", nodeCacheCapable=by_name), endpoint)
    await sleep(1)
    field = "NodeNameToMetaVictims" if by_name else "NodeNameToVictims"
    assert endpoint.requests[0][field] == {"a": {"Pods": [victim], "NumPDBViolations": 0}}
    assert api.sent("DELETE", "pods/low")


@in_virtual_time
async def test_victims_that_cannot_be_read_are_no_reason_to_ignore_the_extender():
    api = crowded()
    api.intercept = lambda request: sleep(0, reply(403) if request.path.endswith("pods/low") else None)
    start(api, extender("preempt", ignorable=True), Scripted(None))
    await sleep(1)
    assert message_of(api).endswith("reading the victims: status 403")
    assert not api.sent("DELETE", "pods/low")


@in_virtual_time
async def test_it_binds_its_own_pods_and_we_bind_the_rest():
    api = FakeApi(node("a"), widget(), pod("plain"))
    endpoint = Scripted(binding_on(api))
    start(api, extender("bind"), endpoint)
    await sleep(2)
    assert endpoint.requests == [
        {"PodName": "widget", "PodNamespace": "default", "PodUID": "widget", "Node": "a"}
    ]
    assert [body["metadata"]["name"] for _, body in api.sent("POST", "/binding")] == ["plain"]
    assert [body["reason"] for _, body in api.sent("POST", "/events")] == ["Scheduled"] * 2


def failing(_):
    raise CallError("it answered with status 500")


@pytest.mark.parametrize(
    ("respond", "cause", "held_s"),
    [
        (lambda _: {"Error": "no widget"}, "no widget", 0),
        (failing, "it answered with status 500", 20),
        (lambda _: {}, "it reported success, but the pod is on no node", 20),
    ],
)
@in_virtual_time
async def test_the_room_is_freed_only_once_the_pod_cannot_be_bound_any_more(respond, cause, held_s):
    api = FakeApi(node("a", "1"), widget("first", "1"), pod("second", "1"))
    start(api, extender("bind"), Scripted(respond))
    await sleep(held_s)
    assert api.node_of("second") is None
    await sleep(5)
    assert api.node_of("second") == "a"
    assert f"running bind of extenders[0]: {cause}" in str(api.sent("PATCH", "first/status"))


@in_virtual_time
async def test_a_pod_that_is_bound_after_the_timeout_has_kept_its_room():
    api = FakeApi(node("a", "1"), widget("first", "1"), pod("second", "1"))
    start(api, extender("bind"), Scripted(None, delay_s=1e6))
    await sleep(15)
    api.put(on_node(api.pod("first"), "a"))
    await sleep(60)
    assert api.node_of("second") is None


@pytest.mark.parametrize("binds", [True, False])
@in_virtual_time
async def test_our_annotations_are_on_the_pod_before_it_binds_and_go_if_it_refuses(binds):
    cards = node("a", resources={"aliyun.com/gpu-mem": "16", "aliyun.com/gpu-count": "1"})
    api, seen = FakeApi(cards, pod("widget", resources={WIDGET: "1", "aliyun.com/gpu-mem": "4"})), []

    def respond(request):
        seen.append(api.pod("widget")["metadata"]["annotations"]["ALIYUN_COM_GPU_MEM_IDX"])
        return binding_on(api)(request) if binds else {"Error": "no"}

    start(api, extender("bind"), Scripted(respond))
    await sleep(0.5)
    assert seen == ["0"]
    assert bool(api.pod("widget")["metadata"]["annotations"]) == binds
