"""Affinity and anti-affinity between pods: the incoming pod's terms, and those of the pods already there."""

from collections.abc import Iterator
from functools import cached_property, reduce
from operator import and_

import numpy as np
from pydantic import Field

from cranesched.api import wire
from cranesched.api.constraints import NO_POD_AFFINITY, PodTerm
from cranesched.api.patches import remove
from cranesched.api.pod import Pod
from cranesched.api.selectors import NOTHING, Value
from cranesched.api.settings import Settings
from cranesched.api.shape import Shape
from cranesched.cache.nodes import NodeTable
from cranesched.cache.selector_counts import PodQuery, SelectorCounts
from cranesched.cache.selector_index import SelectorIndex, sole
from cranesched.cache.sparse_counts import SparseCounts
from cranesched.cache.tracker import Tracker
from cranesched.framework.advice.base import AdviceContext, Advisor, CandidateFix
from cranesched.framework.advice.changes import each_then_all, patch_pod
from cranesched.framework.diagnosis import Reason
from cranesched.framework.plugin import FILTERING, SCORING, Plugin
from cranesched.framework.rules import Filter, Preference, Scorer
from cranesched.kernels import topology
from cranesched.kernels.arrays import Counts, Domains, Ints, Mask, Rows

_REASONS = (
    Reason("node(s) didn't match pod affinity rules", code="PodAffinity"),
    Reason("node(s) didn't match pod anti-affinity rules", resolvable=True, code="PodAntiAffinity"),
    Reason(
        "node(s) didn't satisfy existing pods anti-affinity rules",
        resolvable=True,
        code="ExistingPodAntiAffinity",
    ),
)
_NOT_NEAR, _TOO_NEAR, _UNWELCOME = 1, 2, 4


class InterPodAffinityArgs(Settings):
    hard_pod_affinity_weight: int = Field(default=1, ge=0, le=100)
    ignore_preferred_terms_of_existing_pods: bool = False


class _ExistingPodTerm(Value):
    """A term held by a pod on a node."""

    term: PodTerm
    forbids: bool = False
    # None for a required term, whose weight is the profile's to say.
    weight: int | None = None


class ExistingTermTracker(Tracker):
    """Each distinct term of the placed pods, with how many pods hold it on each node."""

    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self.holders: SparseCounts[_ExistingPodTerm] = SparseCounts(nodes)
        self.forbidding: SelectorIndex[_ExistingPodTerm] = SelectorIndex()
        self.scoring: SelectorIndex[_ExistingPodTerm] = SelectorIndex()

    def add(self, pod: Pod, row: int) -> None:
        for stance in _stances(pod.shape):
            if stance not in self.holders:
                term = stance.term
                namespace = sole(term.namespaces) if term.namespace_selector == NOTHING else None
                self._index(stance).add(stance, term.selector, namespace)
            self.holders.change(stance, row, 1)

    def remove(self, pod: Pod, row: int) -> None:
        for stance in _stances(pod.shape):
            self.holders.change(stance, row, -1)
            if stance not in self.holders:
                self._index(stance).discard(stance)

    def grow(self) -> None:
        self.holders.grow()

    def _index(self, stance: _ExistingPodTerm) -> SelectorIndex[_ExistingPodTerm]:
        return self.forbidding if stance.forbids else self.scoring


class PodAffinityAdvisor(Advisor["InterPodAffinity"]):
    def fixes(self, case: AdviceContext) -> Iterator[CandidateFix]:
        affinity = case.pod.shape.spec.affinity
        field, terms = {
            "PodAffinity": ("podAffinity", affinity.pod_affinity.required),
            "PodAntiAffinity": ("podAntiAffinity", affinity.pod_anti_affinity.required),
        }.get(case.failure.code, ("", ()))
        for chosen in each_then_all(list(range(len(terms)))):
            patch = [remove("spec", "affinity", field, wire.REQUIRED, index) for index in reversed(chosen)]
            which = " and ".join(_term(terms[index]) for index in chosen)
            yield patch_pod(case.pod, f"Remove the pod's required {field} {which}", patch, cost=2.5)


class InterPodAffinity(Plugin[InterPodAffinityArgs]):
    name = "InterPodAffinity"
    advisor = PodAffinityAdvisor
    points = FILTERING | SCORING
    args_type = InterPodAffinityArgs
    default_weight = 2

    @cached_property
    def _selector_counts(self) -> SelectorCounts:
        return self.cluster.tracker(SelectorCounts)

    @cached_property
    def _stances(self) -> ExistingTermTracker:
        return self.cluster.tracker(ExistingTermTracker)

    def filter(self, shape: Shape) -> Filter:
        affinity = shape.pod_affinity
        # Only a pod that matches all the required terms at once counts for any of them.
        wanted = self._query(*affinity.required) if affinity.required else None
        unwanted = [(self._query(term), term) for term in affinity.forbidden]

        def check(rows: Rows) -> Mask | None:
            objections = self._stances_towards(shape, self._stances.forbidding)
            if not (wanted or unwanted or objections):
                return None
            mask = np.zeros(len(rows), np.uint32)
            if wanted:
                self._reject_far(shape, wanted, rows, mask)
            for query, term in unwanted:
                sums, domains = self._by_domain(self._selector_counts.counts(query), term)
                topology.reject_by_presence(sums, domains, True, _TOO_NEAR, rows, mask)
            for stance in objections:
                sums, domains = self._by_domain(self._stances.holders.array(stance), stance.term)
                topology.reject_by_presence(sums, domains, True, _UNWELCOME, rows, mask)
            return mask

        def concerns(other: Shape) -> bool:
            return any(query.matches(other) for query, _ in unwanted) or any(
                term.selector.matches(shape.labels) for term in other.pod_affinity.forbidden
            )

        return Filter(_REASONS, check, concerns)

    def score(self, shape: Shape) -> Scorer | None:
        own = [(credit, self._query(term), term) for credit, term in shape.pod_affinity.preferred]
        if not own and self.args.ignore_preferred_terms_of_existing_pods:
            return None

        def add(rows: Rows, weight: int, totals: Ints) -> None:
            others = self._stances_towards(shape, self._stances.scoring)
            if not (own or others):
                return
            raw = np.zeros(len(rows), np.int64)
            for credit, query, term in own:
                topology.add_credit(
                    *self._by_domain(self._selector_counts.counts(query), term), credit, rows, raw
                )
            for stance in others:
                sums, domains = self._by_domain(self._stances.holders.array(stance), stance.term)
                topology.add_credit(
                    sums, domains, stance.weight or self.args.hard_pod_affinity_weight, rows, raw
                )
            topology.add_share_of_range(raw, weight, totals)

        return Preference(add) if own else add

    def _reject_far(self, shape: Shape, wanted: PodQuery, rows: Rows, mask: Mask) -> None:
        counts = self._selector_counts.counts(wanted)
        parts = [self._by_domain(counts, term) for term in shape.pod_affinity.required]
        # The first pod of a group that only wants its own kind has to be able to start somewhere.
        is_first = not any(sums.any() for sums, _ in parts) and wanted.matches(shape)
        for sums, domains in parts:
            if is_first:
                sums[1:] = 1
            topology.reject_by_presence(sums, domains, False, _NOT_NEAR, rows, mask)

    def _by_domain(self, counts: Counts, term: PodTerm) -> tuple[Ints, Domains]:
        column = self.cluster.nodes.label(term.topology_key)
        return topology.sum_by_domain(counts, column.ids, column.size), column.ids

    def _stances_towards(
        self, shape: Shape, index: SelectorIndex[_ExistingPodTerm]
    ) -> list[_ExistingPodTerm]:
        if not index:
            return []
        namespace = shape.namespace
        labels = self.cluster.store.namespace_labels(namespace)
        return [
            stance
            for stance in index.matching(namespace, shape.labels)
            if namespace in stance.term.namespaces or stance.term.namespace_selector.matches(labels)
        ]

    def _query(self, *terms: PodTerm) -> PodQuery:
        """The pods that match all of the incoming pod's terms."""
        scopes = [
            term.namespaces | self.cluster.store.namespaces_matching(term.namespace_selector)
            for term in terms
            # As in kube-scheduler, a selector that an unlabelled namespace would meet covers them all.
            if not term.namespace_selector.matches({})
        ]
        selector = reduce(and_, (term.selector for term in terms))
        return PodQuery(selector, reduce(and_, scopes) if scopes else None, counts_terminating=True)


def _stances(shape: Shape) -> Iterator[_ExistingPodTerm]:
    affinity = shape.pod_affinity
    if affinity is not NO_POD_AFFINITY:
        yield from (_ExistingPodTerm(term, forbids=True) for term in affinity.forbidden)
        yield from (_ExistingPodTerm(term) for term in affinity.required)
        yield from (_ExistingPodTerm(term, weight=weight) for weight, term in affinity.preferred)


def _term(term: wire.PodAffinityTerm) -> str:
    labels = term.label_selector.match_labels if term.label_selector else {}
    pods = ",".join(f"{key}={value}" for key, value in labels.items())
    return f"for {pods} by {term.topology_key}" if pods else f"by {term.topology_key}"
