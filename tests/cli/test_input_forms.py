"""Helm's output, empty inputs, and counts on the command line."""

import json

import pytest
import yaml

from testkit.builders import node, pod, workload

PULLED = "Pulled: registry.example/charts/web:1.0.0\nDigest: sha256:0123\n"
REPORT = (
    "NAME: web\nLAST DEPLOYED: Tue Jan  6 05:29:27 2026\nNAMESPACE: shop\nSTATUS: deployed\nREVISION: 1\n"
)
NOTES = (
    "NOTES:\n1. Get the URL by running:\n  export A=$(kubectl get pods: -o {.items[0]})\n---\nkind: text\n"
)


def rendered(name):
    return f"---\n# Source: web/templates/{name}.yaml\n" + yaml.safe_dump(
        pod(name) | {"metadata": {"name": name}}
    )


DRY_RUN = f"HOOKS:\n{rendered('hook')}MANIFEST:\n{rendered('web')}\n{NOTES}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("text", "namespace"),
    [
        (PULLED + rendered("hook") + rendered("web"), "default"),
        (PULLED + rendered("hook") + PULLED + rendered("web"), "default"),
        (REPORT + DRY_RUN, "shop"),
        (
            PULLED + REPORT + "USER-SUPPLIED VALUES:\nkind: Pod\n\nCOMPUTED VALUES:\nkind: Pod\n\n" + DRY_RUN,
            "shop",
        ),
        ('Release "web" has been upgraded. Happy Helming!\n' + REPORT + DRY_RUN, "shop"),
    ],
    ids=["template", "two charts", "install", "install --debug", "upgrade"],
)
def test_helms_own_lines_are_skipped(cranesched, write, tmp_path, text, namespace, newline, encoding):
    (path := tmp_path / "helm.yaml").write_text(text, encoding, newline=newline)
    result = cranesched("simulate", write(node("a")), path, "--fail-on-pending", "-o", "json")
    assert result.status == 0, result.err
    placed = [(one["namespace"], one["name"], one["node"]) for one in json.loads(result.out)["pods"]]
    assert placed == [(namespace, "hook", "a"), (namespace, "web", "a")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (REPORT + NOTES, "Helm's report of a release, with no manifests; use `helm template`"),
        (REPORT + "MANIFEST:\n---\na: 1\n b: 2\n", "line 9: invalid YAML"),
        ("NAME   READY   STATUS\nweb    1/1     Running\n", "a table; add `-o yaml`"),
    ],
)
def test_other_output_is_refused_with_its_cause(cranesched, text, cause):
    result = cranesched("simulate", "-", stdin=text)
    assert (result.status, cause in result.err) == (2, True), result.err


@pytest.mark.parametrize("text", ["", "\n---\n# nothing\n", PULLED])
def test_an_empty_input_fails_the_gate(cranesched, write, tmp_path, text):
    nodes = write(node("a"))
    (folder := tmp_path / "rendered").mkdir()
    (file := folder / "empty.yaml").write_text(text)
    for source, name in (("-", "standard input"), (file, file), (folder, folder)):
        assert cranesched("simulate", nodes, source, stdin=text).status == 0
        result = cranesched("simulate", nodes, source, "--fail-on-pending", stdin=text)
        assert result.status == 2
        assert f"error: found no objects in {name}" in result.err


def test_an_empty_list_or_file_in_a_folder_fails_the_gate_only_when_it_is_all(cranesched, write):
    nothing = write({"kind": "List", "items": []}, name="chart/list.yaml")
    write(name="chart/disabled.yaml")
    folder = write(node("a"), pod(), name="chart/web.yaml").parent
    assert cranesched("simulate", folder, "--fail-on-pending").status == 0
    assert cranesched("simulate", nothing, "--fail-on-pending").status == 2


@pytest.mark.parametrize(
    ("flag", "value", "cause"),
    [
        ("--scale", "web=1000000000", "past the limit of 500,000 pods"),
        pytest.param("--scale", "web=" + "9" * 5000, "past the limit of 500,000 pods", id="5,000 digits"),
        ("--scale", "web=-1", "must be a whole number of at least 0, not '-1'"),
        ("--scale", "web=1e3", "must be a whole number of at least 0, not '1e3'"),
        ("--add-nodes", "a=1000000000", "past the limit of 50,000 nodes"),
        ("--add-nodes", "a=2.5", "must be a whole number of at least 0, not '2.5'"),
    ],
)
def test_a_bad_count_is_refused_with_its_cause(cranesched, write, flag, value, cause):
    result = cranesched("simulate", write(node("a"), workload("Deployment", "web")), flag, value)
    assert (result.status, cause in result.err) == (2, True), result.err


@pytest.mark.parametrize("replicas", [2**63, 10**40])
def test_a_count_past_64_bits_is_refused_with_its_cause(cranesched, write, replicas):
    result = cranesched("simulate", write(workload("Deployment", "web", replicas=replicas)))
    assert "spec.replicas: must fit in 64 bits" in result.err
