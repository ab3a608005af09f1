"""Each move, from its eviction until its replacement is Ready, and what holds further moves back."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from cranesched.engine.engine import Engine
from cranesched.model.load.descheduling import DeschedulerConfig
from cranesched.model.pod import Pod
from cranesched.model.shape import WorkloadKey
from cranesched.state.relocations import Expected, Relocations

_NO_RETURN_S = 300.0
# An eviction whose answer was lost has either shown by then, or did not happen.
_CONFIRM_S = 60.0
_RETRY_S = 10.0
# For a PodDisruptionBudget's status to catch up with a Ready replacement.
_LINGER_S = 1.0


class Cause(StrEnum):
    HOT_NODE = "HotNode"
    CONSOLIDATION = "Consolidation"


class Move(NamedTuple):
    pod: Pod
    target: str
    cause: Cause
    # The cause in words, with its figures.
    why: str


class Ending(StrEnum):
    READY = "ready"
    # No pod was evicted.
    REFUSED = "refused"
    NOT_READY = "not_ready"
    PENDING = "pending"


@dataclass(slots=True)
class _Flight:
    move: Move
    started_at_s: float
    # The workload's pods before, and how many of them were Ready.
    known: frozenset[str]
    ready: int
    # When the pod left, or is to.
    gone_by_s: float = math.inf
    recovered_at_s: float = math.inf


class Moves:
    def __init__(self, engine: Engine, config: DeschedulerConfig) -> None:
        self._engine, self._cluster, self._config = engine, engine.cluster, config
        self._ledger = engine.cluster.ledger(Relocations)
        self._flights: dict[WorkloadKey, _Flight] = {}
        # Workloads, and replacements by UID, that are left alone until then.
        self._resting: dict[WorkloadKey | str, float] = {}
        self.halted_until_s = -math.inf

    def __iter__(self) -> Iterator[Move]:
        return (flight.move for flight in self._flights.values())

    @property
    def has_room(self) -> bool:
        return len(self._flights) < self._config.max_moves_at_once

    def is_moving(self, workload: WorkloadKey) -> bool:
        return workload in self._flights

    def is_resting(self, who: WorkloadKey | str) -> bool:
        return who in self._resting

    def start(self, move: Move, now_s: float) -> None:
        ledger, workload = self._ledger, move.pod.shape.top_workload
        known = frozenset(ledger.replicas[workload])
        self._flights[workload] = _Flight(move, now_s, known, self._ready(workload))
        ledger.expected[workload] = Expected(move.target, known)
        ledger.sources.setdefault(workload, {})[move.pod.node_name] = math.inf
        self._cluster.budgets.charge(move.pod)

    def refused(self, move: Move, now_s: float, *, is_passing: bool) -> None:
        workload = move.pod.shape.top_workload
        if (flight := self._flights.get(workload)) and flight.move is move:
            self._end(flight, Ending.REFUSED, now_s)
            self._resting[workload] = now_s + (_RETRY_S if is_passing else self._config.cooldown)

    def follow(self, now_s: float) -> list[tuple[Move, Ending]]:
        """Returns the moves that have just ended."""
        ended = [(flight, end) for flight in self._flights.values() if (end := self._ending(flight, now_s))]
        for flight, ending in ended:
            self._end(flight, ending, now_s)
        self._resting = {who: until_s for who, until_s in self._resting.items() if until_s > now_s}
        for workload, sources in list(self._ledger.sources.items()):
            if workload not in self._flights and self._cluster.backlog.by_top_workload[workload]:
                # A pod that came later does not wait longer for the bar than a replacement would.
                soon_s = now_s + self._config.pending_timeout
                sources |= {name: min(until_s, soon_s) for name, until_s in sources.items()}
            for name in [name for name, until_s in sources.items() if until_s <= now_s]:
                self._admit(workload, name)
        return [(flight.move, ending) for flight, ending in ended]

    def _ending(self, flight: _Flight, now_s: float) -> Ending | None:
        shape, victim = flight.move.pod.shape, self._cluster.pods.get(flight.move.pod.uid)
        if victim and not victim.terminating:
            return Ending.REFUSED if now_s > flight.started_at_s + _CONFIRM_S else None
        flight.gone_by_s = min(
            flight.gone_by_s, max(victim.gone_by_s, flight.started_at_s) if victim else now_s
        )
        controller, waited_s = self._cluster.catalog.controller_of(shape), now_s - flight.gone_by_s
        if self._cluster.backlog.by_top_workload[shape.top_workload]:
            return Ending.PENDING if waited_s >= self._config.pending_timeout else None
        wanted = min(flight.ready, controller.replicas) if controller else flight.ready
        if victim is None and self._ready(shape.top_workload) >= wanted:
            flight.recovered_at_s = min(flight.recovered_at_s, now_s)
            return Ending.READY if now_s >= flight.recovered_at_s + _LINGER_S else None
        return Ending.NOT_READY if waited_s >= self._config.ready_timeout else None

    def _end(self, flight: _Flight, ending: Ending, now_s: float) -> None:
        pod, ledger, rest_until_s = flight.move.pod, self._ledger, now_s + self._config.cooldown
        workload = pod.shape.top_workload
        del self._flights[workload], ledger.expected[workload]
        self._resting |= dict.fromkeys(ledger.replicas.get(workload, set()) - flight.known, rest_until_s)
        if ending in (Ending.NOT_READY, Ending.PENDING):
            self._resting[workload] = rest_until_s
        if ending is Ending.REFUSED:
            self._cluster.budgets.refund(pod)
            self._admit(workload, pod.node_name)
        elif ending is Ending.PENDING:
            self.halted_until_s = rest_until_s
            # A pod back on its source is better than one that waits.
            for name in list(ledger.sources[workload]):
                self._admit(workload, name)
        elif flight.move.cause is Cause.CONSOLIDATION:  # An emptied node ranks last, which is enough.
            self._admit(workload, pod.node_name)
        else:
            ledger.sources[workload][pod.node_name] = now_s + _NO_RETURN_S

    def _admit(self, workload: WorkloadKey, node_name: str) -> None:
        sources = self._ledger.sources
        del sources[workload][node_name]
        if not sources[workload]:
            del sources[workload]
        self._engine.queue.wake()

    def _ready(self, workload: WorkloadKey) -> int:
        pods = (self._cluster.pods[uid] for uid in self._ledger.replicas.get(workload, ()))
        return sum(pod.is_ready and not pod.terminating for pod in pods)
