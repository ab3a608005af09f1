"""A node's cards, put together from its resources and labels and from what is reported of them."""

from collections.abc import Collection, Sequence
from itertools import islice

from cranesched.api.node import Node
from cranesched.api.selectors import Value
from cranesched.plugins.hardware.api.gpu_demand import (
    GPU_CORE,
    GPU_COUNT,
    GPU_MEMORY,
    LINKED_GPU,
    MAX_CARDS,
    PLAIN_GPU,
    GpuDemand,
    SharingMode,
)
from cranesched.plugins.hardware.api.gpu_reports import MODE_LABEL, DeviceGpu, GpuConfigMap

# The size of a card that is only ever taken whole or by percentage, where nothing gives its real one.
_NOMINAL_SIZE = 1000


class NodeGpus(Value):
    style: SharingMode = SharingMode.NONE
    # By index, in the node's unit of memory. 0 is a card that may not be used.
    sizes: tuple[int, ...] = ()
    spreads: bool = False
    shares_compute: bool = False
    # By index and index. It is empty where nothing is known of the links.
    links: tuple[tuple[float, ...], ...] = ()
    reported: tuple[DeviceGpu, ...] = ()
    # NVIDIA's device plugin offers each card several times over.
    is_time_sliced: bool = False
    lacks_count: bool = False

    def kubelet_chooses(self, demand: GpuDemand) -> bool:
        return demand.style is SharingMode.PLAIN and (
            self.style is not SharingMode.KOORDINATOR or self.is_time_sliced
        )


NO_GPUS = NodeGpus()


def node_gpus(node: Node, reported: tuple[DeviceGpu, ...], notes: Collection[GpuConfigMap]) -> NodeGpus:
    mode, allocatable = node.labels.get(MODE_LABEL, ""), node.allocatable
    by_bytes = {card.index: card.memory_bytes or _NOMINAL_SIZE for card in reported}
    matrix = max((note.bandwidth for note in notes), default=())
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
    barred = _barred(indexes, reported, notes)
    return NodeGpus(
        style,
        tuple(0 if index in barred else sizes.get(index, 0) for index in indexes),
        spreads=node.labels.get("ack.node.gpu.placement") == "spread",
        shares_compute=style is not SharingMode.SHARED
        or (GPU_CORE in allocatable and mode in ("", "core_mem")),
        links=matrix if len(matrix) >= len(indexes) else _links_by_place(reported),
        reported=reported,
        is_time_sliced=style is SharingMode.KOORDINATOR and allocatable.get(PLAIN_GPU, 0) > len(reported),
        lacks_count=not sizes,
    )


def _barred(
    indexes: range, reported: Sequence[DeviceGpu], notes: Collection[GpuConfigMap]
) -> Collection[int]:
    uuids = {uuid for note in notes for uuid in note.isolated_uuids}
    if not uuids <= {card.uuid for card in reported}:  # Any card may be the one that is meant.
        return indexes
    unhealthy = {card.index for card in reported if not card.is_healthy or card.uuid in uuids}
    return unhealthy.union(*(note.isolated for note in notes))


def _alike(count: int, size: int) -> dict[int, int]:
    return dict.fromkeys(range(min(count, MAX_CARDS)), size)


def _shared_sizes(node: Node, reported: Sequence[DeviceGpu]) -> dict[int, int]:
    """A card that fails leaves `allocatable` and stays in `capacity`, so the latter says how large one is.

    But `gpu-count` may drop the card while `capacity` still has its memory. The Device then lists more cards
    than are counted, or what `allocatable` lacks is no whole number of cards.
    """
    capacity = node.allocatable | node.device_capacity
    count = node.allocatable.get(GPU_COUNT, capacity.get(GPU_COUNT, len(reported)))
    installed = max(capacity.get(GPU_COUNT, 0), count)
    sizes = _shared_out(capacity[GPU_MEMORY], installed, reported)
    lost = capacity[GPU_MEMORY] - node.allocatable[GPU_MEMORY]
    unhealthy = sum(sizes.get(card.index, 0) for card in reported if not card.is_healthy)
    is_whole_cards = lost == unhealthy or any(size and lost % size == 0 for size in sizes.values())
    if len(reported) > installed or not is_whole_cards:
        return _shared_out(node.allocatable[GPU_MEMORY], count, reported)
    return dict(islice(sizes.items(), count))


def _shared_out(total: int, count: int, reported: Sequence[DeviceGpu]) -> dict[int, int]:
    """Among at most so many cards, the healthy first. The unit is the device plugin's secret, so by bytes."""
    cards = sorted(reported, key=lambda card: not card.is_healthy)[:count]
    if not cards or not all(card.memory_bytes for card in cards):
        return _alike(count, total // max(count, 1))
    total_bytes = sum(card.memory_bytes for card in cards) * count // len(cards)
    return {card.index: card.memory_bytes * total // total_bytes for card in cards}


def _links_by_place(reported: Sequence[DeviceGpu]) -> tuple[tuple[float, ...], ...]:
    """Far below any real bandwidth: cards behind one PCIe switch are closest, then those of one NUMA node."""
    places = {card.index: card for card in reported if card.numa_node is not None}

    def link(a: DeviceGpu | None, b: DeviceGpu | None) -> float:
        if a is None or b is None or a.numa_node != b.numa_node:
            return 0.001
        return 0.003 if a.switch and a.switch == b.switch else 0.002

    span = range(reported[-1].index + 1 if places else 0)
    return tuple(tuple(link(places.get(a), places.get(b)) for b in span) for a in span)
