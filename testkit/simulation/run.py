"""One seed: faults, then recovery, then the checks."""

import asyncio
import random as shared_random
import traceback
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import count
from random import Random

from cranesched.config.scheduler import config_from_documents
from cranesched.kube.lease import LeaseLostError
from testkit.apiserver.store import Store
from testkit.checker.checker import REST, Checker
from testkit.checker.record import Outcome, Violation
from testkit.generator.agents import Agents
from testkit.generator.churn import Churn
from testkit.generator.settings import QUIET_S, RESTLESS, SETTLE_S, settings
from testkit.simulation import engine_state
from testkit.simulation.controllers import Controllers
from testkit.simulation.replica import Replica, RunLog
from testkit.virtual_time import VirtualLoop

START_S = 100_000.0
_FAULT_PHASES_S = (20, 30, 45, 90)


def run(seed: int) -> Outcome:
    shared_random.seed(seed)  # The service's jitter.
    with asyncio.Runner(loop_factory=partial(VirtualLoop, START_S)) as runner:
        return runner.run(_Run(seed).play())


class _Run:
    def __init__(self, seed: int) -> None:
        self._random = random = Random(seed)
        self._store, self._run_log = Store(), RunLog(count())
        documents, self._policy = settings(random)
        self._config = config_from_documents(documents)
        # Each has its own stream, so that a change in the scheduler leaves more of a seed as it was.
        nodes = random.randint(3, 7)
        self._churn = Churn(self._store, self._stream(), nodes=nodes, pods=nodes * random.choice((3, 4, 6)))
        # Each reading of load wakes all pods, which would hide a wake-up that was missed.
        self._agents = Agents(self._store, self._stream(), has_metrics=random.random() < 0.6)
        self._controllers = Controllers(self._store, self._stream())
        self._replica_count = random.choice((1, 2))
        self._replicas: list[Replica] = []
        self._tally: Counter[str] = Counter()

    async def play(self) -> Outcome:
        store, run_log = self._store, self._run_log
        asyncio.get_running_loop().set_exception_handler(
            lambda _, context: run_log.defects.append(
                context.get("exception") or RuntimeError(context["message"])
            )
        )
        self._churn.begin()
        ticking = asyncio.create_task(self._tick())
        await self._fault_phase()
        is_quiet = await self._recovery_phase()
        ticking.cancel()
        checker = Checker(
            store.changes, self._policy, lambda change, act, uid: run_log.observations[change.version]
        )
        if is_quiet:
            checker.judge_rest(store.now_s())
        found = [f"{run_log.last_write[1]} was still sent {SETTLE_S} s after the last fault"] * (not is_quiet)
        found += await self._compare_ledgers() if is_quiet else []
        found += ["".join(traceback.format_exception(defect)) for defect in run_log.defects]
        violations = checker.violations + [Violation(REST, store.now_s(), text) for text in found]
        return Outcome(violations, checker.tally + self._tally, store.changes)

    async def _tick(self) -> None:
        try:
            while True:
                self._controllers.tick()
                self._agents.tick()
                self._keep_replicas()
                await asyncio.sleep(1)
        except Exception as defect:
            self._run_log.defects.append(defect)

    def _keep_replicas(self) -> None:
        for replica in [replica for replica in self._replicas if replica.task.done()]:
            self._replicas.remove(replica)
            self._tally["restarts"] += 1
            failure = None if replica.task.cancelled() else replica.task.exception()
            self._run_log.defects += [one for one in _causes(failure) if not isinstance(one, LeaseLostError)]
        if len(self._replicas) < self._replica_count:
            self._replicas.append(Replica(self._store, self._config, self._stream(), self._run_log))
            self._replicas[-1].faults.note_effect(self._config.leader_election.lease_duration)

    async def _fault_phase(self) -> None:
        random, store = self._random, self._store
        fault_rate = random.choice((0.0, 0.2, 0.5, 0.5))
        ends_at_s = START_S + random.choice(_FAULT_PHASES_S)
        while store.now_s() < ends_at_s:
            await asyncio.sleep(random.choice((0.005, 0.02, 1, 3)) * random.random() * 2)
            self._churn.step()
            if random.random() >= fault_rate or not self._replicas:
                continue
            await asyncio.sleep(
                random.uniform(0, 0.03)
            )  # So that it may strike in the middle of a decision's writes.
            replica, fate = random.choice(self._replicas[:1] * 2 + self._replicas or [None]), random.random()
            if replica is None:
                continue
            if fate < 0.04:
                replica.kill()
            elif fate < 0.08:
                replica.stop.set()
            else:
                replica.faults.inject(store.version)
            self._tally["faults"] += 1

    async def _recovery_phase(self) -> bool:
        """Returns whether the cluster came to rest."""
        store, began_at_s = self._store, self._store.now_s()
        self._agents.failure_rate = 0.0
        for replica in self._replicas:
            replica.faults.clear()
        while store.now_s() < began_at_s + SETTLE_S:
            changed_at_s = next(
                change.at_s for change in reversed(store.changes) if change.kind not in RESTLESS
            )
            effects_until_s = [replica.faults.effects_until_s for replica in self._replicas]
            wait_s = (
                max(began_at_s, changed_at_s, self._run_log.last_write[0], *effects_until_s)
                + QUIET_S
                - store.now_s()
            )
            if wait_s <= 0:
                return True
            await asyncio.sleep(wait_s + 0.1)
        return False

    async def _compare_ledgers(self) -> list[str]:
        fresh = Replica(self._store, self._config, self._stream(), self._run_log)
        await asyncio.sleep(1)  # It lists everything, and finds the Lease held.
        now_s = self._store.now_s()
        return [
            text for replica in self._replicas for text in engine_state.differences(replica, fresh, now_s)
        ]

    def _stream(self) -> Random:
        return Random(self._random.random())


def _causes(failure: BaseException | None) -> Iterator[BaseException]:
    if isinstance(failure, BaseExceptionGroup):
        for part in failure.exceptions:
            yield from _causes(part)
    elif failure:
        yield failure
