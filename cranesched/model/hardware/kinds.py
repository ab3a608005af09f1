"""The kinds that describe a node's hardware. Their CRDs come with the agents that write them."""

from cranesched.model.hardware import card_reports, cpu_topology
from cranesched.model.kind import Kind

DEVICE = Kind(
    "Device",
    "scheduling.koordinator.sh/v1alpha1",
    "devices",
    card_reports.Device,
    card_reports.device_cards,
    namespaced=False,
    is_optional=True,
)
CONFIG_MAP = Kind(
    "ConfigMap",
    "v1",
    "configmaps",
    card_reports.ConfigMap,
    card_reports.card_notes,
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
