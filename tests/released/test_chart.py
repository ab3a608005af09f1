"""Helm values and CRDs."""

import json
import os
import shutil
import subprocess
from itertools import product as combinations

import pytest

from testkit import product
from testkit.released import RELEASES, ROOT, assert_kept, cases, documents, load_all, narrowings

CHART = ROOT / "charts/cranesched"
# The rights that a value is documented to withhold.
OPTIONAL_RIGHTS = ("delete pods", "patch pods", "patch nodes", "create pods/eviction")
# These differ with each version or each rendering, or are compared by themselves.
UNSTABLE = {"checksum/config", "helm.sh/chart", "app.kubernetes.io/version", "caBundle", "data", "rules"}
# No value sets the timing of a probe.
UNSTABLE |= {"periodSeconds", "timeoutSeconds", "failureThreshold"}


def render(chart, values, tmp_path):
    folders = {f"HELM_{name}_HOME": str(tmp_path) for name in ("CACHE", "CONFIG", "DATA")}
    result = subprocess.run(
        [product.helm_path(), "template", "cranesched", chart, "--namespace=scheduling", "--values=-"],
        input=json.dumps({"image": {"repository": "example.com/cranesched", "tag": "1"}} | values),
        env=os.environ | folders | {"KUBECONFIG": os.devnull},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return load_all(result.stdout)


def stable(value):
    if isinstance(value, dict):
        return {key: stable(item) for key, item in value.items() if key not in UNSTABLE}
    return [stable(item) for item in value] if isinstance(value, list) else value


def rights(role):
    return sorted(
        f"{verb} {resource}{group and '.'}{group} {name}".strip()
        for rule in role["rules"]
        for verb, resource, group, name in combinations(
            rule["verbs"],
            rule.get("resources", ()),
            rule.get("apiGroups", ()),
            rule.get("resourceNames", [""]),
        )
    )


def meaning(release, manifests, tmp_path):
    found, granted = {}, []
    for manifest in manifests:
        key = f"{manifest['kind']}/{manifest['metadata']['name']}"
        found[key] = {} if manifest["kind"] == "CustomResourceDefinition" else stable(manifest)
        if "rules" in manifest:
            found[key]["rights"] = rights(manifest)
            granted += found[key]["rights"]
        for written, rendered in zip(
            found[key].get("webhooks", ()), manifest.get("webhooks", ()), strict=True
        ):
            written["rules"] = rendered["rules"]
        if key == "ConfigMap/cranesched":
            (tmp_path / "config.yaml").write_text(manifest["data"]["config.yaml"])
    found["may"] = {right: right in granted for right in OPTIONAL_RIGHTS}
    config = ("--config", tmp_path / "config.yaml")
    result = product.command("run", *config, "--write-config-to", tmp_path / "written.yaml")
    assert result.status == 0, result.err
    found["config"] = load_all((tmp_path / "written.yaml").read_text())
    for profile in found["config"][0]["profiles"]:
        # Packing is compared by its effect, below.
        profile["pluginConfig"] = [
            one for one in profile["pluginConfig"] if one["name"] != "GPUFragmentation"
        ]
        off = {one["name"] for one in profile["plugins"].get("multiPoint", {}).get("disabled", ())}
        profile["off"] = " ".join(sorted(off & release.read("plugins.yaml").keys() - {"GPUFragmentation"}))
    result = product.command("simulate", release.inputs / "two-gpu-nodes.yaml", *config, "-o", "json")
    found["gpuNodesUsed"] = len({pod["node"] for pod in json.loads(result.out)["pods"]})
    return found


@pytest.mark.parametrize(("release", "case"), cases("helm.yaml"), ids=str)
def test_values_render_to_the_same_meaning(release, case, tmp_path):
    """As `helm upgrade --reuse-values` does, it takes the old chart's defaults in place of the new ones."""
    chart = shutil.copytree(CHART, tmp_path / "chart")
    shutil.copy(release.inputs / "values.yaml", chart / "values.yaml")
    manifests = render(chart, release.read("helm.yaml")[case], tmp_path)
    release.check("helm", case, meaning(release, manifests, tmp_path))


@pytest.mark.parametrize("release", RELEASES, ids=str)
def test_the_defaults_render_to_the_same_meaning(release, tmp_path):
    """Whether GPUs are packed by default only affects the choice among allowed nodes, so it may change."""
    found = meaning(release, render(CHART, {"gpu": {"packing": False}}, tmp_path), tmp_path)
    release.check("helm", "defaults", found)


def expanded(schema, root):
    if isinstance(schema, list):
        return [expanded(item, root) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return expanded(root["definitions"][schema["$ref"].rpartition("/")[2]], root)
    return {key: expanded(item, root) for key, item in schema.items()}


@pytest.mark.parametrize("release", RELEASES, ids=str)
def test_no_value_is_lost_or_narrowed(release):
    old, new = (json.loads((one / "values.schema.json").read_text()) for one in (release.inputs, CHART))
    assert list(narrowings(expanded(old, old), expanded(new, new))) == []


@pytest.mark.parametrize("folder", ["crds", "charts/cranesched/files/crds"])
@pytest.mark.parametrize("release", RELEASES, ids=str)
def test_no_field_of_a_crd_is_lost_or_narrowed(release, folder):
    current = {crd["metadata"]["name"]: crd for path in (ROOT / folder).iterdir() for crd in documents(path)}
    for old in documents(release.inputs / "crds.yaml"):
        name = old["metadata"]["name"]
        new = current[name]["spec"]
        assert_kept({field: old["spec"][field] for field in ("group", "names", "scope")}, new)
        for version in old["spec"]["versions"]:
            (now,) = (one for one in new["versions"] if one["name"] == version["name"])
            assert_kept({field: version[field] for field in ("served", "subresources")}, now)
            assert_kept(*([c["name"] for c in one["additionalPrinterColumns"]] for one in (version, now)))
            schemas = (one["schema"]["openAPIV3Schema"] for one in (version, now))
            assert list(narrowings(*schemas, name)) == []
