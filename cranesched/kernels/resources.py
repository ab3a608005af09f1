"""Resource fit, and the scores by allocation.

Each takes `terms`, a table with one line per resource that the plugin reads.
"""

from __future__ import annotations

import numpy as np

from cranesched.kernels.arrays import Flags, Ints, Mask, Rows, Table
from cranesched.kernels.jit import kernel

# Set beside a resource's own bit when the request is above all that the node has.
NEVER_FITS = 1 << 31


@kernel
def fit(allocatable: Table, requested: Table, terms: Table, rows: Rows) -> Mask:
    """A line of `terms` is column, amount, reason bits if short, and further bits if it never fits."""
    mask = np.zeros(len(rows), np.uint32)
    for term in range(len(terms)):
        capacity, used = allocatable[terms[term, 0]], requested[terms[term, 0]]
        amount, short, never_fits = terms[term, 1], terms[term, 2], terms[term, 3]
        for i in range(len(rows)):
            row = rows[i]
            if amount > capacity[row] - used[row]:
                mask[i] |= short | never_fits if amount > capacity[row] else short
    return mask


@kernel
def add_allocation(
    allocatable: Table, requested: Table, terms: Table, most: bool, rows: Rows, weight: int, totals: Ints
) -> None:
    """LeastAllocated or MostAllocated. A line of `terms` is capacity column, use column, amount, weight."""
    sums = np.zeros(len(rows), np.uint64)
    weights = np.zeros(len(rows), np.uint64)
    for term in range(len(terms)):
        capacity, used = allocatable[terms[term, 0]], requested[terms[term, 1]]
        amount, term_weight = terms[term, 2], np.uint64(terms[term, 3])
        for i in range(len(rows)):
            whole = capacity[rows[i]]
            if whole:
                taken = min(used[rows[i]] + amount, whole)
                # Unsigned division skips the corrections that Python's floor division needs.
                sums[i] += (
                    np.uint64((taken if most else whole - taken) * 100) // np.uint64(whole) * term_weight
                )
                weights[i] += term_weight
    for i in range(len(rows)):
        totals[i] += weight * int(sums[i] / max(weights[i], 1))


@kernel
def fittest(
    allocatable: Table, requested: Table, terms: Table, most: bool, scored: Flags, rows: Rows
) -> Rows:
    """The rows that tie for the best of that score, unrounded so that a small pod still counts."""
    scores, highest = np.zeros(len(rows)), 0.0
    for i in range(len(rows)):
        total, weights = 0.0, 0
        for term in range(len(terms)):
            whole = allocatable[terms[term, 0], rows[i]]
            if whole:
                taken = min(requested[terms[term, 1], rows[i]] + terms[term, 2], whole)
                total += terms[term, 3] * ((taken if most else whole - taken) / whole)
                weights += terms[term, 3]
        if weights and scored[rows[i]]:
            scores[i] = total / weights
            highest = max(highest, scores[i])
    return rows[scores >= highest - 1e-12]


@kernel
def add_capacity_ratio(
    allocatable: Table, requested: Table, terms: Table, curve: Ints, rows: Rows, weight: int, totals: Ints
) -> None:
    """RequestedToCapacityRatio. `curve` holds the score at each percentage, and `terms` is as above."""
    for i in range(len(rows)):
        total, weights = 0, 0
        for term in range(len(terms)):
            whole = allocatable[terms[term, 0], rows[i]]
            if whole:
                taken = min(max(requested[terms[term, 1], rows[i]] + terms[term, 2], 0), whole)
                score = curve[taken * 100 // whole]
                if score:
                    total += score * terms[term, 3]
                    weights += terms[term, 3]
        if weights:
            totals[i] += weight * ((2 * total + weights) // (2 * weights))


@kernel
def add_balance(
    allocatable: Table, requested: Table, terms: Table, rows: Rows, weight: int, totals: Ints
) -> None:
    """`terms` is as above, and its weights are not read."""
    if len(terms) == 2:  # The default, without the general case's inner loops.
        capacity_a, used_a, amount_a = allocatable[terms[0, 0]], requested[terms[0, 1]], terms[0, 2]
        capacity_b, used_b, amount_b = allocatable[terms[1, 0]], requested[terms[1, 1]], terms[1, 2]
        for i in range(len(rows)):
            row, deviation = rows[i], 0.0
            if capacity_a[row] and capacity_b[row]:
                a = min(used_a[row] + amount_a, capacity_a[row]) / capacity_a[row]
                b = min(used_b[row] + amount_b, capacity_b[row]) / capacity_b[row]
                deviation = abs(a - b) / 2
            totals[i] += weight * int((1 - deviation) * 100)
        return
    fractions = np.empty(len(terms))
    for i in range(len(rows)):
        count, total, deviation = 0, 0.0, 0.0
        for term in range(len(terms)):
            whole = allocatable[terms[term, 0], rows[i]]
            if whole:
                fractions[count] = min(requested[terms[term, 1], rows[i]] + terms[term, 2], whole) / whole
                total += fractions[count]
                count += 1
        if count == 2:
            deviation = abs(fractions[0] - fractions[1]) / 2
        elif count > 2:
            for term in range(count):
                deviation += (fractions[term] - total / count) ** 2
            deviation = np.sqrt(deviation / count)
        totals[i] += weight * int((1 - deviation) * 100)
