"""Commands, flags, exit statuses and JSON output."""

import json
import re
import shlex

import pytest

from testkit import product
from testkit.released import RELEASES, cases, documents, key_paths, load_all

each_release = pytest.mark.parametrize("release", RELEASES, ids=str)


@each_release
@pytest.mark.parametrize("name", ["", "run", "simulate", "explain", "snapshot", "ui", "demo"])
def test_help_lists_the_flags(release, name):
    result = product.command(*name.split(), "--help")
    flags = sorted(set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", result.out)) - {"-h", "--help"})
    release.check("help", name, {"status": result.status, "flags": flags})


@pytest.mark.parametrize(("release", "flags"), cases("run-flags.yaml"), ids=str)
def test_run_takes_the_flags(release, flags, tmp_path):
    written = tmp_path / "written.yaml"
    result = product.command("run", *flags.split(), "--write-config-to", written)
    found = {"status": result.status}
    if fields := release.read("run-flags.yaml")[flags]:
        found |= {field: load_all(written.read_text())[0][field] for field in fields}
    release.check("run-flags", flags, found)


@pytest.mark.parametrize(("release", "line"), cases("commands.yaml"), ids=str)
def test_a_command_line_gives_the_same_result(release, line, tmp_path, monkeypatch):
    monkeypatch.chdir(release.inputs)
    with product.api_server(tmp_path, documents(release.inputs / "shop.yaml")) as api:
        monkeypatch.setenv(
            "KUBECONFIG", str(tmp_path / "absent" if "--kubeconfig" in line else api.kubeconfig)
        )
        arguments = shlex.split(line.format(kubeconfig=api.kubeconfig, folder=tmp_path))
        result = product.command(*arguments, stdin=(release.inputs / "shop.yaml").read_text())
    found = {"status": result.status, "prints": bool(result.out)}
    if result.out.startswith("{"):
        found["json"] = _without_wording(json.loads(result.out))
    release.check("commands", line, found)


def _without_wording(value):
    """Sentences may change, so only their presence is kept. Scores and suggestions may improve."""
    if isinstance(value, list):
        return [_without_wording(item) for item in value]
    if not isinstance(value, dict):
        return value
    worded = {"reason", "summary", "message", "text", "detail", "closed"}
    free = {"notes", "ranking", "suggestions", "nearest", "configurationSource", "takenAt", "writtenBy"}
    return {
        key: "text" if key in worded and isinstance(item, str) else _without_wording(item)
        for key, item in value.items()
        if key not in free
    }


def _explain(release, case, tmp_path):
    given = release.read("explain.yaml")[case]
    flags = ["--config", tmp_path / "config.yaml"] if "config" in given else []
    (tmp_path / "config.yaml").write_text(json.dumps(given.get("config")))
    if given.get("live"):
        with product.api_server(tmp_path, given["objects"]) as api:
            result = product.command("explain", "stuck", "--kubeconfig", api.kubeconfig, "-o", "json", *flags)
    else:
        objects = json.dumps({"apiVersion": "v1", "kind": "List", "items": given["objects"]})
        result = product.command("explain", "stuck", "-f", "-", "-o", "json", *flags, stdin=objects)
    assert result.status == 0, result.err
    return json.loads(result.out)


@pytest.mark.parametrize(("release", "case"), cases("explain.yaml"), ids=str)
def test_explain_gives_the_same_codes_and_keys(release, case, tmp_path):
    found = _explain(release, case, tmp_path)
    codes = sorted({f"{one['code']} from {one['plugin']}" for one in (*found["causes"], *found["groups"])})
    # A case that is named after a code has to produce it.
    assert case.islower() or any(code.startswith(f"{case} ") for code in codes), codes
    outline = {"status": found["status"], "codes": codes}
    if case.islower():
        outline["keys"] = sorted(key_paths(found, opaque={"patch", "ranks", "scores"}))
    release.check("explain", case, outline)


@each_release
def test_explain_says_when_it_cannot_see_all_pods(release, tmp_path):
    def answer(path):
        return (403, {"message": "forbidden"}) if path == "/api/v1/pods" else None

    with product.api_server(tmp_path, documents(release.inputs / "shop.yaml"), answer) as api:
        result = product.command("explain", "team/small", "--kubeconfig", api.kubeconfig, "-o", "json")
    release.check("explain", "PodsUnseen", [cause["code"] for cause in json.loads(result.out)["causes"]])
