"""The interface of load sources."""

from collections.abc import Sequence
from typing import Protocol

from cranesched.plugins.load.api.report import PodUsage, Report


class SourceError(Exception):
    """A source could not be read. The message is one line and holds no credentials."""


class Source(Protocol):
    """A source of node and pod usage. Its reads raise SourceError."""

    # If so, it is asked for one metric at a time, each at its own period. Otherwise for all at once.
    reads_singly: bool

    async def nodes(self, metrics: Sequence[str]) -> Report: ...

    async def pods(self) -> PodUsage: ...
