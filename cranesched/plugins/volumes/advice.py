"""Advice on claims for storage."""

from collections.abc import Iterator
from functools import partial

import msgspec

from cranesched.api.kinds import Ref
from cranesched.api.patches import put
from cranesched.api.quantity import MEMORY, format_amount
from cranesched.api.storage.candidate import STORAGE
from cranesched.api.storage.claim import Claim, claims_of
from cranesched.api.storage.kinds import CLAIM
from cranesched.framework.advice import labels
from cranesched.framework.advice.base import AdviceContext, Advisor, CandidateFix, Change, RangeFix
from cranesched.framework.plugin import AnyPlugin
from cranesched.plugins.volumes.lookup import PLACE_LABELS, find_claim, find_volume

_MIB = 2**20


class VolumeAdvisor(Advisor[AnyPlugin]):
    """Describes the volumes that keep a pod off a node, and suggests a smaller claim."""

    def detail(self, case: AdviceContext) -> str:
        details = []
        for claim in self._claims(case):
            volume = find_volume(case.cluster, claim.volume_name)
            if case.failure.code == "VolumeNodeAffinity" and volume:
                if unmet := labels.unmet(volume.affinity, case.node):
                    details.append(f"volume {volume.name} {labels.describe(unmet, case.node)}")
            elif case.failure.code == "VolumeZoneMismatch" and volume:
                places = [
                    f"{key}={text}" for key, text in volume.candidate.labels.items() if key in PLACE_LABELS
                ]
                details += [f"volume {volume.name} is in {' and '.join(places)}"] * bool(places)
            elif self._is_about_size(case) and not claim.is_bound:
                details.append(
                    f"claim {claim.name} needs {_size(claim.size_bytes)} of class {claim.class_name}"
                )
        return "; ".join(details)

    def fixes(self, case: AdviceContext) -> Iterator[CandidateFix]:
        for claim in self._claims(case) if self._is_about_size(case) else ():
            if not claim.is_bound and (most := (claim.size_bytes - 1) // _MIB):
                yield RangeFix(partial(_smaller_volume, claim, most), 1, most)

    def _is_about_size(self, case: AdviceContext) -> bool:
        return case.failure.code in ("NoVolumeToBind", "InsufficientStorage")

    def _claims(self, case: AdviceContext) -> list[Claim]:
        return [claim for key in claims_of(case.shape) if (claim := find_claim(case.cluster, key))]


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
