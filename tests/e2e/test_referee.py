"""The real kube-scheduler schedules random clusters, and we replay each of its attempts on the same state."""

from collections import Counter

import pytest

from cranesched.sandbox.api import object_path
from testkit import builders as b
from testkit.cases.random_cluster import GPU, RandomCluster
from testkit.core import Core
from testkit.live.cluster import stored_objects
from testkit.live.reference import attempts_of_kube_scheduler, compare, without_preemption

PODS_PER_CLUSTER = 220
_WEIGHTED = [{"name": "cpu", "weight": 3}, {"name": "memory", "weight": 1}, {"name": GPU, "weight": 5}]
_CURVE = [{"utilization": u, "score": s} for u, s in ((5, 0), (37, 10), (90, 3))]
_LISTED = [
    {"maxSkew": 3, "topologyKey": b.ZONE, "whenUnsatisfiable": "DoNotSchedule"},
    {"maxSkew": 1, "topologyKey": "rack", "whenUnsatisfiable": "ScheduleAnyway"},
]
_ADDED = b.node_affinity(
    b.node_term(b.expression("rack", "NotIn", "w")),
    preferred=[(30, b.node_term(b.expression("disk", "In", "ssd")))],
)
PROFILES = {
    "defaults": {},
    "defaults again": {},
    "defaults once more": {},
    "most allocated": b.with_args(
        NodeResourcesFit={"scoringStrategy": {"type": "MostAllocated", "resources": _WEIGHTED}},
        NodeResourcesBalancedAllocation={"resources": [{"name": r["name"]} for r in _WEIGHTED]},
        InterPodAffinity={"hardPodAffinityWeight": 40},
    ),
    "capacity ratio": b.with_args(
        NodeResourcesFit={
            "ignoredResourceGroups": ["example.com"],
            "scoringStrategy": {
                "type": "RequestedToCapacityRatio",
                "resources": _WEIGHTED,
                "requestedToCapacityRatio": {"shape": _CURVE},
            },
        },
        InterPodAffinity={"ignorePreferredTermsOfExistingPods": True},
    ),
    "listed defaults": b.with_args(
        PodTopologySpread={"defaultingType": "List", "defaultConstraints": _LISTED},
        NodeAffinity={"addedAffinity": _ADDED["nodeAffinity"]},
    )
    | {
        "plugins": {
            "multiPoint": {"enabled": [{"name": "TaintToleration"}, {"name": "ImageLocality", "weight": 4}]},
            "score": {"enabled": [{"name": "ImageLocality", "weight": 7}]},
        }
    },
}
_RUNTIME = {
    "apiVersion": "node.k8s.io/v1",
    "kind": "RuntimeClass",
    "metadata": {"name": "heavy"},
    "handler": "heavy",
    "overhead": {"podFixed": {"cpu": "120m", "memory": "64Mi"}},
}


@pytest.mark.parametrize(("seed", "name"), list(enumerate(PROFILES)))
def test_we_agree_with_kube_scheduler_on_feasible_nodes_and_scores(plane, api, seed, name):
    profile = without_preemption(PROFILES[name])
    _populate(api, RandomCluster(seed))
    stored = stored_objects(api)
    waiting = {m["metadata"]["name"]: m for m in stored if m["kind"] == "Pod" and "nodeName" not in m["spec"]}
    core = Core(*(m for m in stored if m["metadata"]["name"] not in waiting), profile=profile)

    attempts = attempts_of_kube_scheduler(plane, profile)

    varied = Counter()
    for attempt in attempts:
        manifest = waiting[attempt.pod]
        compare(core, manifest, attempt)
        varied.update(plugin for plugin, scores in attempt.scores.items() if len(set(scores.values())) > 1)
        if attempt.node:
            core.apply(manifest | {"spec": manifest["spec"] | {"nodeName": attempt.node}})
    assert len({attempt.pod for attempt in attempts}) == PODS_PER_CLUSTER
    # Agreement means little unless every score told nodes apart, and some pods fitted nowhere.
    assert len(varied) == 7, varied
    assert any(attempt.message for attempt in attempts)


def _populate(api, cluster):
    for manifest in (_RUNTIME, *cluster.surroundings(), *map(cluster.node, cluster.node_names)):
        api.create(manifest)
    for index in range(24):
        resident = api.create(cluster.pod(f"resident-{index}", on=cluster.random.choice(cluster.node_names)))
        if index % 6 == 0:
            api.delete(object_path(resident), gracePeriodSeconds=3600)
        elif index % 6 < 3:
            api.patch(f"{object_path(resident)}/status", {"status": _mid_resize(infeasible=index % 6 == 1)})
    api.create_all([cluster.pod(f"pod-{index}") for index in range(PODS_PER_CLUSTER)])


def _mid_resize(*, infeasible):
    held = {
        "resources": {"requests": {"cpu": "200m", "memory": "2Gi"}},
        "allocatedResources": {"cpu": "300m"},
    }
    pending = {
        "type": "PodResizePending",
        "status": "True",
        "reason": "Infeasible" if infeasible else "Deferred",
    }
    return {"containerStatuses": [{"name": "c0", **held}], "conditions": [pending]}
