"""The filters and scores that one profile has for one shape, run over many nodes at once."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cranesched.engine.attempt import Fence
from cranesched.engine.extenders.hearing import consulted_for
from cranesched.engine.pools.relabelling import barred_pools
from cranesched.engine.profile import Profile
from cranesched.kernels import selection
from cranesched.kernels.arrays import Ints, Mask, Rows
from cranesched.model.shape import Shape
from cranesched.plugins.base import AnyPlugin, Filter, Point, Rank, Reason, Refusal, Scorer, Uniform
from cranesched.state.catalog import Catalog


@dataclass(frozen=True, slots=True)
class Screening:
    """What the filters made of a set of nodes. The first filter to reject a node settles it."""

    feasible: Rows
    # Each filter that rejected a node, with the rows that it saw and its mask for them.
    rejections: list[tuple[Filter, Rows, Mask]]

    def reason_counts(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for rule, _, mask in self.rejections:
            counts += count_reasons(rule, mask)
        return counts

    def detailed_counts(self) -> Counter[str]:
        """The same, in the words of a pod's message. Ask before the state changes."""
        counts = self.reason_counts()
        detailed: dict[Reason, list[Rows]] = {}
        for rule, rows, mask in self.rejections:
            for bit, reason in enumerate(rule.reasons):
                if reason.detail and reason.text in counts:
                    detailed.setdefault(reason, []).append(rows[mask & (1 << bit) != 0])
        for reason, parts in detailed.items():
            assert reason.detail
            if len(rows := np.concatenate(parts)):
                counts[reason.text] -= len(rows)
                counts[reason.detail(rows)] += len(rows)
        return +counts

    def resolvable(self) -> Rows:
        """The rejected nodes that evictions might cure."""
        parts = [
            selection.resolvable(rows, mask, rule.hopeless_bits()) for rule, rows, mask in self.rejections
        ]
        return np.concatenate(parts) if parts else self.feasible[:0]


def fenced(rows: Rows, fences: tuple[Fence, ...]) -> Screening:
    rejections = []
    for allowed, reason, code in fences:
        mask = selection.mask_unless(allowed, rows)
        rejections.append((Filter((Reason(reason, code=code),), lambda _: None), rows, mask))
        rows = selection.passing(rows, mask)
    return Screening(rows, rejections)


def rejected_for(reason: Reason, rows: list[int]) -> tuple[Filter, Rows, Mask]:
    return Filter((reason,), lambda _: None), np.array(rows, np.uint32), np.ones(len(rows), np.uint32)


def count_reasons(rule: Filter, mask: Mask) -> Counter[str]:
    counts: Counter[str] = Counter()
    for reason, count in zip(
        rule.reasons, selection.count_bits(mask, len(rule.reasons)).tolist(), strict=True
    ):
        if count and reason.text:
            counts[reason.text] += count
    return counts


def tally(reasons: Counter[str]) -> str:
    return ", ".join(sorted(f"{count} {reason}" for reason, count in reasons.items()))


def unavailable(node_count: int, why: str) -> str:
    return f"0/{node_count} nodes are available: {why}."


class Plan:
    __slots__ = (
        "_deciding_scorers",
        "_preferences",
        "_scorers",
        "allocators",
        "barred_pools",
        "binder",
        "extenders",
        "filters",
        "order",
        "overriding_ranks",
        "overruled",
        "profile",
        "quick_filters",
        "ranks",
        "refusal",
        "searches",
        "shape",
    )

    def __init__(self, profile: Profile, shape: Shape, catalog: Catalog) -> None:
        self.profile = profile
        self.extenders = consulted_for(profile.config.extenders, shape)
        self.binder = next((index for index, one in self.extenders.items() if one.bind_verb), None)
        orders = profile.pool_orders(shape)
        self.order, self.overruled = orders[0] if orders else None, orders[1:]
        waived = tuple(one for plugin in profile.pooling for one in plugin.tolerations(shape))
        self.barred_pools = barred_pools(profile, shape, self.order, catalog)
        if self.order or waived:
            shape = shape.copy(tolerations=waived + (self.order.tolerations if self.order else ()))
        if self.order and not self.order.allows_outside:
            shape.confines = tuple(pool.nodes for pool in self.order.pools)
        self.shape = shape
        self._preferences: list[tuple[str, Scorer, int]] = []
        self.refusal: Refusal | None = None
        self.quick_filters: list[Filter] = []
        self.searches: list[Filter] = []
        self.ranks: list[Rank] = []
        self._scorers: list[tuple[str, Scorer, int]] = []
        for _, rule in rules_of(profile, shape):
            if isinstance(rule, Refusal):
                self.refusal = rule
                break
            if rule is not None:
                (self.searches if rule.is_search else self.quick_filters).append(rule)
        else:
            for plugin in profile.at[Point.SCORE]:
                if (rank := plugin.rank(shape)) is not None:
                    self.ranks.append(rank)
                if (scorer := plugin.score(shape)) is not None:
                    self._scorers.append((plugin.name, scorer, profile.weights[plugin.name]))
                    if plugin.is_preference(shape):
                        self._preferences.append(self._scorers[-1])
        self.filters = self.quick_filters + self.searches
        givers: list[Rank | Filter] = [*self.ranks, *self.filters]
        self.overriding_ranks = sorted(
            (r for r in self.ranks if r.precedence), key=lambda r: r.precedence or 0
        )
        self.ranks = [rank for rank in self.ranks if not rank.precedence]
        self.allocators = [giver.allocator for giver in givers if giver.allocator]
        self._deciding_scorers = [entry for entry in self._scorers if not isinstance(entry[1], Uniform)]

    @property
    def has_preferences(self) -> bool:
        return bool(self._preferences)

    def screen(self, rows: Rows, filters: list[Filter] | None = None) -> Screening:
        """Through all the filters, unless some are given."""
        rejections = []
        for rule in (self.filters if filters is None else filters) if len(rows) else ():
            mask = rule.check(rows)
            if mask is None:
                continue
            passed = selection.passing(rows, mask)
            if len(passed) < len(rows):
                rejections.append((rule, rows, mask))
                rows = passed
                if not len(rows):
                    break
        return Screening(rows, rejections)

    def totals(self, rows: Rows, *, only_preferences: bool = False) -> Ints:
        """The weighted sum for each of the rows, leaving out the scores that are the same everywhere."""
        totals = np.zeros(len(rows), np.int64)
        for _, scorer, weight in self._preferences if only_preferences else self._deciding_scorers:
            scorer(rows, weight, totals)
        return totals

    def scores(self, rows: Rows) -> dict[str, Ints]:
        """Each plugin's weighted score for each of the rows."""
        scores = {}
        for name, scorer, weight in self._scorers:
            scores[name] = np.zeros(len(rows), np.int64)
            scorer(rows, weight, scores[name])
        return scores


def rules_of(profile: Profile, shape: Shape) -> Iterator[tuple[AnyPlugin | None, Filter | Refusal | None]]:
    """Each with the plugin that made it. Stop at the first refusal."""
    if shape.fault:
        yield None, Refusal(shape.fault, is_error=True, code="InvalidPod")
    for absent in profile.switched_off:
        if need := absent.need_of(shape, profile.config):
            yield (
                None,
                Refusal(
                    f"the pod {need}, and the {absent.name} plugin is switched off",
                    is_error=True,
                    code="PluginSwitchedOff",
                ),
            )
    for plugin in profile.at[Point.PRE_FILTER]:
        yield plugin, plugin.pre_filter(shape)
    for plugin in profile.at[Point.FILTER]:
        yield plugin, plugin.filter(shape)
