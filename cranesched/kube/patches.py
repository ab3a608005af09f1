"""Merge patches that nothing waits for: statuses, deletion costs and nodes' annotations."""

from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote

import msgspec
import structlog

from cranesched.api.kinds import NODE, Ref
from cranesched.api.pod import DELETION_COST, DELETION_COST_MARK, Pod
from cranesched.kube.client import pod_path
from cranesched.kube.coalescing_queue import CoalescingQueue
from cranesched.kube.transport import MERGE_PATCH, Request, Response
from cranesched.kube.write_scheduler import WritePriority, WriteScheduler

_log = structlog.get_logger()


class StatusWriter:
    """Several sources each own some fields of a status. It is written only when one of them changes.

    The status subresource of a custom resource ignores a UID, so each patch names the version that was last
    watched. That keeps it off a new object of the same name. After a conflict, it goes with the next version.
    """

    def __init__(self, writes: WriteScheduler) -> None:
        self._wanted: dict[Ref, dict[str, Any]] = {}
        self._versions: dict[Ref, str] = {}
        # The version that the last patch named.
        self._sent_for: dict[Ref, str] = {}
        self._awaits_version: set[Ref] = set()
        self._is_refused: set[Ref] = set()
        # Objects whose CRD keeps the status in the object itself.
        self._is_inline: set[Ref] = set()
        self.queue: CoalescingQueue[Ref] = CoalescingQueue(
            writes, WritePriority.STATUSES, build=self._request, answered=self._answered, max_tries=None
        )

    def put(self, ref: Ref, fields: dict[str, Any], *, even_if_unchanged: bool = False) -> None:
        wanted = self._wanted.setdefault(ref, {})
        fields = {name: _replacing(wanted.get(name), value) for name, value in fields.items()}
        if even_if_unchanged or not fields.items() <= wanted.items():
            wanted |= fields
            self.queue.put(ref)

    def wanted(self, ref: Ref) -> Mapping[str, Any]:
        """The fields that have been written, or are about to be."""
        return self._wanted.get(ref, {})

    def saw_version(self, ref: Ref, version: str) -> None:
        self._versions[ref] = version
        if ref in self._awaits_version:
            self._awaits_version.remove(ref)
            self.queue.put(ref)

    def forget(self, ref: Ref) -> None:
        self._wanted.pop(ref, None)
        self._versions.pop(ref, None)
        self._sent_for.pop(ref, None)
        self._awaits_version.discard(ref)
        self._is_refused.discard(ref)
        self._is_inline.discard(ref)

    def _request(self, ref: Ref) -> Request | None:
        if ref not in self._wanted:
            return None
        if ref not in self._versions:  # An operator's watch can be ahead of ours.
            self._awaits_version.add(ref)
            return None
        version = self._sent_for[ref] = self._versions[ref]
        path = f"{ref.kind.path(quote(ref.namespace, safe=''))}/{quote(ref.name, safe='')}"
        status = self._wanted[ref]
        # There, each write is a new generation, which could never be caught up with.
        if ref in self._is_inline:
            status = {
                name: value
                for name, value in status.items()
                if name not in ("observedGeneration", "conditions")
            }
        else:
            path += "/status"
        patch = {"metadata": {"uid": ref.uid, "resourceVersion": version}, "status": _as_stored(status)}
        # Another project's CRD may not have these fields.
        return Request("PATCH", f"{path}?fieldValidation=Ignore", msgspec.json.encode(patch), MERGE_PATCH)

    def _answered(self, ref: Ref, response: Response) -> None:
        if response.ok or ref not in self._wanted:
            return
        if response.status == 409 and self._sent_for.get(ref) == self._versions.get(ref):
            self._awaits_version.add(ref)
        elif response.status == 409:
            self.queue.put(ref)
        elif (
            response.status == 404
            and ref.kind.definition
            and ref.kind.definition.may_lack_subresource
            and ref not in self._is_inline
        ):
            self._is_inline.add(ref)
            self.queue.put(ref)
        elif ref not in self._is_refused:
            self._is_refused.add(ref)
            _log.warning(
                "could not write a status", kind=ref.kind.name, name=ref.name, error=response.problem
            )


def _as_stored(value: Any) -> Any:
    """The API server stores 1.0 as 1, and would take 1.0 for a change, and a new generation, each time."""
    if isinstance(value, dict):
        return {key: _as_stored(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_as_stored, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _replacing(old: Any, new: Any) -> Any:
    """A merge patch keeps the keys that it does not mention, so those that have gone are set to null."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return dict.fromkeys(old) | {key: _replacing(old.get(key), value) for key, value in new.items()}


class CostWriter:
    """Each patch names the version of the pod that it was made for, so it cannot overwrite a user's cost."""

    def __init__(self, writes: WriteScheduler, placed_pod: Callable[[str], Pod | None]) -> None:
        self._placed_pod = placed_pod
        # By UID, until the watch shows it. None removes the cost.
        self._wanted: dict[str, int | None] = {}
        self._has_complained = False
        self.queue: CoalescingQueue[str] = CoalescingQueue(
            writes, WritePriority.STATUSES, build=self._request, answered=self._answered, max_tries=None
        )

    def put(self, uids: list[str], costs: dict[str, int | None]) -> None:
        """Of these pods, just those in `costs` need a change."""
        for uid in uids if self._wanted else ():
            self._wanted.pop(uid, None)
        for uid, cost in costs.items():
            self._wanted[uid] = cost
            self.queue.put(uid)

    def pod_changed(self, uid: str) -> None:
        if uid in self._wanted:
            self.queue.put(uid)

    def _request(self, uid: str) -> Request | None:
        pod = self._placed_pod(uid)
        if uid not in self._wanted:
            return None
        cost = self._wanted[uid]
        if pod is None or pod.has_foreign_cost or pod.deletion_cost == cost:
            del self._wanted[uid]
            return None
        annotations = dict.fromkeys((DELETION_COST, DELETION_COST_MARK), None if cost is None else str(cost))
        metadata = {"uid": uid, "resourceVersion": pod.resource_version, "annotations": annotations}
        return Request("PATCH", pod_path(pod), msgspec.json.encode({"metadata": metadata}), MERGE_PATCH)

    def _answered(self, uid: str, response: Response) -> None:
        if not response.ok and response.status not in (404, 409) and not self._has_complained:
            self._has_complained = True
            _log.warning("could not correct a deletion cost; this is logged once", error=response.problem)


class NodeAnnotator:
    """It writes through the status, so that the webhook that amplifies sees each change as it is made."""

    def __init__(self, writes: WriteScheduler) -> None:
        self._wanted: dict[str, dict[str, str | None]] = {}
        self._uids: dict[str, str] = {}
        self._has_complained = False
        self.queue: CoalescingQueue[str] = CoalescingQueue(
            writes, WritePriority.STATUSES, build=self._request, answered=self._answered, max_tries=1
        )

    def put(self, name: str, annotations: dict[str, str | None]) -> None:
        self._wanted[name] = annotations
        self.queue.put(name)

    def node_changed(self, ref: Ref, *, exists: bool) -> None:
        if exists:
            self._uids[ref.name] = ref.uid
        else:
            self._uids.pop(ref.name, None)
            self._wanted.pop(ref.name, None)

    def _request(self, name: str) -> Request | None:
        if (annotations := self._wanted.pop(name, None)) is None:
            return None
        patch = msgspec.json.encode({"metadata": {"uid": self._uids[name], "annotations": annotations}})
        return Request("PATCH", f"{NODE.path()}/{quote(name, safe='')}/status", patch, MERGE_PATCH)

    def _answered(self, name: str, response: Response) -> None:
        if not response.ok and response.status != 404 and not self._has_complained:
            _log.warning("could not annotate a node", node=name, error=response.problem)
        self._has_complained = not response.ok
