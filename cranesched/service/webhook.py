"""An admission webhook that hands pods to cranesched where the stock scheduler cannot be replaced."""

import base64
from typing import Any

import msgspec
from aiohttp import web

from cranesched.engine.profile import Profile
from cranesched.model import wire
from cranesched.model.config import STOCK_NAME
from cranesched.model.shape import shape_of
from cranesched.plugins.base import Point, Refusal

# Above the API server's own limit on an object.
MAX_BODY_BYTES = 8 << 20
OPT_OUT_LABEL = "cranesched.io/route"


class _Request(wire.Wire):
    uid: str
    operation: str = ""
    namespace: str = ""
    object: msgspec.Raw = msgspec.Raw(b"null")


class _Review(wire.Wire):
    request: _Request


def application(profile: Profile) -> web.Application:
    patch = [{"op": "add", "path": "/spec/schedulerName", "value": profile.name}]
    change = {"patchType": "JSONPatch", "patch": base64.b64encode(msgspec.json.encode(patch)).decode()}

    async def route(call: web.Request) -> web.Response:
        try:
            request = msgspec.json.decode(await call.read(), type=_Review).request
        except (msgspec.DecodeError, RecursionError):
            raise web.HTTPBadRequest(text="the body must be an AdmissionReview\n") from None
        response: dict[str, Any] = {"uid": request.uid, "allowed": True}
        if request.operation == "CREATE" and _is_ours(request.object, profile):
            response |= change
        return web.json_response(
            {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
        )

    app = web.Application(client_max_size=MAX_BODY_BYTES)
    app.add_routes([web.post("/route", route)])
    return app


def _is_ours(raw: msgspec.Raw, profile: Profile) -> bool:
    try:
        pod = msgspec.json.decode(raw, type=wire.Pod)
    except (msgspec.DecodeError, RecursionError):
        return False
    labels = pod.metadata.labels
    if pod.spec.scheduler_name not in ("", STOCK_NAME) or pod.spec.node_name or not pod.spec.containers:
        return False
    # Our own pods must be able to start while we are down.
    if labels.get("app.kubernetes.io/name") == "cranesched" or labels.get(OPT_OUT_LABEL) == "false":
        return False
    # What we cannot schedule is better left with a scheduler that may.
    shape = shape_of(pod)
    verdicts = (
        plugin.pre_filter(shape) for plugin in profile.at[Point.PRE_FILTER] if plugin.guards_unsupported
    )
    return not any(isinstance(verdict, Refusal) for verdict in verdicts)
