"""Which nodes passed the filters, and why the others did not."""

from collections import Counter

import msgspec
import numpy as np

from cranesched.framework.diagnosis import NO_NODE_FITS, Diagnosis, Reason
from cranesched.framework.options import NodeSubset
from cranesched.framework.rules import Filter
from cranesched.kernels import selection
from cranesched.kernels.arrays import Flags, Mask, Rows


class FilterResult(msgspec.Struct, frozen=True):
    """What the filters made of a set of nodes. The first filter to reject a node settles it."""

    feasible: Rows
    # Each filter that rejected a node, with the rows that it saw and its mask for them.
    rejections: list[tuple[Filter, Rows, Mask]]

    def reason_counts(self) -> Counter[Reason]:
        counts: Counter[Reason] = Counter()
        for rule, _, mask in self.rejections:
            counts += count_reasons(rule, mask)
        return counts

    def detailed_counts(self) -> Counter[Reason]:
        """The same, with the figures of the reasons that have any. Ask before the state changes."""
        counts = self.reason_counts()
        for reason in [reason for reason in counts if reason.detail]:
            assert reason.detail
            parts = [
                rows[mask & (1 << rule.reasons.index(reason)) != 0]
                for rule, rows, mask in self.rejections
                if reason in rule.reasons
            ]
            counts[reason._replace(text=reason.detail(np.concatenate(parts)))] = counts.pop(reason)
        return counts

    def among(self, allowed: Flags) -> "FilterResult":
        """The rejections of just these nodes."""
        kept = [(rule, rows[allowed[rows]], mask[allowed[rows]]) for rule, rows, mask in self.rejections]
        return FilterResult(self.feasible, kept)

    def resolvable(self) -> Rows:
        """The rejected nodes that evictions might cure."""
        parts = [
            selection.resolvable(rows, mask, rule.unresolvable_bits()) for rule, rows, mask in self.rejections
        ]
        return np.concatenate(parts) if parts else self.feasible[:0]


def restricted(rows: Rows, subsets: tuple[NodeSubset, ...]) -> FilterResult:
    """The rows that are in every subset."""
    rejections = []
    for allowed, reason in subsets:
        mask = selection.mask_unless(allowed, rows)
        rejections.append((Filter((reason,), lambda _: None), rows, mask))
        rows = selection.passing(rows, mask)
    return FilterResult(rows, rejections)


def rejected_for(reason: Reason, rows: list[int]) -> tuple[Filter, Rows, Mask]:
    return Filter((reason,), lambda _: None), np.array(rows, np.uint32), np.ones(len(rows), np.uint32)


def count_reasons(rule: Filter, mask: Mask) -> Counter[Reason]:
    counts: Counter[Reason] = Counter()
    for reason, count in zip(
        rule.reasons, selection.count_bits(mask, len(rule.reasons)).tolist(), strict=True
    ):
        if count and reason.text:
            counts[reason] += count
    return counts


def no_node_fits(node_count: int, counts: Counter[Reason]) -> Diagnosis:
    """The diagnosis that no node fits. Its reasons keep only text, code and subject, so that they compare."""
    plain: Counter[Reason] = Counter()
    for reason, count in (+counts).items():
        plain[Reason(reason.text, code=reason.code, subject=reason.subject)] += count
    return Diagnosis(code=NO_NODE_FITS, node_count=node_count, nodes=frozenset(plain.items()))
