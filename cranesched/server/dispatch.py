"""Asks the engine for decisions, and sends each on its way."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

import structlog

from cranesched.api import kinds
from cranesched.api.kinds import Ref
from cranesched.api.pod import Pod
from cranesched.framework.steps import Write
from cranesched.kube.client import Client
from cranesched.kube.coalescing_queue import CoalescingQueue
from cranesched.kube.conditions import ConditionWriter
from cranesched.kube.events import (
    FAILED_SCHEDULING,
    POLICY_CONFLICT,
    PREEMPTED,
    SCHEDULED,
    EventRecorder,
    subject_of,
)
from cranesched.kube.evictions import Evictor
from cranesched.kube.extenders.client import ExtenderClient
from cranesched.kube.transport import NoAnswerError, StatusError
from cranesched.kube.write_scheduler import WriteScheduler
from cranesched.scheduler.decisions import Placement, Rejection, Skip, parts_of
from cranesched.scheduler.engine import Engine
from cranesched.scheduler.extenders.requests import ExtenderRequest
from cranesched.server.metrics import Metrics
from cranesched.server.steps import StepRunner

# Deciding gives way to the watches and to writes at least this often. A reply takes a few turns of the
# loop to free its place, so with longer slices the API server runs out of bindings to work on.
_SLICE_S = 0.002
# After a slice this long, deciding pauses for a share of that time. Writes and watches need many turns of the
# loop, and would get just one between two long decisions.
_LONG_S = 0.25
_PAUSE_SHARE, _MAX_PAUSE_S = 0.25, 2.0

_log = structlog.get_logger()


class Dispatcher:
    def __init__(
        self, engine: Engine, client: Client, writes: WriteScheduler, metrics: Metrics, caller: ExtenderClient
    ) -> None:
        engine.turns.is_offline = False
        self.events = EventRecorder(writes, client.clock)
        self._engine = engine
        self._clock = client.clock
        self._writes = writes
        self._metrics = metrics
        self._steps = StepRunner(engine, client, writes, caller)
        self._caller = caller
        # The engine has at most one out for each extender.
        self._questions: asyncio.Queue[ExtenderRequest] = asyncio.Queue()
        self._evictor = Evictor(writes, self._clock)
        self._conditions = ConditionWriter(writes, self._clock, engine.waiting_pod)
        self._write_queues: list[CoalescingQueue[Any]] = [*self._conditions.queues, self.events.queue]
        self._has_news = asyncio.Event()
        self._is_stopping = False
        self._in_flight: set[asyncio.Task[None]] = set()

    def observe(self, ref: Ref, value: Any | None) -> None:
        self._engine.observe(ref, value, self._clock.now_s())
        if ref.kind is kinds.POD:
            self._conditions.pod_changed(ref.uid)
        self._has_news.set()

    def notify(self) -> None:
        """The engine has been changed by other means than `observe`."""
        self._has_news.set()

    async def run(self) -> None:
        """Runs until it is cancelled, or until any of its parts fails."""
        async with asyncio.TaskGroup() as tasks:
            for queue in self._write_queues:
                tasks.create_task(queue.run())
            tasks.create_task(self.events.keep_series())
            for _ in self._engine.config.extenders:
                tasks.create_task(self._ask_extenders())

            def start(work: Coroutine[Any, Any, None]) -> None:
                task = tasks.create_task(work)
                self._in_flight.add(task)
                task.add_done_callback(self._in_flight.discard)

            while await self._writes.has_room.wait() and not self._is_stopping:
                began_at_s = self._clock.now_s()
                if self._decide_slice(start):
                    taken_s = self._clock.now_s() - began_at_s
                    await self._clock.sleep(
                        min(taken_s * _PAUSE_SHARE, _MAX_PAUSE_S) if taken_s > _LONG_S else 0
                    )
                else:
                    self._has_news.clear()
                    await self._clock.wait(self._has_news, until_s=self._engine.next_due_s())

    async def drain(self, *, timeout_s: float, reports_s: float) -> bool:
        """Stops deciding. Returns whether the fate of every binding and eviction is known."""
        self._is_stopping = True
        self._steps.stop_waiting()
        if self._in_flight:
            await asyncio.wait(self._in_flight, timeout=timeout_s)
        deadline_s = self._clock.now_s() + reports_s
        for queue in self._write_queues:
            await self._clock.wait(queue.idle, until_s=deadline_s)
        return not self._in_flight

    def _decide_slice(self, start: Callable[[Coroutine[Any, Any, None]], None]) -> bool:
        """Returns whether there may be more to decide."""
        ends_at_s = self._clock.now_s() + _SLICE_S
        writes = 0
        while writes < self._writes.lookahead and (now_s := self._clock.now_s()) < ends_at_s:
            self._metrics.decision_began(now_s)
            decision = self._engine.decide(now_s)
            if decision is None:
                return False
            self._metrics.decided(taken_s := self._clock.now_s() - now_s)
            if taken_s > _LONG_S:
                # All the pods of a decision are parked together.
                rejections = (part for part in parts_of(decision) if isinstance(part, Rejection))
                if first := next((pod for rejection in rejections for pod in rejection.pods), None):
                    self._engine.queue.extend_backoff(first.uid, taken_s)
            for work in (work for part in parts_of(decision) for work in self._act(part, now_s)):
                start(work)
                writes += 1
        return True

    def _act(
        self, decision: Placement | Rejection | Skip | ExtenderRequest, began_at_s: float
    ) -> list[Coroutine[Any, Any, None]]:
        if isinstance(decision, ExtenderRequest):
            self._questions.put_nowait(decision)
            return []
        if not isinstance(decision, Skip) and decision.conflict:
            pod = decision.pod if isinstance(decision, Placement) else decision.pods[0]
            self.events.record(subject_of(pod), decision.profile, POLICY_CONFLICT, decision.conflict)
        if isinstance(decision, Placement):
            if policy := decision.policy:  # In TKE's words, which its users search for.
                named = {f"{policy.kind.name}Name": policy.name}
                _log.info("preScore", pod=decision.pod.key, **named, group=decision.pool_name)
            self._conditions.cancel(decision.pod.uid)
            return [self._place(decision, began_at_s)]
        if isinstance(decision, Rejection):
            self._report(decision, began_at_s)
            return [
                *(self._evict(victim, decision) for victim in decision.victims),
                *map(self._remedy, decision.fixes),
            ]
        note = f"skip schedule deleting pod: {decision.pod.key}"
        self.events.record(subject_of(decision.pod), decision.profile, FAILED_SCHEDULING, note)
        return []

    async def _ask_extenders(self) -> None:
        while True:
            question = await self._questions.get()
            self._engine.answer(question, await self._caller.ask(question))
            self._has_news.set()

    async def _place(self, placement: Placement, began_at_s: float) -> None:
        pod, steps_began_at_s = placement.pod, self._clock.now_s()
        problem = await self._steps.run(placement)
        self._metrics.steps_ended(placement, steps_began_at_s, went_well=not problem)
        if problem:
            if rejection := self._engine.undo(placement, problem, self._clock.now_s()):
                _log.warning("could not bind a pod", pod=pod.key, node=pod.node_name, error=problem)
                self._report(rejection, began_at_s)
            self._has_news.set()
        elif (placed := self._engine.cluster.pods.get(pod.uid)) and placed.node_name == pod.node_name:
            _log.debug("bound", pod=pod.key, node=pod.node_name)
            self._metrics.bound(placement, began_at_s)
            note = f"Successfully assigned {pod.key} to {pod.node_name}"
            self.events.record(subject_of(pod), placement.profile, SCHEDULED, note)

    async def _evict(self, victim: Pod, nomination: Rejection) -> None:
        preemptor, node_name = nomination.pods[0], victim.node_name
        about = {"pod": victim.key, "node": node_name, "preemptor": preemptor.key}
        is_called_off = False

        def is_needed() -> bool:
            nonlocal is_called_off
            is_called_off = (
                self._engine.nominations.node_of(preemptor.uid) != nomination.verdict.nominated_node_name
            )
            return not is_called_off

        try:
            if await self._evictor.evict(victim, nomination.profile, is_needed=is_needed):
                _log.info("preempted a pod", **about)
                note = f"Preempted by pod {preemptor.uid} on node {node_name}"
                self.events.record(
                    subject_of(victim), nomination.profile, PREEMPTED, note, subject_of(preemptor)
                )
            if not is_called_off:
                return
        except (NoAnswerError, StatusError) as error:
            _log.warning("could not preempt a pod", **about, error=str(error))
        self._engine.spare(victim)
        self._has_news.set()

    async def _remedy(self, write: Write) -> None:
        if problem := await self._steps.write(write):
            _log.warning("could not make way for a pod", error=problem)

    def _report(self, rejection: Rejection, began_at_s: float) -> None:
        verdict = rejection.verdict
        if rejection.exception:
            _log.error("a defect stopped a decision", pod=rejection.pods[0].key, exc_info=rejection.exception)
        _log.debug("not scheduled", pod=rejection.pods[0].key, reason=verdict.reason, message=verdict.message)
        self._metrics.rejected(rejection, began_at_s)
        for pod in rejection.pods:
            self._conditions.want(pod, verdict)
            self.events.record(subject_of(pod), rejection.profile, FAILED_SCHEDULING, verdict.message)
