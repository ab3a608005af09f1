from collections import Counter

import pytest

from cranesched.api.kinds import forbidden_ref
from cranesched.framework.observers import all_statuses
from cranesched.plugins.quota.flavors import FLAVOR_KINDS
from testkit.builders import node, taint
from testkit.core import Core
from testkit.quotas import attributes, flat, flavor, jobs, leaf, quota

GPU = "nvidia.com/gpu"
BOUNDS = pytest.mark.parametrize("root", [{}, {"max": {GPU: 8}}], ids=["nodes full", "root full"])


def cluster(**spec):
    """Four GPUs of each model."""
    nodes = [
        node(name, "64", labels={"model": name}, resources={GPU: "4"}, **spec) for name in ("a100", "h100")
    ]
    return [*nodes, flavor("a100"), flavor("h100", "v1beta2")]


def gpus(namespace, count, on=None, **fields):
    first = 10 * (on == "h100")
    return jobs(namespace, count, first=first, on=on, resources={GPU: "1"}, **fields)


def spread(core):
    return dict(Counter(f"{name.partition('-')[0]} {on}" for name, on in core.running.items()))


@pytest.mark.parametrize(
    ("inherited", "own", "expected"),
    [
        ("", "h100", ["h100"]),
        ("", " a100 ,h100,", ["a100", "h100"]),
        ("h100", "", ["h100"]),
        ("h100", "a100,h100", ["h100"]),
        ("", "any", ["a100", "cpu", "h100"]),
    ],
)
def test_pods_are_confined_to_a_flavor_of_every_level(inherited, own, expected):
    tree = flat(leaf("a", flavors=own), attributes=attributes(flavors=inherited))
    core = Core(*cluster(), node("cpu"), flavor("any", nodeLabels={}), tree)
    assert core.feasible(jobs("a", 1)[0]) == expected


def test_a_team_cannot_use_other_gpus():
    core = Core(*cluster(), flat(leaf("h", flavors="h100")), *gpus("h", 5)).settle()
    assert spread(core) == {"h h100": 4}
    assert "1 node(s) didn't match quota h's flavor h100" in core.messages["h-4"]


def test_pods_wait_for_a_flavor_that_is_missing_or_forbidden():
    core = Core(*cluster(), flat(leaf("a", flavors="h100,b200")), *jobs("a", 1)).settle()
    assert (
        core.messages["a-0"] == "quota a names ResourceFlavor 'b200', which does not exist or cannot be read"
    )
    (status,) = dict(all_statuses(core.engine)).values()
    assert "a: ResourceFlavor 'b200' does not exist" in status["warnings"][0]
    core.engine.observe(forbidden_ref(FLAVOR_KINDS[1]), "list resourceflavors", core.now_s)
    assert "'b200', but the pod needs" in core.settle().messages["a-0"]
    core.apply(flavor("b200"))
    assert core.settle().running == {"a-0": "h100"}


@pytest.mark.parametrize(
    ("on_node", "spec", "own", "runs"),
    [
        ("NoSchedule", {}, [], False),
        ("NoSchedule", {"tolerations": [{"key": "t", "operator": "Exists"}]}, [], True),
        ("NoExecute", {"tolerations": [{"key": "t", "operator": "Exists"}]}, [], False),
        (None, {"nodeTaints": [taint("t")]}, [], False),
        (None, {"nodeTaints": [taint("t")]}, [{"key": "t", "operator": "Exists"}], True),
        (None, {"nodeTaints": [taint("t")], "tolerations": [{"operator": "Exists"}]}, [], True),
    ],
)
def test_a_flavors_taints_and_tolerations(on_node, spec, own, runs):
    nodes = cluster(taints=[taint("t", on_node)] if on_node else [])[:2]
    core = Core(
        *nodes, flavor("h100", **spec), flat(leaf("a", flavors="h100")), *jobs("a", 1, tolerations=own)
    )
    assert core.settle().running == ({"a-0": "h100"} if runs else {})


H = leaf("h", {GPU: 4}, flavors="h100")


@BOUNDS
@pytest.mark.parametrize(
    ("quotas", "residents", "expected"),
    [
        pytest.param(
            [H, leaf("g")],
            gpus("g", 4, "h100") + gpus("g", 4, "a100", priority=-1),
            {"g a100": 4, "h h100": 4},
            id="from a borrower on its own nodes",
        ),
        pytest.param(
            [H, leaf("g", {GPU: 4}), leaf("x", flavors="a100")],
            gpus("g", 4, "h100") + gpus("x", 4, "a100"),
            {"g a100": 4, "h h100": 4},
            id="a min of any GPUs moves, and reclaims in turn",
        ),
        pytest.param(
            [H, leaf("g", {GPU: 4}), leaf("x", {GPU: 2}, flavors="a100")],
            gpus("g", 4, "h100") + gpus("x", 4, "a100"),
            {"g h100": 4, "x a100": 4},
            id="not if it has no room elsewhere",
        ),
        pytest.param(
            [H, leaf("g", {GPU: 4}, flavors="h100"), leaf("x")],
            gpus("g", 4, "h100") + gpus("x", 4, "a100"),
            {"g h100": 4, "x a100": 4},
            id="not from another flavor's borrowers in vain",
        ),
        pytest.param(
            [quota("p", H, leaf("x", flavors="a100")), leaf("g", flavors="h100")],
            gpus("g", 4, "h100") + gpus("x", 4, "a100"),
            {"x a100": 4, "h h100": 4},
            id="though a sibling has borrowed its parent's min in another flavor",
        ),
        pytest.param(
            [H, quota("p", leaf("g", flavors="h100"), leaf("x", {GPU: 4}, flavors="a100"))],
            gpus("g", 4, "h100"),
            {"h h100": 4},
            id="though the borrower's parent has an idle min in another flavor",
        ),
    ],
)
def test_a_min_is_reclaimed_on_the_flavors_nodes(root, quotas, residents, expected):
    core = Core(*cluster(), flat(*quotas, **root), *residents, replaces_victims=True)
    core.apply(*gpus("h", 4))
    assert spread(core.settle()) == expected
    assert bool(core.evicted) == ("h h100" in expected)
    assert not any("again" in name for name in core.evicted)


@BOUNDS
def test_a_borrower_goes_before_a_quota_that_is_within_its_min(root):
    residents = gpus("g", 2, "h100", priority=-1) + gpus("x", 2, "h100") + gpus("x", 4, "a100")
    core = Core(*cluster(), flat(H, leaf("g", {GPU: 2}), leaf("x"), **root), *residents, *gpus("h", 2))
    assert sorted(core.settle().evicted) == ["x-10", "x-11"]


@pytest.mark.parametrize("namespace", ["g", "none"])
@pytest.mark.parametrize(("promised", "other"), [("h100", "a100"), ("a100", "h100")])
def test_other_pods_take_a_flavors_nodes_last(namespace, promised, other):
    core = Core(*cluster(), flat(leaf("h", {GPU: 4}, flavors=promised), leaf("g")), *gpus(namespace, 5))
    assert spread(core.settle()) == {f"{namespace} {other}": 4, f"{namespace} {promised}": 1}
