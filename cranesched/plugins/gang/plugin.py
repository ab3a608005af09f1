"""The switch and the arguments of gang scheduling, which the engine carries out."""

from pydantic import Field

from cranesched.api import kinds
from cranesched.api.settings import Settings
from cranesched.api.shape import Shape
from cranesched.config.scheduler import Config
from cranesched.framework.plugin import ExtensionPoint
from cranesched.framework.protocols import GangRole, GangTimeouts


class CoschedulingArgs(Settings):
    permit_waiting_time_seconds: int = Field(default=60, ge=1, le=2**31 - 1)
    hold_after_seconds: int = Field(default=300, ge=0, le=2**31 - 1)
    # scheduler-plugins' other arguments, which mean nothing where a gang is placed in one trial.
    pod_group_backoff_seconds: int = Field(default=0, ge=0)
    pod_group_reject_percentage: int = Field(default=10, ge=0, le=100)


class Coscheduling(GangRole):
    name = "Coscheduling"
    # Its switch is permit. The rest are here so that scheduler-plugins' configurations load.
    points = frozenset(
        {
            ExtensionPoint.QUEUE_SORT,
            ExtensionPoint.PRE_FILTER,
            ExtensionPoint.POST_FILTER,
            ExtensionPoint.RESERVE,
            ExtensionPoint.PERMIT,
            ExtensionPoint.POST_BIND,
        }
    )
    args_type = CoschedulingArgs
    args: CoschedulingArgs
    reads = (*kinds.POD_GROUPS, kinds.FINISHED_POD)
    switch = ExtensionPoint.PERMIT

    @classmethod
    def need_of(cls, shape: Shape, config: Config) -> str | None:
        return "is in a gang" if shape.gang else None

    def patience(self) -> GangTimeouts:
        return GangTimeouts(self.args.permit_waiting_time_seconds, self.args.hold_after_seconds)
