"""How much of a node's GPUs is likely to stay unused for good. Amounts are in thousandths of a GPU."""

from __future__ import annotations

import numpy as np

from cranesched.kernels.arrays import Floats, Ints, Rows, Table
from cranesched.kernels.jit import kernel

WHOLE = 1000


@kernel
def remainder_curve(slices: Ints, chances: Floats, giving_up: float) -> Floats:
    """For each amount free on a GPU, what is left of it once pods of the mix have come for a while.

    At each step the next pod that fits takes its slice, unless no more come, whose weight is `giving_up`.
    """
    curve = np.zeros(WHOLE + 1)
    for room in range(1, WHOLE + 1):
        left, weight = giving_up * room, giving_up
        for kind in range(len(slices)):
            if slices[kind] <= room:
                left += chances[kind] * curve[room - slices[kind]]
                weight += chances[kind]
        curve[room] = left / weight
    return curve


@kernel
def fill_gpus(
    sizes: Table,
    free: Table,
    free_core: Table,
    curve: Floats,
    spreads: Ints,
    count: int,
    memory: int,
    percent: int,
    core: int,
    rows: Rows,
    chosen: Table,
) -> Floats:
    """Puts the pod on the GPUs where the remainders grow least, and notes them in `chosen`.

    Returns five runs of a figure for each row: the growth, then what could still be used before and after,
    then the whole GPUs before and after.
    """
    figures = np.zeros((5, len(rows)))
    width = sizes.shape[1]
    growths, after = np.empty(width), np.empty(width)
    for i in range(len(rows)):
        row, usable, whole = rows[i], 0.0, 0
        for gpu in range(width):
            room, growths[gpu] = free[row, gpu], np.inf
            if room > 0:
                scale = WHOLE / sizes[row, gpu]
                part = int(room * scale + 0.5)
                usable += part - curve[part]
                whole += room == sizes[row, gpu]
                need = memory + sizes[row, gpu] * percent // 100 if percent else memory
                if count and room >= need and free_core[row, gpu] >= core:
                    rest = int((room - need) * scale + 0.5)
                    growths[gpu] = curve[rest] - curve[part]
                    after[gpu] = rest - part - growths[gpu]
        figures[1, i], figures[2, i], figures[3, i], figures[4, i] = usable, usable, whole, whole
        for place in range(min(count, width)):
            best, lowest = -1, np.inf
            for gpu in range(width):
                cost = (
                    -float(free[row, gpu])
                    if spreads[i]
                    else growths[gpu] + 1e-12 * free[row, gpu] / max(sizes[row, gpu], 1)
                )
                if growths[gpu] < np.inf and cost < lowest:
                    best, lowest = gpu, cost
            if best < 0:
                break
            figures[0, i] += growths[best]
            figures[2, i] += after[best]
            figures[4, i] -= free[row, best] == sizes[row, best]
            chosen[i, place], growths[best] = best, np.inf
    return figures.ravel()


@kernel
def waste_growth(
    filled: Floats,
    cpu: Floats,
    memory: Floats,
    taken_cpu: float,
    taken_memory: float,
    mix: Floats,
    large: Floats,
) -> Floats:
    """Adds the GPU that lacks CPU or memory to go with it, and that jobs of several GPUs cannot use.

    `mix` has for each kind of pod its chance and the GPU that goes with a unit of CPU and of memory. `large`
    has for each size of job its chance, GPUs, CPU and memory.
    """
    count = len(cpu)
    growth, before, after = filled[:count].copy(), filled[count : 2 * count], filled[2 * count : 3 * count]
    whole_before, whole_after = filled[3 * count : 4 * count], filled[4 * count :]
    for kind in range(0, len(mix), 3):
        chance, per_cpu, per_memory = mix[kind], mix[kind + 1], mix[kind + 2]
        for i in range(count):
            was = before[i] - min(cpu[i] * per_cpu, memory[i] * per_memory)
            will = after[i] - min(
                max(cpu[i] - taken_cpu, 0.0) * per_cpu, max(memory[i] - taken_memory, 0.0) * per_memory
            )
            growth[i] += chance * (max(will, 0.0) - max(was, 0.0))
    for kind in range(0, len(large), 4):
        chance, gpus, own_cpu, own_memory = large[kind], large[kind + 1], large[kind + 2], large[kind + 3]
        for i in range(count):
            was = np.floor(whole_before[i] / gpus) * (cpu[i] >= own_cpu) * (memory[i] >= own_memory)
            will = (
                np.floor(whole_after[i] / gpus)
                * (cpu[i] - taken_cpu >= own_cpu)
                * (memory[i] - taken_memory >= own_memory)
            )
            growth[i] += chance * (after[i] - before[i] - (will - was) * gpus * WHOLE)
    for i in range(count):  # Ties go to the node with the least GPU free.
        growth[i] += 1e-7 * before[i]
    return growth
