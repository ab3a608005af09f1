"""What `explain` says and suggests about claims for devices."""

from collections.abc import Iterator
from functools import partial

import msgspec

from cranesched.api.dra import claims as device_claims
from cranesched.api.dra.kinds import CLAIM as DEVICE_CLAIM
from cranesched.api.kinds import Ref
from cranesched.api.patches import put
from cranesched.framework.advice.base import AdviceContext, Advisor, CandidateFix, Change, RangeFix
from cranesched.framework.diagnosis import Diagnosis
from cranesched.framework.plugin import AnyPlugin
from cranesched.plugins.dra.claim_requests import claim_requests_of


class DeviceAdvisor(Advisor[AnyPlugin]):
    """Lists the pod's unallocated device requests, and suggests asking for fewer."""

    def detail(self, case: AdviceContext) -> str:
        return "; ".join(
            f"claim {claim.id.name} needs {option.count or 'all'} of class {option.class_name}"
            for claim, _, option in self._requests(case)
        )

    def fixes(self, case: AdviceContext) -> Iterator[CandidateFix]:
        for claim, index, option in self._requests(case):
            if option.count and option.count > 1:
                yield RangeFix(partial(_fewer_devices, claim, index), 1, option.count - 1, clears_plugin=True)

    def _requests(
        self, case: AdviceContext
    ) -> Iterator[tuple[device_claims.Claim, int, device_claims.Option]]:
        """The unallocated requests that have no alternatives."""
        needs = claim_requests_of(case.shape, case.cluster.store)
        if case.failure.code == "DevicesUnavailable" and not isinstance(needs, Diagnosis):
            for claim in (need.claim for need in needs if need.claim.allocation is None):
                for index, options in enumerate(claim.requests):
                    if len(options) == 1 and "/" not in options[0].name:
                        yield claim, index, options[0]


def _fewer_devices(claim: device_claims.Claim, index: int, fewer: int) -> Change:
    (option,) = claim.requests[index]
    assert option.count
    count = option.count - fewer

    def revise(old: device_claims.Claim) -> device_claims.Claim:
        options = (msgspec.structs.replace(option, count=count),)
        return old._replace(requests=(*old.requests[:index], options, *old.requests[index + 1 :]))

    return Change(
        f"Have request {option.name} of claim {claim.id.name} ask for {count} in place of {option.count}",
        (Ref(DEVICE_CLAIM, *claim.id),),
        [put(count, "spec", "devices", "requests", index, "exactly", "count")],
        revise,
        cost=3 - count / option.count,
        needs_recreating=True,
    )
