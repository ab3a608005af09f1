"""Leader election on a Lease, by client-go's rules, so that the Lease can be shared with kube-scheduler."""

import asyncio
import math
import random
from collections.abc import Callable
from dataclasses import replace
from typing import Any
from urllib.parse import quote

import msgspec
import structlog

from cranesched.api import wire
from cranesched.api.kind import Kind
from cranesched.config.scheduler import LeaderElection
from cranesched.kube.client import Client
from cranesched.kube.informer import Informer
from cranesched.kube.timestamps import rfc3339_micro
from cranesched.kube.transport import KubeError, Request, StatusError

LEASE = Kind("Lease", "coordination.k8s.io/v1", "leases", wire.Object, lambda lease: lease)

_log = structlog.get_logger()


class LeaseLostError(KubeError):
    """This process is no longer the leader."""


class Elector:
    """Acquires and renews the Lease. Its requests bypass the write scheduler, so none delays a renewal.

    `keep` and `release` may run on another thread than the rest.
    """

    def __init__(self, client: Client, settings: LeaderElection, identity: str) -> None:
        self.identity = identity
        self.name = settings.resource_name
        self.namespace = settings.resource_namespace
        self.renew_deadline_s = settings.renew_deadline
        self.is_leading = False
        self._client = client
        self._clock = client.clock
        self._settings = settings
        self._collection = LEASE.path(quote(self.namespace, safe=""))
        # The Lease as last read or written, and when its spec was first seen as it is now.
        self._lease: dict[str, Any] = {}
        self._changed_at_s = 0.0
        # The holder of a Lease that was deleted does not know that yet.
        self._vacant_at_s = -math.inf
        # When our last successful write was sent. No rival can have seen it any earlier.
        self._renewed_at_s = -math.inf
        self._has_news = asyncio.Event()
        self._last_problem = ""
        # Why the Lease was lost. That is final, even if a renewal that was on its way then succeeds.
        self._loss = ""

    @property
    def uid(self) -> str:
        return str(self._lease["metadata"].get("uid", ""))

    def time_left_s(self) -> float:
        """How long it is until a rival could take over. Raises once it is too late to send a write."""
        if self._loss:
            raise self._lost(self._loss)
        age_s = self._clock.now_s() - self._renewed_at_s
        if age_s >= self._settings.renew_deadline:
            cause = self._last_problem or "this process was held up"
            raise self._lost(f"it was not renewed within {self._settings.renew_deadline:g}s ({cause})")
        return self._settings.lease_duration - age_s

    async def acquire(self) -> None:
        """Returns as the leader. Raises KubeError if we have no right to the Lease."""
        async with asyncio.TaskGroup() as tasks:
            watching = tasks.create_task(self._watch())
            while not await self._try_to_acquire():
                poll_at_s = self._clock.now_s() + self._settings.retry_period * random.uniform(1.0, 1.2)
                expires_at_s = self._expires_at_s()
                is_sooner = self._clock.now_s() < expires_at_s < poll_at_s
                await self._clock.wait(self._has_news, until_s=expires_at_s if is_sooner else poll_at_s)
            watching.cancel()
        self.is_leading = True
        _log.info("became the leader", lease=f"{self.namespace}/{self.name}", identity=self.identity)

    async def keep(self, client: Client | None = None, problem: Callable[[], str] = lambda: "") -> None:
        """Renews until cancelled, or until `problem` gives a reason not to. Raises LeaseLostError.

        On another event loop it needs a client of that loop, which `release` then uses too.
        """
        self._client = client or self._client
        while True:
            await self._clock.sleep(min(self._settings.retry_period, self._until_deadline_s()))
            self.time_left_s()  # A process that was paused whole has lost it already.
            if why := problem():
                raise self._lost(why)
            try:
                async with asyncio.timeout(self._until_deadline_s()):
                    await self._update(self._claim)
            except LeaseLostError:
                raise
            except (KubeError, TimeoutError) as error:
                self._complain(str(error) or "timed out")

    async def release(self) -> None:
        """Call it only when no write is in flight."""
        try:
            async with asyncio.timeout(self._until_deadline_s()):
                await self._update(lambda: self._claim() | {"holderIdentity": "", "leaseDurationSeconds": 1})
            _log.info("released the Lease")
        except (KubeError, TimeoutError) as error:
            _log.warning("could not release the Lease, so it will expire", error=str(error) or "timed out")
        self.is_leading, self._renewed_at_s = False, -math.inf

    @property
    def _spec(self) -> dict[str, Any]:
        return self._lease.get("spec") or {}

    def _until_deadline_s(self) -> float:
        return self.time_left_s() - (self._settings.lease_duration - self._settings.renew_deadline)

    def _expires_at_s(self) -> float:
        """By our own clock alone, since the holder's may be set differently."""
        return self._changed_at_s + int(self._spec.get("leaseDurationSeconds") or 0)

    async def _watch(self) -> None:
        """Only hastens the next look, so that a released Lease is taken at once."""
        kind = replace(LEASE, field_selector=f"metadata.name={self.name}")
        try:
            await Informer(
                self._client, kind, lambda *_: self._has_news.set(), namespace=self.namespace
            ).run()
        except KubeError as error:
            _log.info("cannot watch the Lease, so polling it", error=str(error))

    async def _try_to_acquire(self) -> bool:
        self._has_news.clear()
        try:
            await self._read()
            holder = self._spec.get("holderIdentity")
            if holder and holder != self.identity and self._clock.now_s() < self._expires_at_s():
                return False
            if not self._lease and self._clock.now_s() < self._vacant_at_s:
                return False
            await self._write(self._claim())
            return self._clock.now_s() - self._renewed_at_s < self._settings.renew_deadline
        except KubeError as error:
            status = error.response.status if isinstance(error, StatusError) else 0
            if status in (403, 404, 422):
                raise KubeError(f"cannot use the Lease {self.namespace}/{self.name}: {error}") from None
            if status != 409:
                self._complain(str(error))
            return False

    async def _update(self, spec: Callable[[], dict[str, Any]]) -> None:
        try:
            await self._write(spec())
        except StatusError as error:
            if error.response.status not in (404, 409):
                raise
            # An edit, or a renewal of ours whose answer was lost.
            await self._read()
            if (holder := self._spec.get("holderIdentity")) != self.identity:
                raise self._lost(f"{holder} holds it" if holder else "it was deleted or released") from None
            await self._write(spec())

    def _claim(self) -> dict[str, Any]:
        now = rfc3339_micro(self._clock.unix_ns())
        claim = {"leaseDurationSeconds": math.ceil(self._settings.lease_duration), "renewTime": now}
        if self._spec.get("holderIdentity") != self.identity:
            transitions = self._spec.get("leaseTransitions", 0) + 1 if self._lease else 0
            claim |= {"holderIdentity": self.identity, "acquireTime": now, "leaseTransitions": transitions}
        return self._spec | claim

    async def _read(self) -> None:
        try:
            lease = await self._call("GET", None)
        except StatusError as error:
            if error.response.status != 404:
                raise
            lease = {}
            if self._spec.get("holderIdentity"):
                self._vacant_at_s = self._expires_at_s()
        if (lease.get("spec") or {}) != self._spec:
            self._changed_at_s = self._clock.now_s()
            if (holder := lease.get("spec", {}).get("holderIdentity")) != self._spec.get("holderIdentity"):
                _log.info("the Lease is held by another" if holder else "the Lease is free", holder=holder)
        self._lease = lease

    async def _write(self, spec: dict[str, Any]) -> None:
        new = {"apiVersion": LEASE.api_version, "kind": LEASE.name, "metadata": {"name": self.name}}
        sent_at_s = self._clock.now_s()
        self._lease = await self._call(
            "PUT" if self._lease else "POST", (self._lease or new) | {"spec": spec}
        )
        self._renewed_at_s, self._last_problem = sent_at_s, ""

    async def _call(self, method: str, lease: dict[str, Any] | None) -> dict[str, Any]:
        path = self._collection if method == "POST" else f"{self._collection}/{quote(self.name, safe='')}"
        body = None if lease is None else msgspec.json.encode(lease)
        timeout_s = max(1.0, self._settings.renew_deadline / 2)
        return await self._client.fetch(Request(method, path, body, timeout_s=timeout_s), dict[str, Any])

    def _lost(self, why: str) -> LeaseLostError:
        self.is_leading, self._loss = False, why
        return LeaseLostError(f"lost the Lease {self.namespace}/{self.name}: {why}")

    def _complain(self, problem: str) -> None:
        if problem != self._last_problem:
            _log.warning("could not reach the Lease; trying again", error=problem)
        self._last_problem = problem
