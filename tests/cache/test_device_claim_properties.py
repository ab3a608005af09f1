"""Seeded histories and small cases, judged by code that shares nothing with the search."""

from itertools import combinations, product
from random import Random

import pytest

from cranesched.api.dra.claims import PodClaims
from cranesched.plugins.dra.state.claims import ClaimTracker
from cranesched.scheduler.decisions import Placement
from testkit import builders as b
from testkit import devices as d
from testkit.core import Core, exceptions_in

SIZES = {f"{d.ATTRIBUTE}.size >= {least}": least for least in range(3)}
NODES = ["a", "b", "c"]


def random_devices(random, most):
    return [
        d.device(
            f"d{index}", size=random.randrange(3), **random.choice(({}, *[{"numa": 0}, {"numa": 1}] * 3))
        )
        for index in range(random.randint(1, most))
    ]


def random_claim(random, name, **fields):
    def option():
        return d.option(random.choice((1, 1, 1, 2, 2, "all")), random.choice(list(SIZES)))

    requests = [
        [option(), option()] if random.random() < 0.4 else option() | {"adminAccess": random.random() < 0.2}
        for _ in range(random.randint(1, 2))
    ]
    constraints = random.choice(([], [d.same("numa")], [d.same("numa", "r0")], [d.same("size")]))
    return d.claim(name, *requests, constraints=constraints, **fields)


def every_way(request, devices):
    """As (name, is admin, devices), the preferred first."""
    for option in request.get("firstAvailable") or [request["exactly"]]:
        least = SIZES[option["selectors"][0]["cel"]["expression"]]
        matching = [one for one in devices if one["attributes"]["size"]["int"] >= least]
        name = "/".join(filter(None, (request["name"], option.get("name"))))
        for chosen in combinations(matching, option.get("count") or max(len(matching), 1)):
            yield name, option.get("adminAccess"), chosen


def is_valid(claims, ways, taken):
    used, ways = set(taken), iter(ways)
    for claim in claims:
        spec, in_claim = claim["spec"]["devices"], set()
        own = [next(ways) for _ in spec["requests"]]
        for _, is_admin, chosen in own:
            names = {one["name"] for one in chosen}
            if names & (in_claim if is_admin else used):
                return False
            in_claim |= names
            used |= names
        for constraint in spec["constraints"]:
            values = [
                one["attributes"].get(constraint["matchAttribute"].split("/")[1])
                for name, _, chosen in own
                if name[:2] in (constraint["requests"] or ["r0", "r1"])
                for one in chosen
            ]
            if None in values or any(value != values[0] for value in values):
                return False
    return True


def test_the_search_finds_what_brute_force_finds_first():
    solved = 0
    for seed in range(400):
        random = Random(seed)
        devices, taken = random_devices(random, 7), ["d1"] * (seed % 3 == 0)
        claims = [random_claim(random, name) for name in "xy"[: random.randint(1, 2)]]
        requests = [request for claim in claims for request in claim["spec"]["devices"]["requests"]]
        every = product(*(every_way(request, devices) for request in requests))
        first = next((ways for ways in every if is_valid(claims, ways, taken)), ())

        core = Core(b.node("a"), b.node("b"), d.device_class(), d.resource_slice("a", devices), *claims)
        core.apply(d.claim("held", status=d.allocated("a", *taken)))
        core.apply(b.pod(resourceClaims=d.using(*(claim["metadata"]["name"] for claim in claims))))
        (decision,) = core.run()
        shares = decision.pod.allocation(PodClaims).shares if isinstance(decision, Placement) else ()
        assert shares or "2 cannot allocate all claims." in core.messages["pod"], seed
        found = [(result.request, result.device) for share in shares for result in share.allocation.results]
        assert found == [(name, one["name"]) for name, _, chosen in first for one in chosen], seed
        solved += bool(first)
    assert 80 < solved < 320


def random_object(random):
    name = random.choice(NODES)
    match random.randrange(4):
        case 0:
            return b.node(name, zone=random.choice("xy"))
        case 1:
            reach = random.choice(({}, {}, {"allNodes": True}, {"nodeSelector": d.in_zone("x")}))
            shape = {"generation": random.randint(1, 2), "slices": random.choice((1, 1, 1, 2))}
            return d.resource_slice(
                name, random_devices(random, 8), name=f"s{random.randrange(5)}", **shape, **reach
            )
        case 2:
            status = random.choice(({}, {}, d.allocated(name, f"d{random.randrange(4)}")))
            return random_claim(random, f"c{random.randrange(5)}", status=status)
    return b.pod(f"p{random.randrange(6)}", resourceClaims=d.using(f"c{random.randrange(5)}"))


def view(core, probes):
    ledger, nodes = core.cluster.tracker(ClaimTracker), core.cluster.nodes
    table = ledger.table
    return (
        {
            name: [(table.devices[slot], table.is_free[slot]) for slot in table.slots_on(row)]
            for name, row in nodes.row_of.items()
        },
        {
            name: (table.has_invalid_pool(row), table.count_by_row(table.is_free)[row])
            for name, row in nodes.row_of.items()
        },
        ledger._holders,
        ledger._sharers,
        [core.feasible(probe) for probe in probes],
    )


@pytest.mark.parametrize("seed", range(8))
def test_the_ledger_after_any_history_equals_a_fresh_one(seed):
    random, present, grants = Random(seed), {}, 0
    fixed = [d.device_class(), *(random_claim(random, f"probe{index}") for index in range(4))]
    probes = [b.pod("probe", resourceClaims=d.using(f"probe{index}")) for index in range(4)]
    core = Core(*fixed)
    for _ in range(150):
        manifest = random_object(random)
        key = manifest["kind"], manifest["metadata"]["name"]
        if key in present and (random.random() < 0.25 or key[0] == "Pod"):
            core.delete(present.pop(key))
        else:
            present[key] = manifest
            core.apply(manifest)
        for decision in core.run(after_s=10):
            assert exceptions_in([decision]) == []
            if isinstance(decision, Placement):
                grants += 1
                if random.random() < 0.3:
                    core.engine.undo(decision, "refused", core.now_s)
        fresh = Core(*fixed, *(manifest for (kind, _), manifest in present.items() if kind != "Pod"))
        for pod in core.cluster.pods.values():
            fresh.cluster.add_pod(pod)
        assert view(core, probes) == view(fresh, probes)
    assert grants
