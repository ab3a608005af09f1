"""Decides who may read a path, by asking the API server as kube-scheduler does."""

from typing import Any

import structlog
from aiohttp import web

from cranesched.kube.reviews import BusyError, Reviewer, User
from cranesched.kube.transport import KubeError
from cranesched.service.endpoints.options import ServingOptions

_ANONYMOUS = User("system:anonymous", ("system:unauthenticated",))
_log = structlog.get_logger()


class Gate:
    def __init__(self, options: ServingOptions, authenticator: Reviewer, authorizer: Reviewer) -> None:
        self._options = options
        self._authenticator = authenticator
        self._authorizer = authorizer

    async def check(self, request: web.Request) -> None:
        """Raises the answer for a caller who may not pass."""
        options, path = self._options, request.path
        for allowed in options.authorization_always_allow_paths:
            if path == allowed or (allowed.endswith("*") and path.startswith(allowed[:-1])):
                return
        try:
            user = await self._identify(request)
            may_pass = "system:masters" in user.groups or await self._authorizer.may_get(
                user,
                path,
                allowed_ttl_s=options.authorization_webhook_cache_authorized_ttl,
                denied_ttl_s=options.authorization_webhook_cache_unauthorized_ttl,
            )
        except BusyError as error:
            raise web.HTTPTooManyRequests(text=f"{error}\n", headers={"Retry-After": "1"}) from None
        except KubeError as error:
            _log.warning("could not check a caller, who is refused", path=path, error=str(error))
            raise web.HTTPForbidden(text="forbidden: the API server could not be asked\n") from None
        if not may_pass:
            raise web.HTTPForbidden(text=f"forbidden: user {user.name!r} cannot get path {path!r}\n")

    async def _identify(self, request: web.Request) -> User:
        if certificate := request.get_extra_info("peercert"):
            return _user_of(certificate)
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not token.strip():
            return _ANONYMOUS
        ttl_s = self._options.authentication_token_webhook_cache_ttl
        user = await self._authenticator.user_of(token.strip(), ttl_s=ttl_s) if token.isascii() else None
        if user is None:
            raise web.HTTPUnauthorized(text="Unauthorized\n")
        return user


def _user_of(certificate: dict[str, Any]) -> User:
    fields = [field for part in certificate["subject"] for field in part]
    groups = (value for key, value in fields if key == "organizationName")
    return User(dict(fields).get("commonName", ""), (*groups, "system:authenticated"))
