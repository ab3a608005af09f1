"""The search for the best-linked set of GPUs."""

from __future__ import annotations

import numpy as np

from cranesched.kernels.arrays import Floats, Ints
from cranesched.kernels.jit import kernel

# Enough to try every set of a machine with 16 GPUs. On larger ones the best so far is taken.
MAX_STEPS = 100_000


@kernel
def best_set(flat: Floats, held: int, free: int, count: int) -> Ints:
    """`flat` is a square matrix of the held GPUs and then the free. Returns the places of `count` free ones.

    Of sets that tie, the one with the weakest links to the GPUs that stay free spoils the least.
    """
    size = held + free
    links = flat.reshape(size, size)
    chosen, best = np.zeros(count, np.int64), np.arange(held, held + count)
    # Of the set so far, by how many free GPUs it has.
    weakest, total = np.full(count + 1, np.inf), np.zeros(count + 1)
    best_weakest, best_total, best_cut = -1.0, 0.0, 0.0
    for a in range(held):
        for b in range(a):
            weakest[0] = min(weakest[0], links[a, b])
    depth, candidate = 0, held
    for _ in range(MAX_STEPS if count else 0):
        if candidate > size - (count - depth):
            if depth == 0:
                break
            depth -= 1
            candidate = chosen[depth] + 1
            continue
        low, added = weakest[depth], total[depth]
        for place in range(held + depth):
            link = links[candidate, place if place < held else chosen[place - held]]
            low, added = min(low, link), added + link
        chosen[depth] = candidate
        candidate += 1
        if low < best_weakest:
            continue
        if depth + 1 < count:
            depth += 1
            weakest[depth], total[depth] = low, added
        elif low > best_weakest or added > best_total - 1e-9:
            cut = 0.0
            for gpu in chosen:
                for other in range(held, size):
                    cut += links[gpu, other] * (other != gpu)
            if low > best_weakest or added > best_total + 1e-9 or cut < best_cut - 1e-9:
                best_weakest, best_total, best_cut = low, added, cut
                best[:] = chosen
    return best
