"""What the two strategies work with."""

from typing import NamedTuple

from cranesched.config.descheduler import DeschedulerConfig
from cranesched.descheduler.dry_run import MoveDryRun
from cranesched.descheduler.eviction_filter import EvictionFilter
from cranesched.descheduler.moves import Moves
from cranesched.descheduler.utilization import NodeUtilization
from cranesched.scheduler.propose import Proposer


class StrategyContext(NamedTuple):
    """The objects that the hot-node and consolidation strategies share."""

    engine: Proposer
    config: DeschedulerConfig
    moves: Moves
    eviction_filter: EvictionFilter
    utilization: NodeUtilization
    dry_run: MoveDryRun


class SkippedNode(NamedTuple):
    """A node that a strategy would act on but cannot, for the log."""

    node_name: str
    why: str
