"""What the engine hands back. Carrying it out is the caller's job."""

from dataclasses import dataclass

from cranesched.api.kinds import Ref
from cranesched.api.pod import Pod
from cranesched.framework.steps import Step, Write
from cranesched.scheduler.extenders.requests import ExtenderRequest

UNSCHEDULABLE = "Unschedulable"
SCHEDULER_ERROR = "SchedulerError"


@dataclass(frozen=True, slots=True)
class PodCondition:
    """The reason and message of a PodScheduled=False condition, and the nomination that goes with it."""

    reason: str
    message: str
    nominated_node_name: str = ""


@dataclass(frozen=True, slots=True)
class Placement:
    """The pod holds its room on `pod.node_name` until it is seen bound or gone, or this is undone."""

    pod: Pod
    profile: str
    steps: tuple[Step, ...]
    attempts: int
    queued_at_s: float
    # The policy that placed it, and the pool that it chose.
    policy: Ref | None = None
    pool_name: str = ""
    # For an Event, if other policies select the pod too.
    conflict: str = ""


@dataclass(frozen=True, slots=True)
class Rejection:
    # The pod that was tried, and any of its waiting siblings that have yet to hear of this.
    pods: tuple[Pod, ...]
    profile: str
    verdict: PodCondition
    # To be evicted from the nominated node. For each that is not, call `Engine.spare`.
    victims: tuple[Pod, ...] = ()
    # When it is to be tried again even if nothing changes.
    retry_at_s: float | None = None
    conflict: str = ""
    # Writes that may let it be placed later. Nothing waits for them.
    fixes: tuple[Write, ...] = ()
    # Set if the cause is a defect in the scheduler.
    exception: Exception | None = None


@dataclass(frozen=True, slots=True)
class Skip:
    """The pod is being deleted, so it has left the queue."""

    pod: Pod
    profile: str


@dataclass(frozen=True, slots=True)
class Together:
    """A gang's decisions. Its placements are all to be started at once. Empty if a pod waits its turn."""

    parts: tuple[Placement | Rejection, ...]


Decision = Placement | Rejection | Skip | ExtenderRequest | Together


def parts_of(decision: Decision) -> tuple[Placement | Rejection | Skip | ExtenderRequest, ...]:
    return decision.parts if isinstance(decision, Together) else (decision,)
