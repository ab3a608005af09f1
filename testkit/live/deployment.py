"""Drives a Deployment on a real control plane."""

from testkit import builders as b
from testkit.live.cluster import PODS
from testkit.policies import by_pool
from testkit.waiting import eventually


class Deployment:
    def __init__(self, api, replicas=0, template=None, *, name="web", namespace="default", **spec):
        self._api = api
        self._name = name
        self._pods = PODS.replace("default", namespace)
        self.path = f"/apis/apps/v1/namespaces/{namespace}/deployments/{name}"
        self.manifest = b.workload(
            "Deployment", name, template or b.pod(cpu="1"), namespace=namespace, replicas=replicas, **spec
        )
        api.create(self.manifest)

    def pods(self):
        return self._api.items(self._pods, labelSelector=f"app={self._name}")

    def nodes(self):
        return [pod["spec"].get("nodeName") for pod in self.pods()]

    def settle(self, replicas, *, pending=0):
        """The pods by pool, once they are all Running, or have been found unschedulable."""

        def is_settled():
            pods = self.pods()
            running = [pod for pod in pods if pod["status"]["phase"] == "Running"]
            refused = [
                pod for pod in pods if "nodeName" not in pod["spec"] and pod["status"].get("conditions")
            ]
            return (len(pods), len(running), len(refused)) == (replicas, replicas - pending, pending)

        eventually(is_settled, timeout_s=120)
        return by_pool(self.nodes())

    def scale(self, replicas, *, pending=0):
        self._api.patch(self.path, {"spec": {"replicas": replicas}})
        return self.settle(replicas, pending=pending)

    def roll(self):
        """A rolling update. Returns the pods by pool while all old and new ones run, and at the end."""
        spec = {
            "template": {"metadata": {"labels": {"new": "yes"}}},
            "strategy": {"rollingUpdate": {"maxSurge": "100%", "maxUnavailable": 0}},
            "minReadySeconds": 500,
        }
        replicas = self._api.patch(self.path, {"spec": spec})["spec"]["replicas"]
        during = self.settle(2 * replicas)
        self._api.patch(self.path, {"spec": {"minReadySeconds": 0}})
        eventually(lambda: all("new" in pod["metadata"]["labels"] for pod in self.pods()), timeout_s=120)
        return during, self.settle(replicas)
