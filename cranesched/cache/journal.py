"""The undo log behind transactions. Whatever a scheduling attempt changes, it changes through this."""

from collections.abc import Callable, Hashable, MutableMapping
from typing import Any, Self, TypeVar

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")
_ABSENT: Any = object()


class Journal:
    """Records how to reverse each change while a transaction is open. Outside one it records nothing."""

    def __init__(self) -> None:
        # None while no transaction is open, and while one is being rolled back.
        self.undo: list[tuple[Callable[..., object], tuple[Any, ...]]] | None = None
        self.on_commit: list[Callable[[], object]] = []

    def record(self, undo: Callable[..., object], *arguments: Any) -> None:
        """`undo(*arguments)` reverses a change that the caller is making."""
        if self.undo is not None:
            self.undo.append((undo, arguments))

    def after_commit(self, action: Callable[[], object]) -> None:
        """Runs the action once the outermost transaction commits, or at once if there is none."""
        if self.undo is None:
            action()
        else:
            self.on_commit.append(action)
            self.record(self.on_commit.pop)

    def put(self, mapping: MutableMapping[_Key, _Value], key: _Key, value: _Value) -> None:
        self.record(_restore, mapping, key, mapping.get(key, _ABSENT))
        mapping[key] = value

    def pop(self, mapping: MutableMapping[_Key, _Value], key: _Key) -> _Value | None:
        if key in mapping:
            self.record(_restore, mapping, key, mapping[key])
        return mapping.pop(key, None)

    def put_in(self, index: dict[Any, dict[_Key, _Value]], outer: Hashable, key: _Key, value: _Value) -> None:
        """For a mapping of mappings, which holds no empty one."""
        if outer not in index:
            self.put(index, outer, {})
        self.put(index[outer], key, value)

    def pop_in(self, index: dict[Any, dict[_Key, _Value]], outer: Hashable, key: _Key) -> None:
        if key in index.get(outer, ()):
            self.pop(index[outer], key)
            if not index[outer]:
                self.pop(index, outer)

    def assign(self, owner: object, attribute: str, value: object) -> None:
        self.record(setattr, owner, attribute, getattr(owner, attribute))
        setattr(owner, attribute, value)


class Transaction:
    """A `with` block whose changes are undone when it ends, unless it commits. Never `await` in one.

    Transactions nest: what an inner one commits is still undone with the outer one.
    """

    __slots__ = ("_is_open", "_journal", "_outer")

    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    def __enter__(self) -> Self:
        self._outer, self._journal.undo, self._is_open = self._journal.undo, [], True
        return self

    def commit(self) -> None:
        """Keeps the changes, and ends the transaction. Any inner one must have ended."""
        journal, self._is_open = self._journal, False
        own, journal.undo = journal.undo, self._outer
        if self._outer is not None:
            self._outer += own or ()
        while self._outer is None and journal.on_commit:
            journal.on_commit.pop(0)()

    def roll_back(self) -> None:
        """Undoes the changes so far. The transaction stays open."""
        own, self._journal.undo = self._journal.undo, None
        for undo, arguments in reversed(own or ()):
            undo(*arguments)
        self._journal.undo = []

    def __exit__(self, *_: object) -> None:
        if self._is_open:
            self.roll_back()
            self._journal.undo = self._outer


def _restore(mapping: MutableMapping[_Key, _Value], key: _Key, value: _Value) -> None:
    if value is _ABSENT:
        del mapping[key]
    else:
        mapping[key] = value
