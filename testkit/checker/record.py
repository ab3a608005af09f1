"""The checker's input: what changed, and what the scheduler could have known when it acted."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from testkit.checker.pods import Json

# A namespace and a name.
Key = tuple[str, str]


class Change(NamedTuple):
    version: int
    at_s: float
    kind: str
    key: Key
    # None is a deletion.
    manifest: Json | None


class Hold(NamedTuple):
    """Room that the scheduler had set aside for a pod that it had not seen bound."""

    uid: str
    node: str
    cards: tuple[int, ...]
    cpus: frozenset[int]
    # For a placeholder: its gang's namespace and name, and what it requests.
    gang: Key | None = None
    requests: Mapping[str, int] | None = None


@dataclass(frozen=True, kw_only=True)
class ObservedVersions:
    """A decision is judged on what its maker had been told. That is the one allowance for lag."""

    # Decisions were made in this order.
    serial: int
    at_s: float
    # By kind: the decision was made on some version from the one to the other.
    oldest: Mapping[str, int]
    newest: Mapping[str, int]
    # The rest is known only in the simulation.
    holds: tuple[Hold, ...] | None = None
    # For a placement: the placeholders that had room reserved.
    placeholders: tuple[Hold, ...] = ()
    # For a preemption: who it is for, and every pod that the scheduler had chosen to evict by then.
    claimants: tuple[Hold, ...] | None = None
    victims: frozenset[str] = frozenset()
    # By quota and resource: what was held of its max against them, for a starving gang.
    withheld: Mapping[tuple[str, str], int] = field(default_factory=dict)


class Act(Enum):
    PLACEMENT = auto()
    PREEMPTION = auto()
    MOVE = auto()


# For the pod of this UID.
ObservedOf = Callable[[Change, Act, str], ObservedVersions]


class Violation(NamedTuple):
    rule: str
    at_s: float
    text: str


class Outcome(NamedTuple):
    violations: list[Violation]
    tally: Counter[str]
    changes: list[Change]


def key_of(manifest: Json) -> Key:
    return manifest["metadata"].get("namespace", ""), manifest["metadata"]["name"]
