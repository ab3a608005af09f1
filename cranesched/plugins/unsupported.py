"""A pod that needs something that is not built stays Pending and says so.

The volume and device plugins keep kube-scheduler's names and arguments, so that existing configurations load.
"""

from typing import Any

from pydantic import Field

from cranesched.model import wire
from cranesched.model.settings import Duration, Settings
from cranesched.model.shape import Shape
from cranesched.plugins.base import FILTERING, SCORING, NoArgs, Plugin, Point, Refusal

_GPU_SHARING, _GPU_TOPOLOGY = "GPU sharing", "GPU topology"
_PINNING = "CPU pinning and NUMA placement"
_BY_LABEL_OR_ANNOTATION = {
    "gang.scheduling.koordinator.sh/network-topology-spec": "Koordinator's network topology",
    "cpuset-scheduler": _PINNING,
    "scheduling.alibabacloud.com/numa-topology-spec": _PINNING,
    "scheduling.koordinator.sh/numa-topology-spec": _PINNING,
    "scheduling.koordinator.sh/resource-spec": _PINNING,
}
_MEANS_ABSENT = {("cpuset-scheduler", "false")}
_BY_RESOURCE = {
    "aliyun.com/gpu-mem": _GPU_SHARING,
    "aliyun.com/gpu-core.percentage": _GPU_SHARING,
    "koordinator.sh/gpu": _GPU_SHARING,
    "koordinator.sh/gpu-core": _GPU_SHARING,
    "koordinator.sh/gpu-memory": _GPU_SHARING,
    "koordinator.sh/gpu-memory-ratio": _GPU_SHARING,
    "aliyun.com/gpu": _GPU_TOPOLOGY,
}


def _refusal(feature: str, asked_by: str) -> Refusal:
    return Refusal(f"cranesched does not support {feature}, which this pod needs ({asked_by})", is_error=True)


def _first_volume(shape: Shape, *sources: str) -> str | None:
    for index, volume in enumerate(shape.spec.volumes):
        if volume != wire.Volume() and any(getattr(volume, source) is not None for source in sources):
            return f"spec.volumes[{index}]"
    return None


class VolumeRestrictions(Plugin[NoArgs]):
    name = "VolumeRestrictions"
    points = FILTERING
    guards_unsupported = True

    def pre_filter(self, shape: Shape) -> Refusal | None:
        field = _first_volume(shape, "aws_elastic_block_store", "gce_persistent_disk", "iscsi", "rbd")
        return _refusal("inline disk volumes", field) if field else None


class NodeVolumeLimits(Plugin[NoArgs]):
    name = "NodeVolumeLimits"
    points = FILTERING
    guards_unsupported = True

    def pre_filter(self, shape: Shape) -> Refusal | None:
        field = _first_volume(shape, "azure_disk", "cinder", "portworx_volume", "vsphere_volume")
        return _refusal("inline disk volumes", field) if field else None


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
        return _refusal("persistent volume claims", field) if field else None


class VolumeZone(Plugin[NoArgs]):
    """Concerns only pods with claims, which VolumeBinding refuses."""

    name = "VolumeZone"
    points = FILTERING


class DynamicResourcesArgs(Settings):
    filter_timeout: Duration = 10.0


class DynamicResources(Plugin[DynamicResourcesArgs]):
    name = "DynamicResources"
    points = FILTERING | {Point.PRE_ENQUEUE, Point.POST_FILTER, Point.RESERVE, Point.PRE_BIND}
    args_type = DynamicResourcesArgs
    guards_unsupported = True

    def pre_filter(self, shape: Shape) -> Refusal | None:
        return _refusal("resource claims", "spec.resourceClaims") if shape.spec.resource_claims else None


class UnsupportedFeatures(Plugin[NoArgs]):
    """What pods ask of extenders, and of ACK's and Koordinator's schedulers."""

    name = "UnsupportedFeatures"
    points = frozenset({Point.PRE_FILTER})
    survives_wildcard = True
    guards_unsupported = True

    def pre_filter(self, shape: Shape) -> Refusal | None:
        for key, value in (*shape.labels.items(), *shape.annotations.items()):
            if key in _BY_LABEL_OR_ANNOTATION and value and (key, value) not in _MEANS_ABSENT:
                return _refusal(_BY_LABEL_OR_ANNOTATION[key], key)
        for resource in shape.footprint:
            if resource in _BY_RESOURCE:
                return _refusal(_BY_RESOURCE[resource], resource)
        for index, extender in enumerate(self.config.extenders):
            decides = extender.bind_verb or (extender.filter_verb and not extender.ignorable)
            managed = extender.managed_resources
            if decides and (not managed or any(resource.name in shape.footprint for resource in managed)):
                return _refusal("extenders", f"extenders[{index}] of the configuration")
        return None
