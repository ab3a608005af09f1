"""The filters for one pod's claims, and the choice of its devices."""

from itertools import islice

import numpy as np

from cranesched.api.dra.claims import MAX_CONSUMERS, PodClaims, Share
from cranesched.api.pod import Pod
from cranesched.framework.diagnosis import Diagnosis, Reason, UnschedulableError
from cranesched.kernels.arrays import Mask, Rows
from cranesched.plugins.dra.allocation import new_share
from cranesched.plugins.dra.allocator import TIMED_OUT, AllocationResult, DeviceAllocator
from cranesched.plugins.dra.claim_requests import WAITING_FOR_CLAIM, ClaimRequest
from cranesched.plugins.dra.state.claims import ClaimTracker

# None is resolvable: a device is freed when its claim is, which no eviction is sure to bring about.
REASONS = (
    Reason("cannot allocate all claims", code="DevicesUnavailable"),
    Reason("resourceclaim not available on the node", code="DeviceClaimElsewhere"),
    Reason(TIMED_OUT, code="DeviceSearchTooLong"),
    Reason("node(s) had a resource pool that is incomplete or invalid", code="DevicePoolInvalid"),
    Reason(
        "node(s) had matching devices that need an alpha feature, which cranesched does not support",
        code="DeviceFeatureUnsupported",
    ),
)
_CANNOT_ALLOCATE, _NOT_AVAILABLE, _TIMED_OUT, _POOL_IN_DOUBT, _ALPHA = (
    1 << bit for bit in range(len(REASONS))
)
_BITS = {
    AllocationResult.LACKS_DEVICES: _CANNOT_ALLOCATE,
    AllocationResult.OUT_OF_STEPS: _TIMED_OUT,
    AllocationResult.POOL_IN_DOUBT: _POOL_IN_DOUBT,
    AllocationResult.NEEDS_ALPHA_FEATURE: _ALPHA,
}
_BITS_BY_FINDING = np.array([_BITS.get(finding, 0) for finding in AllocationResult], np.uint32)


class ClaimRules:
    """Which claims still need devices is asked each time, since another pod's trial may allocate one."""

    def __init__(
        self, needs: list[ClaimRequest], pod_uid: str, tracker: ClaimTracker, finder: DeviceAllocator
    ) -> None:
        self._needs = needs
        self._pod_uid = pod_uid
        self._tracker = tracker
        self._finder = finder

    def screen(self, rows: Rows) -> Mask:
        """By arrays alone."""
        shares, unmet = self._split()
        mask = np.zeros(len(rows), np.uint32)
        # Trials look at one node at a time, for which the search is cheaper than counting every device.
        if len(rows) > 1:
            self._finder.begin_attempt()
            mask[~self._finder.may_fit(unmet, rows)] = _CANNOT_ALLOCATE
        for share in shares:
            # A nominee's devices were chosen a while ago, and may since have gone to another claim.
            if share.document and any(self._tracker.contested(share)):
                mask[:] = _CANNOT_ALLOCATE
            elif share.allocation.terms is not None:
                mask[~self._tracker.nodes.matching(share.allocation.terms).take(rows)] = _NOT_AVAILABLE
        return mask

    def search(self, rows: Rows) -> Mask | None:
        _, unmet = self._split()
        return _BITS_BY_FINDING.take(self._finder.findings(unmet, rows)) if unmet else None

    def choose(self, pod: Pod, row: int) -> Pod:
        shares, unmet = self._split()
        if unmet:
            outcome = self._finder.search(unmet, row)
            if isinstance(outcome, AllocationResult):
                raise UnschedulableError(Diagnosis(REASONS[0].text, code=REASONS[0].code))
            picks = iter(outcome)
            shares += [new_share(need, list(islice(picks, len(need.claim.requests)))) for need in unmet]
        return pod.with_allocation(PodClaims(tuple(shares)))

    def _split(self) -> tuple[list[Share], list[ClaimRequest]]:
        """The shares in claims that have devices, and the claims that have none."""
        shares, unmet = [], []
        for need in self._needs:
            claim, sharers = need.claim, self._tracker.sharers(need.claim.id)
            if len(claim.consumers) + len(sharers) >= MAX_CONSUMERS:
                uids = {self._pod_uid, *sharers, *(consumer.uid for consumer in claim.consumers)}
                if len(uids) > MAX_CONSUMERS:
                    why = f"resourceclaim {claim.id} is in use by {MAX_CONSUMERS} pods, which is the limit"
                    raise UnschedulableError(Diagnosis(why, reason=WAITING_FOR_CLAIM, code="DeviceClaimFull"))
            if (share := self._tracker.share_in(claim)) is None:
                unmet.append(need)
            else:
                shares.append(share)
        return shares, unmet
