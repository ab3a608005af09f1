"""A node's GPUs, put together from its resources and labels and from what is reported of them."""

from collections.abc import Collection, Sequence
from itertools import islice

from cranesched.api.node import Node
from cranesched.api.selectors import Value
from cranesched.plugins.hardware.api.gpu_demand import (
    GPU_CORE,
    GPU_COUNT,
    GPU_MEMORY,
    LINKED_GPU,
    MAX_GPUS,
    PLAIN_GPU,
    GpuDemand,
    SharingMode,
)
from cranesched.plugins.hardware.api.gpu_reports import MODE_LABEL, DeviceGpu, GpuConfigMap

# The size of a GPU that is only ever taken whole or by percentage, where nothing gives its real one.
_NOMINAL_SIZE = 1000


class NodeGpus(Value):
    """A node's GPUs: their sharing mode, sizes and links."""

    style: SharingMode = SharingMode.NONE
    # By index, in the node's unit of memory. 0 is a GPU that may not be used.
    sizes: tuple[int, ...] = ()
    spreads: bool = False
    shares_compute: bool = False
    # By index and index. It is empty where nothing is known of the links.
    links: tuple[tuple[float, ...], ...] = ()
    reported: tuple[DeviceGpu, ...] = ()
    # NVIDIA's device plugin offers each GPU several times over.
    is_time_sliced: bool = False
    lacks_count: bool = False

    def kubelet_chooses(self, demand: GpuDemand) -> bool:
        return demand.style is SharingMode.PLAIN and (
            self.style is not SharingMode.KOORDINATOR or self.is_time_sliced
        )


NO_GPUS = NodeGpus()


def node_gpus(node: Node, reported: tuple[DeviceGpu, ...], config_maps: Collection[GpuConfigMap]) -> NodeGpus:
    mode, allocatable = node.labels.get(MODE_LABEL, ""), node.allocatable
    by_bytes = {gpu.index: gpu.memory_bytes or _NOMINAL_SIZE for gpu in reported}
    matrix = max((config_map.bandwidth for config_map in config_maps), default=())
    if allocatable.get(GPU_MEMORY) and mode not in ("default", "topology"):
        style, sizes = SharingMode.SHARED, _shared_sizes(node, reported)
    elif allocatable.get(LINKED_GPU):
        count = len(matrix) or node.device_capacity.get(LINKED_GPU) or allocatable[LINKED_GPU]
        style, sizes = SharingMode.LINKED, by_bytes or _alike(count, _NOMINAL_SIZE)
    elif reported:
        style, sizes = SharingMode.KOORDINATOR, by_bytes
    elif allocatable.get(PLAIN_GPU):
        return NodeGpus(SharingMode.PLAIN, tuple(_alike(allocatable[PLAIN_GPU], _NOMINAL_SIZE).values()))
    else:
        return NO_GPUS
    indexes = range(max(sizes, default=-1) + 1)
    excluded = _isolated(indexes, reported, config_maps)
    return NodeGpus(
        style,
        tuple(0 if index in excluded else sizes.get(index, 0) for index in indexes),
        spreads=node.labels.get("ack.node.gpu.placement") == "spread",
        shares_compute=style is not SharingMode.SHARED
        or (GPU_CORE in allocatable and mode in ("", "core_mem")),
        links=matrix if len(matrix) >= len(indexes) else _links_by_place(reported),
        reported=reported,
        is_time_sliced=style is SharingMode.KOORDINATOR and allocatable.get(PLAIN_GPU, 0) > len(reported),
        lacks_count=not sizes,
    )


def _isolated(
    indexes: range, reported: Sequence[DeviceGpu], config_maps: Collection[GpuConfigMap]
) -> Collection[int]:
    uuids = {uuid for config_map in config_maps for uuid in config_map.isolated_uuids}
    if not uuids <= {gpu.uuid for gpu in reported}:  # Any GPU may be the one that is meant.
        return indexes
    unhealthy = {gpu.index for gpu in reported if not gpu.is_healthy or gpu.uuid in uuids}
    return unhealthy.union(*(config_map.isolated for config_map in config_maps))


def _alike(count: int, size: int) -> dict[int, int]:
    return dict.fromkeys(range(min(count, MAX_GPUS)), size)


def _shared_sizes(node: Node, reported: Sequence[DeviceGpu]) -> dict[int, int]:
    """A GPU that fails leaves `allocatable` and stays in `capacity`, so the latter says how large one is.

    But `gpu-count` may drop the GPU while `capacity` still has its memory. The Device then lists more GPUs
    than are counted, or what `allocatable` lacks is no whole number of GPUs.
    """
    capacity = node.allocatable | node.device_capacity
    count = node.allocatable.get(GPU_COUNT, capacity.get(GPU_COUNT, len(reported)))
    installed = max(capacity.get(GPU_COUNT, 0), count)
    sizes = _shared_out(capacity[GPU_MEMORY], installed, reported)
    lost = capacity[GPU_MEMORY] - node.allocatable[GPU_MEMORY]
    unhealthy = sum(sizes.get(gpu.index, 0) for gpu in reported if not gpu.is_healthy)
    is_whole_gpus = lost == unhealthy or any(size and lost % size == 0 for size in sizes.values())
    if len(reported) > installed or not is_whole_gpus:
        return _shared_out(node.allocatable[GPU_MEMORY], count, reported)
    return dict(islice(sizes.items(), count))


def _shared_out(total: int, count: int, reported: Sequence[DeviceGpu]) -> dict[int, int]:
    """Among at most so many GPUs, the healthy first. The plugin's unit is unknown, so it goes by bytes."""
    gpus = sorted(reported, key=lambda gpu: not gpu.is_healthy)[:count]
    if not gpus or not all(gpu.memory_bytes for gpu in gpus):
        return _alike(count, total // max(count, 1))
    total_bytes = sum(gpu.memory_bytes for gpu in gpus) * count // len(gpus)
    return {gpu.index: gpu.memory_bytes * total // total_bytes for gpu in gpus}


def _links_by_place(reported: Sequence[DeviceGpu]) -> tuple[tuple[float, ...], ...]:
    """Far below any real bandwidth: GPUs behind one PCIe switch are closest, then those of one NUMA node."""
    places = {gpu.index: gpu for gpu in reported if gpu.numa_node is not None}

    def link(a: DeviceGpu | None, b: DeviceGpu | None) -> float:
        if a is None or b is None or a.numa_node != b.numa_node:
            return 0.001
        return 0.003 if a.switch and a.switch == b.switch else 0.002

    span = range(reported[-1].index + 1 if places else 0)
    return tuple(tuple(link(places.get(a), places.get(b)) for b in span) for a in span)
