"""Stands in for the kubelets and kube-controller-manager."""

from collections import defaultdict
from itertools import count
from random import Random

from testkit.apiserver.store import Store, timestamp
from testkit.checker.pods import Json, has_finished, seconds
from testkit.checker.rules import devices
from testkit.checker.rules.volumes import CLAIM, VOLUME
from testkit.generator.manifest import manifest


class Controllers:
    def __init__(self, store: Store, random: Random) -> None:
        self._store, self._random, self._serial = store, random, count(1)

    def tick(self) -> None:
        pods = [pod for pod in self._store.objects("Pod").values() if not has_finished(pod)]
        by_app: defaultdict[str, list[Json]] = defaultdict(list)
        for pod in pods:
            if "deletionTimestamp" not in pod["metadata"]:
                by_app[pod["metadata"]["labels"]["app"]].append(pod)
        self._keep_replicas(by_app)
        self._keep_budgets(by_app)
        self._run_pods(pods)
        self._bind_volumes()
        self._free_devices({pod["metadata"]["uid"] for pod in pods})

    def _run_pods(self, pods: list[Json]) -> None:
        store = self._store
        for pod in pods:
            if ends_at := pod["metadata"].get("deletionTimestamp"):
                if store.now_s() >= seconds(ends_at) or self._random.random() < 0.3:
                    store.delete(pod, at_once=True)
            elif pod["spec"].get("nodeName") and pod["status"]["phase"] == "Pending":
                now = timestamp(store.now_s())
                ready = {"type": "Ready", "status": "True", "lastTransitionTime": now}
                store.merge(pod, {"status": {"phase": "Running", "startTime": now, "conditions": [ready]}})

    def _keep_replicas(self, by_app: defaultdict[str, list[Json]]) -> None:
        for (namespace, name), owner in self._store.objects("ReplicaSet").items():
            wanted, template = owner["spec"]["replicas"], owner["spec"]["template"]
            for pod in sorted(by_app[name], key=lambda pod: not pod["spec"].get("nodeName"))[wanted:]:
                self._store.delete(pod)
            for _ in range(wanted - len(by_app[name])):
                reference = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "controller": True}
                metadata = template["metadata"] | {
                    "ownerReferences": [reference | {"uid": owner["metadata"]["uid"]}]
                }
                pod_name = f"{name}-{next(self._serial)}"
                self._store.create(manifest("Pod", pod_name, namespace, metadata, spec=template["spec"]))

    def _keep_budgets(self, by_app: defaultdict[str, list[Json]]) -> None:
        for key, budget in self._store.objects("PodDisruptionBudget").items():
            owner = self._store.get("ReplicaSet", key)
            ready = sum(pod["status"]["phase"] == "Running" for pod in by_app[key[1]])
            allowed = budget["spec"]["maxUnavailable"] + ready - owner["spec"]["replicas"] if owner else 0
            self._store.merge(
                budget, {"status": {"disruptionsAllowed": max(allowed, 0), "observedGeneration": 1}}
            )

    def _bind_volumes(self) -> None:
        store = self._store
        for (_, name), volume in store.objects(VOLUME).items():
            phase, reference = "Available", volume["spec"].get("claimRef")
            claim = reference and store.get(CLAIM, (reference["namespace"], reference["name"]))
            if reference and (not claim or claim["metadata"]["uid"] != reference["uid"]):
                phase = "Released"
            elif claim and claim["spec"].get("volumeName", name) != name:
                store.merge(volume, {"spec": {"claimRef": None}})
            elif claim:
                phase = "Bound"
            if volume.get("status", {}).get("phase") != phase:
                store.merge(volume, {"status": {"phase": phase}})
            if claim and phase == "Bound" and "volumeName" not in claim["spec"]:
                marks = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
                store.merge(
                    claim, {"metadata": marks, "spec": {"volumeName": name}, "status": {"phase": phase}}
                )

    def _free_devices(self, living: set[str]) -> None:
        for claim in self._store.objects(devices.CLAIM).values():
            if devices.users_of(claim) - living:
                users = [user for user in claim["status"]["reservedFor"] if user["uid"] in living]
                freed = {
                    "metadata": {"finalizers": None},
                    "status": {"reservedFor": None, "allocation": None},
                }
                self._store.merge(claim, {"status": {"reservedFor": users}} if users else freed)
