"""The kinds that describe a node's hardware. Their CRDs come with the agents that write them."""

from cranesched.api.kind import Kind
from cranesched.plugins.hardware.api import cpu_topology
from cranesched.plugins.hardware.api import gpu_reports as card_reports

DEVICE = Kind(
    "Device",
    "scheduling.koordinator.sh/v1alpha1",
    "devices",
    card_reports.Device,
    card_reports.device_gpus,
    namespaced=False,
    is_optional=True,
)
CONFIG_MAP = Kind(
    "ConfigMap",
    "v1",
    "configmaps",
    card_reports.ConfigMap,
    card_reports.gpu_config_map,
    is_optional=True,
    only_namespace="kube-system",
)
CPU_TOPOLOGY = Kind(
    "NodeResourceTopology",
    "topology.node.k8s.io/v1alpha1",
    "noderesourcetopologies",
    cpu_topology.NodeResourceTopology,
    cpu_topology.cpu_topology,
    namespaced=False,
    is_optional=True,
)
KINDS = (DEVICE, CONFIG_MAP, CPU_TOPOLOGY)
