import pytest

from testkit.builders import container, node, pod, with_args
from testkit.core import Core

GPU = "example.com/gpu"
FIT, BALANCE = "NodeResourcesFit", "NodeResourcesBalancedAllocation"


@pytest.mark.parametrize(
    ("incoming", "reasons"),
    [
        (pod(cpu="1", memory="2Gi", resources={GPU: "1"}), {}),
        (pod(cpu="1001m"), {"Insufficient cpu": 1}),
        (pod(cpu="2", memory="3Gi"), {"Insufficient cpu": 1, "Insufficient memory": 1}),
        (pod(resources={GPU: "2"}), {f"Insufficient {GPU}": 1}),
        (pod(resources={"example.com/fpga": "1"}), {"Insufficient example.com/fpga": 1}),
        (pod(resources={"ephemeral-storage": "1"}), {"Insufficient ephemeral-storage": 1}),
        (pod(resources={"unaccounted": "1"}), {}),
        (pod(memory="1e30"), {"Insufficient memory": 1}),
    ],
)
def test_fit(incoming, reasons):
    core = Core(node("a", resources={GPU: "2"}), pod("old", "3", "6Gi", on="a", resources={GPU: "1"}))
    assert core.reasons(incoming) == reasons


def test_a_zero_request_fits_an_overcommitted_node_that_has_a_pod_slot():
    core = Core(node("a", resources={"pods": "2"}), pod("old", "9", on="a"))
    assert core.feasible(pod(cpu="0")) == ["a"]
    core.apply(pod("older", on="a"))
    assert core.reasons(pod(cpu="0")) == {"Too many pods": 1}


def test_a_pod_with_more_kinds_of_request_than_a_mask_has_bits():
    resources = {f"example.com/r{index}": "1" for index in range(40)}
    core = Core(node("a", resources=resources), node("b", resources=resources | {"example.com/r39": "0"}))
    assert core.feasible(pod(resources=resources)) == ["a"]


@pytest.mark.parametrize("args", [{"ignoredResources": [GPU]}, {"ignoredResourceGroups": ["example.com"]}])
def test_ignored_resources(args):
    core = Core(node("a"), profile=with_args(NodeResourcesFit=args))
    assert core.feasible(pod(resources={GPU: "1"})) == ["a"]


CURVE = {"shape": [{"utilization": 0, "score": 10}, {"utilization": 50, "score": 2}]}
CPU_HEAVY = [{"name": "cpu", "weight": 3}, {"name": "memory"}, {"name": GPU, "weight": 50}]


@pytest.mark.parametrize(
    ("strategy", "score"),
    [
        ({"type": "LeastAllocated"}, (25 + 75) // 2),
        ({"type": "LeastAllocated", "resources": CPU_HEAVY}, (3 * 25 + 75) // 4),
        ({"type": "MostAllocated", "resources": CPU_HEAVY}, (3 * 75 + 25) // 4),
        ({"type": "RequestedToCapacityRatio", "requestedToCapacityRatio": CURVE}, (20 + 60) // 2),
    ],
)
def test_scoring_strategies(strategy, score):
    profile = with_args(NodeResourcesFit={"scoringStrategy": strategy})
    core = Core(node("a", resources={GPU: "1"}), pod("old", "2", "1Gi", on="a"), profile=profile)
    assert core.scores(pod(cpu="1", memory="1Gi"))[FIT] == {"a": score}


def test_only_a_missing_request_is_padded_for_the_score():
    core = Core(node("a", "1", "1000Mi"))
    assert core.scores(pod(containers=[container(), container()]))[FIT] == {"a": (80 + 60) // 2}
    assert core.scores(pod(cpu="0", memory="0"))[FIT] == {"a": 100}


def test_balance():
    core = Core(node("even", "4", "8Gi"), node("uneven", "4", "2Gi"))
    assert core.scores(pod(cpu="1", memory="2Gi"))[BALANCE] == {"even": 100, "uneven": 62}
    assert BALANCE not in core.scores(pod())


def test_binpack_replaces_the_spreading_scores():
    weights = [{"resourceName": "cpu", "resourceWeight": 3}, {"resourceName": "memory"}]
    profile = with_args(Binpack={"binpackPluginWeight": 7, "binpackResourceWeight": weights})
    scores = Core(node("a"), pod("old", "2", "1Gi", on="a"), profile=profile).scores(
        pod(cpu="1", memory="1Gi")
    )
    assert scores["Binpack"] == {"a": 7 * ((3 * 75 + 25) // 4)}
    assert not {FIT, BALANCE} & scores.keys()
