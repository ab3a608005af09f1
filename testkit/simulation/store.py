"""The objects of an API server, and every change to them. A stored manifest is never changed in place."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from testkit.checker.pods import Json, has_finished
from testkit.checker.record import Change, Key, key_of
from testkit.world.cluster import timestamp


class Entry(NamedTuple):
    change: Change
    before: Json | None


class Store:
    def __init__(self) -> None:
        self.changes: list[Change] = []
        self.log: defaultdict[str, list[Entry]] = defaultdict(list)
        # By kind: called once, at its next change.
        self.listeners: defaultdict[str, list[Callable[[], None]]] = defaultdict(list)
        self._objects: defaultdict[str, dict[Key, Json]] = defaultdict(dict)

    @property
    def version(self) -> int:
        return len(self.changes)

    def now_s(self) -> float:
        return asyncio.get_running_loop().time()

    def objects(self, kind: str) -> Mapping[Key, Json]:
        return dict(self._objects[kind])

    def get(self, kind: str, key: Key) -> Json | None:
        return self._objects[kind].get(key)

    def create(self, manifest: Json) -> None:
        if key_of(manifest) not in self._objects[manifest["kind"]]:
            born = {
                "uid": f"uid-{self.version + 1}",
                "creationTimestamp": timestamp(self.now_s()),
                "generation": 1,
            }
            status = {"status": {"phase": "Pending"}} if manifest["kind"] == "Pod" else {}
            self._commit(manifest | status | {"metadata": manifest["metadata"] | born})

    def merge(self, manifest: Json, patch: Json) -> None:
        before = self.get(manifest["kind"], key_of(manifest))
        if before and (after := merged(before, patch)) != before:
            after["metadata"] = after["metadata"] | {
                "generation": before["metadata"]["generation"] + (after.get("spec") != before.get("spec"))
            }
            self._commit(after)

    def delete(self, manifest: Json, *, at_once: bool = False) -> None:
        if (found := self.get(manifest["kind"], key_of(manifest))) is None:
            return
        is_running = found["kind"] == "Pod" and found["spec"].get("nodeName") and not has_finished(found)
        if at_once or not is_running:
            self._commit(found, is_gone=True)
        elif "deletionTimestamp" not in found["metadata"]:
            ends_at_s = self.now_s() + found["spec"]["terminationGracePeriodSeconds"]
            self.merge(found, {"metadata": {"deletionTimestamp": timestamp(ends_at_s)}})

    def _commit(self, manifest: Json, *, is_gone: bool = False) -> None:
        kind, key, version = manifest["kind"], key_of(manifest), self.version + 1
        before, after = self.get(kind, key), None
        if is_gone:
            del self._objects[kind][key]
        else:
            after = self._objects[kind][key] = merged(
                manifest, {"metadata": {"resourceVersion": str(version)}}
            )
        self.changes.append(Change(version, self.now_s(), kind, key, after))
        self.log[kind].append(Entry(self.changes[-1], before))
        for listener in self.listeners.pop(kind, ()):
            listener()


def merged(target: Mapping[str, Any], patch: Mapping[str, Any]) -> Json:
    """A merge patch, in which conditions merge by their type."""
    result = dict(target)
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        elif key == "conditions":
            old, new = ({one["type"]: one for one in listed} for listed in (target.get(key, ()), value))
            result[key] = list(merged(old, new).values())
        else:
            result[key] = merged(target.get(key) or {}, value) if isinstance(value, dict) else value
    return result
