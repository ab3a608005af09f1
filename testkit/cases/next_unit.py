"""When a ResourcePolicy goes on to its next unit. Each case has a namespace and nodes of its own."""

from typing import NamedTuple

from testkit import builders as b
from testkit.policies import resource_policy

_WAIT = {"podLabels": {"k8s.aliyun.com/resource-policy-wait-for-ecs-scaling": "true"}}
_FIRST_UNITS = {
    "full": {"max": 1},
    "full-of-cpu": {"maxResources": {"cpu": "1500m"}},
    "no-room-with-limit": {"max": 9},
    "no-room-with-label": _WAIT,
    "no-room-elastic": {"resource": "elastic"},
    "no-room": {},
}


class Case(NamedTuple):
    when: str
    first_unit: str
    # next, wait, or timeout: next, but only after the timeout.
    outcome: str
    has_terminating: bool = False

    @property
    def namespace(self):
        return f"case-{NEXT_UNIT_CASES.index(self)}"

    def nodes(self):
        cpu = {"a": "4" if self.first_unit.startswith("full") else "1", "b": "4"}
        return [b.node(f"{pool}-{self.namespace}", cpu[pool]) for pool in "ab"]

    def policy(self, timeout):
        first, second = ({"nodeSelector": {b.HOST: f"{pool}-{self.namespace}"}} for pool in "ab")
        units = (first | _FIRST_UNITS[self.first_unit], second)
        return resource_policy(
            *units, when=self.when, timeout=timeout, metadata={"namespace": self.namespace}
        )

    def residents(self, terminating=None):
        place = {"on": f"a-{self.namespace}", "namespace": self.namespace}
        return [
            b.pod("resident", "1", **place),
            *[b.pod("leaving", metadata=terminating, **place)] * self.has_terminating,
        ]

    def pod(self):
        return b.pod(self.namespace, "1", namespace=self.namespace)


NEXT_UNIT_CASES = [
    *(Case("LackResourceOrExceedMax", first, "next") for first in _FIRST_UNITS),
    Case("LackResourceOrExceedMax", "no-room", "next", has_terminating=True),
    Case("ExceedMax", "full", "next"),
    Case("ExceedMax", "full-of-cpu", "next"),
    Case("ExceedMax", "no-room-with-limit", "wait"),
    Case("ExceedMax", "no-room", "next"),
    Case("TimeoutOrExceedMax", "full", "next"),
    Case("TimeoutOrExceedMax", "no-room-with-limit", "timeout"),
    Case("TimeoutOrExceedMax", "no-room-with-label", "timeout"),
    Case("TimeoutOrExceedMax", "no-room-elastic", "timeout"),
    Case("TimeoutOrExceedMax", "no-room", "next"),
    Case("LackResourceAndNoTerminating", "full", "next"),
    Case("LackResourceAndNoTerminating", "no-room", "next"),
    Case("LackResourceAndNoTerminating", "full", "wait", has_terminating=True),
    Case("LackResourceAndNoterminating", "no-room", "wait", has_terminating=True),
]
