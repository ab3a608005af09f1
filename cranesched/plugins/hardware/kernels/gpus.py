"""Which nodes have cards with room for a pod.

`sizes`, `free` and `free_core` have a line for each node and a column for each card. A card that may not be
used has size 0 and room -1. `facts` has the lines named below and a column for each node.
"""

from __future__ import annotations

import numpy as np

from cranesched.kernels.arrays import Floats, Mask, Rows, Table
from cranesched.kernels.jit import kernel

FACTS = STYLE, QUIRKS, MOST_FREE, TOTAL_FREE, WHOLE_FREE, PROFILE, WIRING = range(7)
# Bits of QUIRKS and of a mask, then of QUIRKS alone, and of a mask alone.
NO_COMPUTE, HAS_COMPUTE_PODS, HAS_MEMORY_PODS, HAS_STRAYS, HAS_HOLDERS, NO_COUNT = (
    1 << bit for bit in range(6)
)
SPREADS, TIME_SLICED = (1 << bit for bit in range(6, 8))
WRONG_STYLE, TOO_SMALL, SCATTERED, NO_ROOM = (1 << bit for bit in range(6, 10))


@kernel
def fit(
    facts: Table,
    sizes: Table,
    free: Table,
    free_core: Table,
    style: int,
    barring: int,
    count: int,
    memory: int,
    percent: int,
    core: int,
    rows: Rows,
) -> Mask:
    """`barring` holds the quirks that keep such a pod off a node."""
    mask = np.zeros(len(rows), np.uint32)
    styles, quirks = facts[STYLE], facts[QUIRKS]
    # Most pods pass on one figure, without a look at each card.
    enough, needed = (facts[WHOLE_FREE], count) if percent == 100 else (facts[MOST_FREE], memory)
    is_simple = percent == 100 or (count == 1 and percent == 0 and core == 0)
    for i in range(len(rows)):
        row = rows[i]
        if styles[row] != style:
            mask[i] = WRONG_STYLE
        elif quirks[row] & barring:
            mask[i] = quirks[row] & barring
        elif not is_simple or enough[row] < needed:
            large, available, total = 0, 0, 0
            for card in range(sizes.shape[1]):
                need = memory + sizes[row, card] * percent // 100 if percent else memory
                large += sizes[row, card] >= max(need, 1)
                available += free[row, card] >= need and free_core[row, card] >= core
                total += max(free[row, card], 0)
            if large < count:
                mask[i] = TOO_SMALL
            elif available < count:
                is_scattered = (
                    memory > 0 and total >= memory * count and (count > 1 or facts[MOST_FREE, row] < memory)
                )
                mask[i] = SCATTERED if is_scattered else NO_ROOM
    return mask


@kernel
def leftover(
    facts: Table,
    sizes: Table,
    free: Table,
    free_core: Table,
    memory: int,
    percent: int,
    core: int,
    rows: Rows,
) -> Floats:
    """What would be left of the fullest card that fits, as a fraction.

    Where the node spreads, of the emptiest.
    """
    figures = np.empty(len(rows))
    for i in range(len(rows)):
        row, least, most = rows[i], 2.0, 0.0
        for card in range(sizes.shape[1]):
            need = memory + sizes[row, card] * percent // 100 if percent else memory
            if free[row, card] >= need and free_core[row, card] >= core:
                left = (free[row, card] - need) / sizes[row, card]
                least, most = min(least, left), max(most, left)
        figures[i] = most if facts[QUIRKS, row] & SPREADS else least
    return figures


@kernel
def spans_numa_nodes(
    sizes: Table,
    free: Table,
    free_core: Table,
    homes: Table,
    numa_ids: Table,
    free_cpus: Table,
    cpus: int,
    count: int,
    memory: int,
    percent: int,
    core: int,
    rows: Rows,
) -> Floats:
    """0 where one NUMA node has both the CPUs and the cards, and otherwise 1.

    `homes` has each card's NUMA node. `numa_ids` and `free_cpus` have a column for each NUMA node.
    """
    figures = np.ones(len(rows))
    for i in range(len(rows)):
        row = rows[i]
        for numa in range(numa_ids.shape[1]):
            available = 0
            for card in range(sizes.shape[1]):
                need = memory + sizes[row, card] * percent // 100
                if homes[row, card] == numa_ids[row, numa]:
                    available += free[row, card] >= need and free_core[row, card] >= core
            if available >= count and free_cpus[row, numa] >= cpus:
                figures[i] = 0.0
                break
    return figures
