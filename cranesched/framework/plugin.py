"""What a plugin is, and the values that it hands to the engine."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum, auto
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from cranesched.api import wire
from cranesched.api.kind import Kind
from cranesched.api.kinds import FORBIDDEN
from cranesched.api.pod import Pod
from cranesched.api.settings import Settings
from cranesched.api.shape import Shape
from cranesched.cache.cluster import Cluster
from cranesched.cache.object_store import ObjectStore
from cranesched.config.scheduler import Config
from cranesched.framework.steps import WaitUntil, Write
from cranesched.kernels import selection
from cranesched.kernels.arrays import Flags, Floats, Ints, Mask, Rows, Table
from cranesched.plugins.pools.policy import PoolPolicy


class ExtensionPoint(StrEnum):
    """kube-scheduler's extension points. A configuration switches a plugin on or off at each."""

    PRE_ENQUEUE = "preEnqueue"
    QUEUE_SORT = "queueSort"
    PRE_FILTER = "preFilter"
    FILTER = "filter"
    POST_FILTER = "postFilter"
    PRE_SCORE = "preScore"
    SCORE = "score"
    RESERVE = "reserve"
    PERMIT = "permit"
    PRE_BIND = "preBind"
    BIND = "bind"
    POST_BIND = "postBind"


FILTERING = frozenset({ExtensionPoint.PRE_FILTER, ExtensionPoint.FILTER})
SCORING = frozenset({ExtensionPoint.PRE_SCORE, ExtensionPoint.SCORE})


class Reason(NamedTuple):
    """Why a node was rejected. An empty `text` marks a bit that only qualifies the others."""

    text: str
    # Whether taking pods off the node could cure it.
    resolvable: bool = False
    # Words it with figures for the pod's message, given the nodes that it rejected.
    detail: Callable[[Rows], str] | None = None
    # Its stable name in explanations, listed in docs/explain.md. By default the plugin's name.
    code: str = ""
    # Tells apart the reasons that share a code, such as by resource.
    subject: str = ""


@dataclass(frozen=True, slots=True)
class BindActions:
    """What a plugin needs done for a pod that has been given a node."""

    steps: tuple[Write | WaitUntil, ...] = ()
    annotations: Mapping[str, str] = field(default_factory=dict)
    # See `Bind`.
    timestamp_annotations: tuple[str, ...] = ()


class Allocator(NamedTuple):
    """Gives a pod particular parts of its node."""

    # Returns the pod with its grant. The pod is not yet accounted for, and the row has passed every filter.
    # It runs in trials too, so it changes nothing.
    choose: Callable[[Pod, int], Pod]
    # Called once, when the placement is final and all of the pod's gang is accounted for.
    confirm: Callable[[Pod], BindActions | None] = lambda pod: None


class Filter(NamedTuple):
    # Bit i of a mask stands for reasons[i].
    reasons: tuple[Reason, ...]
    # Returns a mask with an entry for each of the rows, or None if they all pass.
    check: Callable[[Rows], Mask | None]
    # For preemption, which skips nodes where nothing that it may evict could change this filter's mind.
    concerns: Callable[[Shape], bool] = lambda other: True
    # Set by the filter that compares requests with allocatable: its terms, for preemption's estimates.
    demand: Table | None = None
    # It searches each node in turn, so it runs last, and on the best nodes first until one passes.
    is_search: bool = False
    allocator: Allocator | None = None

    def unresolvable_bits(self) -> int:
        return sum(1 << bit for bit, reason in enumerate(self.reasons) if not reason.resolvable)


class Precedence(IntEnum):
    """Ranks that keep nodes out of trouble count before all else in a tier, in this order."""

    TARGET = auto()
    LOAD = auto()
    EMPTIED = auto()


class Rank(NamedTuple):
    """Without a precedence, it counts after the pod's own preferences and before all other scores."""

    # A figure for each of the rows, or None if they all tie. The lowest wins.
    figures: Callable[[Rows], Floats | None]
    # It chooses before those of the filters.
    allocator: Allocator | None = None
    precedence: Precedence | None = None


# Adds weight x score (0..100) for each of the rows to the totals.
Scorer = Callable[[Rows, int, Ints], None]


@dataclass(frozen=True, slots=True)
class Uniform:
    """The same score on every node. Decisions skip it, and explanations still show it."""

    score: int

    def __call__(self, rows: Rows, weight: int, totals: Ints) -> None:
        totals += weight * self.score


@dataclass(frozen=True, slots=True)
class ByRequests:
    """A score that reads only the node itself and what is requested on it, so decisions can remember it."""

    scorer: Scorer

    def __call__(self, rows: Rows, weight: int, totals: Ints) -> None:
        self.scorer(rows, weight, totals)


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """The pod cannot be placed, whatever the node."""

    message: str
    # No new node would help, so autoscalers must not see the pod as Unschedulable.
    is_error: bool = False
    # It is about this pod and not its shape, so its siblings are still tried.
    pod_specific: bool = False
    # Try again then, even if nothing has changed.
    retry_at_s: float | None = None
    # The condition's reason, for a wait that is no error and that more nodes would not end either.
    reason: str = ""
    # As in `Reason`.
    code: str = ""
    subject: str = ""
    # What it was worded from, for its plugin's advisor.
    facts: Any = None


def forbidden(store: ObjectStore, *needed: Kind) -> Diagnosis | None:
    """For a pod that needs objects of these kinds: why it waits, if the scheduler may not read one."""
    for kind in needed:
        if right := store.objects(FORBIDDEN).get(("", kind.label)):
            # An error, since no new node would help.
            message = f"the pod needs {kind.name} objects, and the scheduler lacks the right to {right}"
            return Diagnosis(message, is_error=True)
    return None


class UnschedulableError(Exception):
    """Raised by a filter that finds, on some node, that the whole attempt cannot go on."""

    def __init__(self, refusal: Diagnosis) -> None:
        self.refusal = refusal


class NoArgs(Settings):
    pass


_Args = TypeVar("_Args", bound=Settings)


class Plugin(Generic[_Args]):
    """A rule, with one instance for each profile that uses it.

    `pre_filter`, `filter`, `rank` and `score` run once per shape and return None if the rule has nothing to
    say about it. What they return is kept until something other than a pod changes: it may hold facts about
    nodes, but must read the ledgers each time that it is called.
    """

    name: ClassVar[str]
    points: ClassVar[frozenset[ExtensionPoint]]
    args_type: ClassVar[type[Settings]] = NoArgs
    default_weight: ClassVar[int] = 1
    # If not, it is on where it is enabled or given arguments.
    on_by_default: ClassVar[bool] = True
    # Plugins whose scores are left out while this one scores.
    replaces_scores: ClassVar[tuple[str, ...]] = ()
    # Kinds of object that are watched for its sake.
    reads: ClassVar[tuple[Kind, ...]] = ()
    # Its refusals mean that cranesched lacks a feature that the pod needs.
    guards_unsupported: ClassVar[bool] = False
    # Disabling `*` leaves it on. Only its name switches it off.
    survives_wildcard: ClassVar[bool] = False
    # Where it must be enabled for a pod that needs it to be placed.
    switch: ClassVar[ExtensionPoint] = ExtensionPoint.FILTER

    def __init__(self, cluster: Cluster, args: _Args, config: Config) -> None:
        self.cluster = cluster
        self.args = args
        self.config = config

    @classmethod
    def need_of(cls, shape: Shape, config: Config) -> str | None:
        """What the pod asks for that only this plugin provides. It completes "the pod ..."."""
        return None

    def weight(self, configured: int | None) -> int:
        """`configured` is None if the profile does not list the plugin, and 0 if it gives no weight."""
        return self.default_weight if configured is None else configured or 1

    def watches(self) -> tuple[Kind, ...]:
        return self.reads

    def packs(self) -> bool:
        """Whether ties should go to the node with the most pods, not the fewest."""
        return False

    def admits(self, pod: Pod) -> bool:
        """Whether the pod may enter the queue. Asked again whenever the pod changes."""
        return True

    def pools(self, shape: Shape) -> list[PoolPolicy]:
        """The orders of pools that claim the shape, the strongest first. This is part of preFilter."""
        return []

    def all_pools(self) -> list[PoolPolicy]:
        """Those that come from an object, whose status reports on them."""
        return []

    def pools_version(self) -> Hashable:
        """Changes whenever `pools` or `overrides_pools` may answer differently."""
        return None

    def overrides_pools(self, shape: Shape) -> bool:
        return False

    def tolerations(self, shape: Shape) -> tuple[wire.Toleration, ...]:
        """Added to the pod's own for every filter and score. This is part of preFilter."""
        return ()

    def is_preference(self, shape: Shape) -> bool:
        """Whether its score is one that the pod itself asked for. Where ranks apply, those count first."""
        return False

    def pre_filter(self, shape: Shape) -> Filter | Diagnosis | None:
        return None

    def filter(self, shape: Shape) -> Filter | None:
        return None

    def score(self, shape: Shape) -> Scorer | None:
        return None

    def rank(self, shape: Shape) -> Rank | None:
        """This is part of score."""
        return None

    def post_filter(self, pod: Pod) -> tuple[Write, ...]:
        """Writes that may let a pod that fits nowhere be placed later. Nothing waits for them."""
        return ()

    def reserve(self, pod: Pod, now_s: float) -> BindActions | Diagnosis | None:
        """Called with the pod already accounted for on its node. A refusal undoes that."""
        return None

    def permit(self, pod: Pod, now_s: float) -> Diagnosis | None:
        """The last word, once every plugin has reserved."""
        return None

    def only(self, allowed: Flags, reason: Reason) -> Filter | None:
        """A filter that passes just these nodes."""
        if self.cluster.nodes.all_of(allowed):
            return None
        return Filter((reason,), lambda rows: selection.mask_unless(allowed, rows))


AnyPlugin = Plugin[Any]
