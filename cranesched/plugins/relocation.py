"""Makes scheduling agree with the descheduler, or a moved pod would go straight back."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from cranesched.kernels.arrays import Flags, Floats, Mask, Rows
from cranesched.model import kinds
from cranesched.model.kind import Kind
from cranesched.model.shape import Shape
from cranesched.plugins.base import FILTERING, SCORING, Filter, NoArgs, Plugin, Precedence, Rank, Reason
from cranesched.plugins.roles import SteeringRole
from cranesched.state.relocations import Relocations

REASONS = (
    Reason("node(s) were being relieved of load", code="NodeBeingRelieved"),
    Reason("node(s) had just had such a pod moved away", code="PodJustMovedAway"),
)


class _MovesPlugin(Plugin[NoArgs]):
    survives_wildcard = True

    @cached_property
    def _ledger(self) -> Relocations | None:
        return self.cluster.ledger(Relocations) if self.config.companions.descheduler else None

    def _ledger_for(self, shape: Shape) -> Relocations | None:
        return None if shape.is_daemon else self._ledger

    def _among(self, names: Iterable[str], rows: Rows) -> Flags:
        return self.cluster.nodes.named(names).take(rows)


class Relocation(_MovesPlugin, SteeringRole):
    name = "Relocation"
    points = FILTERING | SCORING

    def watches(self) -> tuple[Kind, ...]:
        return (kinds.DEPLOYMENT, kinds.BUDGET) if self.config.companions.descheduler else ()

    def filter(self, shape: Shape) -> Filter | None:
        if (ledger := self._ledger_for(shape)) is None:
            return None

        def check(rows: Rows) -> Mask | None:
            sources = ledger.sources.get(shape.top_workload, ())
            if not (ledger.relieved or sources):
                return None
            return np.where(self._among(ledger.relieved, rows), 1, 2 * self._among(sources, rows)).astype(
                np.uint32
            )

        return Filter(REASONS, check)

    def rank(self, shape: Shape) -> Rank | None:
        if (ledger := self._ledger_for(shape)) is None:
            return None

        def away_from_target(rows: Rows) -> Floats | None:
            target = ledger.awaited_on(shape.top_workload)
            return (~self._among([target], rows)).astype(np.float64) if target else None

        return Rank(away_from_target, precedence=Precedence.TARGET)


class EmptiedNodesLast(_MovesPlugin):
    name = "EmptiedNodesLast"
    points = SCORING

    def rank(self, shape: Shape) -> Rank | None:
        if (ledger := self._ledger_for(shape)) is None:
            return None

        def emptied(rows: Rows) -> Floats | None:
            return self._among(ledger.emptied, rows).astype(np.float64) if ledger.emptied else None

        return Rank(emptied, precedence=Precedence.EMPTIED)
