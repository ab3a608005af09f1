"""What has to happen, in order, for a decision to take effect. Any failure undoes the reservation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Write:
    """A JSON merge patch to the API object at `path`."""

    path: str
    patch: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class WaitUntil:
    """Waits for the watched state to meet a condition. `what` completes "waiting for ..."."""

    what: str
    is_met: Callable[[], bool]
    timeout_s: float
    # Says why there is no point in waiting any longer, if that is so.
    failure: Callable[[], str | None] = lambda: None


@dataclass(frozen=True, slots=True)
class Bind:
    """The last step. The API server copies the annotations to the pod in the same write."""

    annotations: Mapping[str, str]
    # Further annotations, which get the time of sending in Unix nanoseconds. Such Bindings go one at a time
    # per node, so that a node sees its pods in the order of these times.
    stamps: tuple[str, ...] = ()

    def stamped(self, unix_ns: int) -> Mapping[str, str]:
        return {**self.annotations, **dict.fromkeys(self.stamps, str(unix_ns))}


Step = Write | WaitUntil | Bind
