"""Remembered scores equal those worked out afresh."""

import pytest

from cranesched.scheduler.scoring import Scoring
from testkit import builders as b
from testkit.cases.random_cluster import RandomCluster
from testkit.core import Core, convert

CURVE = {"shape": [{"utilization": 0, "score": 0}, {"utilization": 100, "score": 10}]}
STRATEGIES = [
    {"type": "LeastAllocated"},
    {"type": "MostAllocated"},
    {"type": "RequestedToCapacityRatio", "requestedToCapacityRatio": CURVE},
]


def gaps(scoring, plan, rows):
    """Between the nodes, since a total leaves out the scores that are the same everywhere."""
    remembered, fresh = scoring.totals(plan, rows), sum(plan.scores(rows).values())
    return (remembered - remembered[0]).tolist(), (fresh - fresh[0]).tolist()


@pytest.mark.parametrize("strategy", STRATEGIES, ids=lambda strategy: strategy["type"])
@pytest.mark.parametrize("seed", range(5))
def test_after_any_history(seed, strategy):
    # More nodes than the table starts with, so that it grows.
    cluster = RandomCluster(seed, node_count=22)
    random, names = cluster.random, cluster.node_names
    core = Core(
        *cluster.surroundings(),
        *map(cluster.node, names[:12]),
        profile=b.with_args(NodeResourcesFit={"scoringStrategy": strategy}),
    )
    state, scoring = core.cluster, Scoring(core.cluster.resources)
    probes = [b.pod("plain", "100m", "1Gi"), *(cluster.pod(f"probe-{index}") for index in range(4))]

    def change_a_pod():
        if state.pods and random.random() < 0.4:
            state.remove_pod(random.choice(list(state.pods)))
        else:
            state.add_pod(convert(cluster.pod(f"pod-{random.randrange(40)}", on=random.choice(names)))[1])

    def compare():
        for plan in map(core.plan, probes):
            rows = state.nodes.rows[:0] if plan.diagnosis else plan.run_filters(state.nodes.rows).feasible
            if len(rows := rows[[random.random() < 0.8 for _ in rows]] if len(rows) else rows):
                remembered, fresh = gaps(scoring, plan, rows)
                assert remembered == fresh

    for step in range(60):
        if step % 6 == 5:
            core.apply(cluster.node(names[step // 6 + 12]), cluster.node(random.choice(names[:12])))
        change_a_pod()
        with state.transaction():
            change_a_pod()
            compare()
        compare()


def test_only_nodes_that_changed_are_scored_again():
    core = Core(*(b.node(f"node-{index}") for index in range(5)))
    scoring, plan, rows = Scoring(core.cluster.resources), core.plan(b.pod("p", "1")), core.cluster.nodes.rows
    scored = []
    plan.request_scorers.append(("spy", lambda rows, *_: scored.append(rows.tolist()), 1))
    for _ in range(3):
        scoring.totals(plan, rows)
    core.cluster.add_pod(convert(b.pod("other", "1", on="node-3"))[1])
    scoring.totals(plan, rows)
    assert scored[-2:] == [[], [core.cluster.nodes.row_of["node-3"]]]
