"""An API server in memory, behind the transport interface, for faults that need exact timing."""

import asyncio
import copy
import json
from urllib.parse import parse_qsl, urlsplit

from cranesched.kube.transport import NoAnswerError, Response, StatusError
from cranesched.sandbox.api import plural_of

LATENCY_S = 0.01


def reply(status, body=None, retry_after_s=None):
    return Response(status, json.dumps(body or {"message": f"status {status}"}).encode(), retry_after_s)


class FakeApi:
    server = "https://fake"

    def __init__(self, *manifests):
        self.version = 0
        # By plural, namespace and name.
        self.objects = {}
        # Each request's time, method, path and body.
        self.requests = []
        # A function that gets each request first, and may answer it or raise.
        self.intercept = None
        # While set, open watches deliver nothing and never end.
        self.is_silent = False
        self.watch_lag_s = 0.0
        self._history = []
        self._oldest_version = 0
        self._changed = asyncio.Event()
        for manifest in manifests:
            self.put(manifest)

    def put(self, manifest):
        manifest = copy.deepcopy(manifest)
        key = _key(manifest)
        manifest["metadata"].setdefault("uid", key[2])
        self._record("MODIFIED" if key in self.objects else "ADDED", key[0], manifest)
        self.objects[key] = manifest
        return manifest

    def delete(self, manifest):
        key = _key(manifest)
        self._record("DELETED", key[0], copy.deepcopy(self.objects.pop(key)))

    def bookmark(self, plural):
        self._record("BOOKMARK", plural, {"metadata": {}})

    def compact(self):
        self._oldest_version = self.version

    def pod(self, name):
        return self.objects.get(("pods", "default", name))

    def node_of(self, name):
        return self.pod(name)["spec"].get("nodeName")

    def sent(self, method, text):
        """The time and body of each such request."""
        return [(at_s, body) for at_s, verb, path, body in self.requests if verb == method and text in path]

    async def send(self, request):
        self._note(request.method, request.target(), request.body)
        await asyncio.sleep(LATENCY_S)
        return (self.intercept and await self.intercept(request)) or self.handle(request)

    def handle(self, request):
        plural, namespace, name, part, query = _parse(request.path)
        body = json.loads(request.body or "null")
        if not name:
            return self._list(plural, query) if request.method == "GET" else self._create(body, namespace)
        found = copy.deepcopy(self.objects.get((plural, namespace, name)))
        if found is None:
            return reply(404)
        if request.method == "GET":
            return reply(200, found)
        expected = body.get("preconditions") or body.get("metadata", {})
        if any(
            expected.get(f, found["metadata"][f]) != found["metadata"][f] for f in ("uid", "resourceVersion")
        ):
            is_successor = expected.get("uid", found["metadata"]["uid"]) != found["metadata"]["uid"]
            return reply(
                409, {"message": "Precondition failed: UID in precondition"} if is_successor else None
            )
        if part == "binding":
            if found["spec"].get("nodeName"):
                return reply(409)
            annotations = {"annotations": body["metadata"].get("annotations", {})}
            body = {"metadata": annotations, "spec": {"nodeName": body["target"]["name"]}}
        elif request.method == "DELETE":
            body = {"metadata": {"deletionTimestamp": "2025-01-01T00:00:00Z"}}
        return reply(200, self.put(body if request.method == "PUT" else _merged(found, body)))

    async def stream(self, path, *, silence_s):
        self._note("WATCH", path, None)
        plural, _, _, _, query = _parse(path)
        plural += "-finished" * _wants_finished(query)
        position = int(query["resourceVersion"])
        await asyncio.sleep(LATENCY_S)
        if self.is_silent:
            await asyncio.sleep(silence_s)
            raise NoAnswerError("timed out waiting for an answer", maybe_sent=True)
        if position < self._oldest_version:
            raise StatusError(reply(410))
        yield b""
        loop = asyncio.get_running_loop()
        ends_at_s = loop.time() + int(query["timeoutSeconds"])
        while loop.time() < ends_at_s:
            if self.is_silent:
                await asyncio.sleep(silence_s)
                raise NoAnswerError("timed out waiting for an answer", maybe_sent=True)
            if position == self.version:
                timer = loop.call_at(ends_at_s, self._wake)
                await self._changed.wait()
                timer.cancel()
                continue
            at_s, about, line = self._history[position]
            position += 1
            if about == plural:
                await asyncio.sleep(max(at_s + self.watch_lag_s * (plural == "pods") - loop.time(), 0))
                # Chunks do not respect the ends of lines.
                yield line[:9]
                yield line[9:]

    def _list(self, plural, query):
        keys = sorted(key for key in self.objects if key[0] == plural and not _wants_finished(query))
        start = int(query.get("continue", 0))
        end = start + int(query.get("limit", len(keys)))
        metadata = {"resourceVersion": str(self.version), "continue": str(end) if end < len(keys) else ""}
        return reply(200, {"metadata": metadata, "items": [self.objects[key] for key in keys[start:end]]})

    def _create(self, manifest, namespace):
        manifest["metadata"]["namespace"] = namespace
        return reply(409) if _key(manifest) in self.objects else reply(201, self.put(manifest))

    def _note(self, method, path, body):
        self.requests.append((asyncio.get_running_loop().time(), method, path, json.loads(body or "null")))

    def _record(self, change, plural, manifest):
        self.version += 1
        manifest["metadata"]["resourceVersion"] = str(self.version)
        line = json.dumps({"type": change, "object": manifest}).encode() + b"\n"
        self._history.append((asyncio.get_running_loop().time(), plural, line))
        self._wake()

    def _wake(self):
        self._changed.set()
        self._changed.clear()


def _wants_finished(query):
    """No pod ever finishes here."""
    return "!=Running" in query.get("fieldSelector", "")


def _key(manifest):
    metadata = manifest["metadata"]
    return plural_of(manifest["kind"]), metadata.get("namespace", ""), metadata["name"]


def _parse(path):
    url = urlsplit(path)
    steps = url.path.split("/")[3 if url.path.startswith("/api/") else 4 :]
    namespace = ""
    if steps[0] == "namespaces" and len(steps) > 2:
        _, namespace, *steps = steps
    plural, name, part = [*steps, "", ""][:3]
    return plural, namespace, name, part, dict(parse_qsl(url.query))


def _merged(target, patch):
    merged = dict(target)
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        elif key == "conditions":
            by_type = {condition["type"]: condition for condition in target.get(key, [])}
            merged[key] = list(
                _merged(by_type, {condition["type"]: condition for condition in value}).values()
            )
        else:
            merged[key] = _merged(target.get(key, {}), value) if isinstance(value, dict) else value
    return merged
