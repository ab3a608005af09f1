"""Seeded clusters that mix every rule, and that the API server accepts."""

import random

from testkit import builders as b
from testkit.builders import HOST, ZONE

APPS = ("web", "db", "cache", "batch", "queue")
NAMESPACES = {"red": {"team": "a"}, "green": {"team": "a", "env": "prod"}, "blue": {}}
IMAGES = {"big:1": 900 << 20, "mid:latest": 300 << 20, "host:5000/huge:latest": 3000 << 20, "tiny:1": 1 << 20}
GPU, HUGE_PAGES = "example.com/gpu", "hugepages-2Mi"
_KEYS = (HOST, ZONE, "rack")


class RandomCluster:
    def __init__(self, seed, node_count=16):
        self.random = random.Random(seed)
        self.node_names = [f"node-{index:02}" for index in range(node_count)]

    def surroundings(self):
        """Namespaces, and the Services and controllers that default spreading reads."""
        manifests = [b.namespace(name, **labels) for name, labels in NAMESPACES.items()]
        for name in NAMESPACES:
            manifests.append(b.service("front", {"app": self.random.choice(APPS)}, name))
            manifests.append(b.service("tiered", {"tier": "1"}, name))
            manifests += [b.workload("ReplicaSet", app, namespace=name, replicas=0) for app in APPS[:3]]
        return manifests

    def node(self, name):
        pick = self.random.choice
        labels = self._some({"rack": pick("wxyz"), "disk": pick(["ssd", "hdd"]), "gen": pick("1359")}, 0.85)
        resources = self._some({GPU: pick("248"), HUGE_PAGES: "64Mi", "ephemeral-storage": "20Gi"}, 0.5)
        taints = [
            b.taint(key, effect, pick("xy"))
            for key, effect, chance in (
                ("dedicated", "NoSchedule", 0.12),
                ("draining", "NoExecute", 0.06),
                ("slow", "PreferNoSchedule", 0.25),
                ("old", "PreferNoSchedule", 0.2),
            )
            if self._chance(chance)
        ]
        return b.node(
            name,
            pick(["4", "7900m", "16", "32"]),
            pick(["8Gi", "15500Mi", "33G", "64Gi"]),
            zone=pick("abc") if self._chance(0.9) else None,
            labels=labels,
            resources=resources | {"pods": pick(["6", "30", "110", "110"])},
            images=self._some(IMAGES, 0.4),
            taints=taints,
            unschedulable=self._chance(0.06),
        )

    def pod(self, name, *, on=None):
        pick = self.random.choice
        app = pick(APPS)
        spec = {"containers": [self._container(f"c{index}") for index in range(pick([1, 1, 2]))]}
        spec["initContainers"] = [
            self._container(f"i{index}") | self._some({"restartPolicy": "Always"}, 0.5)
            for index in range(pick([0, 0, 0, 1, 3]))
        ]
        if self._chance(0.15):
            address = self._some({"hostIP": pick(["127.0.0.2", "127.0.0.3", "0.0.0.0"])}, 0.6)
            port = {"containerPort": 80, "hostPort": pick([80, 81]), "protocol": pick(["TCP", "UDP"])}
            pick(spec["containers"] + spec["initContainers"])["ports"] = [port | address]
        if self._chance(0.1):
            spec["containers"], spec["initContainers"] = [b.container(pick([None, "100m"]))], []
            spec["pod_resources"] = self._some({"memory": "1Gi"}, 0.5) | {"cpu": "700m"}
        if self._chance(0.1):
            spec["runtimeClassName"] = "heavy"
        spec["tolerations"] = [self._toleration() for _ in range(pick([0, 0, 1, 2]))]
        spec["nodeSelector"] = self._some({"disk": "ssd", ZONE: pick("abc")}, 0.08)
        spec["affinity"] = self._node_affinity() | self._pod_affinity(app)
        spec["topologySpreadConstraints"] = [
            self._spread(key, app) for key in self.random.sample(_KEYS, pick([0, 0, 0, 1, 2]))
        ]
        return b.pod(
            name,
            on=on,
            namespace=pick(list(NAMESPACES)),
            labels={"app": app} | self._some({"tier": pick("12")}, 0.6),
            metadata=b.owned_by("ReplicaSet", app) if self._chance(0.5) else None,
            **spec,
        )

    def _chance(self, probability):
        return self.random.random() < probability

    def _some(self, options, probability):
        return {key: value for key, value in options.items() if self._chance(probability)}

    def _container(self, name):
        pick = self.random.choice
        cpu, memory = (
            pick([None, "0", "50m", "250m", "333m", "1"]),
            pick([None, "0", "100M", "512Mi", "1.5Gi"]),
        )
        extras = self._some({GPU: "1", "ephemeral-storage": "4Gi"}, 0.04)
        if cpu and self._chance(0.04):
            extras[HUGE_PAGES] = "16Mi"
        image = pick(["big:1", "mid", "host:5000/huge", "tiny:1", "absent:2"])
        return b.container(cpu, memory, name=name, image=image, resources=extras)

    def _toleration(self):
        key = self.random.choice(["dedicated", "draining", "slow", "old", "node.kubernetes.io/unschedulable"])
        return self.random.choice(
            [
                {"operator": "Exists"},
                {"operator": "Exists", "effect": "PreferNoSchedule"},
                {"key": key, "operator": "Exists"},
                {"key": key, "operator": "Equal", "value": "x"},
                {"key": key, "value": "y", "effect": "NoSchedule"},
            ]
        )

    def _node_term(self):
        pick = self.random.choice
        if self._chance(0.15):
            return b.node_term(
                fields=[b.expression("metadata.name", pick(["In", "NotIn"]), pick(self.node_names))]
            )
        options = [
            b.expression(ZONE, pick(["In", "NotIn"]), *self.random.sample("abc", 2)),
            b.expression("disk", pick(["Exists", "Exists", "DoesNotExist"])),
            b.expression("gen", pick(["Gt", "Lt"]), pick("235")),
            b.expression("rack", "NotIn", pick("wxyz")),
        ]
        return b.node_term(*self.random.sample(options, pick([1, 1, 2])))

    def _node_affinity(self):
        pick = self.random.choice
        return b.node_affinity(
            *(self._node_term() for _ in range(pick([0, 0, 0, 0, 1, 2]))),
            preferred=[(self.random.randint(1, 100), self._node_term()) for _ in range(pick([0, 0, 1, 3]))],
        )

    def _selector(self, app):
        return self.random.choice(
            [
                {"matchLabels": {"app": app}},
                {"matchLabels": {"app": app}},
                {"matchLabels": {"app": self.random.choice(APPS), "tier": "1"}},
                {"matchExpressions": [b.expression("app", "In", *self.random.sample(APPS, 2))]},
                {"matchExpressions": [b.expression("tier", self.random.choice(["Exists", "DoesNotExist"]))]},
                self.random.choice([{}, None, {"matchExpressions": [b.expression("app", "NotIn", app)]}]),
            ]
        )

    def _pod_term(self, app, keys=_KEYS):
        scope = self.random.choice(
            [
                {},
                {},
                {},
                {"namespaces": self.random.sample(list(NAMESPACES), 2)},
                {"namespaceSelector": {}},
                {"namespaceSelector": {"matchLabels": {"team": "a"}}},
                {"namespaceSelector": {"matchExpressions": [b.expression("env", "DoesNotExist")]}},
            ]
        )
        return {"topologyKey": self.random.choice(keys), "labelSelector": self._selector(app), **scope}

    def _pod_affinity(self, app):
        pick = self.random.choice

        def preferred():
            return [(self.random.randint(1, 100), self._pod_term(app)) for _ in range(pick([0, 0, 0, 1, 2]))]

        wanted = [self._pod_term(app) for _ in range(pick([1, 1, 2]) * self._chance(0.15))]
        unwanted = [self._pod_term(app, (HOST,) * 6 + _KEYS) for _ in range(self._chance(0.12))]
        return b.near(*wanted, preferred=preferred()) | b.apart(*unwanted, preferred=preferred())

    def _spread(self, key, app):
        pick = self.random.choice
        hard, selector = self._chance(0.5), self._selector(app)
        policies = {"nodeAffinityPolicy": "Ignore", "nodeTaintsPolicy": "Honor"}
        fields = self._some(policies | ({"minDomains": pick([2, 4])} if hard else {}), 0.3)
        if selector == {"matchLabels": {"app": app}} and self._chance(0.3):
            fields["matchLabelKeys"] = ["tier"]
        return b.spread(key, app, skew=pick([1, 2, 4]), hard=hard, labelSelector=selector, **fields)
