"""A feature can be deleted: without its folder and its registry lines, the rest imports and schedules."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cranesched
from testkit.builders import configuration, node, pod

PACKAGE = Path(cranesched.__file__).parent
FEATURES = sorted(path.parent.name for path in PACKAGE.glob("plugins/*/plugin.py"))
# The descheduler, the server, the sources and the dashboard import `load`, so only these do without it.
CORE = ["api", "config", "kernels", "cache", "framework", "plugins", "scheduler", "simulate", "explain"]

# It cannot use testkit's driver, which imports `load`.
SCRIPT = """
import importlib, importlib.util, json, sys
import msgspec
from cranesched.api.kinds import POD, Ref
from cranesched.api.scheme import SCHEME
from cranesched.config.scheduler import config_from_documents
from cranesched.plugins.registry import PLUGINS
from cranesched.scheduler.engine import Engine
from cranesched.simulate.simulation import Simulation

feature, modules, config, manifests = json.load(sys.stdin)
assert importlib.util.find_spec(f"cranesched.plugins.{feature}") is None
for module in modules:
    importlib.import_module(module)

engine, pods = Engine(config_from_documents([config]), plugins=PLUGINS), []
for manifest in manifests:
    kind, metadata = SCHEME.kind_of(manifest["kind"], manifest["apiVersion"]), manifest["metadata"]
    metadata["uid"] = metadata["name"]
    value = kind.convert(msgspec.convert(manifest, kind.wire_type))
    engine.observe(Ref(kind, metadata.get("namespace", ""), metadata["name"], metadata["uid"]), value, 0)
    if kind is POD:
        pods.append(value)
simulation = Simulation(engine, 0)
simulation.run(pods)
assert not engine.cluster.defects, engine.cluster.defects
print(json.dumps({name: outcome.node for name, outcome in simulation.outcomes.items()}))
"""


def gang(name, size):
    prefix = "pod-group.scheduling.sigs.k8s.io"
    labels = {f"{prefix}/name": name, f"{prefix}/min-available": str(size)}
    return [pod(f"{name}-{number}", cpu="1", labels=labels) for number in range(size)]


def copy_without(feature, folder):
    copy = shutil.copytree(PACKAGE, folder / "cranesched")
    shutil.rmtree(copy / "plugins" / feature)
    registry = copy / "plugins" / "registry.py"
    registry.write_text(re.sub(rf'(?m)^ +"{feature}\..*\n', "", registry.read_text()))
    return copy


def modules_in(package):
    paths = (path.relative_to(package.parent) for path in package.rglob("*.py") if path.stem != "__main__")
    return sorted(".".join(path.with_suffix("").parts).removesuffix(".__init__") for path in paths)


@pytest.mark.parametrize("feature", FEATURES)
def test_the_rest_imports_and_schedules_without_the_feature(feature, tmp_path):
    modules = modules_in(copy_without(feature, tmp_path))
    if feature == "load":
        modules = [name for name in modules if name.removeprefix("cranesched.").split(".")[0] in CORE]
    manifests = [node("only", cpu="4"), pod("plain", cpu="1"), pod("too-large", cpu="5")]
    expected = {"plain": "only", "too-large": None}
    if feature != "gang":
        # One member of `big` would fit, were they plain pods.
        manifests += [*gang("small", 2), *gang("big", 4)]
        expected |= {"small-0": "only", "small-1": "only"} | {f"big-{number}": None for number in range(4)}
    result = subprocess.run(
        [sys.executable, "-c", SCRIPT],
        input=json.dumps([feature, modules, configuration({}), manifests]),
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_DISABLE_JIT": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == expected
