"""Kubernetes quantities, as exact integers."""

import re
from functools import lru_cache

from cranesched.model.errors import InputError, quote

CPU = "cpu"
MEMORY = "memory"
EPHEMERAL_STORAGE = "ephemeral-storage"
PODS = "pods"

# 32 PiB. Scores multiply an amount by 100, and that has to stay within int64.
MAX_AMOUNT = 2**55

_NANOS = 10**9
_FORMAT = re.compile(
    r"(?P<sign>[+-]?)(?=\.?\d)(?P<whole>\d{0,64})(?:\.(?P<fraction>\d{0,64}))?"
    r"(?:(?P<binary>[KMGTPE])i|[eE](?P<exponent>[+-]?\d{1,3})|(?P<decimal>[numkMGTPE]?))",
    re.ASCII,
)
_POWERS_OF_TEN = {"n": -9, "u": -6, "m": -3, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}


@lru_cache(maxsize=4096)
def parse_nanos(text: str) -> int:
    """The quantity in billionths of a unit, which is all the precision that Kubernetes keeps."""
    match = _FORMAT.fullmatch(text.strip())
    if match is None:
        raise InputError(f"{quote(text)} is not a quantity such as 500m, 2 or 4Gi")
    fraction = match["fraction"] or ""
    digits = int(match["whole"] + fraction)
    if digits and match["sign"] == "-":
        raise InputError(f"{quote(text)} is negative")
    if match["binary"]:
        digits <<= 10 * ("KMGTPE".index(match["binary"]) + 1)
    power = 9 - len(fraction) + int(match["exponent"] or _POWERS_OF_TEN.get(match["decimal"], 0))
    scale: int = 10 ** abs(power)
    return digits * scale if power >= 0 else -(-digits // scale)


def to_amount(resource: str, nanos: int) -> int:
    """Millicores for CPU and whole units for the rest, rounded up."""
    unit = _NANOS // 1000 if resource == CPU else _NANOS
    # One above the limit on allocatable, so that an outsized request fits nowhere.
    return min(-(-nanos // unit), MAX_AMOUNT + 1)


def is_extended(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource and not resource.startswith("requests.")


def is_scalar(resource: str) -> bool:
    """Whether this is a resource beyond the built-in ones that Kubernetes accounts for."""
    return (
        is_extended(resource)
        or "kubernetes.io/" in resource
        or resource.startswith(("hugepages-", "attachable-volumes-"))
    )


def is_accounted(resource: str) -> bool:
    return resource in (CPU, MEMORY, EPHEMERAL_STORAGE) or is_scalar(resource)


def is_allocatable(resource: str) -> bool:
    """What a node can run out of. A footprint also has entries of our own, for scoring."""
    return resource == PODS or is_accounted(resource)


def is_bytes(resource: str) -> bool:
    return resource in (MEMORY, EPHEMERAL_STORAGE) or resource.startswith("hugepages-")


def format_amount(resource: str, amount: int) -> str:
    if resource == CPU:
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    for suffix, unit in (
        (("Ti", 2**40), ("Gi", 2**30), ("Mi", 2**20), ("Ki", 2**10)) if is_bytes(resource) and amount else ()
    ):
        if amount % unit == 0:
            return f"{amount // unit}{suffix}"
    return str(amount)
