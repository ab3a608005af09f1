"""The real API server as the generator sees it, and a record of every change to it."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import msgspec

from cranesched.sandbox.api import Api, ApiError, collection_path, object_path
from cranesched.sandbox.errors import SandboxError
from testkit.checker.pods import Json
from testkit.checker.record import Change, Key, key_of
from testkit.generator.manifest import API_VERSIONS, manifest


class LiveCluster:
    def __init__(self, api: Api) -> None:
        self._api, self._lock = api, threading.Lock()
        self._changes: list[Change] = []
        self._objects: dict[str, dict[Key, Json]] = {kind: {} for kind in API_VERSIONS}
        self._failure: Exception | None = None
        for kind in API_VERSIONS:
            path = collection_path(manifest(kind, "")).replace("/namespaces/default", "")
            listing = api.get(path)
            for found in listing["items"]:
                self._note(kind, found, is_gone=False)
            arguments = kind, path, listing["metadata"]["resourceVersion"]
            threading.Thread(target=self._follow, args=arguments, name=kind, daemon=True).start()

    def changes(self) -> list[Change]:
        """All kinds share one etcd, so their versions give the true order."""
        if self._failure:
            raise SandboxError(f"the record has a gap: {self._failure!r}")
        with self._lock:
            return sorted(self._changes, key=lambda change: change.version)

    def now_s(self) -> float:
        return time.time()

    def objects(self, kind: str) -> Mapping[Key, Json]:
        with self._lock:
            return dict(self._objects[kind])

    def create(self, manifest: Json) -> None:
        with _unless_too_late():
            self._api.create(manifest)

    def merge(self, manifest: Json, patch: Json) -> None:
        with _unless_too_late():
            self._api.merge(object_path(manifest) + "/status" * ("status" in patch), patch)

    def delete(self, manifest: Json, *, at_once: bool = False) -> None:
        with _unless_too_late():
            self._api.delete(object_path(manifest), gracePeriodSeconds=0 if at_once else None)

    def _follow(self, kind: str, path: str, version: str) -> None:
        try:
            while True:
                for line in self._api.watch(path, resourceVersion=version, allowWatchBookmarks="true"):
                    event = msgspec.json.decode(line)
                    if event["type"] == "ERROR":
                        raise SandboxError(event["object"]["message"])
                    version = event["object"]["metadata"]["resourceVersion"]
                    if event["type"] != "BOOKMARK":
                        self._note(kind, event["object"], is_gone=event["type"] == "DELETED")
        except Exception as failure:
            self._failure = failure

    def _note(self, kind: str, found: Json, *, is_gone: bool) -> None:
        found |= {"kind": kind, "apiVersion": API_VERSIONS[kind]}
        found["metadata"].pop("managedFields", None)
        version, key = int(found["metadata"]["resourceVersion"]), key_of(found)
        with self._lock:
            self._changes.append(Change(version, self.now_s(), kind, key, None if is_gone else found))
            if is_gone:
                del self._objects[kind][key]
            else:
                self._objects[kind][key] = found


@contextmanager
def _unless_too_late() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.status not in (404, 409):
            raise
