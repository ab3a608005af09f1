"""Each test gets a real control plane of its own. If it cannot be installed, the tests fail."""

from pathlib import Path

import pytest
import yaml

from cranesched.sandbox.control_plane import control_plane
from cranesched.sandbox.kubelet import Kubelet
from testkit.live.proxy import Proxy


@pytest.fixture
def plane():
    with control_plane() as running:
        yield running
        for log in sorted(running.folder.glob("*-cranesched.log")):
            text = log.read_text()
            print(f"--- {log.name}\n{text[-6000:]}")
            assert "Traceback" not in text
            assert running.token not in text


@pytest.fixture
def api(plane):
    return plane.api


@pytest.fixture
def kubelet(plane):
    with Kubelet(plane.api) as running:
        yield running
    assert running.refusals == []


@pytest.fixture
def proxy(plane):
    with Proxy(plane).running() as running:
        yield running


@pytest.fixture
def crds(api):
    for path in sorted(Path("crds").iterdir()):
        api.create_crd(yaml.safe_load(path.read_text()))
