"""The GPUs that a pod holds, and the annotations that tell the node's agents of them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress

from cranesched.api import wire
from cranesched.api.allocation import Allocation
from cranesched.api.embedded import compact_json, read_embedded
from cranesched.api.errors import InputError
from cranesched.api.quantity import MEMORY, format_amount, parse_nanos, to_amount
from cranesched.api.requests import Amounts
from cranesched.api.selectors import Value
from cranesched.plugins.hardware.api.gpu_demand import (
    GPU_CORE,
    GPU_MEMORY,
    GPU_RESOURCES,
    KOORDINATOR_CORE,
    KOORDINATOR_MEMORY,
    KOORDINATOR_RATIO,
    LINKED_GPU,
    MAX_GPUS,
    GpuDemand,
    by_container,
)
from cranesched.plugins.hardware.api.gpu_reports import DeviceGpu
from cranesched.plugins.hardware.api.index_lists import parse_indexes

_OLD = "ALIYUN_COM_GPU_MEM_"
_NEW = "scheduler.framework.gpushare."
_CORES = "gpushare.alibabacloud.com/core-percentage"
_GROUP, _VISIBLE = "topology.kubernetes.io/gpu-group", "topology.kubernetes.io/gpu-visible"
_ALLOCATED = "scheduling.koordinator.sh/device-allocated"
ANNOTATIONS = (_OLD, _NEW, _CORES, _GROUP, _VISIBLE, _ALLOCATED)


class Share(Value):
    """A pod's share of one GPU. The amounts are as in `GpuDemand`."""

    gpu: int
    memory: int = 0
    percent: int = 0
    core: int = 0


class GpuAllocation(Allocation):
    """The GPUs that a pod holds, with its share of each."""

    shares: tuple[Share, ...]

    @property
    def indexes(self) -> list[int]:
        return [share.gpu for share in self.shares]


def gpu_allocation_for(demand: GpuDemand, indexes: Sequence[int]) -> GpuAllocation:
    return GpuAllocation(
        tuple(Share(index, demand.memory, demand.percent, demand.core) for index in sorted(indexes))
    )


def sharing_annotations(
    spec: wire.PodSpec, allocation: GpuAllocation, gpu_size: int
) -> tuple[dict[str, str], tuple[str, ...]]:
    """ACK's formats, and the keys that get the time of binding. The older one can name only one GPU."""
    indexes = allocation.indexes

    def split(resource: str) -> str:
        parts = by_container(spec, resource).items()
        return compact_json({one: {gpu: amount // len(indexes) for gpu in indexes} for one, amount in parts})

    annotations = {f"{_NEW}allocation": split(GPU_MEMORY), f"{_NEW}assigned": "false"}
    if allocation.shares[0].core:
        annotations[_CORES] = split(GPU_CORE)
    if len(indexes) > 1:
        return annotations, (f"{_NEW}assume-time",)
    annotations |= {
        f"{_OLD}IDX": str(indexes[0]),
        f"{_OLD}POD": str(sum(by_container(spec, GPU_MEMORY).values())),
        f"{_OLD}DEV": str(gpu_size),
        f"{_OLD}ASSIGNED": "false",
    }
    return annotations, (f"{_NEW}assume-time", f"{_OLD}ASSUME_TIME")


def group_annotations(allocation: GpuAllocation, visible: Sequence[int]) -> dict[str, str]:
    return {_GROUP: ",".join(map(str, allocation.indexes)), _VISIBLE: ",".join(map(str, visible))}


def device_annotations(allocation: GpuAllocation, reported: Sequence[DeviceGpu]) -> dict[str, str]:
    """Koordinator's format. Ratios are rounded down, so that those of one GPU never sum to more than 100."""
    entries, gpu_bytes = [], {gpu.index: gpu.memory_bytes for gpu in reported}
    for share in allocation.shares:
        size = gpu_bytes.get(share.gpu, 0)
        resources = {
            KOORDINATOR_CORE: str(share.core),
            KOORDINATOR_RATIO: str(share.percent or 100 * share.memory // max(size, 1)),
            KOORDINATOR_MEMORY: format_amount(MEMORY, share.memory or size * share.percent // 100),
        }
        # koordlet's HAMi-core hook needs the ratio even when it is zero.
        kept = {name: text for name, text in resources.items() if text != "0" or name == KOORDINATOR_RATIO}
        entries.append({"minor": share.gpu, "resources": kept})
    return {_ALLOCATED: compact_json({"gpu": entries})}


class _Allocated(wire.Wire):
    minor: int
    resources: wire.Quantities = {}  # noqa: RUF012


class _Allocations(wire.Wire):
    gpu: tuple[_Allocated, ...] = ()


def read_gpu_allocation(annotations: Mapping[str, str], requests: Amounts) -> GpuAllocation | None:
    """None if the pod asks for no GPU, or if no annotation that can be read says where it is.

    The form that is written for its kind of request counts first. Others may be copied from an earlier pod.
    """
    if GPU_RESOURCES.isdisjoint(requests):
        return None
    readers = [_by_device]
    if GPU_MEMORY in requests:
        readers = [_by_container, _by_index]
    elif LINKED_GPU in requests:
        readers = [_by_group, _by_device]
    for reader in readers:
        with suppress(InputError):
            if shares := reader(annotations, requests):
                return GpuAllocation(tuple(sorted(shares, key=lambda share: share.gpu)))
    return None


def _by_container(annotations: Mapping[str, str], requests: Amounts) -> list[Share]:
    memory = _totals(annotations, f"{_NEW}allocation")
    core = _totals(annotations, _CORES) if GPU_CORE in requests else Counter()

    def on(gpu: int, totals: Counter[int], resource: str) -> int:
        """An init container may ask for more than the annotation lists."""
        return totals[gpu] + max(requests.get(resource, 0) - totals.total(), 0) // len(memory)

    return [Share(gpu, on(gpu, memory, GPU_MEMORY), core=on(gpu, core, GPU_CORE)) for gpu in memory]


def _totals(annotations: Mapping[str, str], key: str) -> Counter[int]:
    totals: Counter[int] = Counter()
    for amounts in (
        read_embedded(dict[str, dict[str, int]], annotations.get(key, ""), field=key) or {}
    ).values():
        totals.update({gpu: amount for name, amount in amounts.items() for gpu in _gpu_indexes(name)})
    return +totals


def _by_index(annotations: Mapping[str, str], requests: Amounts) -> list[Share]:
    gpus = _gpu_indexes(annotations.get(f"{_OLD}IDX", ""))
    memory, core = requests[GPU_MEMORY], requests.get(GPU_CORE, 0)
    return [Share(gpu, -(-memory // len(gpus)), core=-(-core // len(gpus))) for gpu in gpus]


def _by_device(annotations: Mapping[str, str], requests: Amounts) -> list[Share]:
    found = read_embedded(_Allocations, annotations.get(_ALLOCATED, ""), field=_ALLOCATED)
    shares = []
    for entry in found.gpu if found else ():
        amounts = {name: to_amount(name, parse_nanos(text)) for name, text in entry.resources.items()}
        memory, percent = amounts.get(KOORDINATOR_MEMORY, 0), amounts.get(KOORDINATOR_RATIO, 0)
        is_absolute = bool(memory) and (KOORDINATOR_MEMORY in requests or not percent)
        core = amounts.get(KOORDINATOR_CORE, 0)
        shares.append(
            Share(entry.minor, memory, 0, core)
            if is_absolute
            else Share(entry.minor, 0, percent or 100, core)
        )
    return shares


def _by_group(annotations: Mapping[str, str], requests: Amounts) -> list[Share]:
    return [Share(gpu, 0, 100, 100) for gpu in _gpu_indexes(annotations.get(_GROUP, ""))]


def _gpu_indexes(text: str) -> list[int]:
    return parse_indexes(text, MAX_GPUS - 1)
