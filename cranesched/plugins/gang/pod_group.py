"""PodGroup, in the current and the older API group of scheduler-plugins."""

from dataclasses import replace
from typing import Any, Literal

from pydantic import Field

from cranesched.api import wire
from cranesched.api.crds.base import Definition, Quantity, Spec, Status
from cranesched.api.selectors import Value
from cranesched.plugins.gang import api as gang


class PodGroupSpec(Spec):
    min_member: int = Field(
        1, ge=1, le=2**31 - 1, description="How many pods must be placed together. Default 1."
    )
    min_resources: dict[str, Quantity] = Field(
        {}, description="What the cluster must have free, with the gang's own pods counted as free."
    )
    schedule_timeout_seconds: int = Field(
        0, ge=0, le=2**31 - 1, description="How long room is held for the gang. 0 is the scheduler's setting."
    )


class PodGroupStatus(Status):
    phase: Literal[
        "Pending", "PreScheduling", "Scheduling", "Scheduled", "Running", "Failed", "Finished", "Unknown"
    ] = Field("Pending", description="Pending: too few pods exist. Failed and Finished are final.")
    scheduled: int = Field(0, description="Pods on a node.")
    running: int = Field(0, description="Pods that are Running.")
    succeeded: int = Field(0, description="Pods that have Succeeded.")
    failed: int = Field(0, description="Pods that have Failed.")
    occupied_by: str = Field("", description="The namespace and name of a member's controller.")
    was_satisfied: bool = Field(False, description="Whether the minimum has ever been placed.")


class PodGroupFacts(Value):
    """What a PodGroup's metadata declares, and what its status remembers."""

    declaration: gang.Declaration
    was_satisfied: bool
    final_phase: str


def _facts(found: wire.Custom) -> PodGroupFacts:
    metadata = found.metadata
    status: dict[str, Any] = found.status if isinstance(found.status, dict) else {}
    phase = str(status.get("phase"))
    return PodGroupFacts(
        gang.declaration(metadata.namespace, metadata.labels, metadata.annotations),
        status.get("wasSatisfied") in (True, "true")
        or phase in ("Scheduled", "Running", "Failed", "Finished"),
        phase if phase in ("Failed", "Finished") else "",
    )


POD_GROUP = Definition(
    group="scheduling.x-k8s.io",
    version="v1alpha1",
    kind="PodGroup",
    plural="podgroups",
    short_names=("pg", "pgs"),
    namespaced=True,
    description="A gang: pods that start together or not at all. They name it in a label.",
    spec=PodGroupSpec,
    status=PodGroupStatus,
    columns=(
        ("Phase", "string", ".status.phase"),
        ("MinMember", "integer", ".spec.minMember"),
        ("Running", "integer", ".status.running"),
        ("Succeeded", "integer", ".status.succeeded"),
        ("Failed", "integer", ".status.failed"),
    ),
    facts=_facts,
)
OLD_POD_GROUP = replace(POD_GROUP, group="scheduling.sigs.k8s.io", short_names=(), may_lack_subresource=True)
