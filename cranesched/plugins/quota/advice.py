"""What `explain` says and suggests about a pod that its quota holds back."""

from collections.abc import Iterator

from cranesched.api.kinds import Ref
from cranesched.api.patches import put
from cranesched.api.quantity import format_amount
from cranesched.framework.advice.base import AdviceContext, Advisor, CandidateFix, Change, Shortage
from cranesched.framework.advice.changes import patch_resource, unmark_pod
from cranesched.framework.advice.requests import request_less
from cranesched.framework.plugin import AnyPlugin
from cranesched.plugins.quota.api import QUOTA_LABELS, QUOTA_TREE, QuotaSpec
from cranesched.plugins.quota.state import QUOTA_EXCEEDED, QuotaManager


class QuotaAdvisor(Advisor[AnyPlugin]):
    """Suggests raising a quota's max, requesting less, or removing a bad quota label."""

    def shortage(self, case: AdviceContext) -> Shortage | None:
        if case.failure.code != QUOTA_EXCEEDED:
            return None
        _, resource, wanted, left = case.failure.figures
        return Shortage(resource, wanted, left)

    def fixes(self, case: AdviceContext) -> Iterator[CandidateFix]:
        if (shortage := self.shortage(case)) is None:
            yield from unmark_pod(case.pod, *QUOTA_LABELS, effect="so that its namespace chooses its quota")
            return
        quota, resource, tree = (
            case.failure.figures.quota,
            shortage.resource,
            self.plugin.handle.shared(QuotaManager).source,
        )
        assert tree
        ref = Ref(QUOTA_TREE, tree.namespace, tree.name, tree.uid)
        path = next(path for path, one in _walk(tree.spec.root, ("spec", "root")) if one.name == quota.name)

        def change(more: int) -> Change:
            added, new = (format_amount(resource, amount) for amount in (more, quota.max[resource] + more))
            text = f"Raise the max of quota {quota.name} by {added} {resource}, to {new}"
            return patch_resource(ref, text, [put(new, *path, "max", resource)])

        missing = shortage.wanted - shortage.available
        yield change(missing)
        yield from request_less(case, resource, missing)


def _walk(quota: QuotaSpec, path: tuple[str | int, ...]) -> Iterator[tuple[tuple[str | int, ...], QuotaSpec]]:
    yield path, quota
    for index, child in enumerate(quota.children):
        yield from _walk(child, (*path, "children", index))
