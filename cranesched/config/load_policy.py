"""crane's policy for judging load."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from cranesched.api.errors import quote
from cranesched.api.settings import Settings
from cranesched.config.load_source import Period


def _check_metric(name: str) -> str:
    """The name is checked because it goes into a query."""
    if not re.fullmatch(r"[A-Za-z_:][A-Za-z0-9_:]{0,199}", name):
        raise ValueError(f"{quote(name)} is not a metric's name")
    return name


_MetricName = Annotated[str, AfterValidator(_check_metric)]


class Sync(Settings):
    """An entry of `syncPolicy`: how often a metric is refreshed."""

    name: _MetricName
    period: Period


class Predicate(Settings):
    """The limit on a metric, above which a node is filtered out."""

    name: _MetricName
    # crane spells it so.
    max_limit_pecent: float = Field(default=0, ge=0, le=1)


class Priority(Settings):
    """The weight of a metric in a node's score."""

    name: _MetricName
    weight: float = Field(default=0, ge=0, le=1_000_000)


class HotWindow(Settings):
    """An entry of `hotValue`: how many recent bindings add one to a node's hot value."""

    time_range: Period
    count: int = Field(ge=1, le=1_000_000)


class DynamicSpec(Settings):
    """The spec of a DynamicSchedulerPolicy."""

    sync_policy: tuple[Sync, ...] = Field(min_length=1, max_length=24)
    predicate: tuple[Predicate, ...] = Field(default=(), max_length=24)
    priority: tuple[Priority, ...] = Field(default=(), max_length=24)
    hot_value: tuple[HotWindow, ...] = Field(default=(), max_length=8)


class DynamicSchedulerPolicy(Settings):
    """crane's `DynamicSchedulerPolicy` document."""

    api_version: Literal["scheduler.policy.crane.io/v1alpha1"]
    kind: Literal["DynamicSchedulerPolicy"]
    metadata: dict[str, Any] = Field(default_factory=dict)
    spec: DynamicSpec
