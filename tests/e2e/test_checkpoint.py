"""The checkpoint across a change of leader, with the static pod's rights."""

import json
from pathlib import Path

import yaml

from testkit import builders as b
from testkit.live.cluster import QUICK_ELECTION, account_with, await_bound, await_log
from testkit.waiting import eventually

MAPS = "/api/v1/namespaces/kube-system/configmaps"
NAME = "kube-scheduler-checkpoint"
PLUGIN = """
from cranesched.framework import NoArgs, Plugin

class Tally(Plugin[NoArgs]):
    name = "Tally"
    names = ()

    def pre_enqueue(self, pod):
        return True

    def committed(self, unit, proposal):
        self.names = (*self.names, *(binding.pod.name for binding in proposal.bindings))

    def checkpoint(self):
        return self.names or None

    def restore(self, saved):
        self.names = saved or ()
"""


def install_plugin(folder):
    (folder / "tally.py").write_text(PLUGIN)
    (info := folder / "tally-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: tally\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[cranesched.plugins]\nTally = tally:Tally\n")
    profile = {
        "schedulerName": "default-scheduler",
        "plugins": {"multiPoint": {"enabled": [{"name": "Tally"}]}},
    }
    (folder / "config.yaml").write_text(json.dumps(b.configuration(profile)))


def test_history_survives_a_killed_and_a_stopped_leader(plane, api, tmp_path, monkeypatch):
    def bind(name):
        api.create(b.pod(name, schedulerName="default-scheduler"))
        await_bound(api)

    def tally():
        found = api.items(MAPS, fieldSelector=f"metadata.name={NAME}")
        return found and json.loads(found[0]["data"]["Tally.json"])

    install_plugin(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    token = account_with(api, "stock", "system:kube-scheduler")
    role, binding = yaml.safe_load_all(Path("config/rbac/static-pod-checkpoint.yaml").read_text())
    api.create(role)
    api.create(binding | {"subjects": [{"kind": "ServiceAccount", "name": "stock", "namespace": "default"}]})
    api.create(b.node("a"))
    kubeconfig = plane.write_kubeconfig("stock", {"token": token})
    flags = (f"--kubeconfig={kubeconfig}", f"--config={tmp_path / 'config.yaml'}", *QUICK_ELECTION)
    first = plane.start_cranesched(*flags)
    await_log(first, "scheduling")
    second = plane.start_cranesched(*flags)
    await_log(second, "held by another")

    bind("one")
    eventually(lambda: tally() == ["one"])
    first.kill()
    bind("two")
    second.popen.terminate()
    assert second.popen.wait(20) == 0
    assert tally() == ["one", "two"]
