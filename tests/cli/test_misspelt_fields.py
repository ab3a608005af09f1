"""A field that Kubernetes does not have is named, with the likely one, and fails `--fail-on-pending`."""

import json

import pytest

from testkit import builders as b
from testkit.builders import node, pod, workload

BIG = {"cpu": 64}
EXPORTED = {"uid": "1", "resourceVersion": "7"}


def with_container(**fields):
    return pod(containers=[{"name": "main", **fields}])


def exported(manifest):
    return manifest | {"metadata": manifest["metadata"] | EXPORTED}


def custom(kind, api_version, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "x"}, **fields}


MISTAKES = [
    (
        with_container(resources={"request": BIG}),
        "containers[0].resources.request: unknown field; did you mean requests?",
    ),
    (
        with_container(resource={"requests": BIG}),
        "containers[0].resource: unknown field; did you mean resources?",
    ),
    (with_container(resources=None, requests=BIG), "did you mean spec.containers[0].resources.requests?"),
    (with_container(resources=BIG), "did you mean spec.containers[0].resources.requests.cpu?"),
    (with_container(nodeSelector={"a": "b"}), "did you mean spec.nodeSelector?"),
    (
        with_container(resources={"requests": {"CPU": 64}}),
        "requests.CPU: not a valid resource name; did you mean cpu?",
    ),
    (
        with_container(resources={"requests": {"gpu": 1}}),
        "requests.gpu: not a valid resource name; did you mean nvidia.com/gpu?",
    ),
    (
        with_container(resources={"limits": {"mem": "1Ti"}}),
        "limits.mem: not a valid resource name; did you mean memory?",
    ),
    (
        with_container(resources={"requests": {"widgets": 1}}),
        "requests.widgets: not a valid resource name; use cpu, memory",
    ),
    (pod(overhead={"cpus": 64}), "spec.overhead.cpus: not a valid resource name; did you mean cpu?"),
    (
        pod(initContainers=[{"name": "i", "resouces": {}}]),
        "initContainers[0].resouces: unknown field; did you mean resources?",
    ),
    (pod(affinity={"nodeAffinity": {"requiredDuringScheduling": {}}}), f"did you mean {b.REQUIRED}?"),
    (pod(nonsense=1), "spec.nonsense: unknown field"),
    (pod(metadata={"lables": {}}), "metadata.lables: unknown field; did you mean labels?"),
    (
        workload("Deployment", "web", nodeSelector={"a": "b"}),
        "Deployment web: spec.nodeSelector: unknown field; did you mean spec.template.spec.nodeSelector?",
    ),
    (workload("Job", "job", replicas=9), "Job job: spec.replicas: unknown field"),
    (exported(workload("Deployment", "web", replica=9)), "did you mean replicas?"),
    (exported(workload("Deployment", "web", tolerations=[])), "did you mean spec.template.spec.tolerations?"),
    (
        exported(workload("Deployment", "web", with_container(resources=BIG))),
        "resources.cpu: unknown field; did you mean spec.template.spec.containers[0].resources.requests.cpu?",
    ),
    (
        exported(workload("Deployment", "web", with_container(resources={"nvidia.com/gpu": 1}))),
        "resources.nvidia.com/gpu: unknown field",
    ),
    (
        exported(workload("Deployment", "web", resources={"requests": BIG})),
        "Deployment web: spec.resources: unknown field; did you mean spec.template.spec.",
    ),
    ({"kind": "List", "item": [pod()]}, "document 2: item: unknown field; did you mean items?"),
    ({"kind": "PodList", "Items": [pod()]}, "document 2: Items: unknown field; did you mean items?"),
    (node("b") | {"taints": [b.taint("t")]}, "Node b: taints: unknown field; did you mean spec.taints?"),
    (node("b") | {"status": {"allocatable": {"Memory": "1Gi"}}}, "did you mean memory?"),
    (custom("ResourceClaim", "resource.k8s.io/v1", spec={"device": {}}), "did you mean devices?"),
    (custom("PodGroup", "scheduling.x-k8s.io/v1alpha1", spce={"minMember": 2}), "did you mean spec?"),
    (custom("Deploymnet", "apps/v1"), "kind: 'Deploymnet' is unknown; did you mean Deployment?"),
]


@pytest.mark.parametrize(("manifest", "message"), MISTAKES, ids=[message for _, message in MISTAKES])
def test_a_mistake_is_named_and_fails_the_gate(cranesched, write, manifest, message):
    path = write(node("a", 4), manifest)
    result = cranesched("simulate", path, "-o", "json")
    (warning,) = json.loads(result.out)["warnings"]
    assert (result.status, warning.startswith(f"{path}: "), warning in result.err) == (0, True, True)
    assert message in warning
    assert cranesched("simulate", path, "--fail-on-pending").status == 2


def test_explain_and_apply_name_it_too(cranesched, write):
    nodes, wrong = write(node("a"), name="nodes.yaml"), write(with_container(resource={}))
    assert "did you mean resources?" in cranesched("explain", "pod", "-f", nodes, "-f", wrong).err
    assert cranesched("simulate", nodes, "--apply", wrong, "--fail-on-pending").status == 2


@pytest.mark.parametrize(
    ("manifest", "hint"),
    [
        (pod() | {"spec": {"container": [{"name": "main"}]}}, "did you mean containers?"),
        (workload("Deployment", "web") | {"spec": {"templte": {}}}, "did you mean template?"),
    ],
)
def test_the_error_for_a_missing_field_names_the_misspelt_one(cranesched, write, manifest, hint):
    result = cranesched("simulate", write(manifest))
    assert (result.status, hint in result.err) == (2, True), result.err


@pytest.mark.parametrize(
    "manifest",
    [
        exported(pod(fieldOfTheFuture={"a": 1}, status={"podIPz": [], "novelty": 1})),
        exported(with_container(hostUsers=True)),
        exported(workload("Deployment", "web", pod(novelty=1), rolloutBudget=2)),
        exported(node("b") | {"status": {"allocatable": {"cpu": 1, "pods": 9, "legacy": 1}, "novelty": 1}}),
        with_container(env=[{"name": "A", "value": "b"}], livenessProbe={"httpGet": {"port": 80}}),
        pod(resources={"hugepages-2Mi": 0, "ephemeral-storage": 0, "example.com/widget": 0}),
        custom("PodTemplate", "v1"),
        custom("AllowList", "example.com/v1", item=1),
        {"apiVersion": "v1", "kind": "List", "items": [], "metadata": {"resourceVersion": ""}},
        custom("Pods", "example.com/v1"),
    ],
)
def test_valid_fields_and_an_exports_newer_ones_pass(cranesched, write, manifest):
    result = cranesched("simulate", write(node("a"), manifest), "--fail-on-pending", "-o", "json")
    assert (result.status, json.loads(result.out)["warnings"]) == (0, []), result.err


def test_a_field_in_the_wrong_case_is_named_once(cranesched, write):
    result = cranesched("simulate", write(pod(tolerations=[{"Key": "a"}])))
    assert (result.status, result.err.count("did you mean key?")) == (2, 1), result.err
    assert "spec.tolerations[0]" in result.err


@pytest.mark.parametrize("text", ["kind: List\nitems: []", '{"kind": "PodList", "items": null}', "[]"])
@pytest.mark.parametrize("gate", [[], ["--fail-on-pending"]])
def test_an_empty_list_counts_as_an_empty_file(cranesched, write, tmp_path, text, gate):
    nodes, path = write(node("a"), name="nodes.yaml"), tmp_path / "pods.yaml"
    results = []
    for content in ("", text):
        path.write_text(content)
        result = cranesched("simulate", nodes, path, *gate)
        results.append((result.status, result.err))
    assert results[1] == results[0]
    assert (result.status, str(path) in result.err) == (2 if gate else 0, True)


def test_many_mistakes_are_counted(cranesched, write):
    result = cranesched("simulate", write(node("a"), *(pod(f"p{n}", nonsense=1) for n in range(50))))
    assert result.err.count("unknown field") == 20
    assert "30 more" in result.err
