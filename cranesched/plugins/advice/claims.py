"""Advice on claims for storage and for devices."""

from collections.abc import Iterator
from functools import partial

import msgspec

from cranesched.model.dra import claims as device_claims
from cranesched.model.dra.kinds import CLAIM as DEVICE_CLAIM
from cranesched.model.kinds import Ref
from cranesched.model.patches import put
from cranesched.model.quantity import MEMORY, format_amount
from cranesched.model.storage.claim import Claim, claims_of
from cranesched.model.storage.kinds import CLAIM
from cranesched.model.storage.offer import STORAGE
from cranesched.plugins.advice import labels
from cranesched.plugins.advice.base import Advisor, Case, Change, Dial, Remedy
from cranesched.plugins.base import AnyPlugin, Refusal
from cranesched.plugins.dra.needs import needs_of
from cranesched.plugins.volumes.lookup import find_claim, find_volume
from cranesched.plugins.volumes.zone import PLACE_LABELS

_MIB = 2**20


class VolumeAdvisor(Advisor[AnyPlugin]):
    def detail(self, case: Case) -> str:
        details = []
        for claim in self._claims(case):
            volume = find_volume(case.cluster, claim.volume_name)
            if case.obstacle.code == "VolumeNodeAffinity" and volume:
                if unmet := labels.unmet(volume.affinity, case.node):
                    details.append(f"volume {volume.name} {labels.describe(unmet, case.node)}")
            elif case.obstacle.code == "VolumeZoneMismatch" and volume:
                places = [f"{key}={text}" for key, text in volume.offer.labels.items() if key in PLACE_LABELS]
                details += [f"volume {volume.name} is in {' and '.join(places)}"] * bool(places)
            elif self._is_about_size(case) and not claim.is_bound:
                details.append(
                    f"claim {claim.name} needs {_size(claim.size_bytes)} of class {claim.class_name}"
                )
        return "; ".join(details)

    def remedies(self, case: Case) -> Iterator[Remedy]:
        for claim in self._claims(case) if self._is_about_size(case) else ():
            if not claim.is_bound and (most := (claim.size_bytes - 1) // _MIB):
                yield Dial(partial(_smaller_volume, claim, most), 1, most)

    def _is_about_size(self, case: Case) -> bool:
        return case.obstacle.code in ("NoVolumeToBind", "InsufficientStorage")

    def _claims(self, case: Case) -> list[Claim]:
        return [claim for key in claims_of(case.shape) if (claim := find_claim(case.cluster, key))]


class DeviceAdvisor(Advisor[AnyPlugin]):
    def detail(self, case: Case) -> str:
        return "; ".join(
            f"claim {claim.id.name} needs {option.count or 'all'} of class {option.class_name}"
            for claim, _, option in self._requests(case)
        )

    def remedies(self, case: Case) -> Iterator[Remedy]:
        for claim, index, option in self._requests(case):
            if option.count and option.count > 1:
                yield Dial(partial(_fewer_devices, claim, index), 1, option.count - 1, clears_plugin=True)

    def _requests(self, case: Case) -> Iterator[tuple[device_claims.Claim, int, device_claims.Option]]:
        """Those that are yet to be met, and have no alternatives."""
        needs = needs_of(case.shape, case.cluster.catalog)
        if case.obstacle.code == "DevicesUnavailable" and not isinstance(needs, Refusal):
            for claim in (need.claim for need in needs if need.claim.allocation is None):
                for index, options in enumerate(claim.requests):
                    if len(options) == 1 and "/" not in options[0].name:
                        yield claim, index, options[0]


def _size(size_bytes: int) -> str:
    return format_amount(MEMORY, size_bytes)


def _smaller_volume(claim: Claim, most: int, steps: int) -> Change:
    size_bytes = (most + 1 - steps) * _MIB
    return Change(
        f"Have claim {claim.name} ask for {_size(size_bytes)} in place of {_size(claim.size_bytes)}",
        (Ref(CLAIM, *claim.key, claim.uid),),
        [put(_size(size_bytes), "spec", "resources", "requests", STORAGE)],
        lambda old: msgspec.structs.replace(old, size_bytes=size_bytes),
        cost=3 - size_bytes / claim.size_bytes,
        needs_recreating=True,
    )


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
