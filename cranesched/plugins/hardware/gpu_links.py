"""The set of cards with the best links: the strongest weakest pair, and then the highest sum."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from cranesched.plugins.hardware.kernels.links import best_set

Links = tuple[tuple[float, ...], ...]


class GpuSet(NamedTuple):
    # Lower is better.
    cost: tuple[float, float]
    cards: tuple[int, ...]


def best_gpus(links: Links, free: Sequence[int], count: int, held: Sequence[int] = ()) -> GpuSet:
    """So many of the free cards, judged together with those that the job holds already."""
    if not links:
        return GpuSet((0.0, 0.0), tuple(free[:count]))
    return _best_cards(links, tuple(free), count, tuple(card for card in held if 0 <= card < len(links)))


# Clusters have few kinds of machine, in few states.
@lru_cache(maxsize=4096)
def _best_cards(links: Links, free: tuple[int, ...], count: int, held: tuple[int, ...]) -> GpuSet:
    matrix = np.array(links)[np.ix_(held + free, held + free)]
    cards = tuple(
        free[place - len(held)] for place in best_set(matrix.ravel(), len(held), len(free), count).tolist()
    )
    pairs = [links[a][b] for a, b in combinations(held + cards, 2)]
    return GpuSet((-min(pairs, default=0.0), -math.fsum(pairs)), tuple(sorted(cards)))
