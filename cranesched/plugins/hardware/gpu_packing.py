"""Keeps whole nodes free for large jobs, by filling the nodes whose GPUs are fullest."""

import numpy as np

from cranesched.kernels.arrays import Floats, Rows
from cranesched.kernels.cards import TOTAL_FREE
from cranesched.model.hardware.gpu_demand import COUNTED_GPUS, Style
from cranesched.model.node_set import REAL_NODES
from cranesched.model.shape import Shape
from cranesched.plugins.base import SCORING, NoArgs, Plugin, Rank
from cranesched.plugins.hardware.gpu_share import GpuShare
from cranesched.plugins.node_resources_fit import NodeResourcesFit
from cranesched.state.cards import CardLedger


class GpuPacking(Plugin[NoArgs]):
    """Ranks nodes by the share of their GPUs that is free. It has no effect on a pod that asks for none."""

    name = "GPUPacking"
    points = SCORING

    def rank(self, shape: Shape) -> Rank | None:
        resource = next(filter(shape.footprint.__contains__, COUNTED_GPUS), None)
        if resource is None or self._is_left_to_scores(shape, resource):
            return None
        if shape.gpus and shape.gpus.style is Style.KOORDINATOR:
            # Several resources draw on these cards, so no one of them shows what is free.
            cards = self.cluster.ledger(CardLedger)
            return Rank(
                lambda rows: cards.facts[TOTAL_FREE].take(rows) / cards.sizes[rows].sum(axis=1).clip(1)
            )
        ledger, is_real = self.cluster.resources, self.cluster.nodes.within(REAL_NODES)

        def free_share(rows: Rows) -> Floats:
            column = ledger.column(resource)
            free, whole = ledger.free(column, rows), ledger.allocatable[column].take(rows).clip(1)
            # A node without room gets this far only if the resource is ignored.
            return np.where(is_real.take(rows) & (free >= shape.footprint[resource]), free / whole, np.inf)

        return Rank(free_share)

    def _is_left_to_scores(self, shape: Shape, resource: str) -> bool:
        """Whether the configuration says how to score such pods, which a rank would overrule."""
        profiles = self.config.profiles
        profile = next(
            (one for one in profiles if one.scheduler_name == shape.spec.scheduler_name), profiles[0]
        )
        args = {entry.name: entry.args for entry in profile.plugin_config}
        strategy = args.get(NodeResourcesFit.name, {}).get("scoringStrategy") or {}
        is_slice = shape.gpus is not None and not shape.gpus.is_whole
        return (
            any(entry["name"] == resource for entry in strategy.get("resources") or ())
            or (is_slice and args.get(GpuShare.name, {}).get("preferFullestCard") is False)
            or any(one.prioritize_verb and one.wants(shape.spec) for one in self.config.extenders)
        )
