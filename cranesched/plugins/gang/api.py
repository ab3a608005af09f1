"""How a pod names its gang, and what labels and annotations say about that gang."""

import json
import re
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from enum import StrEnum
from typing import Any

import msgspec

from cranesched.api import selectors, typed, wire
from cranesched.api.errors import InputError, quote
from cranesched.api.selectors import Selector, Value
from cranesched.api.settings import parse_duration_s

ACK, KOORDINATOR = "pod-group.scheduling.sigs.k8s.io/", "gang.scheduling.koordinator.sh/"
TOPOLOGY = "alibabacloud.com/topology-aware-constraint"
# The members that were released together, so that a later leader can finish binding an only-waiting gang.
BATCH = "cranesched.io/gang-batch"
# Annotations that declare a gang in a form that is not supported, with the name of each form.
UNSUPPORTED_FORMS = {
    "scheduling.k8s.io/group-name": "Volcano's PodGroups",
    "yunikorn.apache.org/task-group-name": "YuniKorn's task groups",
    "yunikorn.apache.org/task-groups": "YuniKorn's task groups",
}
MAX_GROUP_SIZE = 100
# A job that wants well-linked cards is a gang too. These labels hold its name and its size.
_GPU_JOB, _GPU_JOB_SIZE = "gpu-topology", "gpu-topology-replica"

_POD_GROUP_LABELS = ("scheduling.x-k8s.io/pod-group", "pod-group.scheduling.sigs.k8s.io")
_NAME = re.compile(r"(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")

# Namespace and name.
GroupKey = tuple[str, str]


class MatchPolicy(StrEnum):
    ONLY_WAITING = "only-waiting"
    WAITING_AND_RUNNING = "waiting-and-running"
    WAITING_RUNNING_SUCCEED = "waiting-running-succeed"
    ONCE_SATISFIED = "once-satisfied"


class Declaration(Value):
    """What is left out or, as in Koordinator, malformed, is None or empty."""

    minimum: int | None = None
    match_policy: MatchPolicy | None = None
    group: tuple[GroupKey, ...] = ()
    timeout_s: float | None = None


class Topology(Value):
    """All members share a value of each key, on nodes that match any of the selectors."""

    keys: tuple[str, ...]
    selectors: tuple[Selector, ...]


class Membership(Value):
    key: GroupKey
    declaration: Declaration
    topology: Topology | None
    # Why the pod's own minimum cannot be used, should there be no PodGroup.
    lack: str


class FinishedMember(Value):
    gang: GroupKey | None
    succeeded: bool


class _Key(wire.Wire):
    key: str


class _Required(wire.Wire):
    topologies: tuple[_Key, ...] = ()
    node_selectors: tuple[wire.LabelSelector, ...] = ()


class _Constraint(wire.Wire):
    name: str = ""
    required: _Required = _Required()


def gang_name(labels: Mapping[str, str], annotations: Mapping[str, str]) -> str:
    names = (*map(labels.get, (*_POD_GROUP_LABELS, f"{ACK}name")), annotations.get(f"{KOORDINATOR}name"))
    return next(filter(None, names), labels.get(_GPU_JOB, "") if _GPU_JOB_SIZE in labels else "")


def membership(
    namespace: str, labels: Mapping[str, str], annotations: Mapping[str, str]
) -> Membership | None:
    if not (name := gang_name(labels, annotations)):
        if annotations.get(TOPOLOGY):
            raise InputError(f"{TOPOLOGY}: needs a gang, and the pod names none")
        return None
    if not _NAME.fullmatch(name) and name != labels.get(_GPU_JOB):
        raise InputError(
            f"the gang's name {quote(name)} is not a DNS subdomain name: use a-z, 0-9, '-' and '.'"
        )
    given = _setting("min-available", labels, annotations)
    lack = f"min-available must be a positive whole number, not {quote(given)}"
    if given is None:
        lack = "there is no PodGroup of that name, and no min-available"
    topology = _topology(annotations[TOPOLOGY]) if annotations.get(TOPOLOGY) else None
    return Membership((namespace, name), declaration(namespace, labels, annotations), topology, lack)


def declaration(namespace: str, labels: Mapping[str, str], annotations: Mapping[str, str]) -> Declaration:
    minimum = re.fullmatch(
        r"\s*\+?0*([1-9][0-9]{0,8})\s*", _setting("min-available", labels, annotations) or ""
    )
    policy = _setting("match-policy", labels, annotations)
    timeout_s = 600.0 if f"{KOORDINATOR}name" in annotations else None
    with suppress(ValueError):
        timeout_s = parse_duration_s(annotations.get(f"{KOORDINATOR}waiting-time")) or timeout_s
    return Declaration(
        int(minimum[1]) if minimum else None,
        next((known for known in MatchPolicy if known == policy), None),
        _group(namespace, _setting("groups", labels, annotations)),
        timeout_s,
    )


def finished_member(pod: wire.PodOutcome) -> FinishedMember:
    metadata = pod.metadata
    name = gang_name(metadata.labels, metadata.annotations)
    return FinishedMember((metadata.namespace, name) if name else None, pod.status.phase == "Succeeded")


def batch_of(uids: Iterable[str]) -> str:
    return ",".join(f"{zlib.crc32(uid.encode()):08x}" for uid in uids)


def _setting(name: str, labels: Mapping[str, str], annotations: Mapping[str, str]) -> str | None:
    found = (labels.get(ACK + name), annotations.get(KOORDINATOR + name), annotations.get(ACK + name))
    default = labels.get(_GPU_JOB_SIZE) if name == "min-available" else None
    return next((value for value in found if value is not None), default)


def _group(namespace: str, text: str | None) -> tuple[GroupKey, ...]:
    try:
        names = msgspec.json.decode(text or "[]", type=list[str])
    except msgspec.DecodeError:
        return ()
    if len(names) > MAX_GROUP_SIZE:
        raise InputError(f"groups: lists more than the limit of {MAX_GROUP_SIZE} gangs")
    return tuple((space or namespace, name) for space, _, name in (entry.rpartition("/") for entry in names))


def _topology(text: str) -> Topology:
    def without_empty(found: dict[str, Any]) -> dict[str, Any]:  # ACK's page has `matchExpressions: {}`.
        return {key: value for key, value in found.items() if value != {}}

    try:
        # Its page also shows the quotes escaped.
        unescaped = text.replace('\\"', '"') if re.match(r'\s*\{\s*\\"', text) else text
        document = json.loads(unescaped, object_hook=without_empty)
        required = typed.read(_Constraint, document, closed=True).required
        allowed = tuple(map(selectors.from_label_selector, required.node_selectors))
    except (ValueError, RecursionError):
        raise InputError(f"{TOPOLOGY}: is not valid JSON") from None
    except InputError as error:
        raise InputError(f"{TOPOLOGY}: {error}") from None
    return Topology(tuple(entry.key for entry in required.topologies), allowed)
