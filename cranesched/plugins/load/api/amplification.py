"""A node's allocatable CPU and memory, before and after amplification."""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from cranesched.api import wire
from cranesched.api.embedded import compact_json, read_embedded
from cranesched.api.errors import InputError
from cranesched.api.quantity import MAX_AMOUNT, format_amount, parse_nanos, to_amount
from cranesched.api.requests import Amounts
from cranesched.plugins.load.api.annotations import AMPLIFIED, EXPANSION, KOORDINATOR_RAW, number_in
from cranesched.plugins.load.api.report import RESOURCES

MAX_RATIO = 10.0


class _Record(wire.Wire):
    raw: wire.Quantities = {}  # noqa: RUF012
    amplified: wire.Quantities = {}  # noqa: RUF012


class Amplified(NamedTuple):
    """The allocatable that a node should show, and the annotation that records the raw one."""

    allocatable: Amounts
    # The annotation that remembers the raw figures, or None if none differs from them.
    record: str | None


def ratio_of(annotations: Mapping[str, str], resource: str) -> float:
    return min(max(number_in(annotations.get(EXPANSION + resource)) or 1.0, 1.0), MAX_RATIO)


def raw_amounts(allocatable: Amounts, annotations: Mapping[str, str]) -> Amounts:
    """A figure is ours only while it is the one that we recorded. Any other has come from the kubelet."""
    raw = {resource: allocatable[resource] for resource in RESOURCES if resource in allocatable}
    before, ours = _recorded(annotations.get(AMPLIFIED, ""))
    return raw | {name: before[name] for name in before if name in raw and ours.get(name) == raw[name]}


def machine_amounts(allocatable: Amounts, annotations: Mapping[str, str]) -> Amounts:
    """What load is measured against, whether we or Koordinator amplified the node."""
    raw = raw_amounts(allocatable, annotations)
    if KOORDINATOR_RAW in annotations:
        with suppress(InputError):
            raw |= amounts_in(
                read_embedded(wire.Quantities, annotations[KOORDINATOR_RAW], field=KOORDINATOR_RAW) or {}
            )
    return raw


def intended_amounts(allocatable: Amounts, annotations: Mapping[str, str]) -> Amounts:
    return {
        resource: min(amount * round(1000 * ratio_of(annotations, resource)) // 1000, MAX_AMOUNT)
        for resource, amount in raw_amounts(allocatable, annotations).items()
    }


def amplified(allocatable: Amounts, annotations: Mapping[str, str], needed: Amounts) -> Amplified:
    """What the node should show. Once it has been amplified, it does not go below what is `needed`."""
    raw, wanted = raw_amounts(allocatable, annotations), intended_amounts(allocatable, annotations)
    for resource, last in _recorded(annotations.get(AMPLIFIED, ""))[1].items():
        if resource in wanted:
            wanted[resource] = max(wanted[resource], min(needed.get(resource, 0), last))
    changed = [resource for resource in raw if wanted[resource] != raw[resource]]
    figures = {
        part: {resource: format_amount(resource, amounts[resource]) for resource in changed}
        for part, amounts in (("raw", raw), ("amplified", wanted))
    }
    return Amplified(wanted, compact_json(figures) if changed else None)


def amounts_in(quantities: wire.Quantities) -> Amounts:
    return {
        name: min(to_amount(name, parse_nanos(quantities[name])), MAX_AMOUNT)
        for name in RESOURCES
        if name in quantities
    }


@lru_cache(maxsize=4096)
def _recorded(text: str) -> tuple[Amounts, Amounts]:
    """The raw figures and the amplified ones."""
    with suppress(InputError):
        record = read_embedded(_Record, text, field=AMPLIFIED) or _Record()
        return amounts_in(record.raw), amounts_in(record.amplified)
    return {}, {}
