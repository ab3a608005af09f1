"""Each custom resource reaches its status, with the pods that it governs really running."""

import pytest

from cranesched.sandbox.api import object_path
from testkit.gangs import OLD_GROUP, POD_GROUP_LABEL, pod_group
from testkit.node.cluster import CPU_MILLI, NODE
from testkit.node.pods import PODS, await_running, condition, is_ready, pod
from testkit.policies import placement_policy, resource_policy
from testkit.quotas import quota, tree
from testkit.waiting import eventually


@pytest.fixture
def create(api, release):
    """Creates an object, waits until it is Ready, and returns a function that reads its status."""
    paths = []

    def create_ready(manifest):
        paths.append(path := object_path(api.create(manifest)))
        eventually(lambda: is_ready(api.get(path)) or operator_failures(), every_s=0.3)
        assert not operator_failures()
        return lambda: api.get(path)["status"]

    def operator_failures():
        metrics = release.metrics()
        return max(metrics[name] for name in metrics if name.startswith("cranesched_operator_failures_total"))

    yield create_ready
    for path in paths:
        api.delete(path)
    assert not [series for series in release.metrics() if 'code="403"' in series]


def await_refusal(api, name):
    return eventually(lambda: condition(api.get(f"{PODS}/{name}"), "PodScheduled").get("message"))


def test_a_placement_policy_counts_the_pods_of_its_group(api, create):
    status = create(placement_policy({"name": "all"}, targets={"namespaces": {"include": ["default"]}}))
    api.create(pod("placed"))
    await_running(api, "placed")
    eventually(lambda: status().get("groups") == [{"name": "all", "nodes": 1, "pods": 1}])


def test_a_resource_policy_labels_its_pods_and_keeps_to_its_maximum(api, create):
    unit = {"resource": "ecs", "max": 1, "podLabels": {"pool": "own"}}
    status = create(resource_policy(unit, selector={"app": "web"}))
    api.create(pod("first", labels={"app": "web"}))
    await_running(api, "first")
    assert api.get(f"{PODS}/first")["metadata"]["labels"]["pool"] == "own"
    api.create(pod("second", labels={"app": "web"}))
    assert "at its max of 1" in await_refusal(api, "second")
    eventually(lambda: [group["pods"] for group in status().get("groups", ())] == [1])


def test_a_quota_tree_reports_what_is_used_and_keeps_to_its_maximum(api, create):
    status = create(tree(quota("root", max={"cpu": "300m"}, namespaces=["default"])))
    api.create(pod("within", "200m"))
    await_running(api, "within")
    api.create(pod("beyond", "200m"))
    assert "quota" in await_refusal(api, "beyond")
    eventually(lambda: status().get("root", {}).get("used") == {"cpu": "200m"})


@pytest.mark.parametrize(
    ("group", "label"), [("scheduling.x-k8s.io", POD_GROUP_LABEL), (OLD_GROUP, f"pod-group.{OLD_GROUP}")]
)
def test_a_gang_starts_only_when_whole_and_its_pod_group_says_so(api, create, group, label):
    status = create(pod_group("job", 3, group=group))
    *early, last = (pod(f"member-{index}", labels={label: "job"}) for index in range(3))
    api.create_all(early)
    for name in ("member-0", "member-1"):
        await_refusal(api, name)
    assert not any(member["spec"].get("nodeName") for member in api.items(PODS))
    api.create(last)
    await_running(api, "member-0", "member-1", "member-2")
    eventually(lambda: (status().get("phase"), status().get("running")) == ("Running", 3))


def test_the_kubelet_admits_a_pod_that_fits_only_once_the_node_is_amplified(api, create):
    def allocatable():
        return api.get(NODE)["status"]["allocatable"]["cpu"]

    policy = {
        "apiVersion": "scheduling.crane.io/v1alpha1",
        "kind": "ClusterNodeResourcePolicy",
        "metadata": {"name": "double"},
        "spec": {"template": {"spec": {"staticResourceExpansion": {"ratios": {"cpu": "2"}}}}},
    }
    status = create(policy)
    api.create(pod("large", f"{CPU_MILLI + 500}m"))
    await_running(api, "large")
    eventually(lambda: status().get("amplifiedNodes") == 1)
    assert allocatable() == str(2 * CPU_MILLI // 1000)

    api.delete(f"{PODS}/large", gracePeriodSeconds=1)
    api.merge(object_path(policy), {"spec": {"nodeSelector": {"matchLabels": {"pool": "other"}}}})
    eventually(lambda: allocatable() == str(CPU_MILLI // 1000))
