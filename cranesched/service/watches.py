"""The informers, which keep a standby warm and bring a new leader up to date."""

import asyncio
from collections.abc import Iterable, Mapping

from cranesched.kube.client import Client
from cranesched.kube.informer import Handler, Informer, Tap
from cranesched.model.kinds import Kind


class Watches:
    def __init__(
        self, client: Client, kinds: Iterable[Kind], handler: Handler, taps: Mapping[Kind, Tap]
    ) -> None:
        self.informers = [
            Informer(client, kind, handler, namespace=kind.only_namespace, tap=taps.get(kind))
            for kind in kinds
        ]
        self._wants_catch_up = asyncio.Event()
        self._caught_up = asyncio.Barrier(len(self.informers) + 1)

    @property
    def is_synced(self) -> bool:
        return all(informer.synced.is_set() for informer in self.informers)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for informer in self.informers:
                tasks.create_task(self._follow(informer, tasks))

    async def synced(self) -> None:
        for informer in self.informers:
            await informer.synced.wait()

    async def catch_up(self) -> None:
        """Returns once every object is at least as new as it was when this was called. Call it once."""
        self._wants_catch_up.set()
        await self._caught_up.wait()

    async def _follow(self, informer: Informer, tasks: asyncio.TaskGroup) -> None:
        warming = tasks.create_task(informer.run())
        await self._wants_catch_up.wait()
        warming.cancel()
        await asyncio.wait([warming])
        await informer.catch_up()
        tasks.create_task(informer.run())
        await self._caught_up.wait()
