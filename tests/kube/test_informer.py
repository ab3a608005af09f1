from asyncio import sleep

import pytest

from cranesched.api import kinds
from cranesched.kube.client import Client
from cranesched.kube.informer import Informer
from cranesched.kube.transport import KubeError
from testkit.apiserver.fake_api import FakeApi, reply
from testkit.builders import node, pod
from testkit.service import in_background
from testkit.virtual_time import VirtualClock, in_virtual_time


def follow(api):
    """The UID of each change, and whether the pod is still there."""
    seen = []
    informer = Informer(
        Client(api, VirtualClock()), kinds.POD, lambda ref, value: seen.append((ref.uid, bool(value)))
    )
    in_background(informer.run())
    return seen


@in_virtual_time
async def test_lists_in_pages_and_then_watches():
    api = FakeApi(*(pod(f"p{index}") for index in range(1200)))
    seen = follow(api)
    await sleep(1)
    assert (len(api.sent("GET", "limit=500")), len(seen)) == (3, 1200)
    api.put(pod("late"))
    api.delete(pod("p0"))
    await sleep(1)
    assert seen[1200:] == [("late", True), ("p0", False)]


@in_virtual_time
async def test_a_bookmark_spares_a_relist():
    api = FakeApi(pod("a"))
    seen = follow(api)
    await sleep(1)
    api.put(node("elsewhere"))
    api.compact()
    await sleep(100)
    assert (len(api.sent("GET", "pods")), seen) == (1, [("a", True)])


@in_virtual_time
async def test_a_silent_watch_is_replaced_and_misses_nothing():
    api = FakeApi()
    seen = follow(api)
    await sleep(1)
    api.is_silent = True
    api.put(pod("a"))
    await sleep(1)
    api.is_silent = False
    assert seen == []
    await sleep(30)
    assert seen == [("a", True)]


@in_virtual_time
async def test_a_relist_notices_deletions_and_reused_names():
    api = FakeApi(pod("gone"), pod("reused"))
    seen = follow(api)
    await sleep(1)
    api.is_silent = True
    api.delete(pod("gone"))
    api.delete(pod("reused"))
    api.put(pod("reused", metadata={"uid": "second"}))
    api.compact()
    await sleep(1)
    api.is_silent = False
    await sleep(30)
    assert seen[2:] == [("reused", False), ("second", True), ("gone", False)]


@in_virtual_time
async def test_an_expired_page_token_restarts_the_list():
    api = FakeApi(*(pod(f"p{index:03}") for index in range(600)))

    async def expire(request):
        if "continue" not in request.path:
            return None
        api.intercept = None
        api.delete(pod("p000"))
        return reply(410)

    api.intercept = expire
    seen = follow(api)
    await sleep(5)
    assert sorted(uid for uid, present in dict(seen).items() if present) == [
        f"p{n:03}" for n in range(1, 600)
    ]


@in_virtual_time
async def test_429_is_waited_out():
    api = FakeApi(pod("a"))

    async def throttle(request):
        return reply(429, retry_after_s=3) if len(api.requests) < 15 else None

    api.intercept = throttle
    seen = follow(api)
    await sleep(40)
    assert seen == []
    await sleep(10)
    assert seen == [("a", True)]


@in_virtual_time
async def test_an_unreadable_object_harms_no_other():
    seen = follow(FakeApi(pod("bad", priority="high"), pod("good")))
    await sleep(1)
    assert seen == [("good", True)]


@in_virtual_time
async def test_a_refused_first_list_is_fatal():
    api = FakeApi()
    api.intercept = lambda request: sleep(0, reply(403))
    with pytest.raises(KubeError, match="cannot list pods"):
        await Informer(Client(api, VirtualClock()), kinds.POD, print).run()
