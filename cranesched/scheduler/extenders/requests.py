"""What the engine asks an extender, and the answers that it takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from cranesched.api.pod import Pod
from cranesched.config.extender import Extender, extender_name


class Verb(StrEnum):
    """The calls that an extender can serve."""

    FILTER = "filter"
    PRIORITIZE = "prioritize"
    PREEMPT = "preempt"
    BIND = "bind"

    def path_in(self, extender: Extender) -> str:
        """Empty if the extender lacks this verb."""
        return str(getattr(extender, f"{self}_verb"))

    def failure(self, index: int, cause: str) -> str:
        return f"running {self} of {extender_name(index)}: {cause}"


class NodeVictims(NamedTuple):
    """The pods that would leave one node."""

    victims: tuple[Pod, ...]
    budget_violations: int


@dataclass(frozen=True, slots=True, eq=False)
class ExtenderRequest:
    """One call to an extender. It must be answered with `Engine.respond`."""

    pod: Pod
    # Its place in the configuration.
    extender: int
    verb: Verb
    node_names: tuple[str, ...]
    # For preempt, by node.
    offers: Mapping[str, NodeVictims] = field(default_factory=dict)


class FilterResponse(NamedTuple):
    """The nodes that an extender passed, and why it rejected the others."""

    passed: frozenset[str]
    # Messages by node. Evictions might cure the first kind.
    failed: Mapping[str, str]
    unresolvable: Mapping[str, str]


class PrioritizeResponse(NamedTuple):
    """An extender's scores, by node name."""

    scores: Mapping[str, int]


class PreemptResponse(NamedTuple):
    """The nodes where the extender agrees to preempt, with the UIDs of the victims that it wants."""

    victims: Mapping[str, frozenset[str]]


class FailedCall(NamedTuple):
    """A call that gave no usable response."""

    message: str
    # The question could not be put, or its answer read. That is no reason to ignore the extender.
    is_ours: bool = False


ExtenderResponse = FilterResponse | PrioritizeResponse | PreemptResponse | FailedCall


class ResponseNeededError(Exception):
    """The attempt cannot go on without an answer. Raising it rolls back the open transactions."""

    def __init__(self, request: ExtenderRequest) -> None:
        self.request = request
