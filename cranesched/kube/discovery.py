"""Asks the API server which kinds it serves. Every authenticated client may."""

import asyncio
from typing import TypeVar, cast

from cranesched.api import wire
from cranesched.api.kind import Kind
from cranesched.kube.client import Client
from cranesched.kube.transport import KubeError, Request

_PERIOD_S = 2.0
_Body = TypeVar("_Body")


class _Version(wire.Wire):
    group_version: str


class _Group(wire.Wire):
    versions: tuple[_Version, ...]


class _GroupList(wire.Wire):
    groups: tuple[_Group, ...]


class _Resource(wire.Wire):
    name: str


class _ResourceList(wire.Wire):
    resources: tuple[_Resource, ...]


class Discovery:
    """Caches discovery answers for a period, so that all absent API groups cost one request in each."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._lock = asyncio.Lock()
        self._period = -1.0
        # By path. None stands for a request that failed.
        self._answers: dict[str, object] = {}

    async def serves(self, kind: Kind) -> bool | None:
        """None if the server does not say."""
        if kind.api_version == "v1":
            return True
        if (listed := await self._get("/apis", _GroupList)) is None:
            return None
        if not any(
            one.group_version == kind.api_version for group in listed.groups for one in group.versions
        ):
            return False
        in_group = await self._get(f"/apis/{kind.api_version}", _ResourceList)
        return None if in_group is None else any(one.name == kind.plural for one in in_group.resources)

    async def next_period(self) -> None:
        """Returns when `serves` will ask the server again."""
        await self._client.clock.sleep(_PERIOD_S - self._client.clock.now_s() % _PERIOD_S + 0.01)

    async def _get(self, path: str, body_type: type[_Body]) -> _Body | None:
        period = self._client.clock.now_s() // _PERIOD_S
        async with self._lock:
            if period > self._period:
                self._period, self._answers = period, {}
            if path not in self._answers:
                try:
                    self._answers[path] = await self._client.fetch(
                        Request("GET", path, timeout_s=10), body_type
                    )
                except KubeError:
                    self._answers[path] = None
            return cast(_Body | None, self._answers[path])
