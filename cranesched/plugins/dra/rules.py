"""The filters for one pod's claims, and the choice of its devices."""

from itertools import islice

import numpy as np

from cranesched.kernels.arrays import Mask, Rows
from cranesched.model.dra.claims import MAX_CONSUMERS, ClaimGrant, Share
from cranesched.model.pod import Pod
from cranesched.plugins.base import Reason, Refusal, RefusedError
from cranesched.plugins.dra.allocation import new_share
from cranesched.plugins.dra.finder import TIMED_OUT, Finder, Finding
from cranesched.plugins.dra.needs import WAITING_FOR_CLAIM, Need
from cranesched.state.device_claims.ledger import ClaimLedger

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
    Finding.LACKS_DEVICES: _CANNOT_ALLOCATE,
    Finding.OUT_OF_STEPS: _TIMED_OUT,
    Finding.POOL_IN_DOUBT: _POOL_IN_DOUBT,
    Finding.NEEDS_ALPHA_FEATURE: _ALPHA,
}
_BITS_BY_FINDING = np.array([_BITS.get(finding, 0) for finding in Finding], np.uint32)


class ClaimRules:
    """Which claims still need devices is asked each time, since another pod's trial may allocate one."""

    def __init__(self, needs: list[Need], pod_uid: str, ledger: ClaimLedger, finder: Finder) -> None:
        self._needs = needs
        self._pod_uid = pod_uid
        self._ledger = ledger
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
            if share.document and any(self._ledger.contested(share)):
                mask[:] = _CANNOT_ALLOCATE
            elif share.allocation.terms is not None:
                mask[~self._ledger.nodes.matching(share.allocation.terms).take(rows)] = _NOT_AVAILABLE
        return mask

    def search(self, rows: Rows) -> Mask | None:
        _, unmet = self._split()
        return _BITS_BY_FINDING.take(self._finder.findings(unmet, rows)) if unmet else None

    def choose(self, pod: Pod, row: int) -> Pod:
        shares, unmet = self._split()
        if unmet:
            outcome = self._finder.search(unmet, row)
            if isinstance(outcome, Finding):
                raise RefusedError(Refusal(REASONS[0].text, code=REASONS[0].code))
            picks = iter(outcome)
            shares += [new_share(need, list(islice(picks, len(need.claim.requests)))) for need in unmet]
        return pod.granted(ClaimGrant(tuple(shares)))

    def _split(self) -> tuple[list[Share], list[Need]]:
        """The shares in claims that have devices, and the claims that have none."""
        shares, unmet = [], []
        for need in self._needs:
            claim, sharers = need.claim, self._ledger.sharers(need.claim.id)
            if len(claim.consumers) + len(sharers) >= MAX_CONSUMERS:
                uids = {self._pod_uid, *sharers, *(consumer.uid for consumer in claim.consumers)}
                if len(uids) > MAX_CONSUMERS:
                    why = f"resourceclaim {claim.id} is in use by {MAX_CONSUMERS} pods, which is the limit"
                    raise RefusedError(Refusal(why, reason=WAITING_FOR_CLAIM, code="DeviceClaimFull"))
            if (share := self._ledger.share_in(claim)) is None:
                unmet.append(need)
            else:
                shares.append(share)
        return shares, unmet
