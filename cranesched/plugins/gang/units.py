"""Which pods have to be placed together with a given one."""

from typing import NamedTuple

from cranesched.api.kinds import POD_GROUPS
from cranesched.api.pod import Pod
from cranesched.framework.plugin import Diagnosis, forbidden
from cranesched.plugins.gang.api import BATCH, MAX_GROUP_SIZE, GroupKey, MatchPolicy, batch_of
from cranesched.plugins.gang.state import GangSettings
from cranesched.scheduler.commit import SchedulerState
from cranesched.scheduler.queue import QueuedPodInfo

WAITING_FOR_GANG = "WaitingForGang"


class Squad(NamedTuple):
    """One gang's waiting pods, of which it needs so many."""

    key: GroupKey
    settings: GangSettings
    need: int
    entries: list[QueuedPodInfo]


class Muster(NamedTuple):
    """The gangs of a group that have yet to reach their minimum."""

    squads: list[Squad]

    @property
    def name(self) -> str:
        return " and ".join(f"gang {'/'.join(squad.key)}" for squad in self.squads)

    @property
    def need(self) -> int:
        return sum(squad.need for squad in self.squads)

    @property
    def entries(self) -> list[QueuedPodInfo]:
        return [entry for squad in self.squads for entry in squad.entries]

    @property
    def key(self) -> frozenset[GroupKey]:
        return frozenset(squad.key for squad in self.squads)


def muster(docket: SchedulerState, pod: Pod) -> Muster | Diagnosis | None:
    """None if its gang no longer constrains the pod."""
    assert pod.shape.gang
    roster, own = docket.cluster.gangs, pod.shape.gang.key
    keys, needs = [own], []
    for key in keys:
        name, settings = "/".join(key), roster.settings(key)
        if settings is None and (refusal := forbidden(docket.cluster.store, *POD_GROUPS)):
            return refusal
        if settings is None:
            why = pod.shape.gang.lack if key == own else "it is in this gang's group, and does not exist yet"
            return Diagnosis(
                f"waiting for gang {name}: {why}", reason=WAITING_FOR_GANG, code="GangUndeclared"
            )
        need = _need(docket, key, settings)
        if key == own and need <= 0:
            return None
        if len(docket.queue.members(key)) < need:
            # With no count of those that exist, or each arrival would rewrite every member.
            message = f"waiting for gang {name} to have {settings.minimum} pods ({settings.match_policy})"
            return Diagnosis(message, reason=WAITING_FOR_GANG, code="GangTooFewPods")
        needs.append((key, settings, need))
        keys += [other for other in dict.fromkeys(settings.group) if other not in keys]
        if len(keys) > MAX_GROUP_SIZE:
            return Diagnosis(
                f"the gang's group has more than the limit of {MAX_GROUP_SIZE} gangs",
                is_error=True,
                code="GangGroupTooLarge",
            )
    return Muster(
        [Squad(key, s, need, list(docket.queue.members(key))) for key, s, need in sorted(needs) if need > 0]
    )


def _need(docket: SchedulerState, key: GroupKey, settings: GangSettings) -> int:
    roster, policy = docket.cluster.gangs, settings.match_policy
    placed, doomed = roster.placed(key), docket.nominations.doomed
    if doomed:
        placed = [pod for pod in placed if pod.uid not in doomed]
    if policy is MatchPolicy.ONCE_SATISFIED and roster.was_satisfied(key):
        return 0
    if policy is MatchPolicy.ONLY_WAITING:
        # Pods that were released together stay a batch, however far their binding got.
        batches = {text for text in {pod.shape.annotations.get(BATCH) for pod in placed} if text}
        waiting = {batch_of([entry.pod.uid]) for entry in docket.queue.members(key)} if batches else set()
        open_batches = {text for text in batches if not waiting.isdisjoint(text.split(","))}
        return settings.minimum - sum(
            pod.uid in docket.assumed or pod.shape.annotations.get(BATCH) in open_batches for pod in placed
        )
    succeeded = 0 if policy is MatchPolicy.WAITING_AND_RUNNING else len(roster.members(key).succeeded)
    return settings.minimum - len(placed) - succeeded
