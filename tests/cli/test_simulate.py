import json
from pathlib import Path

import pytest

from testkit import builders as b
from testkit.builders import node, pod, workload
from testkit.policies import pool_node, resource_policy, unit
from testkit.quotas import quota, tree

ACK = Path(__file__).parents[2] / "config" / "ack.yaml"


@pytest.fixture
def place(cranesched, write):
    def simulate(*manifests, flags=()):
        result = cranesched("simulate", write(*manifests), "-o", "json", *flags)
        assert result.status == 0, result.err
        return {entry["name"]: entry["node"] for entry in json.loads(result.out)["pods"]}

    return simulate


@pytest.mark.parametrize("small", [pod(cpu="100m", memory="64Mi"), pod(cpu="10m"), pod()])
@pytest.mark.parametrize(("flags", "nodes_used"), [((), 5), (("--config", ACK), 1)])
def test_ten_small_pods_on_five_nodes(place, small, flags, nodes_used):
    nodes = [node(f"n{index}", "32", "128Gi") for index in range(5)]
    placed = place(*nodes, workload("Deployment", "web", small, replicas=10), flags=flags)
    assert (len(placed), len(set(placed.values()))) == (10, nodes_used)


def test_json_has_an_entry_for_each_pod_that_came_without_a_node(cranesched, write):
    path = write(node("a"), pod("bound", on="a"), pod("fits", schedulerName="other"), pod("big", "9"))
    fits, big = json.loads(cranesched("simulate", path, "-o", "json").out)["pods"]
    assert fits == {"namespace": "default", "name": "fits", "node": "a", "reason": None, "annotations": {}}
    assert big["node"] is None
    assert big["reason"].startswith("0/1 nodes are available: 1 Insufficient cpu.")


def test_files_folders_lists_and_standard_input(cranesched, write):
    folder = write({"kind": "List", "items": [node("a"), pod("listed")]}, name="cluster/all.yml").parent
    result = cranesched("simulate", folder, write(pod("filed")), "-", stdin=json.dumps(pod("piped")))
    assert [line.split()[1:] for line in result.out.splitlines()[1:4]] == [
        [name, "a"] for name in ("listed", "filed", "piped")
    ]


def test_priority_and_then_input_order(place):
    urgent = {
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "metadata": {"name": "u"},
        "value": 9,
    }
    placed = place(node("a", "2"), pod("z", "1"), pod("y", "1"), pod("x", "1", priorityClassName="u"), urgent)
    assert placed == {"z": "a", "y": None, "x": "a"}


def test_a_pod_may_wait_for_one_that_comes_later(place):
    follower = pod("follower", affinity=b.near(b.pod_term(b.HOST, "db")))
    assert place(node("a"), follower, pod("db", labels={"app": "db"}))["follower"] == "a"


def test_workloads_expand_as_their_controllers_would(place):
    running = pod("db-0", on="a", labels={"app": "db"}, metadata=b.owned_by("StatefulSet", "db"))
    placed = place(
        node("a"),
        node("tainted", taints=[b.taint("t")]),
        running,
        workload("StatefulSet", "db", replicas=2),
        workload("DaemonSet", "agent"),
        workload("Job", "job", parallelism=5, completions=2),
        workload("Deployment", "off", replicas=0),
    )
    assert placed == dict.fromkeys(["db-1", "agent-0", "job-0", "job-1"], "a")


def test_a_limit_stands_in_for_a_missing_request(place):
    limited = pod(containers=[{"name": "main", "resources": {"limits": {"cpu": 5}}}])
    assert place(node("a", 4), limited) == {"pod": None}


def test_control_characters_do_not_reach_the_terminal(cranesched, write):
    assert "\x1b" not in cranesched("simulate", write(node("a"), pod("evil\x1b[2J"))).out


@pytest.mark.parametrize(
    ("manifests", "message"),
    [
        ([pod(cpu="lots")], "Pod pod: spec.containers[0].resources.requests.cpu: 'lots' is not a quantity"),
        ([pod(nodeselector={})], "did you mean nodeSelector?"),
        ([pod(priorityClassName="none")], "no PriorityClass 'none'"),
        ([node("a"), node("a", "8")], "Node a: differs from the Node of the same name"),
        ([{"metadata": {}}], "document 1: kind is required"),
        (["text"], "must be a mapping"),
        ([{"kind": "list", "items": [pod()]}], "kind: 'list' is unknown; did you mean List?"),
        (
            [workload("Deployment", "web", replicas=10**9)],
            "spec.replicas: takes the workloads past the limit",
        ),
        (  # The first one's pods are bad too, which would show if any were made.
            [workload("Deployment", name, pod(priorityClassName="none"), replicas=300_000) for name in "ab"],
            "Deployment b: spec.replicas: takes the workloads past the limit of 500,000 pods",
        ),
        (
            [workload("StatefulSet", "db", replicas=300_000, volumeClaimTemplates=[{}, {}])],
            "past the limit of 500,000 claims",
        ),
    ],
)
def test_bad_input_gives_one_line_with_the_file_and_field(cranesched, write, manifests, message):
    result = cranesched("simulate", write(*manifests))
    (line,) = result.err.splitlines()
    assert (result.status, result.out) == (2, "")
    assert "input.yaml" in line
    assert message in line


@pytest.mark.parametrize("labels", [{"\ud800": "a"}, {"a": "\ud800"}])
def test_half_of_a_surrogate_pair_is_refused(cranesched, labels):
    result = cranesched("simulate", "-", stdin=json.dumps(pod(labels=labels)))
    assert (result.status, "metadata.labels" in result.err) == (2, True)


@pytest.mark.parametrize("command", [("simulate",), ("simulate", "-", "--config"), ("run", "--config")])
def test_a_missing_or_broken_file(cranesched, tmp_path, command):
    path = tmp_path / "file.yaml"
    assert cranesched(*command, path) == (2, "", f"error: {path}: No such file or directory\n")
    path.write_text("kind: [\n")
    result = cranesched(*command, path)
    (line,) = result.err.splitlines()
    assert result.status == 2
    assert line.startswith(f"error: {path}: line 2: invalid YAML")


def test_a_higher_pod_preempts_a_running_one(cranesched, write):
    path = write(
        node("a", "1"),
        b.priority_class(9),
        pod("old", "1", on="a"),
        pod("new", "1", priorityClassName="priority9"),
    )
    result = json.loads(cranesched("simulate", path, "-o", "json").out)
    assert [(entry["name"], entry["node"]) for entry in result["pods"]] == [("new", "a")]
    assert result["preempted"] == [
        {"namespace": "default", "name": "old", "node": "a", "by": {"namespace": "default", "name": "new"}}
    ]


def test_a_terminating_pod_is_waited_for_and_so_is_a_timeout(cranesched, write):
    cluster = [
        pool_node("b", "2"),
        pod("leaving", "1", on="b", priority=5, metadata=b.TERMINATING),
        pod("low", "1", on="b"),
    ]
    policy = resource_policy(unit("a", max=1), unit("b"), when="TimeoutOrExceedMax")
    result = cranesched("simulate", write(*cluster, policy, pod("new", "1", priority=9)), "-o", "json")
    assert (json.loads(result.out)["pods"][0]["node"], json.loads(result.out)["preempted"]) == ("b", [])
    assert result.err == "note: ResourcePolicy policy: ecs-1 matches no node\n"


def test_a_tree_that_limits_nothing_is_pointed_out(cranesched, write):
    trees = [
        tree(quota("root", max={"requests.cpu": 1})),
        tree(quota("root"), name="astray", metadata={"namespace": "default"}),
    ]
    notes = cranesched("simulate", write(node("a"), *trees)).err
    assert "requests.cpu is not a resource that pods request" in notes
    assert "astray: it has no effect" in notes
