"""The volume plugins, in the order in which they run."""

from typing import Any

from pydantic import Field

from cranesched.model.settings import Settings
from cranesched.model.shape import Shape
from cranesched.plugins.base import FILTERING, SCORING, AnyPlugin, NoArgs, Plugin, Point, Refusal
from cranesched.plugins.unsupported import unsupported


def _first_volume(shape: Shape, *sources: str) -> str | None:
    for volume in shape.spec.volumes:
        if any(getattr(volume, source) is not None for source in sources):
            return f"volume {volume.name}"
    return None


class VolumeRestrictions(Plugin[NoArgs]):
    name = "VolumeRestrictions"
    points = FILTERING
    guards_unsupported = True

    def pre_filter(self, shape: Shape) -> Refusal | None:
        field = _first_volume(shape, "aws_elastic_block_store", "gce_persistent_disk", "iscsi", "rbd")
        return unsupported("inline disk volumes", field) if field else None


class NodeVolumeLimits(Plugin[NoArgs]):
    name = "NodeVolumeLimits"
    points = FILTERING
    guards_unsupported = True

    def pre_filter(self, shape: Shape) -> Refusal | None:
        field = _first_volume(shape, "azure_disk", "cinder", "portworx_volume", "vsphere_volume")
        return unsupported("inline disk volumes", field) if field else None


class VolumeBindingArgs(Settings):
    bind_timeout_seconds: int = Field(default=600, ge=0)
    shape: tuple[dict[str, Any], ...] = ()


class VolumeBinding(Plugin[VolumeBindingArgs]):
    name = "VolumeBinding"
    points = FILTERING | SCORING | {Point.RESERVE, Point.PRE_BIND}
    args_type = VolumeBindingArgs
    guards_unsupported = True

    def pre_filter(self, shape: Shape) -> Refusal | None:
        field = _first_volume(shape, "persistent_volume_claim", "ephemeral")
        return unsupported("persistent volume claims", field) if field else None


class VolumeZone(Plugin[NoArgs]):
    """Concerns only pods with claims, which VolumeBinding refuses."""

    name = "VolumeZone"
    points = FILTERING


PLUGINS: tuple[type[AnyPlugin], ...] = (VolumeRestrictions, NodeVolumeLimits, VolumeBinding, VolumeZone)
