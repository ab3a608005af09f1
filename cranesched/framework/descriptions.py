"""The parts of an explanation that plugins fill in. Their field names are JSON keys."""

from cranesched.api.kinds import Ref
from cranesched.api.wire import Wire


class JsonData(Wire, omit_defaults=False):
    pass


class ObjectName(JsonData):
    api_version: str
    kind: str
    namespace: str
    name: str


class PoolStatus(JsonData):
    name: str
    pods: int
    # Why it takes no such pod just now.
    closed: str | None


class PolicyStatus(JsonData):
    # None for an order that the pod asks for itself.
    source: ObjectName | None
    pools: tuple[PoolStatus, ...]


class QuotaStatus(JsonData):
    name: str
    min: dict[str, str]
    max: dict[str, str]
    used: dict[str, str]


def name_of(ref: Ref) -> ObjectName:
    return ObjectName(ref.kind.api_version, ref.kind.name, ref.namespace, ref.name)
