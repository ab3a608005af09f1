"""Each plugin's advisor."""

from typing import Any

from cranesched.framework.advice import admission, capacity, neighbours, nodes
from cranesched.framework.advice.base import Advisor
from cranesched.framework.plugin import AnyPlugin
from cranesched.plugins.hardware import advice as hardware
from cranesched.plugins.pools import advice as pools
from cranesched.plugins.volumes import advice as claims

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
