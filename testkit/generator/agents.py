"""What a cluster has beside Kubernetes itself: a metrics server, a provisioner, a janitor, jobs that end."""

import math
from collections import Counter
from random import Random

from testkit.apiserver.store import timestamp
from testkit.checker.pods import Json, annotations_of, has_finished, seconds
from testkit.checker.rules.volumes import CLAIM, SELECTED_NODE, VOLUME
from testkit.generator.cluster import Cluster, put
from testkit.generator.manifest import DISK_DRIVER, RUNS_FOR, USAGE, ZONE, manifest, node_terms
from testkit.generator.settings import LOAD_INTERVAL_S


class Agents:
    def __init__(self, cluster: Cluster, random: Random, *, has_metrics: bool = True) -> None:
        # The share of volumes that the provisioner gives up on.
        self.failure_rate = 0.2
        self._cluster, self._random = cluster, random
        self._has_metrics, self._measure_at_s = has_metrics, 0.0

    def tick(self) -> None:
        self._provision()
        self._end_jobs()
        if self._cluster.now_s() >= self._measure_at_s:
            self._measure_at_s = self._cluster.now_s() + LOAD_INTERVAL_S
            if self._has_metrics:
                self._measure()
            self._tidy()

    def _end_jobs(self) -> None:
        """Pods that keep to their limits also go at their Job's deadline. The others overrun it."""
        cluster, now_s, expired = self._cluster, self._cluster.now_s(), set()
        for (_, name), job in cluster.objects("Job").items():
            if not (began := job.get("status", {}).get("startTime")):
                cluster.merge(job, {"status": {"startTime": timestamp(now_s)}})
            elif now_s >= seconds(began) + job["spec"].get("activeDeadlineSeconds", math.inf):
                expired.add(name)
        for pod in cluster.objects("Pod").values():
            if runs_s := annotations_of(pod).get(RUNS_FOR):
                began = pod["status"].get("startTime")
                if pod["metadata"]["labels"]["app"] in expired or (
                    began and now_s >= seconds(began) + int(runs_s)
                ):
                    cluster.delete(pod, at_once=True)

    def _measure(self) -> None:
        cluster, by_node, measured = self._cluster, Counter[str](), dict(self._cluster.objects("PodMetrics"))
        sample: Json = {"timestamp": timestamp(cluster.now_s()), "window": "5s"}
        for (namespace, name), pod in cluster.objects("Pod").items():
            if pod["status"].get("phase") == "Running":
                by_node[pod["spec"]["nodeName"]] += int(usage := annotations_of(pod)[USAGE])
                if not measured.pop((namespace, name), None):
                    containers = [{"name": "main", "usage": {"cpu": f"{usage}m", "memory": "100Mi"}}]
                    cluster.create(manifest("PodMetrics", name, namespace, containers=containers, **sample))
        for stale in measured.values():
            cluster.delete(stale)
        for (_, name), node in cluster.objects("Node").items():
            milli = by_node[name] + int(annotations_of(node).get(USAGE, 0))
            put(cluster, manifest("NodeMetrics", name, usage={"cpu": f"{milli}m", "memory": "1Gi"}, **sample))

    def _provision(self) -> None:
        cluster = self._cluster
        for (namespace, name), claim in cluster.objects(CLAIM).items():
            node_name, uid = annotations_of(claim).get(SELECTED_NODE), claim["metadata"]["uid"]
            if (
                not node_name
                or claim["spec"].get("volumeName")
                or ("", f"pvc-{uid}") in cluster.objects(VOLUME)
            ):
                continue
            node = cluster.objects("Node").get(("", node_name))
            if node is None or self._random.random() < self.failure_rate:
                cluster.merge(claim, {"metadata": {"annotations": {SELECTED_NODE: None}}})
                continue
            spec = {
                "storageClassName": claim["spec"]["storageClassName"],
                "accessModes": claim["spec"]["accessModes"],
                "capacity": claim["spec"]["resources"]["requests"],
                "csi": {"driver": DISK_DRIVER, "volumeHandle": uid},
                "claimRef": {"namespace": namespace, "name": name, "uid": uid},
                "nodeAffinity": {
                    "required": {"nodeSelectorTerms": node_terms(ZONE, node["metadata"]["labels"][ZONE])}
                },
            }
            cluster.create(manifest(VOLUME, f"pvc-{uid}", spec=spec))

    def _tidy(self) -> None:
        cluster, names = self._cluster, set[str]()
        nodes = {"", *(name for _, name in cluster.objects("Node"))}
        for (_, name), pod in cluster.objects("Pod").items():
            names |= {name, name.partition("-")[0]}
            if has_finished(pod) or pod["spec"].get("nodeName", "") not in nodes:
                cluster.delete(pod, at_once=True)
        for kind in (CLAIM, "ResourceClaim"):
            for (_, name), claim in cluster.objects(kind).items():
                if name not in names and self._age_s(claim) > LOAD_INTERVAL_S:
                    cluster.delete(claim)
        for volume in cluster.objects(VOLUME).values():
            if volume.get("status", {}).get("phase") == "Released":
                cluster.delete(volume)

    def _age_s(self, found: Json) -> float:
        return self._cluster.now_s() - seconds(found["metadata"]["creationTimestamp"])
