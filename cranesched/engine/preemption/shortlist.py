"""Rules out the nodes that no eviction can clear, and ranks the rest by what they would cost."""

from collections import Counter
from itertools import islice
from typing import NamedTuple

import numpy as np

from cranesched.engine.plan import Plan, count_reasons
from cranesched.engine.preemption.nominations import Nominations
from cranesched.engine.preemption.trial import Cost
from cranesched.kernels import victims
from cranesched.kernels.arrays import Flags, Ints, Mask, Rows, Table
from cranesched.model.shape import Shape
from cranesched.plugins.base import Filter
from cranesched.state.budgets import Account
from cranesched.state.cluster import Cluster
from cranesched.state.residents import Residents

NO_VICTIMS = "No preemption victims found for incoming pod"


class Ranking(NamedTuple):
    """The cheapest estimate first."""

    rows: Rows
    costs: Table
    # Where something other than resources has a say, so that a trial may find a lower cost.
    is_rough: Flags


class Shortlist:
    def __init__(self, cluster: Cluster, nominations: Nominations) -> None:
        self._cluster = cluster
        self._nominations = nominations
        # For each shape in the table: the number of its first budget, and whether it has several.
        self._budget_of: Ints = np.zeros(0, np.int64)
        self._has_several: Flags = np.zeros(0, np.bool_)
        self._numbers: dict[Account, int] = {}
        self._numbered_shapes: dict[Shape, int] = {}
        self._numbered_generation = -1

    @property
    def _residents(self) -> Residents:
        return self._cluster.ledger(Residents)

    def rank(
        self, plan: Plan, priority: int, rows: Rows, now_s: int, reasons: Counter[str]
    ) -> Ranking | None:
        """Adds to `reasons` for each node that it rules out."""
        residents = self._residents
        if not len(rows) or not residents.any_below(priority):
            reasons[NO_VICTIMS] += len(rows)
            return None
        residents.refresh(self._cluster.resources, self._nominations.residents_of)
        self._number_budgets()

        def hosts(shapes: Flags) -> Flags:
            return victims.hosts_movable(*self._table(), shapes, priority, now_s, rows)

        has_movable = hosts(np.ones(len(residents.shape_ids), np.bool_))
        reasons[NO_VICTIMS] += len(rows) - int(has_movable.sum())
        rows = rows[has_movable]
        costs = np.zeros((len(rows), len(Cost._fields)), np.int64)
        is_rough = hosts(self._has_several) | all(rule.demand is None for rule in plan.filters)
        for rule in plan.filters:
            if not len(rows):
                return None
            mask: Mask | None
            if rule.demand is not None:
                mask = self._estimate(rule.demand, priority, now_s, rows, costs)
            elif (mask := rule.check(rows)) is not None and (is_open := _resolvable(rule, mask)).any():
                is_open &= hosts(residents.shapes_where(rule.concerns, below=priority))
                is_rough |= is_open
                mask = mask * ~is_open
            if mask is not None and mask.any():
                reasons += count_reasons(rule, mask)
                rows, costs, is_rough = rows[mask == 0], costs[mask == 0], is_rough[mask == 0]
        order = np.lexsort(costs.T[::-1])
        return Ranking(rows[order], costs[order], is_rough[order])

    def _table(self) -> tuple[Table, Ints, Ints]:
        residents = self._residents
        return residents.slots, residents.starts, residents.ends

    def _estimate(self, demand: Table, priority: int, now_s: int, rows: Rows, costs: Table) -> Mask:
        ledger = self._cluster.resources
        allowed = np.array([0, *(account.allowed for account in self._numbers)], np.int64)
        return victims.estimate(
            *self._table(),
            ledger.allocatable,
            ledger.requested,
            demand,
            self._budget_of,
            allowed,
            priority,
            now_s,
            rows,
            costs,
        )

    def _number_budgets(self) -> None:
        budgets, shapes = self._cluster.budgets, self._residents.shape_ids
        if shapes is not self._numbered_shapes or budgets.generation != self._numbered_generation:
            self._numbered_shapes, self._numbered_generation = shapes, budgets.generation
            self._numbers = {account: number for number, account in enumerate(budgets.accounts.values(), 1)}
            self._budget_of, self._has_several = self._budget_of[:0], self._has_several[:0]
        if len(shapes) > len(self._budget_of):
            covers = [budgets.covering(shape) for shape in islice(shapes, len(self._budget_of), None)]
            self._budget_of = np.append(self._budget_of, [self._numbers[c[0]] if c else 0 for c in covers])
            self._has_several = np.append(self._has_several, [len(accounts) > 1 for accounts in covers])


def _resolvable(rule: Filter, mask: Mask) -> Flags:
    flags: Flags = (mask != 0) & (mask & rule.hopeless_bits() == 0)
    return flags
