"""One replica's transport, with its weather. It knows how far each kind has been delivered."""

import asyncio
from bisect import bisect_right
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable
from functools import partial

import msgspec

from cranesched.kube.transport import NoAnswerError, Request, Response, StatusError
from testkit.simulation.server import Route, answer, covers, refusal, route_of
from testkit.simulation.store import Entry, Store, merged
from testkit.simulation.weather import Weather

# Told of a write as it is sent. What it returns is called if the write lands, with the versions that it made.
OnWrite = Callable[[Request, Route], Callable[[range], None]]
# The descheduler waits this long for an eviction whose answer was lost.
_LOST_EVICTION_S = 60


class Link:
    server = "https://simulation"

    def __init__(self, store: Store, weather: Weather, on_write: OnWrite) -> None:
        self.delivered: defaultdict[str, int] = defaultdict(int)
        # Once it is, nothing more leaves the process. What is on its way may still land.
        self.is_cut = False
        self._store, self._weather, self._random, self._on_write = store, weather, weather.random, on_write
        self._loop = asyncio.get_running_loop()

    async def send(self, request: Request) -> Response:
        route, query = route_of(request.target())
        random, weather = self._random, self._weather
        await self._connect()
        is_write, delay_s = request.method != "GET", random.uniform(0.002, 0.03)
        landed = self._on_write(request, route) if is_write else None
        fault = random.choice(_FAULTS) if random.random() < weather.failure_rate else ""
        outcome: asyncio.Future[tuple[Response, int]] = self._loop.create_future()

        def land() -> None:
            first = self._store.version + 1
            response = answer(self._store, request, route)
            if landed:
                landed(range(first, self._store.version + 1))
            if not outcome.done():
                outcome.set_result((response, self._store.version))

        if fault and route.subresource == "eviction":
            weather.feel(_LOST_EVICTION_S)
        if fault in ("slow", "lands late"):  # The server gives up on a write when its timeout has passed.
            limit_s = int(query["timeout"].removesuffix("ms")) / 1000 if "timeout" in query else 3.0
            delay_s = random.uniform(0, limit_s) * random.random()
            weather.feel(delay_s)
        if fault not in _NEVER_LANDS:
            self._loop.call_later(delay_s, land)
        if fault in ("", "slow"):
            response, version = await outcome
            if not is_write and not route.name:
                self._note_delivery(route, version)
            return response
        await asyncio.sleep(0.05)
        if fault.isdecimal() and (
            fault != "403" or (is_write and route.kind in _REFUSABLE and route.subresource != "status")
        ):
            return refusal(int(fault))
        raise NoAnswerError("the connection was reset", maybe_sent=True)

    async def stream(self, path: str, *, silence_s: float) -> AsyncGenerator[bytes]:
        (route, query), weather, store = route_of(path), self._weather, self._store
        await self._connect()
        since, log = int(query["resourceVersion"]), store.log[route.kind]
        if since < weather.compacted:
            raise StatusError(refusal(410))
        yield b""
        position = bisect_right(log, since, key=lambda entry: entry.change.version)
        ends_at_s = self._loop.time() + int(query["timeoutSeconds"])
        while (now_s := self._loop.time()) < ends_at_s:
            if position == len(log):
                await self._news(route.kind, ends_at_s)
                continue
            if (wait_s := log[position].change.at_s + weather.lag_s.get(route.kind, 0.001) - now_s) > 0:
                await asyncio.sleep(wait_s)
            await self._suffer(route, silence_s)
            entry, position = log[position], position + 1
            self._note_delivery(route, entry.change.version)
            if line := _event(route, entry):
                yield line
        if position == len(log):
            bookmark = {"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": str(store.version)}}}
            yield msgspec.json.encode(bookmark) + b"\n"

    async def _connect(self) -> None:
        if self.is_cut or self._loop.time() < self._weather.down_until_s:
            await asyncio.sleep(0.01)
            raise NoAnswerError("connection refused", maybe_sent=False)

    async def _suffer(self, route: Route, silence_s: float) -> None:
        await self._connect()
        if _is_main(route) and (mishap := self._weather.mishaps.pop(route.kind, None)):
            self._weather.feel(silence_s * (mishap == "hang"))
            await asyncio.sleep(silence_s * (mishap == "hang"))
            raise NoAnswerError("the watch was cut", maybe_sent=True)

    async def _news(self, kind: str, until_s: float) -> None:
        news: asyncio.Future[None] = self._loop.create_future()
        wake = partial(_resolve, news)
        self._store.listeners[kind].append(wake)
        timer = self._loop.call_at(until_s, wake)
        await news
        timer.cancel()

    def _note_delivery(self, route: Route, version: int) -> None:
        if _is_main(route):
            self.delivered[route.kind] = version


# A status is answered after the write has landed if it is 504, and otherwise in its place.
_FAULTS = ("403", "429", "500", "504", "lost", "reply lost", "lands late", "slow")
_NEVER_LANDS = ("403", "429", "500", "lost")
# As by an admission webhook.
_REFUSABLE = ("Pod", "PersistentVolume", "PersistentVolumeClaim")


def _is_main(route: Route) -> bool:
    """Not the watch of finished pods, nor a look at one object."""
    return "!=Running" not in route.fields and not route.fields.startswith("metadata.name")


def _resolve(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)


def _event(route: Route, entry: Entry) -> bytes | None:
    was_in, is_in = covers(route, entry.before), covers(route, entry.change.manifest)
    if not (was_in or is_in):
        return None
    kind, shown = "MODIFIED" if was_in else "ADDED", entry.change.manifest
    if not is_in:
        kind, shown = (
            "DELETED",
            merged(entry.before or {}, {"metadata": {"resourceVersion": str(entry.change.version)}}),
        )
    return msgspec.json.encode({"type": kind, "object": shown}) + b"\n"
