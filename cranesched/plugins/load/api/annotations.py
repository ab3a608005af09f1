"""What a node's annotations say of its load and its watermarks, in crane's, TKE's and Koordinator's words."""

import math
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from datetime import datetime, tzinfo

from cranesched.api import wire
from cranesched.api.embedded import read_embedded
from cranesched.api.errors import InputError
from cranesched.plugins.load.api.report import (
    AVERAGE,
    METRIC_PREFIXES,
    NEWEST,
    RESOURCES,
    Reading,
    Report,
    metrics_of,
    resource_of,
)

TARGET, EVICT, MEASURED = (f"{part}.balance.scheduling.crane.io/" for part in ("target", "evict", "load"))
EXPANSION = "expansion.scheduling.crane.io/"
_THRESHOLDS = "scheduling.koordinator.sh/usage-thresholds"
# The annotations that a policy has written, each with the value that it had before, if any.
REPLACED = "cranesched.io/replaced-annotations"
AMPLIFIED = "cranesched.io/raw-allocatable"
KOORDINATOR_RAW = "node.koordinator.sh/raw-allocatable"
MEASUREMENTS = (MEASURED, *METRIC_PREFIXES)
# A node keeps the annotations that begin with one of these.
PREFIXES = (
    TARGET,
    EVICT,
    *MEASUREMENTS,
    EXPANSION,
    _THRESHOLDS,
    REPLACED,
    AMPLIFIED,
    KOORDINATOR_RAW,
)


class _Thresholds(wire.Wire):
    usage_thresholds: dict[str, float] = {}  # noqa: RUF012


def number_in(text: str | None) -> float | None:
    with suppress(ValueError):
        if math.isfinite(number := float(text or "")):
            return number
    return None


def watermark_keys(prefix: str, metric: str) -> list[str]:
    """Where a node's own watermark on the metric may stand. The first that it has counts."""
    index = resource_of(metric)
    # A watermark that allows an average has to allow the samples that make it up.
    average = [metrics_of(AVERAGE)[index]] * (metric in metrics_of(NEWEST))
    return [prefix + name for name in (metric, *average, RESOURCES[index])]


def watermarks(annotations: Mapping[str, str]) -> dict[str, float]:
    """In percent, by TKE's keys. One that is off is infinite, and one that cannot be read is left out."""
    found: dict[str, float | None] = {}
    if _THRESHOLDS in annotations:
        with suppress(InputError):
            own = read_embedded(_Thresholds, annotations[_THRESHOLDS], field=_THRESHOLDS) or _Thresholds()
            found = {TARGET + resource: percent for resource, percent in own.usage_thresholds.items()}
    found |= {key: number_in(text) for key, text in annotations.items() if key.startswith((TARGET, EVICT))}
    return {
        key: percent if percent > 0 else math.inf for key, percent in found.items() if percent is not None
    }


def annotated_load(
    nodes: Iterable[tuple[str, Mapping[str, str]]], metrics: Collection[str], zone: tzinfo
) -> Report:
    """crane's controller writes fractions, and TKE's percentages. Both end a local time with a Z."""
    report = Report(are_shares=True)
    for name, annotations in nodes:
        for key, text in annotations.items():
            metric, (figure, _, time) = key.removeprefix(MEASURED), text.partition(",")
            if metric in metrics and (value := number_in(figure)) is not None and value >= 0:
                with suppress(ValueError, OverflowError):
                    at_s = datetime.fromisoformat(time.strip()).replace(tzinfo=zone).timestamp()
                    report.nodes.setdefault(metric, {})[name] = Reading(
                        value if metric == key else value / 100, at_s
                    )
    return report
