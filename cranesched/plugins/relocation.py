"""Makes scheduling agree with the descheduler, or a moved pod would go straight back."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from cranesched.api import kinds
from cranesched.api.kind import Kind
from cranesched.api.shape import Shape
from cranesched.cache.relocations import RelocationTracker
from cranesched.framework.plugin import FILTERING, SCORING, Filter, NoArgs, Plugin, Precedence, Rank, Reason
from cranesched.framework.protocols import SteeringRole
from cranesched.kernels.arrays import Flags, Floats, Mask, Rows

REASONS = (
    Reason("node(s) were being relieved of load", code="NodeBeingRelieved"),
    Reason("node(s) had just had such a pod moved away", code="PodJustMovedAway"),
)


class _MovesPlugin(Plugin[NoArgs]):
    survives_wildcard = True

    @cached_property
    def _tracker(self) -> RelocationTracker | None:
        return self.cluster.tracker(RelocationTracker) if self.config.extra.descheduler else None

    def _tracker_for(self, shape: Shape) -> RelocationTracker | None:
        return None if shape.is_daemon else self._tracker

    def _among(self, names: Iterable[str], rows: Rows) -> Flags:
        return self.cluster.nodes.named(names).take(rows)


class Relocation(_MovesPlugin, SteeringRole):
    name = "Relocation"
    points = FILTERING | SCORING

    def watches(self) -> tuple[Kind, ...]:
        return (kinds.DEPLOYMENT, kinds.BUDGET) if self.config.extra.descheduler else ()

    def filter(self, shape: Shape) -> Filter | None:
        if (tracker := self._tracker_for(shape)) is None:
            return None

        def check(rows: Rows) -> Mask | None:
            sources = tracker.sources.get(shape.top_workload, ())
            if not (tracker.relieved or sources):
                return None
            return np.where(self._among(tracker.relieved, rows), 1, 2 * self._among(sources, rows)).astype(
                np.uint32
            )

        return Filter(REASONS, check)

    def rank(self, shape: Shape) -> Rank | None:
        if (tracker := self._tracker_for(shape)) is None:
            return None

        def away_from_target(rows: Rows) -> Floats | None:
            target = tracker.awaited_on(shape.top_workload)
            return (~self._among([target], rows)).astype(np.float64) if target else None

        return Rank(away_from_target, precedence=Precedence.TARGET)


class EmptiedNodesLast(_MovesPlugin):
    name = "EmptiedNodesLast"
    points = SCORING

    def rank(self, shape: Shape) -> Rank | None:
        if (tracker := self._tracker_for(shape)) is None:
            return None

        def emptied(rows: Rows) -> Floats | None:
            return self._among(tracker.emptied, rows).astype(np.float64) if tracker.emptied else None

        return Rank(emptied, precedence=Precedence.EMPTIED)
