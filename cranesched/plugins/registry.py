"""Every plugin, in the order in which they run."""

from cranesched.plugins import (
    balanced_allocation,
    binpack,
    builtin,
    default_preemption,
    image_locality,
    inter_pod_affinity,
    node_affinity,
    node_ports,
    node_resources_fit,
    node_unschedulable,
    pod_topology_spread,
    scheduling_gates,
    taint_toleration,
    unsupported,
)
from cranesched.plugins.base import AnyPlugin

PLUGINS: tuple[type[AnyPlugin], ...] = (
    scheduling_gates.SchedulingGates,
    builtin.PrioritySort,
    unsupported.UnsupportedFeatures,
    node_unschedulable.NodeUnschedulable,
    builtin.NodeName,
    taint_toleration.TaintToleration,
    node_affinity.NodeAffinity,
    node_ports.NodePorts,
    node_resources_fit.NodeResourcesFit,
    unsupported.VolumeRestrictions,
    unsupported.NodeVolumeLimits,
    unsupported.VolumeBinding,
    unsupported.VolumeZone,
    pod_topology_spread.PodTopologySpread,
    inter_pod_affinity.InterPodAffinity,
    unsupported.DynamicResources,
    default_preemption.DefaultPreemption,
    balanced_allocation.BalancedAllocation,
    image_locality.ImageLocality,
    binpack.Binpack,
    builtin.DefaultBinder,
)
