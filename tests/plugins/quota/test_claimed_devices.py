import pytest

from cranesched.framework.observers import all_statuses
from cranesched.framework.queueing import ShareReporter
from testkit import builders as b
from testkit import devices as d
from testkit.core import Core
from testkit.gangs import gang
from testkit.quotas import flat, leaf

DEVICES = "gpu.deviceclass.resource.k8s.io/devices"


def cluster(*names):
    parts = [(b.node(name, "64"), d.resource_slice(name, 4)) for name in names]
    return [d.device_class(), d.device_class("other"), *(one for part in parts for one in part)]


def claimant(name, *requests, **fields):
    space = name.partition("-")[0]
    claim = d.claim(name, *requests, metadata={"namespace": space})
    return claim, b.pod(name, namespace=space, resourceClaims=d.using(name), **fields)


def holder(name, on, *devices, **fields):
    claim, pod = claimant(name, d.option(len(devices)), on=on, **fields)
    return claim | {"status": d.allocated(on, *devices, to=[name])}, pod


def figures(core, field):
    (status,) = dict(all_statuses(core.engine)).values()
    assert status["warnings"] == []
    return [int(one[field][DEVICES]) for one in status["root"]["children"]]


@pytest.mark.parametrize(
    ("requests", "charge"),
    [
        ([d.option(2), d.option(1)], 3),
        ([d.option(2, of="other")], 0),
        ([[d.option(1), d.option(3), d.option(4, of="other")]], 3),
        ([d.option("all")], 32),
    ],
)
def test_a_claim_counts_for_the_most_that_it_could_get(requests, charge):
    core = Core(*cluster("n"), flat(leaf("a", {}, {DEVICES: 2})), *claimant("a-0", *requests))
    assert figures(core, "request") == [charge]
    core.run()
    refusal = f"{charge} more {DEVICES} would take quota a past its max of 2"
    assert core.messages.get("a-0") == (refusal if charge else None)


def test_a_shared_claim_counts_once_until_its_last_pod_goes():
    tree = flat(leaf("a", {DEVICES: 1}, {DEVICES: 2}))
    shared = d.claim("shared", d.option(2), metadata={"namespace": "a"})
    core = Core(*cluster("n"), tree, shared, *gang("g", 3, namespace="a", resourceClaims=d.using("shared")))
    assert figures(core, "request") == [2]
    core.run()
    core.apply(*claimant("a-0"))
    core.remove("g-0", "g-1")
    core.run()
    assert (len(core.placed), figures(core, "used"), core.causes["a-0"]) == (3, [2], "QuotaExceeded")
    assert core.engine.plugins(ShareReporter)[0].team_shares()[0].borrowed == 0.25
    core.remove("g-2")
    core.run(after_s=10)
    assert ("a-0" in core.placed, figures(core, "used")) == (True, [1])


def test_a_claim_may_be_seen_after_its_pod():
    claim, pod = holder("a-0", "n", "d0", "d1")
    core = Core(*cluster("n"), flat(leaf("a", {DEVICES: 1})), pod)
    for change, used in ((core.apply, 2), (core.delete, 0)):
        core.refresh()
        change(claim)
        assert figures(core, "used") == [used]


def gang_of_two():
    claims = [d.claim(f"g-{n}", d.option(2), metadata={"namespace": "b"}) for n in range(2)]
    return claims + [
        gang("g", 1, 2, first=n, namespace="b", resourceClaims=d.using(f"g-{n}"))[0] for n in range(2)
    ]


@pytest.mark.parametrize("root", [{}, {"max": {DEVICES: 8}}], ids=["devices taken", "root full"])
@pytest.mark.parametrize(
    ("floors", "newcomers", "evicted"),
    [
        pytest.param((0, 4), claimant("b-0", d.option(1)), 1, id="one"),
        pytest.param((0, 4), claimant("b-0", d.option(4)), 2, id="on one node"),
        pytest.param((4, 4), claimant("b-0", d.option(4)), 2, id="down to the min"),
        pytest.param((0, 4), gang_of_two(), 2, id="for a gang"),
        pytest.param((0, 3), gang_of_two(), 0, id="not for a gang above its min"),
        pytest.param((0, 1), claimant("b-0", d.option(2)), 0, id="not above the min"),
        pytest.param((7, 1), claimant("b-0", d.option(1)), 0, id="not below the victim's"),
        pytest.param((0, 4), claimant("b-0", preemptionPolicy="Never"), 0, id="never"),
        pytest.param((0, 4), claimant("b-0", d.option(1, "false")), 0, id="not in vain"),
    ],
)
def test_devices_are_reclaimed(root, floors, newcomers, evicted):
    places = [(on, pair) for pair in (("d0", "d1"), ("d2", "d3")) for on in "mn"]
    held = {f"a-{n}": holder(f"a-{n}", on, *pair, priority=n) for n, (on, pair) in enumerate(places)}
    tree = flat(*(leaf(name, {DEVICES: floor}) for name, floor in zip("ab", floors, strict=True)), **root)
    core = Core(*cluster("m", "n"), tree, *(one for both in held.values() for one in both), *newcomers)
    names = [one["metadata"]["name"] for one in newcomers if one["kind"] == "Pod"]
    # The victims are marked, then go, and only then are their claims deallocated.
    core.run()
    core.run(after_s=100)
    core.remove(*core.evicted)
    core.run(after_s=100)
    assert (len(core.evicted), core.placed) == (evicted, {})
    assert all(bool(core.nominated[name]) == bool(evicted) for name in names)
    core.apply(*(held[name][0] | {"status": {}} for name in core.evicted))
    core.run(after_s=10)
    assert (len(core.evicted), sorted(core.placed)) == (evicted, names if evicted else [])
