"""Installs the chart, and runs what it rendered with the ServiceAccount's own token."""

import os
import sys

from cranesched.sandbox.processes import free_ports
from tests.support import builders as b
from tests.support.builders import node, pod
from tests.support.helm import CHART, helm
from tests.support.live import await_bound, await_condition, await_event, await_log, fetch, token_of
from tests.support.waiting import eventually

NAMESPACE = "scheduling"
DEPLOYMENT = f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments/cranesched"


def release(plane, command, **values):
    helm(command, "cranesched", CHART, f"--namespace={NAMESPACE}", values=values, kubeconfig=plane.kubeconfig)


def start_as_installed(plane):
    api, config = plane.api, plane.folder / "installed.yaml"
    spec = api.get(DEPLOYMENT)["spec"]["template"]["spec"]
    config.write_text(api.get(f"/api/v1/namespaces/{NAMESPACE}/configmaps/cranesched")["data"]["config.yaml"])
    (container,) = spec["containers"]
    arguments = [part.replace("/etc/cranesched/config.yaml", str(config)) for part in container["args"]]
    kubeconfig = plane.write_kubeconfig(
        "account", {"token": token_of(api, spec["serviceAccountName"], NAMESPACE)}
    )
    command = [sys.executable, "-m", *container["command"], *arguments, "--bind-address=127.0.0.1"]
    process = plane.group.start("cranesched", command, os.environ | {"KUBECONFIG": str(kubeconfig)})
    await_log(process, "scheduling")
    return process


def test_install_upgrade_and_uninstall(plane, api, kubelet):
    (port,) = free_ports(1)
    api.create(b.namespace(NAMESPACE, **{"pod-security.kubernetes.io/enforce": "restricted"}))
    release(plane, "install", securePort=port)
    template = api.get(DEPLOYMENT)["spec"]["template"]
    replica = template | {"metadata": {"name": "replica"}}
    admitted = api.request("POST", f"/api/v1/namespaces/{NAMESPACE}/pods?dryRun=All", replica)
    assert b'"qosClass":"Guaranteed"' in admitted

    process = start_as_installed(plane)
    api.create_all([b.priority_class(9), node("a", "1"), pod("victim", "1"), pod("big", "9")])
    await_bound(api, "victim")
    await_condition(api, "big")
    api.create(pod("urgent", "1", priorityClassName="priority9"))
    assert await_bound(api, "urgent") == {"big": None, "urgent": "a"}
    await_event(api, "victim", "Preempted")
    await_event(api, "urgent", "Scheduled")
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        assert fetch(port, template["spec"]["containers"][0][probe]["httpGet"]["path"]) == (200, "ok")
    status, metrics = fetch(port, "/metrics", token=plane.token)
    assert status == 200
    assert 'code="403"' not in metrics
    process.popen.terminate()
    assert process.popen.wait(30) == 0
    assert "[warning" not in process.log()

    release(plane, "upgrade", securePort=port, preemption={"enabled": False}, schedulerNames=["renamed"])
    assert api.get(DEPLOYMENT)["spec"]["template"]["metadata"] != template["metadata"]
    process = start_as_installed(plane)
    api.create(pod("later", schedulerName="renamed"))
    await_bound(api, "later")
    assert "[warning" not in process.log()
    process.kill()

    helm("uninstall", "cranesched", f"--namespace={NAMESPACE}", kubeconfig=plane.kubeconfig)
    ours = {"labelSelector": "app.kubernetes.io/name=cranesched"}
    for path in ("/apis/apps/v1/deployments", "/apis/rbac.authorization.k8s.io/v1/clusterroles"):
        eventually(lambda path=path: not api.items(path, **ours))
