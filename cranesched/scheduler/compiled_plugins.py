"""The filters and scores that one profile has for one shape, run over many nodes at once."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cranesched.api.shape import Shape
from cranesched.cache.object_store import ObjectStore
from cranesched.framework.options import NodeSubset
from cranesched.framework.plugin import (
    AnyPlugin,
    ByRequests,
    Diagnosis,
    Filter,
    Rank,
    Reason,
    Scorer,
    Uniform,
)
from cranesched.kernels import selection
from cranesched.kernels.arrays import Ints, Mask, Rows
from cranesched.plugins.pools.label_conflicts import barred_pools
from cranesched.scheduler.extenders.session import consulted_for
from cranesched.scheduler.profiles import Profile

# With its plugin's name and its weight.
Weighted = tuple[str, Scorer, int]


@dataclass(frozen=True, slots=True)
class FilterResult:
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
            selection.resolvable(rows, mask, rule.unresolvable_bits()) for rule, rows, mask in self.rejections
        ]
        return np.concatenate(parts) if parts else self.feasible[:0]


def restricted(rows: Rows, subsets: tuple[NodeSubset, ...]) -> FilterResult:
    rejections = []
    for allowed, reason, code in subsets:
        mask = selection.mask_unless(allowed, rows)
        rejections.append((Filter((Reason(reason, code=code),), lambda _: None), rows, mask))
        rows = selection.passing(rows, mask)
    return FilterResult(rows, rejections)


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


class CompiledPlugins:
    __slots__ = (
        "_scorers",
        "allocators",
        "barred_pools",
        "binder",
        "extenders",
        "filters",
        "order",
        "other_scorers",
        "overriding_ranks",
        "overruled",
        "preferences",
        "profile",
        "quick_filters",
        "ranks",
        "refusal",
        "request_scorers",
        "searches",
        "shape",
    )

    def __init__(self, profile: Profile, shape: Shape, store: ObjectStore) -> None:
        self.profile = profile
        self.extenders = consulted_for(profile.config.extenders, shape)
        self.binder = next((index for index, one in self.extenders.items() if one.bind_verb), None)
        orders = profile.pool_orders(shape)
        self.order, self.overruled = orders[0] if orders else None, orders[1:]
        waived = tuple(one for plugin in profile.pooling for one in plugin.tolerations(shape))
        self.barred_pools = barred_pools(profile, shape, self.order, store)
        if self.order or waived:
            shape = shape.copy(tolerations=waived + (self.order.tolerations if self.order else ()))
        if self.order and not self.order.allows_outside:
            shape.allowed_nodes = tuple(pool.nodes for pool in self.order.pools)
        self.shape = shape
        self.preferences: list[Weighted] = []
        self.refusal: Diagnosis | None = None
        self.quick_filters: list[Filter] = []
        self.searches: list[Filter] = []
        self.ranks: list[Rank] = []
        self._scorers: list[Weighted] = []
        self.request_scorers: list[Weighted] = []
        self.other_scorers: list[Weighted] = []
        for _, rule in rules_of(profile, shape):
            if isinstance(rule, Diagnosis):
                self.refusal = rule
                break
            (self.searches if rule.is_search else self.quick_filters).append(rule)
        else:
            self.ranks = [rank for plugin in profile.ranking if (rank := plugin.rank(shape)) is not None]
            for plugin in profile.scoring:
                if (scorer := plugin.score(shape)) is not None:
                    self._add_scorer(plugin, scorer)
        self.filters = self.quick_filters + self.searches
        givers: list[Rank | Filter] = [*self.ranks, *self.filters]
        self.overriding_ranks = sorted(
            (r for r in self.ranks if r.precedence), key=lambda r: r.precedence or 0
        )
        self.ranks = [rank for rank in self.ranks if not rank.precedence]
        self.allocators = [giver.allocator for giver in givers if giver.allocator]

    def _add_scorer(self, plugin: AnyPlugin, scorer: Scorer) -> None:
        entry = (plugin.name, scorer, self.profile.weights[plugin.name])
        self._scorers.append(entry)
        if plugin.is_preference(self.shape):
            self.preferences.append(entry)
        if isinstance(scorer, ByRequests):
            self.request_scorers.append(entry)
        elif not isinstance(scorer, Uniform):
            self.other_scorers.append(entry)

    def run_filters(self, rows: Rows, filters: list[Filter] | None = None) -> FilterResult:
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
        return FilterResult(rows, rejections)

    def scores(self, rows: Rows) -> dict[str, Ints]:
        """Each plugin's weighted score for each of the rows."""
        return {entry[0]: summed([entry], rows) for entry in self._scorers}


def summed(scorers: list[Weighted], rows: Rows) -> Ints:
    totals = np.zeros(len(rows), np.int64)
    for _, scorer, weight in scorers:
        scorer(rows, weight, totals)
    return totals


def rules_of(profile: Profile, shape: Shape) -> Iterator[tuple[AnyPlugin | None, Filter | Diagnosis]]:
    """Each with the plugin that made it. Stop at the first refusal."""
    if shape.validation_error:
        yield None, Diagnosis(shape.validation_error, is_error=True, code="InvalidPod")
    for absent in profile.switched_off:
        if need := absent.need_of(shape, profile.config):
            yield (
                None,
                Diagnosis(
                    f"the pod {need}, and the {absent.name} plugin is switched off",
                    is_error=True,
                    code="PluginSwitchedOff",
                ),
            )
    for plugin in profile.pre_filtering:
        if (rule := plugin.pre_filter(shape)) is not None:
            yield plugin, rule
    for plugin in profile.filtering:
        if (rule := plugin.filter(shape)) is not None:
            yield plugin, rule
