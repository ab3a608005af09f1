"""Counting pods by topology domain, for spreading and for affinity between pods."""

from __future__ import annotations

import numpy as np

from cranesched.kernels.arrays import Counts, Domains, Flags, Floats, Ints, Mask, Rows
from cranesched.kernels.jit import kernel

MISSING_LABEL = 1
TOO_SKEWED = 2


@kernel
def sum_by_domain(counts: Counts, domains: Domains, domain_count: int) -> Ints:
    """Pods per domain. Those on nodes outside every domain are not counted."""
    sums = np.zeros(domain_count, np.int64)
    for row in range(len(counts)):
        if counts[row]:
            sums[domains[row]] += counts[row]
    sums[0] = 0
    return sums


@kernel
def reject_by_presence(
    sums: Ints, domains: Domains, present: bool, reason: int, rows: Rows, mask: Mask
) -> None:
    """Gives `reason` to nodes that have none yet and whose domain has (or lacks) a pod."""
    for i in range(len(rows)):
        if (sums[domains[rows[i]]] > 0) == present and mask[i] == 0:
            mask[i] = reason


@kernel
def reject_skewed(
    sums: Ints, domains: Domains, eligible: Rows, min_domains: int, allowance: int, rows: Rows, mask: Mask
) -> None:
    """Rejects nodes whose domain is more than `allowance` pods above the emptiest eligible one."""
    lowest = 0
    if len(eligible) >= min_domains:
        lowest = sums[eligible[0]]
        for domain in eligible:
            lowest = min(lowest, sums[domain])
    for i in range(len(rows)):
        if mask[i] == 0:
            domain = domains[rows[i]]
            if domain == 0:
                mask[i] = MISSING_LABEL
            elif sums[domain] - lowest > allowance:
                mask[i] = TOO_SKEWED


@kernel
def count_domains(domains: Domains, domain_count: int, scored: Flags, rows: Rows) -> int:
    seen = np.zeros(domain_count, np.uint8)
    for row in rows:
        if scored[row]:
            seen[domains[row]] = 1
    count = 0
    for domain in range(domain_count):
        count += seen[domain]
    return count


@kernel
def add_crowding(sums: Ints, domains: Domains, scale: float, offset: int, rows: Rows, raw: Floats) -> None:
    for i in range(len(rows)):
        domain = domains[rows[i]]
        if domain:
            raw[i] += sums[domain] * scale + offset


@kernel
def add_spread(raw: Floats, scored: Flags, rows: Rows, weight: int, totals: Ints) -> None:
    """The least crowded node gets 100, and one that is not `scored` gets 0."""
    lowest, highest = 2**62, 0
    for i in range(len(rows)):
        if scored[rows[i]]:
            rounded = int(raw[i] + 0.5)
            lowest, highest = min(lowest, rounded), max(highest, rounded)
    for i in range(len(rows)):
        if scored[rows[i]]:
            # The operands are far too small for a float quotient to cross a whole number.
            score = int(100 * (highest + lowest - int(raw[i] + 0.5)) / highest) if highest else 100
            totals[i] += weight * score


@kernel
def add_credit(sums: Ints, domains: Domains, credit: int, rows: Rows, raw: Ints) -> None:
    for i in range(len(rows)):
        raw[i] += credit * sums[domains[rows[i]]]


@kernel
def add_share_of_range(raw: Ints, weight: int, totals: Ints) -> None:
    lowest, highest = raw[0], raw[0]
    for i in range(len(raw)):
        lowest, highest = min(lowest, raw[i]), max(highest, raw[i])
    if highest > lowest:
        for i in range(len(raw)):
            totals[i] += weight * int(100 * ((raw[i] - lowest) / (highest - lowest)))
