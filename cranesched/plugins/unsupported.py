"""A pod that needs something that is not built stays Pending and says so."""

from cranesched.model.shape import Shape
from cranesched.plugins.base import NoArgs, Plugin, Point, Refusal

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


def unsupported(feature: str, asked_by: str) -> Refusal:
    return Refusal(f"cranesched does not support {feature}, which this pod needs ({asked_by})", is_error=True)


class UnsupportedFeatures(Plugin[NoArgs]):
    """What pods ask of extenders, and of ACK's and Koordinator's schedulers."""

    name = "UnsupportedFeatures"
    points = frozenset({Point.PRE_FILTER})
    survives_wildcard = True
    guards_unsupported = True

    def pre_filter(self, shape: Shape) -> Refusal | None:
        for key, value in (*shape.labels.items(), *shape.annotations.items()):
            if key in _BY_LABEL_OR_ANNOTATION and value and (key, value) not in _MEANS_ABSENT:
                return unsupported(_BY_LABEL_OR_ANNOTATION[key], key)
        for resource in shape.footprint:
            if resource in _BY_RESOURCE:
                return unsupported(_BY_RESOURCE[resource], resource)
        for index, extender in enumerate(self.config.extenders):
            decides = extender.bind_verb or (extender.filter_verb and not extender.ignorable)
            managed = extender.managed_resources
            if decides and (not managed or any(resource.name in shape.footprint for resource in managed)):
                return unsupported("extenders", f"extenders[{index}] of the configuration")
        return None
