"""Which pods go down with a victim: a gang that falls below its minimum is evicted whole."""

from collections import Counter

from cranesched.api.pod import Pod
from cranesched.cache.cluster import Cluster
from cranesched.cache.reservations import Nominations
from cranesched.plugins.gang.api import GroupKey


class GroupVictims:
    """It keeps its first answer, so ask about a gang before a trial removes any of its members."""

    def __init__(self, cluster: Cluster, nominations: Nominations, preemptor: Pod) -> None:
        self._cluster = cluster
        self._nominations = nominations
        self._own = preemptor.shape.gang and preemptor.shape.gang.key
        self._gangs: dict[GroupKey, tuple[list[Pod], int]] = {}

    def same_group(self, pod: Pod) -> bool:
        return pod.shape.gang is not None and pod.shape.gang.key == self._own

    def gang_broken_by(self, pod: Pod, victims: list[Pod]) -> list[Pod]:
        """The whole gang, if it cannot spare this pod on top of those victims. Otherwise nothing."""
        if pod.shape.gang is None or pod.terminating:
            return []
        members, surplus = self._strength(pod.shape.gang.key)
        return members if _losses(victims)[pod.shape.gang.key] >= surplus else []

    def broken(self, victims: list[Pod]) -> int:
        return sum(lost > self._strength(key)[1] for key, lost in _losses(victims).items())

    def _strength(self, key: GroupKey) -> tuple[list[Pod], int]:
        """Its members, and how many it can lose. A lone member takes no other down with it."""
        if key not in self._gangs:
            roster, doomed = self._cluster.gangs, self._nominations.doomed
            members, settings = (
                [pod for pod in roster.placed(key) if pod.uid not in doomed],
                roster.settings(key),
            )
            self._gangs[key] = (
                members,
                len(members) - (settings.minimum if settings and len(members) > 1 else 0),
            )
        return self._gangs[key]


def _losses(victims: list[Pod]) -> Counter[GroupKey]:
    return Counter(pod.shape.gang.key for pod in victims if pod.shape.gang and not pod.terminating)
