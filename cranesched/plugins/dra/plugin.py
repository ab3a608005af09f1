"""Allocates devices to a pod's ResourceClaims."""

from cranesched.model.settings import Duration, Settings
from cranesched.model.shape import Shape
from cranesched.plugins.base import FILTERING, Plugin, Point, Refusal
from cranesched.plugins.unsupported import unsupported


class DynamicResourcesArgs(Settings):
    filter_timeout: Duration = 10.0


class DynamicResources(Plugin[DynamicResourcesArgs]):
    name = "DynamicResources"
    points = FILTERING | {Point.PRE_ENQUEUE, Point.POST_FILTER, Point.RESERVE, Point.PRE_BIND}
    args_type = DynamicResourcesArgs
    guards_unsupported = True

    def pre_filter(self, shape: Shape) -> Refusal | None:
        return unsupported("resource claims", "spec.resourceClaims") if shape.spec.resource_claims else None
