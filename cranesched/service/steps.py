"""Carries out a placement's steps."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from urllib.parse import urlencode
from weakref import WeakValueDictionary

import msgspec
import structlog

from cranesched.engine.decisions import Placement
from cranesched.engine.engine import Engine
from cranesched.extenders.binder import ExtenderBinder
from cranesched.extenders.caller import Caller
from cranesched.kube.binder import SETTLED_AFTER_S, Binder
from cranesched.kube.client import Client
from cranesched.kube.lanes import Lane, Lanes
from cranesched.kube.transport import MERGE_PATCH, KubeError, NoAnswerError, Request
from cranesched.model import wire
from cranesched.model.pod import Pod
from cranesched.model.steps import Bind, Draft, Edit, EditError, WaitUntil, Write

# Waking at each change instead would cost a thousand waiting pods a thousand looks per watch event.
_FIRST_LOOK_S, _LONGEST_LOOK_S = 0.005, 0.25
_MAX_DRAFTS = 10
_RETRY_DELAYS_S = (0.25, 0.5, 1.0, 2.0)

_log = structlog.get_logger()


class StepRunner:
    def __init__(self, engine: Engine, client: Client, lanes: Lanes, caller: Caller) -> None:
        self._engine = engine
        self._clock = client.clock
        self._lanes = lanes
        self._binder = Binder(client, lanes)
        self._extender_binder = ExtenderBinder(caller, client, lanes)
        self._editor = _Editor(client, lanes, on_withdrawal=engine.queue.wake)
        self._node_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._last_stamp_ns = 0
        self._is_stopping = False

    def stop_waiting(self) -> None:
        """Placements that wait for something are given up, and left to the next leader."""
        self._is_stopping = self._extender_binder.is_stopping = True

    async def run(self, placement: Placement) -> str | None:
        """Returns why it failed, or None if the pod is bound or gone."""
        pod = placement.pod
        for step in placement.steps:
            if not self._engine.is_assumed(pod.uid):
                return None
            match step:
                case Write():
                    problem = await self.write(step, lambda: self._engine.is_assumed(pod.uid))
                case WaitUntil():
                    problem = await self._wait(step, pod)
                case Bind():
                    problem = await self._bind(step, pod)
            if problem:
                await self._clean_up(placement)
                return problem
        return None

    async def write(self, step: Write, is_wanted: Callable[[], bool] = lambda: True) -> str | None:
        if isinstance(step.patch, Edit):
            return await self._editor.apply(step.path, step.patch, is_wanted)
        request = Request("PATCH", step.path, msgspec.json.encode(step.patch), MERGE_PATCH)
        try:
            response = await self._lanes.send(Lane.BINDINGS, request)
        except NoAnswerError as error:
            return f"writing {step.path}: {error}"
        return None if response.ok else f"writing {step.path}: {response.problem}"

    async def _clean_up(self, placement: Placement) -> None:
        pod = placement.pod
        for step in placement.steps:
            if isinstance(step, Write) and step.undo:
                undo = Write(step.path, step.undo)
                if problem := await self.write(undo, lambda: self._engine.is_assumed(pod.uid)):
                    _log.warning("could not clean up after a failed binding", pod=pod.key, error=problem)

    async def _wait(self, step: WaitUntil, pod: Pod) -> str | None:
        deadline_s, delay_s = self._clock.now_s() + step.timeout_s, _FIRST_LOOK_S
        while self._engine.is_assumed(pod.uid) and not step.is_met():
            if problem := step.failure():
                return problem
            if self._is_stopping:
                return f"the scheduler stopped while waiting for {step.what}"
            if self._clock.now_s() >= deadline_s:
                return f"timed out after {step.timeout_s:g}s waiting for {step.what}"
            await self._clock.sleep(delay_s)
            delay_s = min(2 * delay_s, _LONGEST_LOOK_S)
        return None

    async def _bind(self, step: Bind, pod: Pod) -> str | None:
        if not step.stamps:
            return await self._send_binding(pod, step.extender, step.annotations)
        async with self._node_locks.setdefault(pod.node_name, asyncio.Lock()):
            if not self._engine.is_assumed(pod.uid):
                return None
            self._last_stamp_ns = max(self._clock.unix_ns(), self._last_stamp_ns + 1)
            return await self._send_binding(pod, step.extender, step.stamped(self._last_stamp_ns))

    async def _send_binding(
        self, pod: Pod, extender: int | None, annotations: Mapping[str, str]
    ) -> str | None:
        is_open = partial(self._engine.is_assumed, pod.uid)
        if extender is not None:
            return await self._extender_binder.bind(extender, pod, annotations, is_open=is_open)
        problem = await self._binder.bind(pod, annotations, is_open=is_open)
        return problem and f'running Bind plugin "DefaultBinder": {problem}'


class _Listing(wire.Wire):
    items: tuple[wire.Object, ...] | None = None


class _Editor:
    """Sends an edit's drafts, and does not move on from one until its fate is known."""

    def __init__(self, client: Client, lanes: Lanes, *, on_withdrawal: Callable[[], None]) -> None:
        self._client = client
        self._clock = client.clock
        self._lanes = lanes
        self._on_withdrawal = on_withdrawal
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def apply(self, path: str, edit: Edit, is_wanted: Callable[[], bool]) -> str | None:
        async with self._locks.setdefault(path, asyncio.Lock()):
            try:
                await self._apply(path, edit, is_wanted)
            except EditError as error:
                return f"{edit.context}: {error}"
        return None

    async def _apply(self, path: str, edit: Edit, is_wanted: Callable[[], bool]) -> None:
        drafts = 0
        while is_wanted() and (draft := edit.draft()):
            version, drafts = edit.version(), drafts + 1
            if drafts > _MAX_DRAFTS:
                problem, settled_at_s = "the object keeps changing", None
            else:
                problem, settled_at_s = await self._send(path, edit, draft, version)
            if settled_at_s is None or not await self._moves_on(path, edit, version, settled_at_s):
                edit.withdraw()
                self._on_withdrawal()
                raise EditError(f"writing {path}: {problem}")

    async def _send(self, path: str, edit: Edit, draft: Draft, version: str) -> tuple[str, float | None]:
        """What to say if the object stays as it is, and until when it may change. None if it will not."""
        patch = {**draft.patch, "metadata": {**draft.patch.get("metadata", {}), "resourceVersion": version}}
        target = f"{path}/{draft.subresource}" if draft.subresource else path
        request = Request("PATCH", target, msgspec.json.encode(patch), MERGE_PATCH, SETTLED_AFTER_S)
        problem, settled_at_s = "", None
        for delay_s in (0.0, *_RETRY_DELAYS_S):
            if delay_s:
                await self._clock.sleep(delay_s)
                if edit.version() != version:
                    return problem, self._clock.now_s()
            try:
                response = await self._lanes.send(Lane.BINDINGS, request)
            except NoAnswerError as error:
                problem = str(error)
                if error.maybe_sent:
                    settled_at_s = self._clock.now_s() + SETTLED_AFTER_S
                continue
            problem = "the server dropped the change" if response.ok else response.problem
            if response.ok or response.status == 409 or response.status >= 500:
                settled_at_s = self._clock.now_s() + SETTLED_AFTER_S
            if response.status < 500:
                break
        return problem, settled_at_s

    async def _moves_on(self, path: str, edit: Edit, version: str, settled_at_s: float) -> bool:
        """Waits for the watch to show another version. A silent watch may only be lagging, so the server
        has the last word.
        """
        collection, _, name = path.rpartition("/")
        # A list, since we have that right for every kind that we watch.
        request = Request("GET", f"{collection}?{urlencode({'fieldSelector': f'metadata.name={name}'})}")
        delay_s, ask_at_s = _FIRST_LOOK_S, settled_at_s
        while edit.version() == version:
            if self._clock.now_s() >= ask_at_s:
                with suppress(KubeError):
                    found = (await self._client.fetch(request, _Listing)).items or ()
                    if (name, version) in ((o.metadata.name, o.metadata.resource_version) for o in found):
                        return False
                ask_at_s = self._clock.now_s() + SETTLED_AFTER_S
            await self._clock.sleep(delay_s)
            delay_s = min(2 * delay_s, _LONGEST_LOOK_S)
        return True
