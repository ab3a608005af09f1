import json

import pytest

from cranesched.kube.clock import Clock
from cranesched.kube.credentials import Credentials
from cranesched.kube.transport import KubeError
from cranesched.sources.connection import Connection


@pytest.fixture
def kubeconfig(tmp_path):
    def write(name, user=None, current=None):
        content = {
            "current-context": name if current is None else current,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": name}}],
            "clusters": [{"name": name, "cluster": {"server": f"https://{name}.invalid"}}],
            "users": [{"name": name, "user": user or {"token": name}}],
        }
        (tmp_path / name).write_text(json.dumps(content))
        return str(tmp_path / name)

    return write


@pytest.mark.parametrize(
    ("first", "second", "chosen"), [(None, None, "dev"), ("", None, "prod"), (None, "", "dev")]
)
async def test_the_first_file_to_name_a_context_wins(kubeconfig, first, second, chosen):
    paths = f"{kubeconfig('dev', current=first)}:{kubeconfig('prod', current=second)}"
    assert (await Credentials(Clock(), kubeconfig=paths).access()).server == f"https://{chosen}.invalid"
    assert Connection(paths).default_namespace() == chosen


async def test_a_token_file_comes_before_a_token(kubeconfig, tmp_path):
    (tmp_path / "token").write_text("fresh")
    path = kubeconfig("dev", {"token": "stale", "tokenFile": "token"})
    assert (await Credentials(Clock(), kubeconfig=path).access()).authorization == "Bearer fresh"


async def test_a_plugins_path_is_relative_to_the_file(kubeconfig, tmp_path):
    version = "client.authentication.k8s.io/v1"
    answer = {"apiVersion": version, "kind": "ExecCredential", "status": {"token": "minted"}}
    (tmp_path / "mint").write_text(f"#!/bin/sh\necho '{json.dumps(answer)}'\n")
    (tmp_path / "mint").chmod(0o755)
    path = kubeconfig("dev", {"exec": {"apiVersion": version, "command": "./mint"}})
    assert (await Credentials(Clock(), kubeconfig=path).access()).authorization == "Bearer minted"


async def test_impersonation_is_refused_and_not_ignored(kubeconfig):
    with pytest.raises(KubeError, match="impersonates"):
        await Credentials(Clock(), kubeconfig=kubeconfig("dev", {"token": "admin", "as": "viewer"})).access()
