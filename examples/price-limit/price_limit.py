"""Keeps a pod off nodes that cost more than its limit, and prefers the cheaper ones."""

import numpy as np

from cranesched.framework import (
    BindActions,
    Diagnosis,
    Filter,
    Inputs,
    Ints,
    Plugin,
    Pod,
    Reason,
    Rows,
    Scorer,
    Settings,
    Shape,
)

PRICE = "example.com/price"  # A node's label.
LIMIT = "example.com/price-limit"  # A pod's annotation.
PAID = "example.com/price-paid"  # Written on the pod.


class PriceLimitArgs(Settings):
    """`defaultPrice` is the price of a node without a valid label."""

    default_price: int = 100


class PriceLimit(Plugin[PriceLimitArgs]):
    """Acts only on pods that have a limit."""

    name = "PriceLimit"
    args_type = PriceLimitArgs
    inputs = Inputs(annotations=(LIMIT,), binding_annotations=(PAID,))

    def pre_filter(self, shape: Shape) -> Diagnosis | None:
        if LIMIT in shape.annotations and number(shape.annotations[LIMIT]) is None:
            return Diagnosis(f"{LIMIT} must be a number of up to nine digits", is_error=True)
        return None

    def filter(self, shape: Shape) -> Filter | None:
        if (limit := number(shape.annotations.get(LIMIT))) is None:
            return None
        return self.only(self.prices() <= limit, Reason("node(s) cost too much", code="TooExpensive"))

    def score(self, shape: Shape) -> Scorer | None:
        if not (limit := number(shape.annotations.get(LIMIT))):
            return None
        points = np.clip(100 - 100 * self.prices() // limit, 0, 100)

        def add_points(rows: Rows, weight: int, totals: Ints) -> None:
            totals += weight * points[rows]

        return add_points

    def reserve(self, pod: Pod, now_s: float) -> BindActions | None:
        if LIMIT not in pod.shape.annotations:
            return None
        row = self.cluster.nodes.row_of[pod.node_name]
        return BindActions(annotations={PAID: str(self.price(row))})

    def price(self, row: int) -> int:
        price = number(self.cluster.nodes[row].labels.get(PRICE))
        return self.args.default_price if price is None else price

    def prices(self) -> Ints:
        prices = np.zeros(self.cluster.nodes.capacity, np.int64)
        for row in self.cluster.nodes.rows:
            prices[row] = self.price(row)
        return prices


def number(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() and len(text) <= 9 else None
