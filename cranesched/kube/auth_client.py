"""Asks the API server who a caller is and what they may read."""

import hashlib
from collections import OrderedDict
from typing import Any, NamedTuple

import msgspec
import structlog

from cranesched.api.errors import quote
from cranesched.kube.client import Client
from cranesched.kube.transport import KubeError, Request

# Past this many reviews in flight, callers are turned away, so that they cannot flood the API server.
MAX_IN_FLIGHT = 16
_MAX_CACHED = 1024
_CLIENT_CA = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication"

_log = structlog.get_logger()


class User(NamedTuple):
    """An authenticated caller."""

    name: str
    groups: tuple[str, ...]
    uid: str = ""
    extra: dict[str, list[str]] | None = None


class BusyError(Exception):
    """Too many reviews are in flight, so the API server was not asked."""


class _Answer(msgspec.Struct):
    status: dict[str, Any] = msgspec.field(default_factory=dict)


class _ConfigMap(msgspec.Struct):
    data: dict[str, str] = msgspec.field(default_factory=dict)


class AuthClient:
    """Sends token and access reviews. Raises KubeError if the server cannot answer, or BusyError."""

    def __init__(self, client: Client) -> None:
        self._client = client
        # By the digest of the review, so that no token is kept: when it was answered, and how.
        self._answers: OrderedDict[bytes, tuple[float, dict[str, Any]]] = OrderedDict()
        self._in_flight = 0

    async def client_authority(self) -> str:
        """The certificates, as PEM, that sign the cluster's client certificates."""
        found = await self._client.fetch(Request("GET", _CLIENT_CA, timeout_s=10), _ConfigMap)
        return found.data.get("client-ca-file", "")

    async def user_of(self, token: str, *, ttl_s: float) -> User | None:
        status = await self._ask("authentication", "TokenReview", {"token": token}, ttl_s, ttl_s)
        if not status.get("authenticated"):
            return None
        user = status.get("user", {})
        return User(
            user.get("username", ""), tuple(user.get("groups", ())), user.get("uid", ""), user.get("extra")
        )

    async def allows(
        self, user: User, verb: str, path: str, *, allowed_ttl_s: float, denied_ttl_s: float
    ) -> bool:
        spec = {
            "user": user.name,
            "groups": user.groups,
            "uid": user.uid,
            "extra": user.extra,
            "nonResourceAttributes": {"path": path, "verb": verb},
        }
        status = await self._ask("authorization", "SubjectAccessReview", spec, allowed_ttl_s, denied_ttl_s)
        return _is_allowed(status)

    async def _ask(
        self, group: str, kind: str, spec: dict[str, Any], allowed_ttl_s: float, denied_ttl_s: float
    ) -> dict[str, Any]:
        body = msgspec.json.encode({"apiVersion": f"{group}.k8s.io/v1", "kind": kind, "spec": spec})
        key, now_s = hashlib.sha256(body).digest(), self._client.clock.now_s()
        if cached := self._answers.get(key):
            answered_at_s, status = cached
            if now_s - answered_at_s < (allowed_ttl_s if _is_allowed(status) else denied_ttl_s):
                return status
        if self._in_flight >= MAX_IN_FLIGHT:
            raise BusyError(f"more than {MAX_IN_FLIGHT} callers are waiting to be checked")
        self._in_flight += 1
        try:
            request = Request("POST", f"/apis/{group}.k8s.io/v1/{kind.lower()}s", body, timeout_s=10)
            status = (await self._client.fetch(request, _Answer)).status
        except KubeError as error:
            raise KubeError(_without_token(str(error), spec)) from None
        finally:
            self._in_flight -= 1
        if problem := status.pop("error", None) or status.pop("evaluationError", None):
            cause = quote(_without_token(str(problem), spec), limit=300)
            _log.warning("a review reported an error", kind=kind, error=cause)
        self._answers[key] = (now_s, status)
        if len(self._answers) > _MAX_CACHED:
            self._answers.popitem(last=False)
        return status


def _is_allowed(status: dict[str, Any]) -> bool:
    return bool(status.get("allowed")) and not status.get("denied")


def _without_token(message: str, spec: dict[str, Any]) -> str:
    """A webhook behind the API server may repeat what it was asked."""
    return message.replace(spec["token"], "[token]") if "token" in spec else message
