"""Every plugin, in the order in which they run."""

from cranesched.framework.plugin import AnyPlugin
from cranesched.plugins import (
    balanced_allocation,
    binpack,
    builtin,
    default_preemption,
    image_locality,
    inter_pod_affinity,
    node_affinity,
    node_os,
    node_ports,
    node_resources_fit,
    node_unschedulable,
    pod_topology_spread,
    relocation,
    remaining_ips,
    scheduling_gates,
    taint_toleration,
    unsupported,
)
from cranesched.plugins.dra.plugin import DynamicResources
from cranesched.plugins.gang import plugin as coscheduling
from cranesched.plugins.hardware.cpu_pinning import CpuPinning
from cranesched.plugins.hardware.fragmentation import GpuFragmentation
from cranesched.plugins.hardware.gpu_packing import GpuPacking
from cranesched.plugins.hardware.gpu_share import GpuShare
from cranesched.plugins.hardware.gpu_topology import GpuTopology
from cranesched.plugins.load.load_aware import Dynamic, LoadAware
from cranesched.plugins.load.plugin import NodeResourcePolicy
from cranesched.plugins.pools import placement_policy, resource_policy, scale_in_order, virtual_nodes
from cranesched.plugins.quota import plugin as elastic_quota
from cranesched.plugins.volumes import plugin as volumes

PLUGINS: tuple[type[AnyPlugin], ...] = (
    scheduling_gates.SchedulingGates,
    builtin.PrioritySort,
    unsupported.UnsupportedFeatures,
    coscheduling.Coscheduling,
    elastic_quota.ElasticQuota,
    resource_policy.ResourcePolicy,
    placement_policy.PlacementPolicy,
    virtual_nodes.VirtualNodes,
    NodeResourcePolicy,
    node_unschedulable.NodeUnschedulable,
    builtin.NodeName,
    taint_toleration.TaintToleration,
    node_affinity.NodeAffinity,
    node_os.NodeOS,
    node_ports.NodePorts,
    node_resources_fit.NodeResourcesFit,
    remaining_ips.RemainingIPs,
    LoadAware,
    Dynamic,
    relocation.Relocation,
    relocation.EmptiedNodesLast,
    CpuPinning,
    GpuTopology,
    GpuFragmentation,
    GpuShare,
    *volumes.PLUGINS,
    pod_topology_spread.PodTopologySpread,
    inter_pod_affinity.InterPodAffinity,
    DynamicResources,
    GpuPacking,
    default_preemption.DefaultPreemption,
    balanced_allocation.BalancedAllocation,
    image_locality.ImageLocality,
    binpack.Binpack,
    scale_in_order.ScaleInOrder,
    builtin.DefaultBinder,
)
