"""Pods with a random mix of needs, alone, in ReplicaSets and in gangs."""

import json
from random import Random

from testkit.checker.evictions import EVICTABLE
from testkit.checker.pods import GANG, GPU_COUNT, GPU_MEMORY, POD_GROUP, WHOLE_GPU, Json, amount
from testkit.checker.rules.gangs import TOPOLOGY
from testkit.checker.rules.volumes import LOCAL
from testkit.checker.runtimes import KUEUE_LIMIT, MAX_RUNTIME
from testkit.generator.manifest import HOST, NAMESPACES, POOLS, RUNS_FOR, TAINT, USAGE, ZONE, manifest
from testkit.generator.policies import PRIORITIES, preemption_policy

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class Workload:
    def __init__(
        self, random: Random, name: str, namespace: str, priority: str, *, size: int, cpus: int
    ) -> None:
        """Its pods need only CPU and memory."""
        self.name, self.namespace, self.size = name, namespace, size
        self._random = random
        self._labels = {"app": name, "tier": random.choice(("pooled", "plain"))}
        self._annotations = {USAGE: str(cpus * random.choice((100, 300, 900)))}
        self._requests = {"cpu": str(cpus), "memory": random.choice(("1Gi", "2Gi", "5Gi"))}
        self._container: Json = {"name": "main", "image": "app"}
        self._spec: Json = {
            "schedulerName": "cranesched",
            "priorityClassName": priority,
            "priority": PRIORITIES[priority][0],
            "preemptionPolicy": preemption_policy(priority),
            "terminationGracePeriodSeconds": random.choice((1, 3, 10)),
        }
        self._owners: Json = {}
        self._storage = self._devices = 0
        self._class, self._is_shared, self._mode = "disk", False, "ReadWriteOnce"
        self._made = 0
        self.has_driver = False

    @classmethod
    def random(cls, random: Random, name: str) -> "Workload":
        namespace, priority = random.choice(NAMESPACES), random.choice(("low", "low", *PRIORITIES))
        made = cls(
            random, name, namespace, priority, size=random.randint(2, 4), cpus=random.choice((1, 1, 2, 2, 3))
        )
        made._add_needs()
        return made

    def keep_apart(self) -> None:
        self._spec["affinity"] = {"podAntiAffinity": {_REQUIRED: [_term(HOST, app=self.name)]}}

    def finite(self, runs_s: int, limit_s: int | None) -> list[Json]:
        """A lone pod or a gang that ends by itself."""
        group = []
        if self.size > 1:
            self._labels[POD_GROUP] = self.name
            group = [manifest("PodGroup", self.name, self.namespace, spec={"minMember": self.size})]
        self._annotations[RUNS_FOR] = str(runs_s)
        return [*(self._limit(limit_s, group) if limit_s else ()), *group, *self.more(self.size)]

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
        return self._perhaps_limit([]) + self.more(self.size - 1)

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
        return self._perhaps_limit(group) + group + self.more(1 if self.has_driver else self.size)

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
        metadata = {"labels": self._labels, "annotations": self._annotations, **self._owners}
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
            self.keep_apart()

    def _perhaps_limit(self, group: list[Json]) -> list[Json]:
        """Half of those that get a limit overrun it for ever."""
        if not self._chance(0.4):
            return []
        limit_s = self._random.choice((4, 10, 18))
        self._annotations |= {RUNS_FOR: str(limit_s - 1)} if self._chance(0.5) else {}
        return self._limit(limit_s, group)

    def _limit(self, limit_s: int, group: list[Json]) -> list[Json]:
        """Declares it in one of the places that are read. Returns the Job, if that takes one."""
        place = self._random.choice(
            ("annotation", "pod", "label", "Job", "Job's label", *["group"] * 2 * len(group))
        )
        if place == "annotation":
            self._annotations[MAX_RUNTIME] = f"{limit_s}s"
        elif place == "group":
            group[0]["metadata"]["annotations"] = {MAX_RUNTIME: f"{limit_s}s"}
        elif place == "pod":
            self._spec["activeDeadlineSeconds"] = limit_s
        elif place == "label":
            self._labels[KUEUE_LIMIT] = str(limit_s)
        else:
            owner = {"apiVersion": "batch/v1", "kind": "Job", "name": self.name, "uid": self.name}
            self._owners = {"ownerReferences": [owner | {"controller": True}]}
            spec: Json = {"template": {"spec": {"restartPolicy": "Never", "containers": [self._container]}}}
            spec |= {"activeDeadlineSeconds": limit_s} if place == "Job" else {}
            labels = {} if place == "Job" else {KUEUE_LIMIT: str(limit_s)}
            return [manifest("Job", self.name, self.namespace, {"labels": labels}, spec=spec)]
        return []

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
