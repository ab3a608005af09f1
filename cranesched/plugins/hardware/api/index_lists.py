"""Lists of CPUs or GPUs, as Linux writes them: `0-3,8`."""

import re
from collections.abc import Iterable
from itertools import groupby

from cranesched.api.errors import InputError, quote

# The most CPUs that Linux can be built for.
MAX_INDEX = 8191
_PART = re.compile(r"\s*([0-9]{1,9})\s*(?:-\s*([0-9]{1,9})\s*)?")


def parse_indexes(text: str, highest: int = MAX_INDEX) -> list[int]:
    """In order, each once."""
    bits = 0
    for part in filter(str.strip, text.split(",")):
        match = _PART.fullmatch(part)
        if match is None or not (first := int(match[1])) <= (last := int(match[2] or first)) <= highest:
            raise InputError(f"{quote(text)} is not a list such as 0-3,8 of numbers up to {highest}")
        bits |= (2 << last) - (1 << first)
    return indexes_of(bits)


def format_indexes(indexes: Iterable[int]) -> str:
    runs = (
        [index for _, index in run] for _, run in groupby(enumerate(sorted(indexes)), lambda p: p[1] - p[0])
    )
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def bits_of(indexes: Iterable[int]) -> int:
    """Sets of CPUs are held as integers, with a bit for each."""
    return sum(1 << index for index in set(indexes))


def indexes_of(bits: int) -> list[int]:
    return [index for index, digit in enumerate(reversed(bin(bits))) if digit == "1"]
