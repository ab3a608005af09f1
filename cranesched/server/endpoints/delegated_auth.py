"""Decides who may read a path, by asking the API server as kube-scheduler does."""

from typing import Any

import structlog
from aiohttp import web

from cranesched.kube.auth_client import AuthClient, BusyError, User
from cranesched.kube.transport import KubeError
from cranesched.server.endpoints.options import ServingOptions

_ANONYMOUS = User("system:anonymous", ("system:unauthenticated",))
_log = structlog.get_logger()


class DelegatedAuth:
    """Authenticates and authorizes requests to the secure port."""

    def __init__(self, options: ServingOptions, authenticator: AuthClient, authorizer: AuthClient) -> None:
        self._options = options
        self._authenticator = authenticator
        self._authorizer = authorizer

    async def check(self, request: web.Request) -> None:
        """Raises the HTTP error for a caller who is not allowed."""
        path, verb = request.path, request.method.lower()
        if any(_covers(pattern, path) for pattern in self._options.authorization_always_allow_paths):
            return
        try:
            user = await self._identify(request)
            may_pass = "system:masters" in user.groups or await self._authorize(user, verb, path)
        except BusyError as error:
            raise web.HTTPTooManyRequests(text=f"{error}\n", headers={"Retry-After": "1"}) from None
        if not may_pass:
            raise web.HTTPForbidden(text=f"forbidden: user {user.name!r} cannot {verb} path {path!r}\n")

    async def _identify(self, request: web.Request) -> User:
        if user := _user_of(request.get_extra_info("peercert") or {}):
            return user
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not token.strip():
            return _ANONYMOUS
        ttl_s = self._options.authentication_token_webhook_cache_ttl
        try:
            user = await self._authenticator.user_of(token.strip(), ttl_s=ttl_s) if token.isascii() else None
        except KubeError as error:
            _log.warning("could not check a caller, who is refused", path=request.path, error=str(error))
        if user is None:
            raise web.HTTPUnauthorized(text="Unauthorized\n")
        return user

    async def _authorize(self, user: User, verb: str, path: str) -> bool:
        try:
            return await self._authorizer.allows(
                user,
                verb,
                path,
                allowed_ttl_s=self._options.authorization_webhook_cache_authorized_ttl,
                denied_ttl_s=self._options.authorization_webhook_cache_unauthorized_ttl,
            )
        except KubeError as error:
            _log.warning("could not check a caller, who is refused", path=path, error=str(error))
            raise web.HTTPInternalServerError(text="the API server could not be asked\n") from None


def _covers(pattern: str, path: str) -> bool:
    pattern, path = pattern.removeprefix("/"), path.removeprefix("/")
    return path.startswith(pattern[:-1]) if pattern.endswith("*") else path == pattern


def _user_of(certificate: dict[str, Any]) -> User | None:
    """With no common name it names nobody, and its groups do not count."""
    fields = [field for part in certificate.get("subject", ()) for field in part]
    groups = (value for key, value in fields if key == "organizationName")
    name = dict(fields).get("commonName")
    return User(name, (*groups, "system:authenticated")) if name else None
