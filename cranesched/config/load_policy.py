"""crane's policy for judging load."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from cranesched.api.errors import quote
from cranesched.api.settings import Settings
from cranesched.config.load_source import Period


def _check_metric(name: str) -> str:
    """It goes into a query."""
    if not re.fullmatch(r"[A-Za-z_:][A-Za-z0-9_:]{0,199}", name):
        raise ValueError(f"{quote(name)} is not a metric's name")
    return name


_MetricName = Annotated[str, AfterValidator(_check_metric)]


class Sync(Settings):
    name: _MetricName
    period: Period


class Predicate(Settings):
    name: _MetricName
    # crane spells it so.
    max_limit_pecent: float = Field(default=0, ge=0, le=1)


class Priority(Settings):
    name: _MetricName
    weight: float = Field(default=0, ge=0, le=1_000_000)


class HotWindow(Settings):
    time_range: Period
    count: int = Field(ge=1, le=1_000_000)


class DynamicSpec(Settings):
    sync_policy: tuple[Sync, ...] = Field(min_length=1, max_length=24)
    predicate: tuple[Predicate, ...] = Field(default=(), max_length=24)
    priority: tuple[Priority, ...] = Field(default=(), max_length=24)
    hot_value: tuple[HotWindow, ...] = Field(default=(), max_length=8)


class DynamicSchedulerPolicy(Settings):
    api_version: Literal["scheduler.policy.crane.io/v1alpha1"]
    kind: Literal["DynamicSchedulerPolicy"]
    metadata: dict[str, Any] = Field(default_factory=dict)
    spec: DynamicSpec
