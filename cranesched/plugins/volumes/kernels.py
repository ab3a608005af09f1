"""Finding each node's smallest suitable volume, and the nodes that can attach no more."""

from __future__ import annotations

import numpy as np

from cranesched.kernels.arrays import Flags, Ints, Mask, Rows, Table
from cranesched.kernels.jit import kernel


@kernel
def first_within_reach(
    suitable: Flags, reach_of: Ints, reach_count: int, starts: Ints, reaches: Ints, taken: Table, rows: Rows
) -> Ints:
    """For each of the rows, the lowest suitable slot that it reaches and has not `taken` already, or -1.

    A row's reaches are `reaches[starts[row]:starts[row + 1]]`. Going by reach and not by slot keeps a
    thousand volumes in a zone of a thousand nodes from costing a million steps.
    """
    end = len(suitable)
    first, following = np.full(reach_count, end, np.int64), np.empty(end, np.int64)
    for slot in range(end - 1, -1, -1):
        if suitable[slot]:
            following[slot] = first[reach_of[slot]]
            first[reach_of[slot]] = slot
    found = np.empty(len(rows), np.int64)
    for i in range(len(rows)):
        lowest = end
        for place in range(starts[rows[i]], starts[rows[i] + 1]):
            slot, earlier = first[reaches[place]], 0
            while slot < end and earlier < len(taken):
                if taken[earlier, i] == slot:
                    slot, earlier = following[slot], 0
                else:
                    earlier += 1
            lowest = min(lowest, slot)
        found[i] = lowest if lowest < end else -1
    return found


@kernel
def mask_short(free: Ints, needed: int, rows: Rows) -> Mask:
    mask = np.empty(len(rows), np.uint32)
    for i in range(len(rows)):
        mask[i] = free[rows[i]] < needed
    return mask
