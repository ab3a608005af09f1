"""Configuration files, plugins' names and arguments, example manifests, and the example plugin."""

import json

import pytest
import yaml

from testkit import product
from testkit.released import RELEASES, cases, documents, load_all


def files(folder):
    return [(one, path.name) for one in RELEASES for path in sorted((one.inputs / folder).glob("*.yaml"))]


def in_force(path, tmp_path):
    result = product.command("run", "--config", path, "--write-config-to", tmp_path / "written.yaml")
    assert result.status == 0, result.err
    assert "no such plugin" not in result.err
    return load_all((tmp_path / "written.yaml").read_text())


@pytest.mark.parametrize(("release", "name"), files("config"), ids=str)
def test_a_configuration_means_the_same(release, name, tmp_path, monkeypatch):
    monkeypatch.chdir(release.inputs)
    found = in_force(release.inputs / "config" / name, tmp_path)
    release.check("config", name, found)
    # What the release wrote with --write-config-to is a configuration too.
    (tmp_path / "old.yaml").write_text(yaml.safe_dump_all(release.recorded("config", name, None)))
    release.check("config", name, in_force(tmp_path / "old.yaml", tmp_path))


@pytest.mark.parametrize(("release", "name"), cases("plugins.yaml"), ids=str)
def test_a_plugin_keeps_its_name_extension_points_and_arguments(release, name, tmp_path, monkeypatch):
    monkeypatch.chdir(release.inputs)
    given = release.read("plugins.yaml")[name]
    profiles = [
        {
            "schedulerName": f"profile-{index}",
            "plugins": {point: {"enabled": [{"name": name}]} for point in given["points"]},
            "pluginConfig": [{"name": name, "args": args}],
        }
        for index, args in enumerate(given.get("args", [{}]))
    ]
    header = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    (tmp_path / "config.yaml").write_text(json.dumps(header | {"profiles": profiles}))
    in_force(tmp_path / "config.yaml", tmp_path)


@pytest.mark.parametrize(("release", "name"), files("manifests"), ids=str)
def test_example_manifests_are_placed_as_before(release, name):
    result = product.command("simulate", release.inputs / "manifests" / name, "-o", "json")
    assert result.status == 0, result.err
    nodes = [pod["node"] for pod in json.loads(result.out)["pods"]]
    release.check("manifests", name, {str(node): nodes.count(node) for node in nodes})


@pytest.mark.parametrize("release", RELEASES, ids=str)
def test_the_static_pods_command_line_is_taken(release, tmp_path):
    _, *arguments = documents(release.inputs / "static-pod.yaml")[0]["spec"]["containers"][0]["command"]
    assert product.command(*arguments, "--write-config-to", tmp_path / "written.yaml").status == 0
    release.check("config", "static-pod.yaml", load_all((tmp_path / "written.yaml").read_text()))


@pytest.mark.parametrize("release", RELEASES, ids=str)
def test_the_example_plugin_filters_explains_and_can_be_disabled(release, monkeypatch):
    monkeypatch.chdir(release.inputs / "plugin")
    names = {"__name__": "steady_nodes"}
    exec((release.inputs / "plugin/steady_nodes.py.txt").read_text(), names)

    def run(*arguments):
        result = product.command(*arguments, "-o", "json", plugins=[names["SteadyNodes"]])
        assert result.status == 0, result.err
        return json.loads(result.out)

    def placed(*arguments):
        return {pod["name"]: pod["node"] for pod in run("simulate", "spot.yaml", *arguments)["pods"]}

    assert placed() == {"steady": None, "other": "spot"}
    assert placed("prepaid.yaml")["steady"] == "prepaid"
    assert placed("--config", "disabled.yaml") == {"steady": "spot", "other": "spot"}
    (group,) = run("explain", "steady", "-f", "spot.yaml")["groups"]
    assert (group["plugin"], group["code"]) == ("SteadyNodes", "SpotNode")
    assert group["text"] == "node(s) were spot nodes"
