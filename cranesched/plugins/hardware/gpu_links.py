"""Chooses the best-linked GPUs: by their weakest link, and then by the sum of their links."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from cranesched.plugins.hardware.kernels.links import best_set

Links = tuple[tuple[float, ...], ...]


class GpuSet(NamedTuple):
    """A set of GPUs and the cost of its links."""

    # Lower is better.
    cost: tuple[float, float]
    gpus: tuple[int, ...]


def best_gpus(links: Links, free: Sequence[int], count: int, held: Sequence[int] = ()) -> GpuSet:
    """The best `count` of the free GPUs, counting links to those that the job already holds."""
    if not links:
        return GpuSet((0.0, 0.0), tuple(free[:count]))
    return _best_gpus(links, tuple(free), count, tuple(gpu for gpu in held if 0 <= gpu < len(links)))


# Clusters have few kinds of machine, in few states.
@lru_cache(maxsize=4096)
def _best_gpus(links: Links, free: tuple[int, ...], count: int, held: tuple[int, ...]) -> GpuSet:
    matrix = np.array(links)[np.ix_(held + free, held + free)]
    gpus = tuple(
        free[place - len(held)] for place in best_set(matrix.ravel(), len(held), len(free), count).tolist()
    )
    pairs = [links[a][b] for a, b in combinations(held + gpus, 2)]
    return GpuSet((-min(pairs, default=0.0), -math.fsum(pairs)), tuple(sorted(gpus)))
