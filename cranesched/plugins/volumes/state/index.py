"""Sets by key, with no entry left behind for an empty one."""

from collections.abc import Collection, Hashable
from typing import Generic, TypeVar

_Key = TypeVar("_Key", bound=Hashable)
_Member = TypeVar("_Member", bound=Hashable)


class Index(Generic[_Key, _Member]):
    """A mapping from keys to sets."""

    def __init__(self) -> None:
        self.members: dict[_Key, set[_Member]] = {}

    def __getitem__(self, key: _Key) -> Collection[_Member]:
        return self.members.get(key, ())

    def add(self, key: _Key, member: _Member) -> None:
        self.members.setdefault(key, set()).add(member)

    def remove(self, key: _Key, member: _Member) -> None:
        self.members[key].remove(member)
        if not self.members[key]:
            del self.members[key]
