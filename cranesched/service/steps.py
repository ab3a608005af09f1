"""Carries out a placement's steps."""

import asyncio
from weakref import WeakValueDictionary

import msgspec

from cranesched.engine.decisions import Placement
from cranesched.engine.engine import Engine
from cranesched.kube.binder import Binder
from cranesched.kube.client import Client
from cranesched.kube.lanes import Lane, Lanes
from cranesched.kube.transport import MERGE_PATCH, NoAnswerError, Request
from cranesched.model.pod import Pod
from cranesched.model.steps import Bind, WaitUntil, Write


class StepRunner:
    def __init__(self, engine: Engine, client: Client, lanes: Lanes) -> None:
        self._engine = engine
        self._clock = client.clock
        self._lanes = lanes
        self._binder = Binder(client, lanes)
        self._node_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._state_changed = asyncio.Event()
        self._is_stopping = False

    def stop_waiting(self) -> None:
        """Placements that wait for something are given up, and left to the next leader."""
        self._is_stopping = True
        self.state_changed()

    def state_changed(self) -> None:
        self._state_changed.set()
        self._state_changed.clear()

    async def run(self, placement: Placement) -> str | None:
        """Returns why it failed, or None if the pod is bound or gone."""
        if not placement.serialised:
            return await self._run_steps(placement)
        async with self._node_locks.setdefault(placement.pod.node_name, asyncio.Lock()):
            return await self._run_steps(placement)

    async def _run_steps(self, placement: Placement) -> str | None:
        pod = placement.pod
        for step in placement.steps:
            if not self._engine.is_assumed(pod.uid):
                return None
            match step:
                case Write():
                    problem = await self._write(step)
                case WaitUntil():
                    problem = await self._wait(step, pod)
                case Bind():
                    problem = await self._bind(step, pod)
            if problem:
                return problem
        return None

    async def _write(self, step: Write) -> str | None:
        request = Request("PATCH", step.path, msgspec.json.encode(step.patch), MERGE_PATCH)
        try:
            response = await self._lanes.send(Lane.BINDINGS, request)
        except NoAnswerError as error:
            return f"writing {step.path}: {error}"
        return None if response.ok else f"writing {step.path}: {response.problem}"

    async def _wait(self, step: WaitUntil, pod: Pod) -> str | None:
        deadline_s = self._clock.now_s() + step.timeout_s
        while self._engine.is_assumed(pod.uid) and not step.is_met():
            if self._is_stopping:
                return f"the scheduler stopped while waiting for {step.what}"
            if self._clock.now_s() >= deadline_s:
                return f"timed out after {step.timeout_s:g}s waiting for {step.what}"
            await self._clock.wait(self._state_changed, until_s=deadline_s)
        return None

    async def _bind(self, step: Bind, pod: Pod) -> str | None:
        problem = await self._binder.bind(
            pod, step.annotations, is_open=lambda: self._engine.is_assumed(pod.uid)
        )
        return problem and f'running Bind plugin "DefaultBinder": {problem}'
