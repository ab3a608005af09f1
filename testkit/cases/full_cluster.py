"""Seeded clusters with no room left, for preemption."""

import random

from testkit import builders as b

PRIORITIES = (-10, 0, 5, 50, 100, 500, 1000)
_APPS = ("web", "db", "cache", "batch", "queue")
_PORT = [{"containerPort": 80, "hostPort": 80}]


class FullCluster:
    def __init__(self, seed, node_count=12, namespace="default"):
        self.random = random.Random(seed)
        self.namespace = namespace
        self.nodes, self.running = [], []
        for index in range(node_count):
            self._fill(f"{namespace}-{index:02}")
        self.budgets = [
            b.budget(app, self.random.choice([0, 0, 1, 2])) for app in self.random.sample(_APPS, 3)
        ]
        self.budgets.append(b.budget("tier", self.random.choice([0, 1, 9])))
        self.budgets[-1]["spec"]["selector"] = {"matchLabels": {"tier": "1"}}
        for budget in self.budgets:
            budget["metadata"]["namespace"] = namespace

    def preemptor(self, name, **spec):
        pick = self.random.choice
        rule = pick(
            [
                {},
                {},
                {},
                {"affinity": b.apart(b.pod_term(b.HOST, pick(_APPS)))},
                {"affinity": b.near(b.pod_term(b.HOST, pick(_APPS)))},
                {"topologySpreadConstraints": [b.spread(b.ZONE, pick(_APPS))]},
            ]
        )
        main = b.container(pick(["1500m", "2", "3", "4", "6"]), pick(["1Gi", "6Gi", "12Gi"]))
        main["ports"] = _PORT * (self.random.random() < 0.2)
        spec |= rule | {"containers": [main], "nodeSelector": {"cluster": self.namespace}}
        return self._pod(name, pick(PRIORITIES[2:]), **spec)

    def _fill(self, name):
        pick = self.random.choice
        spare_milli = pick([6000, 8000, 12000])
        labels = {"cluster": self.namespace}
        self.nodes.append(b.node(name, f"{spare_milli}m", "32Gi", zone=pick("ab"), labels=labels))
        has_port = pick([True, False])
        while spare_milli >= 1000:
            milli = min(pick([500, 1000, 1500, 2000, 3000]), spare_milli)
            spare_milli -= milli
            main = b.container(f"{milli}m", pick(["512Mi", "1Gi", "3Gi"]), ports=_PORT * has_port)
            has_port = False
            averse = b.apart(b.pod_term(b.HOST, pick(_APPS))) if self.random.random() < 0.05 else {}
            # No two start together, since kube-scheduler breaks that tie at random.
            number = len(self.running)
            status = {
                "startTime": f"2025-01-{self.random.randint(1, 28):02}T{number // 60:02}:{number % 60:02}:00Z"
            }
            self.running.append(
                self._pod(
                    f"r{number}", pick(PRIORITIES), on=name, containers=[main], affinity=averse, status=status
                )
            )

    def _pod(self, name, priority, **spec):
        labels = {"app": self.random.choice(_APPS), "tier": self.random.choice("1222222222")}
        return b.pod(
            name,
            namespace=self.namespace,
            labels=labels,
            priority=priority,
            priorityClassName=f"priority{priority}",
            **spec,
        )
