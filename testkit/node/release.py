"""The chart, installed on the real node."""

import ssl
from contextlib import closing
from http.client import HTTPSConnection
from pathlib import Path

from testkit.helm import CHART, helm
from testkit.node import images
from testkit.node.pods import is_ready
from testkit.waiting import eventually

NAMESPACE = "scheduling"
ROUTED_NAMESPACE = "routed"
REPLICA_CPU_MILLI = 100
_VALUES = {
    "image": {"repository": images.REPOSITORY, "tag": images.TAG},
    # At the default of one CPU each, the replicas would fill the node.
    "resources": {"cpu": f"{REPLICA_CPU_MILLI}m"},
    "podMaxBackoffSeconds": 1,
    "webhook": {"enabled": True, "namespaces": [ROUTED_NAMESPACE]},
    "nodeResourcePolicy": {"amplification": True},
}


class Release:
    """Its replicas, as an administrator sees them."""

    def __init__(self, cluster):
        self._cluster = cluster

    def install(self):
        self._helm("install", values=_VALUES)

    def upgrade(self, **values):
        self._helm("upgrade", "--reuse-values", values=values)

    def replicas(self):
        pods = self._cluster.api.items(f"/api/v1/namespaces/{NAMESPACE}/pods")
        return {pod["metadata"]["name"]: pod for pod in pods}

    def leader(self):
        """The name of the pod that holds the Lease, or None."""
        leases = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
        for lease in self._cluster.api.items(leases, fieldSelector="metadata.name=cranesched"):
            return lease["spec"].get("holderIdentity", "").partition("_")[0] or None
        return None

    def is_settled(self):
        """Whether there are just two replicas, both Ready, and one of them leads."""
        replicas = self.replicas()
        return [is_ready(pod) for pod in replicas.values()] == [True, True] and self.leader() in replicas

    def await_settled(self):
        eventually(self.is_settled, timeout_s=180, every_s=0.2)

    def execute(self, *command, stdin=""):
        """Runs a command in the leader's container, and returns what it printed."""
        return self._cluster.kubectl(
            "exec", "-i", "-n", NAMESPACE, self.leader(), "--", *command, stdin=stdin
        )

    def metrics(self):
        """The leader's, by series."""
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE  # Its certificate is self-signed.
        address = self.replicas()[self.leader()]["status"]["podIP"]
        with closing(HTTPSConnection(address, 10259, context=tls, timeout=30)) as connection:
            connection.request("GET", "/metrics", headers={"Authorization": f"Bearer {self._cluster.token}"})
            response = connection.getresponse()
            assert response.status == 200
            lines = response.read().decode().splitlines()
        samples = (line.rpartition(" ") for line in lines if not line.startswith("#"))
        return {series: float(value) for series, _, value in samples}

    def _helm(self, command, *flags, values):
        arguments = (command, "cranesched", CHART, f"--namespace={NAMESPACE}", *flags)
        helm(*arguments, values=values, kubeconfig=self._cluster.kubeconfig)


def scheduler_logs():
    """The log of each container of the image that the kubelet still has, by its path."""
    folder = Path("/var/log/pods")
    paths = [*folder.glob("*/cranesched/*.log"), *folder.glob("*/kube-scheduler/*.log")]
    return {str(path.relative_to(folder)): path.read_text() for path in paths}
