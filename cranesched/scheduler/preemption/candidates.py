"""Rules out the nodes that no eviction can clear, and ranks the rest by what they would cost."""

from collections import Counter, defaultdict
from itertools import islice
from typing import NamedTuple

import numpy as np

from cranesched.api.shape import Shape
from cranesched.cache.budgets import BudgetState
from cranesched.cache.cluster import Cluster
from cranesched.cache.pods_by_priority import PodsByPriority
from cranesched.cache.reservations import Nominations
from cranesched.framework.plugin import Filter
from cranesched.framework.victim_rules import VictimRules
from cranesched.kernels import victims
from cranesched.kernels.arrays import Flags, Ints, Mask, Rows, Table
from cranesched.plugins.gang.api import GroupKey
from cranesched.scheduler.compiled_plugins import CompiledPlugins, count_reasons
from cranesched.scheduler.preemption.victims import Cost

NO_VICTIMS = "No preemption victims found for incoming pod"


class Ranking(NamedTuple):
    """The cheapest estimate first."""

    rows: Rows
    costs: Table
    # Where something other than resources has a say, so that a trial may find a lower cost.
    is_rough: Flags


class CandidateRanker:
    def __init__(self, cluster: Cluster, nominations: Nominations) -> None:
        self._cluster = cluster
        self._nominations = nominations
        # For each shape in the table: its priority, its first budget's number,
        # whether it has several budgets, and whether it is in a gang.
        self._facts: Table = np.zeros((0, 4), np.int64)
        self._shapes_of: dict[GroupKey, list[int]] = {}
        self._numbers: dict[BudgetState, int] = {}
        self._numbered_shapes: dict[Shape, int] = {}
        self._numbered_generation = -1

    def rank(
        self, plan: CompiledPlugins, rights: VictimRules, rows: Rows, now_s: int, reasons: Counter[str]
    ) -> Ranking | None:
        """Adds to `reasons` for each node that it rules out."""
        residents, tracker = self._cluster.tracker(PodsByPriority), self._cluster.resources
        if not len(rows) or (rights.go_by_priority and not residents.any_below(rights.priority)):
            reasons[NO_VICTIMS] += len(rows)
            return None
        residents.refresh(tracker, self._nominations.residents_of)
        self._learn(residents.shape_ids)
        table = (residents.slots, residents.starts, residents.ends)
        priorities, budgets, has_several, is_in_gang = self._facts.T
        standings, excesses = rights.standings(residents.shape_ids, priorities)
        if plan.shape.gang:
            standings[self._shapes_of.get(plan.shape.gang.key, [])] = victims.PROTECTED

        def hosts(among: Ints | Flags | int, with_victims: bool = True) -> Flags:
            return victims.hosts_movable(*table, standings * among, now_s, int(with_victims), rows)

        has_movable = hosts(1)
        reasons[NO_VICTIMS] += len(rows) - int(has_movable.sum())
        rows = rows[has_movable]
        costs = np.zeros((len(rows), len(Cost._fields)), np.int64)
        is_rough = hosts(has_several | is_in_gang, with_victims=False)
        is_rough |= all(rule.demand is None for rule in plan.filters)
        for rule in plan.filters:
            if not len(rows):
                return None
            mask: Mask | None
            if rule.demand is not None:
                traits = np.column_stack((standings, budgets, is_in_gang, excesses))
                allowed = np.array([0, *(account.allowed for account in self._numbers)], np.int64)
                amounts = (tracker.allocatable, rule.demand)
                mask = victims.estimate(
                    *table, *amounts, traits, allowed, plan.shape.priority, now_s, rows, costs
                )
            elif (mask := rule.check(rows)) is not None and (is_open := _resolvable(rule, mask)).any():
                pairs = zip(residents.shape_ids, standings.tolist(), strict=True)
                is_open &= hosts(
                    np.array([bool(standing) and rule.concerns(shape) for shape, standing in pairs])
                )
                is_rough |= is_open
                mask = mask * ~is_open
            if mask is not None and mask.any():
                reasons += count_reasons(rule, mask)
                rows, costs, is_rough = rows[mask == 0], costs[mask == 0], is_rough[mask == 0]
        order = np.lexsort(costs.T[::-1])
        return Ranking(rows[order], costs[order], is_rough[order])

    def _learn(self, shapes: dict[Shape, int]) -> None:
        budgets = self._cluster.budgets
        if shapes is not self._numbered_shapes or budgets.generation != self._numbered_generation:
            self._numbered_shapes, self._numbered_generation = shapes, budgets.generation
            self._numbers = {account: number for number, account in enumerate(budgets.accounts.values(), 1)}
            self._facts, self._shapes_of = self._facts[:0], defaultdict(list)
        lines = []
        for shape, number in (
            islice(shapes.items(), len(self._facts), None) if len(shapes) > len(self._facts) else ()
        ):
            covers = budgets.covering(shape)
            lines.append(
                (shape.priority, self._numbers[covers[0]] if covers else 0, len(covers) > 1, bool(shape.gang))
            )
            if shape.gang:
                self._shapes_of[shape.gang.key].append(number)
        if lines:
            self._facts = np.vstack((self._facts, lines))


def _resolvable(rule: Filter, mask: Mask) -> Flags:
    flags: Flags = (mask != 0) & (mask & rule.unresolvable_bits() == 0)
    return flags
