"""nodeSelector, and required and preferred node affinity."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from cranesched.api import constraints, typed, wire
from cranesched.api.errors import InputError
from cranesched.api.selectors import NodeTerm
from cranesched.api.settings import Settings
from cranesched.api.shape import Shape
from cranesched.framework.plugin import FILTERING, SCORING, Diagnosis, Filter, Plugin, Reason, Scorer
from cranesched.kernels import selection
from cranesched.kernels.arrays import Ints, Mask, Rows

_NOT_NAMED = Reason("node(s) didn't satisfy plugin(s) [NodeAffinity]", code="NodeNotNamed")
_ENFORCED = Reason("node(s) didn't match scheduler-enforced node affinity", code="EnforcedNodeAffinity")
_MISMATCH = Reason("node(s) didn't match Pod's node affinity/selector", code="NodeAffinityMismatch")


class NodeAffinityArgs(Settings):
    added_affinity: dict[str, Any] = Field(default_factory=dict)

    @cached_property
    def added(self) -> constraints.NodeAffinity:
        affinity = typed.read(wire.NodeAffinity, self.added_affinity, path="addedAffinity", closed=True)
        return constraints.node_affinity(affinity, {}, path="addedAffinity", strict=True)

    @model_validator(mode="after")
    def _check_affinity(self) -> Self:
        try:
            _ = self.added
        except InputError as error:
            raise ValueError(str(error)) from None
        return self


class NodeAffinity(Plugin[NodeAffinityArgs]):
    name = "NodeAffinity"
    points = FILTERING | SCORING
    args_type = NodeAffinityArgs
    default_weight = 2

    def pre_filter(self, shape: Shape) -> Filter | Diagnosis | None:
        """A pod that names its nodes, as a DaemonSet's does, is not tried on any other."""
        names = constraints.named_nodes(shape.spec.affinity.node_affinity.required)
        if names is None:
            return None
        if not names:
            return Diagnosis("pod affinity terms conflict", code="NodeAffinityConflict")
        return self.only(self.cluster.nodes.named(names), _NOT_NAMED)

    def filter(self, shape: Shape) -> Filter | None:
        nodes = self.cluster.nodes
        enforced, own = self.args.added.required, shape.node_affinity.required
        if enforced is None:
            return None if own is None else self.only(nodes.matching(own), _MISMATCH)
        verdicts = np.zeros(nodes.capacity, np.uint32)
        if own is not None:
            verdicts[~nodes.matching(own)] = 2
        verdicts[~nodes.matching(enforced)] = 1

        def check(rows: Rows) -> Mask:
            return verdicts.take(rows)

        return Filter((_ENFORCED, _MISMATCH), check)

    def is_preference(self, shape: Shape) -> bool:
        return bool(shape.node_affinity.preferred)

    def score(self, shape: Shape) -> Scorer | None:
        preferred = self.args.added.preferred + shape.node_affinity.preferred
        if not preferred:
            return None
        raw = self.cluster.nodes.derived((self.name, preferred), lambda: self._matched_weight(preferred))
        return lambda rows, weight, totals: selection.add_share_of_highest(raw, False, rows, weight, totals)

    def _matched_weight(self, preferred: tuple[tuple[int, NodeTerm], ...]) -> Ints:
        raw = np.zeros(self.cluster.nodes.capacity, np.int64)
        for weight, term in preferred:
            raw += weight * self.cluster.nodes.matching((term,))
        return raw
