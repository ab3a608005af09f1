"""Schedules a fixed set of objects until nothing more can be placed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import chain, count
from typing import NamedTuple

from cranesched.api.kinds import ref_of
from cranesched.api.pod import Pod
from cranesched.framework.messages import message_of
from cranesched.framework.steps import Bind
from cranesched.scheduler.decisions import Placement, Preemption, Rejection, Skip
from cranesched.scheduler.engine import Engine
from cranesched.scheduler.queue import RETRY_EVERYTHING_S

_GATED = "Scheduling is blocked due to non-empty scheduling gates"


@dataclass(slots=True)
class PodOutcome:
    """The node that a pod got in a simulation, or why it got none."""

    pod: Pod
    node: str | None = None
    reason: str | None = _GATED
    # What the scheduler would write on the pod.
    annotations: dict[str, str] = field(default_factory=dict)


class Eviction(NamedTuple):
    """A pod that was preempted in a simulation."""

    victim: Pod
    preemptor: Pod
    # The outcome of the pod that its controller creates to replace it.
    successor: PodOutcome | None


class Simulation:
    """Runs the engine in simulated time, applying each decision at once."""

    def __init__(
        self, engine: Engine, now_s: float, replacement_of: Callable[[Pod], Pod | None] = lambda victim: None
    ) -> None:
        # By UID, for each pod that came without a node, in the order given.
        self.outcomes: dict[str, PodOutcome] = {}
        self.evictions: list[Eviction] = []
        self._replacements: dict[str, PodOutcome] = {}
        self._replacement_of = replacement_of
        self._engine = engine
        self._serial = count()
        engine.pods_finish = False
        self._now_s = now_s
        # When the last of the timeouts that pods are waiting out ends.
        self._quiet_at_s = now_s

    def run(self, pods: Iterable[Pod]) -> None:
        """The engine must already have observed these pods and every other object."""
        self.outcomes = {pod.uid: PodOutcome(pod) for pod in pods if not pod.node_name}
        # A pod may be waiting for one that comes later, so go round until a round changes nothing.
        is_first = True
        while (progressed := self._round() or is_first) or self._now_s < self._quiet_at_s:
            is_first = False
            self._now_s = self._now_s + RETRY_EVERYTHING_S if progressed else self._quiet_at_s
            self._remove_terminating(self._engine.cluster.pods.values())

    def _round(self) -> bool:
        progressed = False
        for action in chain.from_iterable(iter(lambda: self._engine.decide(self._now_s), None)):
            if isinstance(action, Placement):
                self._place(action)
                progressed = True
            elif isinstance(action, Rejection):
                self._reject(action)
            elif isinstance(action, Preemption):
                self._evict(action)
            elif isinstance(action, Skip):
                self._outcome(action.pod).reason = f"skip schedule deleting pod: {action.pod.key}"
        return progressed

    def _reject(self, rejection: Rejection) -> None:
        message = message_of(rejection.diagnosis)
        for pod in rejection.pods:
            self._outcome(pod).reason = message
        if rejection.nominated_node_name:
            self._remove_terminating(self._engine.cluster.pods_on(rejection.nominated_node_name))
        else:
            self._quiet_at_s = max(self._quiet_at_s, rejection.diagnosis.retry_at_s or 0.0)

    def _outcome(self, pod: Pod) -> PodOutcome:
        return self.outcomes.get(pod.uid) or self._replacements[pod.uid]

    def _place(self, placement: Placement) -> None:
        pod = placement.pod
        self._engine.observe(ref_of(pod), pod, self._now_s)
        outcome = self._outcome(pod)
        outcome.node, outcome.reason = pod.node_name, None
        for step in placement.steps:
            if isinstance(step, Bind):
                outcome.annotations |= step.stamped(int(self._now_s) * 10**9 + next(self._serial))

    def _evict(self, preemption: Preemption) -> None:
        """Victims leave at once."""
        for victim in preemption.victims:
            preemptor = preemption.preemptor_of(victim)
            self._engine.observe(ref_of(victim), None, self._now_s)
            successor = None
            # A pod placed here is not recreated, so that two pods cannot evict each other for ever.
            if placed := self.outcomes.get(victim.uid) or self._replacements.get(victim.uid):
                placed.node, placed.reason, placed.annotations = None, f"Preempted by {preemptor.key}", {}
            elif pod := self._replacement_of(victim):
                successor = self._replacements[pod.uid] = PodOutcome(pod)
                self._engine.observe(ref_of(pod), pod, self._now_s)
            self.evictions.append(Eviction(victim, preemptor, successor))

    def _remove_terminating(self, pods: Iterable[Pod]) -> None:
        for pod in [pod for pod in pods if pod.terminating]:
            self._engine.observe(ref_of(pod), None, self._now_s)
