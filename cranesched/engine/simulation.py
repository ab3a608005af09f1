"""Schedules a fixed set of objects until nothing more can be placed."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from cranesched.engine.decisions import Placement, Rejection
from cranesched.engine.engine import Engine
from cranesched.engine.queue import RETRY_EVERYTHING_S
from cranesched.model import kinds
from cranesched.model.kinds import Ref
from cranesched.model.pod import Pod
from cranesched.model.steps import Bind

_GATED = "Scheduling is blocked due to non-empty scheduling gates"


@dataclass(slots=True)
class Outcome:
    pod: Pod
    node: str | None = None
    reason: str | None = _GATED
    # What the scheduler would write on the pod.
    annotations: dict[str, str] = field(default_factory=dict)


def simulate(engine: Engine, objects: Iterable[tuple[Ref, Any]]) -> list[Outcome]:
    """An outcome for each pod that came without a node, in the order given."""
    outcomes: dict[str, Outcome] = {}
    now_s = 0.0
    for ref, value in objects:
        engine.observe(ref, value, now_s)
        if ref.kind is kinds.POD and not value.node_name:
            outcomes[ref.uid] = Outcome(value)
    # A pod may be waiting for one that comes later, so go round until a round places nothing.
    while _round(engine, outcomes, now_s):
        now_s += RETRY_EVERYTHING_S
    return list(outcomes.values())


def _round(engine: Engine, outcomes: dict[str, Outcome], now_s: float) -> bool:
    progressed = False
    while decision := engine.decide(now_s):
        if isinstance(decision, Placement):
            pod = decision.pod
            engine.observe(Ref(kinds.POD, pod.namespace, pod.name, pod.uid), pod, now_s)
            outcome = outcomes[pod.uid]
            outcome.node, outcome.reason = pod.node_name, None
            for step in decision.steps:
                if isinstance(step, Bind):
                    outcome.annotations |= step.annotations
            progressed = True
        elif isinstance(decision, Rejection):
            for pod in decision.pods:
                outcomes[pod.uid].reason = decision.verdict.message
        else:
            outcomes[decision.pod.uid].reason = f"skip schedule deleting pod: {decision.pod.key}"
    return progressed
