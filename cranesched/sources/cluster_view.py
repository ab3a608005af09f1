"""What a dashboard needs of a cluster, whether that is live or in files."""

from collections.abc import Iterable
from typing import Protocol

from cranesched.api.pod import Pod
from cranesched.explain.explanation import Explanation
from cranesched.scheduler.engine import Engine


class ClusterView(Protocol):
    """A read-only view of a cluster, live or from files."""

    @property
    def engine(self) -> Engine: ...

    @property
    def now_s(self) -> float: ...

    @property
    def notes(self) -> list[str]:
        """Which configuration is in force, and what could not be seen."""

    @property
    def is_stale(self) -> bool: ...

    def waiting(self) -> Iterable[Pod]: ...

    def explain(self, namespace: str, name: str) -> Explanation:
        """Raises InputError if there is no such pod."""
