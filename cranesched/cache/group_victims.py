"""Which pods are evicted together: a group that would fall below its minimum goes whole."""

from collections import Counter

from cranesched.api.pod import Pod
from cranesched.api.shape import GroupKey
from cranesched.cache.cluster import Cluster


class GroupVictims:
    """For one preemptor. It keeps its first answer, so ask about a group before removing any member."""

    def __init__(self, cluster: Cluster, preemptor: Pod) -> None:
        self._cluster = cluster
        self._own = preemptor.shape.group
        self._groups: dict[GroupKey, tuple[list[Pod], int]] = {}

    def same_group(self, pod: Pod) -> bool:
        """Whether the pod is in the preemptor's group, and so can be no victim."""
        return self._own is not None and pod.shape.group == self._own

    def group_broken_by(self, pod: Pod, victims: list[Pod]) -> list[Pod]:
        """The whole group, if it cannot spare this pod on top of those victims. Otherwise nothing."""
        if pod.shape.group is None or pod.terminating:
            return []
        members, surplus = self._members_and_surplus(pod.shape.group)
        return members if _losses(victims)[pod.shape.group] >= surplus else []

    def count_broken(self, victims: list[Pod]) -> int:
        return sum(lost > self._members_and_surplus(key)[1] for key, lost in _losses(victims).items())

    def _members_and_surplus(self, key: GroupKey) -> tuple[list[Pod], int]:
        """The surplus is how many it can lose. A lone member takes no other with it."""
        if key not in self._groups:
            groups = self._cluster.groups
            members = [pod for pod in groups.placed(key) if pod.uid not in self._cluster.victims]
            minimum = (groups.minimum(key) or 0) if len(members) > 1 else 0
            self._groups[key] = members, len(members) - minimum
        return self._groups[key]


def _losses(victims: list[Pod]) -> Counter[GroupKey]:
    return Counter(pod.shape.group for pod in victims if pod.shape.group and not pod.terminating)
