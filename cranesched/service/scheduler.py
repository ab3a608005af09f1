"""Connects the engine to the API server: watches in, decisions out."""

import asyncio
from typing import Any

import structlog

from cranesched.engine.decisions import Decision, Placement, Rejection
from cranesched.engine.engine import Engine
from cranesched.kube.client import Client
from cranesched.kube.conditions import ConditionWriter
from cranesched.kube.events import FAILED_SCHEDULING, SCHEDULED, EventRecorder
from cranesched.kube.informer import Informer
from cranesched.kube.lanes import Lanes
from cranesched.model import kinds
from cranesched.model.config import ClientConnection
from cranesched.model.kinds import Ref
from cranesched.service.steps import StepRunner

# Deciding gives way to the watches and to writes at least this often.
_SLICE_S = 0.01
_SLICE_PLACEMENTS = 32

_log = structlog.get_logger()


class Scheduler:
    def __init__(self, engine: Engine, client: Client, connection: ClientConnection) -> None:
        self._engine = engine
        self._clock = client.clock
        self._lanes = Lanes(client, qps=connection.qps, burst=connection.burst)
        self._steps = StepRunner(engine, client, self._lanes)
        self._conditions = ConditionWriter(self._lanes, self._clock, engine.waiting_pod)
        self._events = EventRecorder(self._lanes, self._clock)
        self._informers = [Informer(client, kind, self._observe) for kind in kinds.KINDS]
        self._has_news = asyncio.Event()

    async def run(self) -> None:
        """Runs until it is cancelled, or until any of its parts fails."""
        async with asyncio.TaskGroup() as tasks:
            for informer in self._informers:
                tasks.create_task(informer.run())
            # A partial view would overcommit nodes.
            for informer in self._informers:
                await informer.synced.wait()
            cluster = self._engine.cluster
            _log.info("scheduling", nodes=len(cluster.nodes), placed_pods=len(cluster.pods))
            tasks.create_task(self._conditions.outbox.run())
            tasks.create_task(self._events.outbox.run())
            tasks.create_task(self._events.keep_series())
            await self._decide(tasks)

    def _observe(self, ref: Ref, value: Any | None) -> None:
        self._engine.observe(ref, value, self._clock.now_s())
        if ref.kind is kinds.POD:
            self._conditions.pod_changed(ref.uid)
        self._steps.state_changed()
        self._has_news.set()

    async def _decide(self, tasks: asyncio.TaskGroup) -> None:
        while True:
            await self._lanes.has_room.wait()
            if self._decide_slice(tasks):
                await self._clock.sleep(0)
            else:
                self._has_news.clear()
                await self._clock.wait(self._has_news, until_s=self._engine.queue.next_due_s())

    def _decide_slice(self, tasks: asyncio.TaskGroup) -> bool:
        """Returns whether there may be more to decide."""
        ends_at_s = self._clock.now_s() + _SLICE_S
        placements = 0
        while placements < _SLICE_PLACEMENTS and (now_s := self._clock.now_s()) < ends_at_s:
            decision = self._engine.decide(now_s)
            if decision is None:
                return False
            placements += isinstance(decision, Placement)
            self._act(decision, tasks)
        return True

    def _act(self, decision: Decision, tasks: asyncio.TaskGroup) -> None:
        if isinstance(decision, Placement):
            self._conditions.cancel(decision.pod.uid)
            tasks.create_task(self._place(decision))
        elif isinstance(decision, Rejection):
            self._report(decision)
        else:
            note = f"skip schedule deleting pod: {decision.pod.key}"
            self._events.record(decision.pod, decision.profile, FAILED_SCHEDULING, note)

    async def _place(self, placement: Placement) -> None:
        pod = placement.pod
        if problem := await self._steps.run(placement):
            if rejection := self._engine.undo(placement, problem, self._clock.now_s()):
                _log.warning("could not bind a pod", pod=pod.key, node=pod.node_name, error=problem)
                self._report(rejection)
                self._has_news.set()
        elif (placed := self._engine.cluster.pods.get(pod.uid)) and placed.node_name == pod.node_name:
            _log.debug("bound", pod=pod.key, node=pod.node_name)
            note = f"Successfully assigned {pod.key} to {pod.node_name}"
            self._events.record(pod, placement.profile, SCHEDULED, note)

    def _report(self, rejection: Rejection) -> None:
        verdict = rejection.verdict
        if rejection.exception:
            _log.error("a defect stopped a decision", pod=rejection.pods[0].key, exc_info=rejection.exception)
        _log.debug("not scheduled", pod=rejection.pods[0].key, reason=verdict.reason, message=verdict.message)
        for pod in rejection.pods:
            self._conditions.want(pod, verdict)
            self._events.record(pod, rejection.profile, FAILED_SCHEDULING, verdict.message)
