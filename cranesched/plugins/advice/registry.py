"""Each plugin's advisor."""

from typing import Any

from cranesched.plugins.advice import admission, capacity, claims, hardware, neighbours, nodes, pools
from cranesched.plugins.advice.base import Advisor
from cranesched.plugins.base import AnyPlugin

_ADVISORS: dict[str, type[Advisor[Any]]] = {
    "SchedulingGates": admission.GateAdvisor,
    "UnsupportedFeatures": admission.UnsupportedAdvisor,
    "Coscheduling": admission.GangAdvisor,
    "ElasticQuotaTree": admission.QuotaAdvisor,
    "ResourcePolicy": pools.ResourcePolicyAdvisor,
    "PlacementPolicy": pools.PlacementPolicyAdvisor,
    "VirtualNodes": pools.VirtualNodesAdvisor,
    "NodeUnschedulable": nodes.CordonAdvisor,
    "TaintToleration": nodes.TaintAdvisor,
    "NodeAffinity": nodes.NodeAffinityAdvisor,
    "NodeOS": nodes.NodeOSAdvisor,
    "NodePorts": capacity.PortAdvisor,
    "NodeResourcesFit": capacity.FitAdvisor,
    "RemainingIPs": capacity.AddressAdvisor,
    "LoadAwareScheduling": capacity.LoadAdvisor,
    "Dynamic": capacity.LoadAdvisor,
    "NodeNUMAResource": hardware.PinningAdvisor,
    "GPUTopology": hardware.CardAdvisor,
    "GPUShare": hardware.CardAdvisor,
    "VolumeBinding": claims.VolumeAdvisor,
    "VolumeZone": claims.VolumeAdvisor,
    "PodTopologySpread": neighbours.SpreadAdvisor,
    "InterPodAffinity": neighbours.PodAffinityAdvisor,
    "DynamicResources": claims.DeviceAdvisor,
}


def advisor_of(plugin: AnyPlugin | None) -> Advisor[Any]:
    return _ADVISORS.get(plugin.name if plugin else "", Advisor)(plugin)
