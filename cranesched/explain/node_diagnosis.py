"""What each node has against a pod, by the real route, fences and filters."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

import numpy as np

from cranesched.api.pod import Pod
from cranesched.framework.advice.base import FailureReason
from cranesched.framework.advice.registry import advisor_of
from cranesched.framework.plugin import AnyPlugin, Filter, UnschedulableError
from cranesched.kernels.arrays import Mask, Rows
from cranesched.plugins.pools.eligibility import EligiblePools, Router
from cranesched.scheduler.compiled_plugins import CompiledPlugins, FilterResult, restricted, rules_of
from cranesched.scheduler.engine import Engine

# An obstacle, and the nodes where it stands.
Finding = tuple[FailureReason, Rows]
_MOST_KINDS = 8
_FEWEST_MISSES = 3


class NodeDiagnosis:
    """For one pod at one moment. A plan that refuses the pod has nothing to say of nodes."""

    def __init__(self, engine: Engine, pod: Pod, plan: CompiledPlugins, now_s: float) -> None:
        self._engine = engine
        self._nodes = engine.cluster.nodes
        self._pod = pod
        self._plan = plan
        self._now_s = now_s

    @cached_property
    def route(self) -> EligiblePools:
        return Router(self._engine.cluster).route(
            self._pod, self._plan, self._engine.nominations, self._now_s
        )

    def verdicts(self) -> tuple[list[Finding], Rows]:
        """As in the pod's message, a node's first obstacle settles it. The rows are those that pass."""
        rows, findings = self._nodes.rows, []
        if self._plan.refusal:
            return [], rows[:0]
        for failure, closed in self._closures:
            findings.append((failure, closed))
            rows = rows[np.isin(rows, closed, invert=True)]
        inside = restricted(rows, self._engine.gangs.subsets(self._pod))
        try:
            own = self._plan.run_filters(inside.feasible, [rule for _, rule in self._rules])
            own = self._engine.nominations.without_held(self._plan, self._pod, own)
        except UnschedulableError:
            return [], rows[:0]
        merged: dict[FailureReason, list[Rows]] = {}
        for failure, found in self._findings(FilterResult(rows, inside.rejections + own.rejections)):
            merged.setdefault(failure, []).append(found)
        return findings + [
            (failure, np.concatenate(parts)) for failure, parts in merged.items()
        ], own.feasible

    def nearest(self) -> list[int]:
        """The rejected rows with the least in the way. One of each kind of miss comes before a second."""
        nodes = self._nodes
        if self._plan.refusal:
            return []
        distances, kinds = np.zeros(nodes.capacity), np.zeros(nodes.capacity, np.int64)
        for number, (failure, rows) in enumerate(self._all_findings(nodes.rows)):
            distances[rows] += 1 + advisor_of(failure.plugin).distances(failure, self._plan.shape, rows)
            kinds[rows] ^= 1 << number % 63
        rows = nodes.rows[distances[nodes.rows] > 0]
        rows = rows[np.argsort(distances[rows], kind="stable")]
        firsts = np.sort(np.unique(kinds[rows], return_index=True)[1])[:_MOST_KINDS].tolist()
        seconds = [place for place in range(min(len(rows), _FEWEST_MISSES)) if place not in firsts]
        places = firsts + seconds[: max(_FEWEST_MISSES - len(firsts), 0)]
        return [int(rows[place]) for place in sorted(places)]

    @contextmanager
    def failures(self, row: int) -> Iterator[list[FailureReason]]:
        """All of one node's. Within the block, the nominees that the pod must respect are on it."""
        cluster, nominations = self._engine.cluster, self._engine.nominations
        rows = np.array([row], np.uint32)
        alone = [failure for failure, _ in self._all_findings(rows)]
        rivals = [
            one for one in nominations.on(self._nodes[row].name) if nominations.must_respect(self._pod, one)
        ]
        with cluster.transaction():
            for rival in rivals:
                cluster.add_pod(rival)
            crowded = [failure for failure, _ in self._all_findings(rows)] if rivals else []
            yield list(dict.fromkeys(alone + crowded))

    @cached_property
    def _rules(self) -> list[tuple[AnyPlugin | None, Filter]]:
        """The plan's filters, each with its plugin, which a plan has no need to remember."""
        rules = rules_of(self._plan.profile, self._plan.shape)
        return sorted(
            ((by, rule) for by, rule in rules if isinstance(rule, Filter)), key=lambda one: one[1].is_search
        )

    @cached_property
    def _closures(self) -> list[Finding]:
        order, route = self._plan.order, self.route
        plugin = next(
            (one for one in self._plan.profile.pooling if order in one.pools(self._pod.shape)), None
        )
        return [
            (FailureReason(why.code, why.why, plugin, why.resource, order=order, pool=why.pool), rows)
            for rows, why in route.untried(self._nodes, len(route.tiers))
            if len(rows)
        ]

    def _all_findings(self, rows: Rows) -> list[Finding]:
        """Every filter sees every row, except that searches are spared those that fail without them."""
        findings = [(one, own) for one, closed in self._closures if len(own := rows[np.isin(rows, closed)])]
        rejections = restricted(rows, self._engine.gangs.subsets(self._pod)).rejections
        passing = np.ones(len(rows), np.bool_)
        with suppress(UnschedulableError):
            for _, rule in self._rules:
                seen = rows[passing] if rule.is_search else rows
                if len(seen) and (mask := rule.check(seen)) is not None:
                    rejections.append((rule, seen, mask))
                    if not rule.is_search:
                        passing &= mask == 0
        return findings + list(self._findings(FilterResult(rows, rejections)))

    def _findings(self, screening: FilterResult) -> Iterator[Finding]:
        for rule, rows, mask in screening.rejections:
            yield from _by_reason(self._author_of(rule), rule, rows, mask)

    def _author_of(self, rule: Filter) -> AnyPlugin | None:
        """Nominees are screened by the plan's own filters, which are other objects with the same reasons."""
        texts = [reason.text for reason in rule.reasons]
        return next((by for by, own in self._rules if [reason.text for reason in own.reasons] == texts), None)


def _by_reason(plugin: AnyPlugin | None, rule: Filter, rows: Rows, mask: Mask) -> Iterator[Finding]:
    present = int(np.bitwise_or.reduce(mask))
    for bit, reason in enumerate(rule.reasons):
        if reason.text and present >> bit & 1:
            code = reason.code or (plugin.name if plugin else "Refused")
            failure = FailureReason(code, reason.text, plugin, reason.subject, reason.resolvable)
            yield failure, rows[mask & (1 << bit) != 0]
