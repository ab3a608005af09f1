"""The member that allocates a gang's shared claim may tie the rest to its node, so it looks for room."""

from collections import Counter

import numpy as np

from cranesched.kernels.arrays import Floats, Rows
from cranesched.model.dra.claims import Claim
from cranesched.model.dra.kinds import CLAIM
from cranesched.model.shape import Shape
from cranesched.plugins.base import Rank
from cranesched.state.cluster import Cluster
from cranesched.state.device_claims.ledger import ClaimLedger


def room_for_gang(shape: Shape, cluster: Cluster) -> Rank | None:
    if shape.gang is None:
        return None
    gang, known = shape.gang.key, cluster.catalog.objects(CLAIM)
    keys = [(shape.namespace, entry.resource_claim_name) for entry in shape.spec.resource_claims]
    claims: list[Claim] = [known[key] for key in keys if key in known and known[key].allocation is None]
    if not claims:
        return None
    ledger, resources = cluster.ledger(ClaimLedger), cluster.resources

    def shortfalls(rows: Rows) -> Floats:
        """The largest part of what the sharers request that a node lacks."""
        lacking = np.zeros(len(rows))
        names = {claim.id.name for claim in claims if ledger.share_in(claim) is None}
        demand: Counter[str] = Counter()
        for member in cluster.gangs.members(gang).active.values() if names else ():
            if any(entry.resource_claim_name in names for entry in member.shape.spec.resource_claims):
                demand.update(member.footprint)
        for resource, amount in (+demand).items():
            column = resources.column(resource)
            free = resources.allocatable[column].take(rows) - resources.requested[column].take(rows)
            lacking = np.maximum(lacking, 1 - free / float(amount))
        return lacking

    return Rank(shortfalls)
