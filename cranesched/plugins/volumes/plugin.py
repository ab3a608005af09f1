"""The volume plugins, in the order in which they run."""

from cranesched.framework.plugin import AnyPlugin
from cranesched.plugins.volumes.binding import VolumeBinding
from cranesched.plugins.volumes.limits import NodeVolumeLimits
from cranesched.plugins.volumes.restrictions import VolumeRestrictions
from cranesched.plugins.volumes.zone import VolumeZone

PLUGINS: tuple[type[AnyPlugin], ...] = (VolumeRestrictions, NodeVolumeLimits, VolumeBinding, VolumeZone)
