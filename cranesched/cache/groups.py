"""The members of each group of pods that is placed, and evicted, as a whole."""

from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

from cranesched.api.pod import Pod
from cranesched.api.shape import GroupKey
from cranesched.cache.journal import Journal
from cranesched.cache.nodes import NodeTable
from cranesched.cache.tracker import Tracker

if TYPE_CHECKING:
    from _collections_abc import dict_values


class Groups(Tracker):
    """Indexes pods by their group. What a group needs is for a `GroupSource` plugin to say."""

    def __init__(self, nodes: NodeTable, journal: Journal) -> None:
        super().__init__(nodes)
        # Each gives a group's minimum, or None if it does not know the group.
        self.minimums: list[Callable[[GroupKey], int | None]] = []
        self._journal = journal
        self._placed: dict[GroupKey, dict[str, Pod]] = {}
        self._pending: dict[GroupKey, dict[str, Pod]] = {}
        self._gated: dict[GroupKey, dict[str, Pod]] = {}

    def minimum(self, key: GroupKey) -> int | None:
        return next(filter(None, (minimum_of(key) for minimum_of in self.minimums)), None)

    def placed(self, key: GroupKey) -> Collection[Pod]:
        """On a node, or assumed to be, and not being deleted."""
        return self._placed.get(key, {}).values()

    def pending(self, key: GroupKey) -> "dict_values[str, Pod]":
        """In the queue, and neither gated nor being deleted. A transaction that places one leaves it here."""
        return self._pending.get(key, {}).values()

    def gated(self, key: GroupKey) -> Collection[Pod]:
        return self._gated.get(key, {}).values()

    def put_queued(self, pod: Pod, *, gated: bool) -> None:
        if pod.terminating:
            self.remove_queued(pod)
        elif key := pod.shape.group:
            self._journal.pop_in(self._pending if gated else self._gated, key, pod.uid)
            self._journal.put_in(self._gated if gated else self._pending, key, pod.uid, pod)

    def remove_queued(self, pod: Pod) -> None:
        if key := pod.shape.group:
            self._journal.pop_in(self._pending, key, pod.uid)
            self._journal.pop_in(self._gated, key, pod.uid)

    def add(self, pod: Pod, row: int) -> None:
        if pod.shape.group and not pod.terminating:
            self._placed.setdefault(pod.shape.group, {})[pod.uid] = pod

    def remove(self, pod: Pod, row: int) -> None:
        if (key := pod.shape.group) and not pod.terminating:
            del self._placed[key][pod.uid]
            if not self._placed[key]:
                del self._placed[key]
