"""Keeps an operator running for each custom kind that the cluster has objects of."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from cranesched.kube.clock import Clock
from cranesched.kube.credentials import Credentials
from cranesched.model.kinds import Kind, Ref

_STOP_S = 3.0


class Operators:
    """kopf takes time and memory to load, so a cluster without policies never does."""

    def __init__(self, credentials: Callable[[], Credentials], clock: Clock) -> None:
        self._credentials = credentials
        self._clock = clock
        self._stops: dict[Kind, threading.Event] = {}
        self._threads: list[threading.Thread] = []

    def close(self) -> None:
        """The interpreter would otherwise wait for kopf's own threads for ever."""
        while self._stops:
            self._stops.popitem()[1].set()
        for thread in self._threads:
            thread.join(_STOP_S)

    def run_for(self, kinds: set[Kind], report: Callable[[Ref, dict[str, Any]], None]) -> None:
        """Starts and stops operators to match. `report` is called on this loop."""
        loop = asyncio.get_running_loop()

        def hand_over(ref: Ref, fields: dict[str, Any]) -> None:
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(report, ref, fields)

        def operate(kind: Kind, stop: threading.Event) -> None:
            from cranesched.operators import embedded

            embedded.operate(kind, self._credentials, self._clock, hand_over, stop)

        for kind in self._stops.keys() - kinds:
            self._stops.pop(kind).set()
        for kind in kinds - self._stops.keys():
            self._stops[kind] = threading.Event()
            thread = threading.Thread(
                target=operate, args=(kind, self._stops[kind]), name=kind.plural, daemon=True
            )
            thread.start()
            self._threads = [*(other for other in self._threads if other.is_alive()), thread]
