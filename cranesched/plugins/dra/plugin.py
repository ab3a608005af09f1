"""Allocates devices to a pod's ResourceClaims."""

from functools import cached_property
from math import ceil

from cranesched.model.config import Config
from cranesched.model.dra.claims import ClaimGrant
from cranesched.model.dra.kinds import CLAIM, DEVICE_CLASS, SLICE
from cranesched.model.pod import Pod
from cranesched.model.settings import Duration, Settings
from cranesched.model.shape import Shape
from cranesched.model.steps import Write
from cranesched.plugins.base import (
    FILTERING,
    Allocator,
    Filter,
    Plugin,
    Point,
    Rank,
    Refusal,
    RefusedError,
    Reservation,
)
from cranesched.plugins.dra.edits import Deallocate, Reserve, Unreserve
from cranesched.plugins.dra.finder import Finder
from cranesched.plugins.dra.needs import needs_of
from cranesched.plugins.dra.rules import REASONS, ClaimRules
from cranesched.plugins.gang_room import room_for_sharers
from cranesched.state.device_claims.ledger import ClaimLedger

# The core has no clock, so `filterTimeout` becomes a number of steps for each node.
_STEPS_PER_S = 2000


class DynamicResourcesArgs(Settings):
    filter_timeout: Duration = 10.0


class DynamicResources(Plugin[DynamicResourcesArgs]):
    name = "DynamicResources"
    points = FILTERING | {Point.PRE_ENQUEUE, Point.POST_FILTER, Point.SCORE, Point.RESERVE, Point.PRE_BIND}
    args_type = DynamicResourcesArgs
    reads = (CLAIM, SLICE, DEVICE_CLASS)

    @classmethod
    def need_of(cls, shape: Shape, config: Config) -> str | None:
        return "has resource claims" if shape.spec.resource_claims else None

    def pre_filter(self, shape: Shape) -> Filter | Refusal | None:
        """A search runs last wherever it comes from, which leaves `filter` for the cheap part."""
        rules = self._rules(shape)
        return Filter(REASONS, rules.search, is_search=True) if isinstance(rules, ClaimRules) else rules

    def filter(self, shape: Shape) -> Filter | None:
        rules = self._rules(shape)
        if isinstance(rules, Refusal):  # Only with preFilter switched off.
            refusal = rules

            def refuse(_: object) -> None:
                raise RefusedError(refusal)

            return Filter((), refuse)
        if rules is None:
            return None
        return Filter(REASONS, rules.screen, allocator=Allocator(rules.choose, self._confirm))

    def rank(self, shape: Shape) -> Rank | None:
        if shape.gang is None or not shape.spec.resource_claims:
            return None
        known, ledger = self.cluster.catalog.objects(CLAIM), self.cluster.ledger(ClaimLedger)
        keys = [(shape.namespace, entry.resource_claim_name) for entry in shape.spec.resource_claims]
        if not (claims := [known[key] for key in keys if key in known and known[key].allocation is None]):
            return None
        return room_for_sharers(
            self.cluster,
            shape.gang.key,
            lambda: {claim.id.name for claim in claims if ledger.share_in(claim) is None},
            lambda other, names: any(one.resource_claim_name in names for one in other.spec.resource_claims),
        )

    def post_filter(self, pod: Pod) -> tuple[Write, ...]:
        needs, nodes = needs_of(pod.shape, self.cluster.catalog), self.cluster.nodes
        for claim, _, _ in () if isinstance(needs, Refusal) else needs:
            terms = claim.allocation.terms if claim.allocation else None
            if terms is not None and not nodes.all_of(nodes.matching(terms)):
                edit = Deallocate(self.cluster, claim, pod)
                if edit.draft():
                    return (Write(edit.path, edit),)
        return ()

    @cached_property
    def _finder(self) -> Finder:
        steps = ceil(max(self.args.filter_timeout, 0) * _STEPS_PER_S)
        return Finder(self.cluster.ledger(ClaimLedger).table, steps, lambda: self.cluster.now_s)

    def _rules(self, shape: Shape) -> ClaimRules | Refusal | None:
        needs = needs_of(shape, self.cluster.catalog)
        if isinstance(needs, Refusal):
            return needs
        if not needs:
            return None
        assert shape.claimant
        return ClaimRules(needs, shape.claimant.uid, self.cluster.ledger(ClaimLedger), self._finder)

    def _confirm(self, pod: Pod) -> Reservation:
        grant = pod.grant(ClaimGrant)
        assert grant
        steps = []
        for share in grant.shares:
            edit = Reserve(self.cluster, share, pod)
            steps.append(Write(edit.path, edit, undo=Unreserve(self.cluster, share.claim, pod)))
        return Reservation(tuple(steps))
