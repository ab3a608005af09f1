"""The pool plugins, in order of precedence."""

from cranesched.plugins.pools.placement_policy import PlacementPolicy
from cranesched.plugins.pools.resource_policy import ResourcePolicy
from cranesched.plugins.pools.scale_in_order import ScaleInOrder
from cranesched.plugins.pools.virtual_nodes import VirtualNodes

PLUGINS = (ResourcePolicy, PlacementPolicy, VirtualNodes, ScaleInOrder)
