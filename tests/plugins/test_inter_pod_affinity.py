import pytest

from testkit import builders as b
from testkit.builders import HOST, ZONE, apart, near, node, pod, pod_term
from testkit.core import Core

CLUSTER = (
    *(node("a1", zone="a"), node("a2", zone="a"), node("b1", zone="b"), node("none")),
    b.namespace("default"),
    b.namespace("other", team="x"),
)
DB = pod("db", on="a1", labels={"app": "db"})
FOREIGN_DB = pod("db", on="a1", labels={"app": "db"}, namespace="other")
TEAM = {"matchLabels": {"team": "x"}}


def web(affinity=None):
    return pod(labels={"app": "web"}, affinity=affinity or {})


CASES = {
    "near a pod": ([DB], web(near(pod_term(ZONE, "db"))), ["a1", "a2"]),
    "near a pod that is absent": ([], web(near(pod_term(ZONE, "db"))), []),
    "the first of its own kind": ([], web(near(pod_term(ZONE, "web"))), ["a1", "a2", "b1"]),
    "one pod must match every term": (
        [DB, pod("cache", on="a1", labels={"app": "cache"})],
        web(near(pod_term(ZONE, "db"), pod_term(ZONE, "cache"))),
        [],
    ),
    "apart from a pod": ([DB], web(apart(pod_term(ZONE, "db"))), ["b1", "none"]),
    "a terminating pod counts": (
        [pod("db", on="a1", labels={"app": "db"}, metadata=b.TERMINATING)],
        web(apart(pod_term(HOST, "db"))),
        ["a2", "b1", "none"],
    ),
    "another pod objects": (
        [pod("x", on="b1", affinity=apart(pod_term(ZONE, "web")))],
        web(),
        ["a1", "a2", "none"],
    ),
    "its own namespace by default": ([FOREIGN_DB], web(near(pod_term(HOST, "db"))), []),
    "a listed namespace": ([FOREIGN_DB], web(near(pod_term(HOST, "db", namespaces=["other"]))), ["a1"]),
    "a selected namespace": ([FOREIGN_DB], web(near(pod_term(HOST, "db", namespaceSelector=TEAM))), ["a1"]),
    "a selector leaves out its own": ([DB], web(near(pod_term(HOST, "db", namespaceSelector=TEAM))), []),
}


@pytest.mark.parametrize(("existing", "incoming", "feasible"), CASES.values(), ids=CASES)
def test_required_terms(existing, incoming, feasible):
    assert Core(*CLUSTER, *existing).feasible(incoming) == feasible


def test_preferences_count_in_both_directions():
    averse = pod("x", on="b1", affinity=apart(preferred=[(10, pod_term(HOST, "web"))]))
    scores = Core(*CLUSTER, DB, averse).scores(web(near(preferred=[(30, pod_term(ZONE, "db"))])))
    assert scores["InterPodAffinity"] == {"a1": 200, "a2": 200, "b1": 0, "none": 50}
