"""What is written to the checkpoint and when, and what a new leader makes of it."""

import asyncio
import json
from asyncio import sleep

import pytest
from structlog.testing import capture_logs

from cranesched.framework import NoArgs, Plugin
from cranesched.framework.checkpoint import MAX_SECTION_BYTES
from cranesched.kube.transport import NoAnswerError
from testkit.apiserver.fake_api import FakeApi, reply
from testkit.builders import node, pod
from testkit.hardware import config_map
from testkit.service import start_replica
from testkit.virtual_time import in_virtual_time

NAME = "cranesched-checkpoint"


class Memo(Plugin[NoArgs]):
    """Saves its `value`, and notes each restore with the pods that it could see then."""

    name = "Memo"
    value = None

    def __init__(self, handle, args):
        super().__init__(handle, args)
        self.restores = []

    def pre_enqueue(self, pod):
        return True

    def checkpoint(self):
        if isinstance(self.value, Exception):
            raise self.value
        return self.value

    def restore(self, saved):
        if saved == "poison":
            raise ValueError("cannot use it")
        self.value = saved
        self.restores.append((saved, len(self.cluster.pending.pods), len(self.cluster.pods)))


class Second(Memo):
    name = "example.com/Second"


def start(api, **settings):
    replica = start_replica(api, plugins=[Memo, Second], **settings)
    return replica, *replica.engine.plugins(Memo)


def saved(version="1", **sections):
    return config_map(NAME, {}, version=version, **{f"{name}.json": text for name, text in sections.items()})


def stored(api):
    data = api.store.get("ConfigMap", ("kube-system", NAME))["data"]
    return {key.removesuffix(".json"): json.loads(text) for key, text in data.items() if ".json" in key}


def writes(api):
    return [at_s for at_s, _ in api.sent("PATCH", NAME)]


def metric(replica, name):
    return replica.scheduler.metrics.registry.get_sample_value(f"cranesched_checkpoint_{name}")


def warnings(logs):
    return [line for line in logs if line["log_level"] in ("warning", "error")]


def answering(api, method, answer):
    async def intercept(request):
        return await answer() if NAME in request.path and method in (request.method, "*") else None

    api.intercept = intercept


async def forbid():
    return reply(403)


async def hang():
    await sleep(10)
    raise NoAnswerError("timed out", maybe_sent=True)


@in_virtual_time
async def test_it_is_written_only_after_a_change_and_at_a_bounded_rate():
    api = FakeApi()
    replica, memo, _ = start(api)
    await sleep(60)
    assert (writes(api), metric(replica, "age_seconds")) == ([], None)
    for memo.value in range(600):
        await sleep(0.1)
    await sleep(300)
    assert stored(api) == {"Memo": 599}
    assert 10 <= len(writes(api)) == metric(replica, "writes_total") <= 13
    assert metric(replica, "age_seconds") == pytest.approx(300, abs=6)
    assert memo.restores == []
    memo.value = None
    await sleep(6)
    assert stored(api) == {}


@in_virtual_time
async def test_a_large_one_is_written_less_often():
    api = FakeApi()
    _, memo, _ = start(api)
    for second in range(120):
        memo.value = [second, "x" * 240_000]
        await sleep(1)
    assert len(writes(api)) == 4


@pytest.mark.parametrize("settings", [{}, {"delayCacheUntilActive": True}])
@in_virtual_time
async def test_a_graceful_stop_saves_the_last_change_for_the_next_leader(settings):
    api = FakeApi(node("a"), pod("running", on="a"))
    leader, memo, _ = start(api)
    await sleep(1)
    _, successor, _ = start(api, **settings)
    await sleep(1)
    memo.value = {"used": 3}
    leader.stop.set()
    await sleep(1)
    assert successor.restores == [({"used": 3}, 0, 1)]
    await sleep(60)
    assert (len(writes(api)), len(successor.restores)) == (1, 1)


@pytest.mark.parametrize("settings", [{}, {"leaderElection": {"leaderElect": False}}])
@in_virtual_time
async def test_it_is_restored_after_the_lists_and_before_the_first_decision(settings):
    api = FakeApi(node("a"), pod("p"), saved(Memo="7"))
    _, memo, second = start(api, **settings)
    await sleep(0.5)
    assert (set(memo.restores), second.restores, api.node_of("p")) == ({(7, 1, 0)}, [], "a")


@in_virtual_time
async def test_a_standby_follows_it_and_takes_over_with_that_if_its_read_hangs():
    api = FakeApi(node("a"))
    leader, memo, _ = start(api)
    await sleep(1)
    _, standby, _ = start(api)
    for memo.value in (1, None, 2):
        await sleep(40)
        assert standby.value == memo.value
    answering(api, "GET", hang)
    leader.stop.set()
    await sleep(0.5)
    api.put(pod("p"))
    await sleep(1.5)
    assert (standby.value, api.node_of("p")) == (2, "a")


@in_virtual_time
async def test_history_that_could_not_be_read_at_first_is_restored_and_not_overwritten():
    api = FakeApi(saved(Memo="7"))
    answering(api, "GET", hang)
    _, memo, second = start(api)
    second.value = 1
    await sleep(20)
    assert (writes(api), memo.value) == ([], None)
    api.intercept = None
    await sleep(20)
    assert stored(api) == {"Memo": 7, "example_com_Second": 1}


@in_virtual_time
async def test_a_write_that_landed_without_an_answer_is_put_right():
    api = FakeApi(saved(Memo="1"))
    _, memo, _ = start(api)
    await sleep(1)

    async def land_unanswered(request):
        if NAME in request.path:
            api.handle(request)
            api.intercept, memo.value = None, 1
            raise NoAnswerError("reset", maybe_sent=True)

    api.intercept, memo.value = land_unanswered, 2
    await sleep(20)
    assert (len(writes(api)), stored(api)) == (2, {"Memo": 1})


@in_virtual_time
async def test_a_leader_that_cannot_renew_writes_nothing_more():
    api = FakeApi()
    replica = start_replica(api, plugins=[Memo], start=asyncio.create_task)
    (memo,) = replica.engine.plugins(Memo)
    await sleep(1)

    async def cut_off(request):
        return reply(500) if "/leases" in request.path else None

    api.intercept = cut_off
    for memo.value in range(30):
        await sleep(1)
    assert replica.task.exception()
    assert 0 < max(writes(api)) < 11


@pytest.mark.parametrize("refused", ["*", "PATCH"])
@in_virtual_time
async def test_a_missing_right_is_named_only_once_there_is_something_to_save(refused):
    api = FakeApi()
    answering(api, refused, forbid)
    with capture_logs() as logs:
        replica, memo, _ = start(api)
        await sleep(300)
        assert (warnings(logs), metric(replica, "forbidden")) == ([], 0)
        assert len(api.sent("GET", NAME)) <= 2
        memo.value = 1
        await sleep(170)
    rights = f"list, create and patch configmaps {NAME} in kube-system"
    assert [line["missing_rights"] for line in warnings(logs)] == [rights] * 3
    assert (metric(replica, "forbidden"), metric(replica, "failures_total")) == (1, 3)
    api.intercept = None
    await sleep(61)
    assert (metric(replica, "forbidden"), stored(api)) == (0, {"Memo": 1})


@pytest.mark.parametrize(
    ("text", "problem"),
    [("{", "DecodeError"), ('"poison"', "cannot use it"), ("1" + " " * MAX_SECTION_BYTES, "is larger than")],
    ids=["junk", "the plugin raises", "too large"],
)
@in_virtual_time
async def test_a_bad_section_costs_only_its_own_history(text, problem):
    api = FakeApi(node("a"), pod("p"), saved(Memo=text, example_com_Second="2", Unknown="[3]"))
    with capture_logs() as logs:
        _, memo, second = start(api, leaderElection={"leaderElect": False})
        await sleep(10)
    (warning,) = warnings(logs)
    assert problem in warning["problem"]
    assert (memo.value, second.value, api.node_of("p")) == (None, 2, "a")
    assert stored(api) == {"example_com_Second": 2, "Unknown": [3]}


@in_virtual_time
async def test_an_unknown_version_is_left_alone_until_there_is_something_to_save():
    api = FakeApi(saved("2", Memo="1", Unknown="2"))
    with capture_logs() as logs:
        _, memo, _ = start(api, leaderElection={"leaderElect": False})
        await sleep(20)
    assert "its version is" in warnings(logs)[0]["problem"]
    assert (memo.restores, writes(api)) == ([], [])
    memo.value = 5
    await sleep(6)
    assert stored(api) == {"Memo": 5}


@pytest.mark.parametrize(
    "value", [KeyError("x"), object(), "x" * MAX_SECTION_BYTES], ids=["raises", "no JSON", "large"]
)
@in_virtual_time
async def test_a_section_that_cannot_be_saved_is_logged_once_and_left_out(value):
    api = FakeApi()
    with capture_logs() as logs:
        replica, memo, second = start(api)
        memo.value, second.value = value, 2
        await sleep(30)
    assert [line["problem"].partition(":")[0] for line in warnings(logs)] == ["Memo.json"]
    assert stored(api) == {"example_com_Second": 2}
    assert metric(replica, "failures_total") > 0


@in_virtual_time
async def test_a_write_wakes_no_pending_pod():
    api = FakeApi(node("a", "1"), pod("large", "2"))
    replica, memo, _ = start(api)
    await sleep(20)
    before = dict(replica.engine.queue_stats().incoming)
    for memo.value in range(4):
        await sleep(10)
    assert len(writes(api)) >= 4
    assert replica.engine.queue_stats().incoming == before
