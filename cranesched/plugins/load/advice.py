"""What `explain` says and suggests about a node that is over a watermark."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cranesched.framework.advice.base import (
    AdviceContext,
    Advisor,
    CandidateFix,
    Change,
    RangeFix,
)
from cranesched.framework.advice.changes import patch_node
from cranesched.plugins.load.api.annotations import TARGET

if TYPE_CHECKING:
    from cranesched.plugins.load.load_aware import LoadAware  # noqa: F401


class LoadAdvisor(Advisor["LoadAware"]):
    """Shows a node's load against its watermark, and suggests raising the watermark."""

    def detail(self, case: AdviceContext) -> str:
        percent, watermark = self._load_and_watermark(case)
        return f"{case.failure.subject} is at {percent:.4g}%, and the watermark at {watermark:.4g}%"

    def fixes(self, case: AdviceContext) -> Iterator[CandidateFix]:
        node, metric = case.node, case.failure.subject

        def change(percent: int) -> Change:
            text = f"Raise node {node.name}'s watermark on {metric} to {percent}%"
            return patch_node(
                node, text, {"metadata": {"annotations": {TARGET + metric: str(percent)}}}, cost=3
            )

        yield RangeFix(change, min(max(math.floor(self._load_and_watermark(case)[0]), 1), 100), 100)

    def _load_and_watermark(self, case: AdviceContext) -> tuple[float, float]:
        percents, watermarks = self.plugin.load_and_watermark(case.failure.figures)
        return float(percents[case.row]), float(watermarks[case.row])
