"""An explanation, as frozen data. Its JSON form is described in docs/explain.md."""

from enum import StrEnum
from typing import Any, Literal

import msgspec

from cranesched.api.patches import Patch
from cranesched.framework.descriptions import JsonData, ObjectName, PolicyStatus, QuotaStatus


class Status(StrEnum):
    PLACED = "Placed"
    FITS = "Fits"
    PREEMPTS = "Preempts"
    BLOCKED = "Blocked"


class Shortfall(JsonData):
    """The amounts are Kubernetes quantities."""

    resource: str
    wanted: str
    available: str
    missing: str


class Cause(JsonData):
    code: str
    plugin: str | None
    text: str
    detail: str = ""
    shortfall: Shortfall | None = None


class NodeGroup(JsonData):
    code: str
    plugin: str | None
    text: str
    count: int
    # The first few, by name.
    nodes: tuple[str, ...]


class NearMiss(JsonData):
    node: str
    causes: tuple[Cause, ...]


class GangStatus(JsonData):
    name: str
    minimum: int | None
    placed: int
    waiting: int


class Victim(JsonData):
    namespace: str
    name: str
    node: str
    priority: int


class Preemption(JsonData):
    victims: tuple[Victim, ...]
    # Already on their way out. The pod counts on their room.
    leaving: tuple[Victim, ...]


class Edit(JsonData):
    text: str
    action: Literal["patch", "recreate", "delete"]
    objects: tuple[ObjectName, ...]
    patch_type: Literal["merge", "json"] | None
    patch: Patch | None
    # How to make it. Whoever knows where the objects came from fills these in.
    commands: tuple[str, ...] = ()
    hint: str = ""


class Suggestion(JsonData):
    """With all the changes made, in order, a trial placed the pod on the node."""

    changes: tuple[Edit, ...]
    node: str


class RankedNode(JsonData):
    node: str
    place: int
    pool: str | None
    # By plugin. The lowest rank wins, and ranks count before the weighted scores.
    ranks: dict[str, float]
    scores: dict[str, int]
    total: int


class Explanation(JsonData, kw_only=True):
    namespace: str
    name: str
    status: Status
    # Where it is, or where it would go.
    node: str | None = None
    summary: str
    # What cranesched would write on the pod, and what the cluster's scheduler has written.
    message: str | None = None
    reported: str | None = None
    scheduler: str
    profile: str | None = None
    workload: ObjectName | None = None
    # Those that have a say in where it goes. They were not asked.
    extenders: tuple[str, ...] = ()
    # The pod that the nodes were judged for, if that is another member of its gang.
    stuck_member: str | None = None
    node_count: int
    fitting_count: int = 0
    # Those that no node can help with.
    causes: tuple[Cause, ...] = ()
    groups: tuple[NodeGroup, ...] = ()
    nearest: tuple[NearMiss, ...] = ()
    policy: PolicyStatus | None = None
    # The pod's own, and then its ancestors.
    quotas: tuple[QuotaStatus, ...] = ()
    gang: GangStatus | None = None
    preemption: Preemption | None = None
    suggestions: tuple[Suggestion, ...] = ()
    ranking: tuple[RankedNode, ...] = ()
    # The configuration in force, what could not be seen and what was assumed.
    notes: tuple[str, ...] = ()

    def as_json(self) -> dict[str, Any]:
        document: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return document
