"""Which nodes have GPUs with room for a pod.

`sizes`, `free` and `free_core` have a line for each node and a column for each GPU. A GPU that may not be
used has size 0 and room -1. `facts` has the lines named below and a column for each node.
"""

from __future__ import annotations

import numpy as np

from cranesched.kernels.arrays import Floats, Mask, Rows, Table
from cranesched.kernels.jit import kernel

FACTS = STYLE, FLAGS, MOST_FREE, TOTAL_FREE, WHOLE_FREE, PROFILE, LINKS = range(7)
# Bits of FLAGS and of a mask, then of FLAGS alone, and of a mask alone.
NO_COMPUTE, HAS_COMPUTE_PODS, HAS_MEMORY_PODS, HAS_UNKNOWN_GPUS, HAS_HOLDERS, NO_COUNT = (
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
    rejecting: int,
    count: int,
    memory: int,
    percent: int,
    core: int,
    rows: Rows,
) -> Mask:
    """`rejecting` holds the flags that keep such a pod off a node."""
    mask = np.zeros(len(rows), np.uint32)
    styles, flags = facts[STYLE], facts[FLAGS]
    # Most pods pass on one figure, without a look at each GPU.
    enough, needed = (facts[WHOLE_FREE], count) if percent == 100 else (facts[MOST_FREE], memory)
    is_simple = percent == 100 or (count == 1 and percent == 0 and core == 0)
    for i in range(len(rows)):
        row = rows[i]
        if styles[row] != style:
            mask[i] = WRONG_STYLE
        elif flags[row] & rejecting:
            mask[i] = flags[row] & rejecting
        elif not is_simple or enough[row] < needed:
            large, available, total = 0, 0, 0
            for gpu in range(sizes.shape[1]):
                need = memory + sizes[row, gpu] * percent // 100 if percent else memory
                large += sizes[row, gpu] >= max(need, 1)
                available += free[row, gpu] >= need and free_core[row, gpu] >= core
                total += max(free[row, gpu], 0)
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
    """What would be left of the fullest GPU that fits, as a fraction.

    Where the node spreads, of the emptiest.
    """
    figures = np.empty(len(rows))
    for i in range(len(rows)):
        row, least, most = rows[i], 2.0, 0.0
        for gpu in range(sizes.shape[1]):
            need = memory + sizes[row, gpu] * percent // 100 if percent else memory
            if free[row, gpu] >= need and free_core[row, gpu] >= core:
                left = (free[row, gpu] - need) / sizes[row, gpu]
                least, most = min(least, left), max(most, left)
        figures[i] = most if facts[FLAGS, row] & SPREADS else least
    return figures


@kernel
def spans_numa_nodes(
    sizes: Table,
    free: Table,
    free_core: Table,
    numa_of_gpu: Table,
    numa_ids: Table,
    free_cpus: Table,
    cpus: int,
    count: int,
    memory: int,
    percent: int,
    core: int,
    rows: Rows,
) -> Floats:
    """0 where one NUMA node has both the CPUs and the GPUs, and otherwise 1.

    `numa_of_gpu` has each GPU's NUMA node. `numa_ids` and `free_cpus` have a column for each NUMA node.
    """
    figures = np.ones(len(rows))
    for i in range(len(rows)):
        row = rows[i]
        for numa in range(numa_ids.shape[1]):
            available = 0
            for gpu in range(sizes.shape[1]):
                need = memory + sizes[row, gpu] * percent // 100
                if numa_of_gpu[row, gpu] == numa_ids[row, numa]:
                    available += free[row, gpu] >= need and free_core[row, gpu] >= core
            if available >= count and free_cpus[row, numa] >= cpus:
                figures[i] = 0.0
                break
    return figures
