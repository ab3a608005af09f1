"""Lost, late and conflicting writes to claims."""

from asyncio import sleep

import pytest

from cranesched.kube.transport import NoAnswerError
from testkit import devices as d
from testkit.apiserver.fake_api import FakeApi, reply
from testkit.builders import node, pod
from testkit.gangs import gang
from testkit.live.cluster import condition_of
from testkit.service import start_scheduler
from testkit.virtual_time import in_virtual_time

FIRST_STATUS = "resourceclaims/first/status"


class ClaimApi(FakeApi):
    """It fails the test if two claims ever have one device, and its watch of claims can be held up."""

    claims_are_held_up = False

    def claim(self, name):
        return self.objects["resourceclaims", "default", name]

    def users_of(self, name):
        return [consumer["name"] for consumer in self.claim(name)["status"].get("reservedFor", [])]

    def handle(self, request):
        response = super().handle(request)
        taken = [name for found in self.objects.values() for name in d.devices_of(found)]
        assert len(taken) == len(set(taken))
        return response

    async def stream(self, path, *, silence_s):
        async for chunk in super().stream(path, silence_s=silence_s):
            while self.claims_are_held_up and "resourceclaims" in path:
                await sleep(0.1)
            yield chunk


def one_device(*manifests):
    return ClaimApi(node("a"), d.device_class(), d.resource_slice("a", 1), *manifests)


def rivals():
    return one_device(*d.claimant("first"), *d.claimant("second"))


@in_virtual_time
async def test_the_finalizer_then_the_allocation_then_the_binding():
    api = one_device(d.claim("c", metadata={"finalizers": ["theirs.io/x"]}), pod(resourceClaims=d.using("c")))
    start_scheduler(api)
    await sleep(1)
    writes = [
        path.split("?")[0].split("/")[-1] for _, verb, path, _ in api.requests if verb in ("PATCH", "POST")
    ]
    assert writes[:3] == ["c", "status", "binding"]
    assert api.claim("c")["metadata"]["finalizers"] == ["theirs.io/x", d.FINALIZER]
    assert (d.devices_of(api.claim("c")), api.users_of("c"), api.node_of("pod")) == (["a/d0"], ["pod"], "a")


@in_virtual_time
async def test_a_gang_reserves_a_shared_claim_in_one_write():
    api = one_device(d.claim("c"), *gang("job", 20, cpu="10m", resourceClaims=d.using("c")))
    start_scheduler(api)
    await sleep(1)
    assert [api.node_of(name) for name in api.users_of("c")] == ["a"] * 20
    assert len(api.sent("PATCH", "resourceclaims/c/status")) == 1


@pytest.mark.parametrize(
    ("change", "ends_on", "problem"),
    [
        ({"spec": d.claim_spec()}, "a", None),
        ({"status": d.allocated("b", "x", to=["stranger"])}, "b", "got allocated elsewhere in the meantime"),
    ],
)
@in_virtual_time
async def test_a_conflict_is_judged_afresh(change, ends_on, problem):
    api, changes = one_device(node("b"), *d.claimant("first")), [change]

    async def interfere(request):
        if FIRST_STATUS in request.path and changes:
            api.put(api.claim("first") | changes.pop())

    api.intercept = interfere
    start_scheduler(api)
    await sleep(0.9)
    assert problem in condition_of(api.pod("first"))["message"] if problem else api.node_of("first") == "a"
    await sleep(5)
    assert api.node_of("first") == ends_on
    assert "first" in api.users_of("first")


@in_virtual_time
async def test_a_device_that_another_scheduler_took_meanwhile_is_not_written():
    api = one_device(*d.claimant("first"))

    async def interfere(request):
        if request.path.endswith("resourceclaims/first"):
            api.put(d.claim("theirs", status=d.allocated("a", "d0")))

    api.intercept = interfere
    start_scheduler(api)
    await sleep(0.9)
    assert "gpu.example.com/a/d0 was taken or removed" in condition_of(api.pod("first"))["message"]


@pytest.mark.parametrize("is_pod_deleted", [False, True])
@pytest.mark.parametrize("lands_after_s", [0, 14, None])
@in_virtual_time
async def test_a_write_without_an_answer_keeps_its_device_until_its_fate_is_known(
    lands_after_s, is_pod_deleted
):
    api, lost = rivals(), []

    async def lose(request):
        if FIRST_STATUS in request.path:
            api.claims_are_held_up = True
            lost.append(request)
            raise NoAnswerError("timed out", maybe_sent=True)

    api.intercept = lose
    start_scheduler(api)
    await sleep(0.5)
    if is_pod_deleted:
        api.delete(api.pod("first"))
    await sleep(lands_after_s or 0)
    if lands_after_s is not None:
        assert api.handle(lost[0]).ok
    await sleep(18 - (lands_after_s or 0))
    assert api.sent("PATCH", "resourceclaims/second") == []
    await sleep(60)
    assert lands_after_s is None or api.sent("PATCH", "resourceclaims/second") == []
    api.claims_are_held_up, api.intercept = False, None
    await sleep(330)
    (winner,) = (name for name in ("first", "second") if d.devices_of(api.claim(name)))
    assert winner == "first" or lands_after_s is None
    # Freeing a claim whose pod has gone is the controller's job.
    assert (is_pod_deleted and lands_after_s is not None) or api.node_of(winner) == "a"


@in_virtual_time
async def test_a_write_that_landed_unseen_keeps_its_device_after_the_pod_has_gone():
    api = rivals()

    async def hold_up(request):
        api.claims_are_held_up |= FIRST_STATUS in request.path

    api.intercept = hold_up
    start_scheduler(api)
    await sleep(1)
    assert (d.devices_of(api.claim("first")), api.node_of("first")) == (["a/d0"], None)
    api.delete(api.pod("first"))
    await sleep(400)
    assert api.sent("PATCH", "resourceclaims/second") == []
    api.delete(api.claim("first"))
    api.claims_are_held_up = False
    await sleep(15)
    assert api.node_of("second") == "a"


@pytest.mark.parametrize("status", [403, 409, 500])
@in_virtual_time
async def test_a_write_that_is_always_refused_gives_its_device_back(status):
    api = rivals()
    api.intercept = lambda request: sleep(0, reply(status) if FIRST_STATUS in request.path else None)
    start_scheduler(api)
    await sleep(120)
    assert (api.node_of("first"), api.node_of("second")) == (None, "a")
    told = [body for _, body in api.sent("PATCH", "pods/first/status")]
    assert f"{FIRST_STATUS.removesuffix('/status')}: status {status}" in str(told)


@in_virtual_time
async def test_a_failed_binding_frees_a_claim_that_nobody_else_uses():
    api = rivals()
    api.intercept = lambda request: sleep(0, reply(403) if "first/binding" in request.path else None)
    start_scheduler(api)
    await sleep(30)
    assert (api.claim("first")["status"], api.node_of("second")) == ({}, "a")


@in_virtual_time
async def test_a_failed_binding_leaves_a_shared_claim_to_the_others():
    api = one_device(d.claim("c"), *(pod(name, resourceClaims=d.using("c")) for name in ("first", "second")))
    api.intercept = lambda request: sleep(0, reply(403) if "first/binding" in request.path else None)
    start_scheduler(api)
    await sleep(0.9)
    assert (d.devices_of(api.claim("c")), api.users_of("c"), api.node_of("second")) == (
        ["a/d0"],
        ["second"],
        "a",
    )


def stranded():
    """A pod whose claim has a device on a full node."""
    return one_device(
        node("b"),
        d.resource_slice("b", 1),
        pod("big", "4", on="a"),
        d.claim("first", status=d.allocated("a", "d0", to=["first"])),
        pod("first", "1", resourceClaims=d.using("first")),
    )


@in_virtual_time
async def test_a_claim_on_a_full_node_is_freed_and_allocated_elsewhere():
    api = stranded()
    start_scheduler(api)
    await sleep(5)
    assert (d.devices_of(api.claim("first")), api.node_of("first")) == (["b/d0"], "b")


@in_virtual_time
async def test_a_pod_is_not_bound_on_an_allocation_that_was_freed_unseen():
    api = stranded()
    api.claims_are_held_up = True
    start_scheduler(api)
    await sleep(1)
    api.delete(api.pod("big"))
    await sleep(60)
    assert (api.claim("first")["status"], api.node_of("first")) == ({}, None)
    api.claims_are_held_up = False
    await sleep(15)
    assert d.devices_of(api.claim("first")) == [f"{api.node_of('first')}/d0"]
