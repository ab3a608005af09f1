"""Answers requests from the store, as kube-apiserver would."""

from functools import cache, lru_cache
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import msgspec

from cranesched.kube.transport import Request, Response
from cranesched.sandbox.api import plural_of
from testkit.checker.pods import Json
from testkit.checker.record import key_of
from testkit.checker.scene import selects
from testkit.simulation.store import Store
from testkit.world.cluster import timestamp
from testkit.world.manifest import API_VERSIONS


class Route(NamedTuple):
    # A kind of which the world makes no objects goes by its path.
    kind: str
    namespace: str
    name: str
    subresource: str
    fields: str


def route_of(target: str) -> tuple[Route, dict[str, str]]:
    path, _, text = target.partition("?")
    query = dict(parse_qsl(text)) if text else {}
    return _route(path)._replace(fields=query.get("fieldSelector", "")), query


@lru_cache(1024)
def _route(path: str) -> Route:
    steps = urlsplit(path).path.split("/")[2:]
    cut = 1 if path.startswith("/api/") else 2
    version, steps, namespace = "/".join(steps[:cut]), steps[cut:], ""
    if steps[0] == "namespaces" and len(steps) > 2:
        _, namespace, *steps = steps
    plural, name, subresource = [*steps, "", ""][:3]
    return Route(_kinds().get((version, plural), f"{version}/{plural}"), namespace, name, subresource, "")


@cache
def _kinds() -> dict[tuple[str, str], str]:
    known = API_VERSIONS | {"Lease": "coordination.k8s.io/v1", "Event": "events.k8s.io/v1"}
    return {(version, plural_of(kind)): kind for kind, version in known.items()}


def covers(route: Route, manifest: Json | None) -> bool:
    if manifest is None or route.namespace not in ("", manifest["metadata"].get("namespace")):
        return False
    if route.fields.startswith("metadata.name="):
        return route.fields == f"metadata.name={manifest['metadata']['name']}"
    return not route.fields or f"status.phase!={manifest['status']['phase']}" not in route.fields


def refusal(status: int, message: str = "") -> Response:
    return Response(status, msgspec.json.encode({"message": message or f"status {status}"}))


def answer(store: Store, request: Request, route: Route) -> Response:
    body = msgspec.json.decode(request.body or b"{}")
    if route.kind == "Event":
        return Response(201, b"{}")
    if route.kind.endswith("Metrics") and not store.log["NodeMetrics"]:
        return refusal(404)
    if not route.name:
        return _list(store, route) if request.method == "GET" else _create(store, route, body)
    if (found := store.get(route.kind, (route.namespace, route.name))) is None:
        return refusal(404)
    expected = body.get("deleteOptions", body).get("preconditions") or body.get("metadata", {})
    if expected.get("uid", found["metadata"]["uid"]) != found["metadata"]["uid"]:
        return refusal(409, "Precondition failed: UID in precondition")
    if (
        expected.get("resourceVersion", found["metadata"]["resourceVersion"])
        != found["metadata"]["resourceVersion"]
    ):
        return refusal(409, "the object has been modified")
    if route.subresource == "binding":
        return _bind(store, found, body)
    if route.subresource == "eviction":
        return _evict(store, found)
    if request.method == "DELETE":
        store.delete(found)
    elif request.method != "GET":
        store.merge(found, body)
    return _shown(store.get(route.kind, key_of(found)) or found)


def _shown(manifest: Json) -> Response:
    return Response(200, msgspec.json.encode(manifest))


def _list(store: Store, route: Route) -> Response:
    items = [found for _, found in sorted(store.objects(route.kind).items()) if covers(route, found)]
    return _shown({"metadata": {"resourceVersion": str(store.version)}, "items": items})


def _create(store: Store, route: Route, manifest: Json) -> Response:
    manifest["metadata"]["namespace"] = route.namespace
    if store.get(route.kind, key_of(manifest)):
        return refusal(409, "it exists already")
    store.create(manifest)
    return _shown(store.get(route.kind, key_of(manifest)) or {})


def _bind(store: Store, pod: Json, binding: Json) -> Response:
    if pod["spec"].get("nodeName") or pod["spec"].get("schedulingGates"):
        return refusal(409, "the pod is assigned or gated")
    scheduled = _condition(store, "PodScheduled", None) | {"message": None}
    patch = {
        "metadata": {"annotations": binding["metadata"]["annotations"]},
        "spec": {"nodeName": binding["target"]["name"]},
        "status": {"conditions": [scheduled]},
    }
    store.merge(pod, patch)
    return Response(201, b"{}")


def _evict(store: Store, pod: Json) -> Response:
    for (namespace, _), budget in store.objects("PodDisruptionBudget").items():
        labels, allowed = (
            budget["spec"]["selector"]["matchLabels"],
            budget.get("status", {}).get("disruptionsAllowed"),
        )
        if namespace == pod["metadata"]["namespace"] and selects(labels, pod["metadata"]["labels"]):
            if not allowed:
                return refusal(429, "the disruption budget allows none")
            store.merge(budget, {"status": {"disruptionsAllowed": allowed - 1}})
    store.merge(
        pod, {"status": {"conditions": [_condition(store, "DisruptionTarget", "EvictionByEvictionAPI")]}}
    )
    store.delete(pod)
    return Response(201, b"{}")


def _condition(store: Store, kind: str, reason: str | None) -> Json:
    return {"type": kind, "status": "True", "reason": reason, "lastTransitionTime": timestamp(store.now_s())}
