"""Node a is the roomier by requests."""

import pytest

from testkit.builders import node, pod
from testkit.load import annotated, koordinator_metric, node_policy
from testkit.stand_ins import node_metrics

NODES = [node("a", "100"), node("b", "10")]
THEN = "2020-01-01T00:00:00Z"
CONFIG = "--config=config/load-aware.yaml"


@pytest.mark.parametrize(
    "inputs",
    [
        [*NODES, node_metrics("a", "90000000000n", "1Ki"), node_metrics("b", "1", "1Ki")],
        [*NODES, node_metrics("a", 90, 1024) | {"timestamp": None}],
        [*NODES, koordinator_metric("a", "90", THEN)],
        [annotated(NODES[0], {"cpu_usage_avg_5m": f"0.9,{THEN}"}), NODES[1]],
    ],
)
def test_load_comes_from_the_inputs_however_old_they_are(simulate, write, inputs):
    path = write(*inputs, pod("new", "1"))
    assert (simulate(path)["nodes"], simulate(path, CONFIG)["nodes"]) == ({"new": "a"}, {"new": "b"})


def test_a_reading_that_was_stale_beside_the_others_is_left_out(simulate, write):
    stale = node_metrics("a", "90", "1Ki") | {"timestamp": THEN}
    path = write(*NODES, stale, node_metrics("b", "1", "1Ki"), pod("new", "1"))
    assert simulate(path, CONFIG)["nodes"] == {"new": "a"}


def test_a_new_policys_ratio_applies(simulate, write):
    path = write(NODES[1], node_policy(ratios={"cpu": 2}), pod("fits", "20"), pod("waits", "1"))
    assert simulate(path)["nodes"] == {"fits": "b", "waits": None}
