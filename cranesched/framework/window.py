"""The part of a long list that the page asks for."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

_Item = TypeVar("_Item")


class Window(NamedTuple):
    text: str = ""
    limit: int = 100

    def matching(self, items: Iterable[_Item], name_of: Callable[[_Item], str]) -> list[_Item]:
        wanted = self.text.strip().lower()
        return [item for item in items if wanted in name_of(item).lower()]
