"""The annotations that scheduling reads. No other is taken from a cluster, since any may hold a secret."""

from cranesched.api import eviction
from cranesched.api.node import MAX_IPS
from cranesched.api.pod import DELETION_COST, DELETION_COST_MARK, POOL
from cranesched.api.shape import SCHEDULING_ANNOTATIONS
from cranesched.api.storage import claim, disk_types
from cranesched.plugins.gang import api as gang
from cranesched.plugins.hardware.api import cpu_allocation as pinning
from cranesched.plugins.hardware.api import cpu_topology
from cranesched.plugins.hardware.api import gpu_allocation as cards
from cranesched.plugins.load.api import annotations as load

MIRROR = "kubernetes.io/config.mirror"
DEFAULT_CLASS_MARKS = (
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
)
# A key that ends in one of `/._` stands for all that begin with it.
_WRITTEN_AT_BINDING = (
    DELETION_COST,
    DELETION_COST_MARK,
    POOL,
    gang.BATCH,
    *cards.ANNOTATIONS,
    *pinning.ANNOTATIONS,
)
_READ = (
    *_WRITTEN_AT_BINDING,
    *SCHEDULING_ANNOTATIONS,
    *load.PREFIXES,
    *DEFAULT_CLASS_MARKS,
    eviction.EVICTABLE,
    MIRROR,
    *claim.ANNOTATIONS,
    disk_types.TOPOLOGY,
    MAX_IPS,
    *cpu_topology.ANNOTATIONS,
)


class _Keys:
    def __init__(self, keys: tuple[str, ...]) -> None:
        self._whole = frozenset(keys)
        self._prefixes = tuple(key for key in keys if key.endswith(("/", ".", "_")))

    def __contains__(self, key: str) -> bool:
        return key in self._whole or key.startswith(self._prefixes)


READ, WRITTEN_AT_BINDING = _Keys(_READ), _Keys(_WRITTEN_AT_BINDING)
