"""Pods with a random mix of needs, alone, in ReplicaSets and in gangs."""

import json
from random import Random

from testkit.checker.evictions import EVICTABLE
from testkit.checker.pods import GANG, GPU_COUNT, GPU_MEMORY, POD_GROUP, WHOLE_GPU, Json, amount
from testkit.checker.rules.gangs import TOPOLOGY
from testkit.checker.rules.volumes import LOCAL
from testkit.generator.manifest import HOST, NAMESPACES, POOLS, TAINT, USAGE, ZONE, manifest
from testkit.generator.policies import PRIORITIES, preemption_policy

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class Workload:
    def __init__(self, random: Random, name: str) -> None:
        self.name, self.namespace = name, random.choice(NAMESPACES)
        self.size = random.randint(2, 4)
        self._random = random
        self._labels = {"app": name, "tier": random.choice(("pooled", "plain"))}
        self._annotations: dict[str, str] = {}
        self._requests = {"cpu": random.choice("11223"), "memory": random.choice(("1Gi", "2Gi", "5Gi"))}
        self._container: Json = {"name": "main", "image": "app"}
        priority = random.choice(("low", "low", *PRIORITIES))
        self._spec: Json = {
            "schedulerName": "cranesched",
            "priorityClassName": priority,
            "priority": PRIORITIES[priority][0],
            "preemptionPolicy": preemption_policy(priority),
            "terminationGracePeriodSeconds": random.choice((1, 3, 10)),
        }
        self._annotations[USAGE] = str(int(self._requests["cpu"]) * random.choice((100, 300, 900)))
        self._storage = self._devices = 0
        self._class, self._is_shared, self._mode = "disk", False, "ReadWriteOnce"
        self._made = 0
        self.has_driver = False
        self._add_needs()

    def replica_set(self) -> list[Json]:
        self._add_neighbours()
        self._annotations[EVICTABLE] = "true"
        selector = {"matchLabels": {"app": self.name}}
        template = {key: self._pod("")[key] for key in ("metadata", "spec")}
        template["metadata"] = {"labels": self._labels, "annotations": self._annotations}
        spec = {"replicas": self.size + self._chance(0.3), "selector": selector, "template": template}
        budget = manifest(
            "PodDisruptionBudget", self.name, self.namespace, spec={"selector": selector, "maxUnavailable": 1}
        )
        return [manifest("ReplicaSet", self.name, self.namespace, spec=spec), *[budget] * self._chance(0.3)]

    def job(self) -> list[Json]:
        self._add_neighbours()
        self._add_claims(0.4)
        if self._chance(0.3) and self._class != LOCAL:
            self._is_shared, self._mode = True, self._random.choice(("ReadWriteOnce", "ReadWriteOncePod"))
        if self._chance(0.1):
            self._spec["schedulingGates"] = [{"name": "example.com/gate"}]
        return self.more(self.size - 1)

    def gang(self) -> list[Json]:
        """Some begin with a driver alone, and have `minResources` for all their pods."""
        random, minimum, group = self._random, max(self.size - self._chance(0.3), 2), []
        self._add_claims(0.15)
        if (form := random.random()) < 0.6:
            self._labels[POD_GROUP], self.has_driver = self.name, form < 0.25
            total = {name: f"{amount(text) * self.size // 1000}" for name, text in self._requests.items()}
            spec = {"minMember": 1, "minResources": total} if self.has_driver else {"minMember": minimum}
            group = [manifest("PodGroup", self.name, self.namespace, spec=spec)]
        else:
            self._labels |= {f"{GANG}name": self.name, f"{GANG}min-available": str(minimum)}
            self._labels |= random.choice([{}, {f"{GANG}match-policy": "waiting-and-running"}])
        if self._chance(0.25):
            self._annotations[TOPOLOGY] = json.dumps(
                {"name": self.name, "required": {"topologies": [{"key": ZONE}]}}
            )
        return group + self.more(1 if self.has_driver else self.size)

    def intruder(self, node_name: str) -> list[Json]:
        """A pod that comes with its node, whether it fits there or not."""
        self._requests, self._annotations = {"cpu": "1"}, {USAGE: "100"}
        self._labels = {"app": self.name}
        self._spec |= {"nodeName": node_name, "schedulerName": "default-scheduler"}
        return self.more(1)

    def more(self, count: int) -> list[Json]:
        """Further pods, with their claims."""
        made = []
        for _ in range(count):
            self._made += 1
            pod = self._pod(f"{self.name}-{self._made}")
            claim_name = self.name if self._is_shared else pod["metadata"]["name"]
            if self._storage:
                pod["spec"]["volumes"] = [
                    {"name": "data", "persistentVolumeClaim": {"claimName": claim_name}}
                ]
                spec = {
                    "storageClassName": self._class,
                    "accessModes": [self._mode],
                    "resources": {"requests": {"storage": f"{self._storage}Gi"}},
                }
                made.append(manifest("PersistentVolumeClaim", claim_name, self.namespace, spec=spec))
            if self._devices:
                pod["spec"]["resourceClaims"] = [{"name": "device", "resourceClaimName": claim_name}]
                exactly = {
                    "deviceClassName": "device",
                    "allocationMode": "ExactCount",
                    "count": self._devices,
                }
                wanted = {"devices": {"requests": [{"name": "device", "exactly": exactly}]}}
                made.append(manifest("ResourceClaim", claim_name, self.namespace, spec=wanted))
            made.append(pod)
        return made

    def _pod(self, name: str) -> Json:
        container = self._container | {"resources": {"requests": self._requests, "limits": self._requests}}
        metadata = {"labels": self._labels, "annotations": self._annotations}
        return manifest("Pod", name, self.namespace, metadata, spec=self._spec | {"containers": [container]})

    def _add_needs(self) -> None:
        random = self._random
        if self._chance(0.3):
            self._requests[GPU_MEMORY] = random.choice(("4", "8", "12"))
            self._labels |= {GPU_COUNT: "2"} if self._chance(0.25) else {}
        elif self._chance(0.12):
            self._requests[WHOLE_GPU] = random.choice("12")
        if self._chance(0.12):
            self._annotations["cpuset-scheduler"] = "true"
        elif self._chance(0.1):
            self._labels |= {"koordinator.sh/qosClass": "LSR", "koordinator.sh/priority-class": "koord-prod"}
        if self._chance(0.1):
            self._container["ports"] = [{"containerPort": 80, "hostPort": 80}]
        if self._chance(0.1):
            self._spec["nodeSelector"] = {"pool": random.choice(POOLS)}
        if self._chance(0.4):
            self._spec["tolerations"] = [{"key": TAINT, "operator": "Exists"}]
        if self._chance(0.15):
            self._spec["affinity"] = {"podAntiAffinity": {_REQUIRED: [_term(HOST, app=self.name)]}}

    def _add_neighbours(self) -> None:
        if self._chance(0.25):
            spread = _term(ZONE, app=self.name) | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
            self._spec["topologySpreadConstraints"] = [spread]
        elif self._chance(0.2):
            other = _term(
                self._random.choice((HOST, ZONE)),
                tier={"pooled": "plain", "plain": "pooled"}[self._labels["tier"]],
            )
            self._spec["affinity"] = {
                self._random.choice(("podAffinity", "podAntiAffinity")): {_REQUIRED: [other]}
            }

    def _add_claims(self, chance: float) -> None:
        if self._chance(chance):
            self._storage, self._class = (
                self._random.choice((1, 8)),
                self._random.choice((LOCAL, "disk", "disk")),
            )
        if self._chance(chance):
            self._devices = self._random.choice((1, 1, 2))

    def _chance(self, probability: float) -> bool:
        return self._random.random() < probability


def _term(key: str, **labels: str) -> Json:
    return {"topologyKey": key, "labelSelector": {"matchLabels": labels}}
