"""What preemption would cost on each node if only resources counted. It says which nodes deserve a trial.

`slots` has a line for each pod. A node's lines run from `starts[row]` to `ends[row]`, the most important
pod first, and the pod's amounts follow the columns below.
"""

from __future__ import annotations

import numpy as np

from cranesched.kernels.arrays import Flags, Ints, Mask, Rows, Table
from cranesched.kernels.jit import kernel

PRIORITY, STARTED_AT, FREE_FROM, STUCK_FROM, IS_NOMINEE, SHAPE, AMOUNTS = range(7)
NEVER = 2**62
# Added to each victim's priority, so that one more victim never lowers the sum.
PRIORITY_OFFSET = 2**31


@kernel
def hosts_movable(
    slots: Table, starts: Ints, ends: Ints, shapes: Flags, priority: int, now_s: int, rows: Rows
) -> Flags:
    """Whether each node has a pod of one of these shapes that a pod of this priority can displace."""
    found = np.zeros(len(rows), np.bool_)
    for i in range(len(rows)):
        for slot in range(ends[rows[i]] - 1, starts[rows[i]] - 1, -1):
            pod = slots[slot]
            if pod[PRIORITY] >= priority:
                break
            if shapes[pod[SHAPE]] and not pod[IS_NOMINEE] and now_s < pod[STUCK_FROM]:
                found[i] = True
                break
    return found


@kernel
def estimate(
    slots: Table,
    starts: Ints,
    ends: Ints,
    allocatable: Table,
    requested: Table,
    demand: Table,
    budget_of_shape: Ints,
    allowed: Ints,
    priority: int,
    now_s: int,
    rows: Rows,
    costs: Table,
) -> Mask:
    """Fills a line of `costs` for each node, and returns the reasons of those that cannot be cleared.

    A line of `demand` starts with column, amount and reason bits. Budget 0 stands for none.
    """
    mask = np.zeros(len(rows), np.uint32)
    spare = np.empty(len(demand), np.int64)
    spent = np.zeros(len(allowed), np.int64)
    # 0 for a pod that is no candidate, 1 for one that is, and 2 if it would overdraw its budget.
    standing = np.zeros((ends - starts).max(), np.int64)
    for i in range(len(rows)):
        row = rows[i]
        first, last = starts[row], ends[row]
        for term in range(len(demand)):
            spare[term] = (
                allocatable[demand[term, 0], row] - requested[demand[term, 0], row] - demand[term, 1]
            )
        for slot in range(first, last):
            is_lower = slots[slot, PRIORITY] < priority
            sign, standing[slot - first] = 0, 0
            if slots[slot, IS_NOMINEE]:
                sign = 0 if is_lower else -1
            elif is_lower and now_s < slots[slot, STUCK_FROM]:
                sign = 1
                if now_s < slots[slot, FREE_FROM]:
                    budget = budget_of_shape[slots[slot, SHAPE]] if slots[slot, STUCK_FROM] == NEVER else 0
                    spent[budget] += 1
                    standing[slot - first] = 2 if budget and spent[budget] > allowed[budget] else 1
            for term in range(len(demand) if sign else 0):
                spare[term] += sign * slots[slot, AMOUNTS + demand[term, 0]]
        for slot in range(first, last):
            spent[budget_of_shape[slots[slot, SHAPE]]] = 0
        for term in range(len(demand)):
            if spare[term] < 0:
                mask[i] |= demand[term, 2]
        if mask[i]:
            continue

        violations, top, total, count, started_at = 0, -NEVER, 0, 0, NEVER
        for wanted in (2, 1):
            for slot in range(first, last):
                if standing[slot - first] != wanted:
                    continue
                stays = True
                for term in range(len(demand)):
                    stays &= slots[slot, AMOUNTS + demand[term, 0]] <= spare[term]
                if stays:
                    for term in range(len(demand)):
                        spare[term] -= slots[slot, AMOUNTS + demand[term, 0]]
                    continue
                violations += wanted == 2
                total += slots[slot, PRIORITY] + PRIORITY_OFFSET
                count += 1
                if (slots[slot, PRIORITY], -slots[slot, STARTED_AT]) > (top, -started_at):
                    top, started_at = slots[slot, PRIORITY], slots[slot, STARTED_AT]
        costs[i, 0], costs[i, 1], costs[i, 2], costs[i, 3] = violations, top, total, count
        costs[i, 4] = -started_at
    return mask
