"""Room on nodes over time. An event adds amounts to one row at one time, and events are sorted by time."""

from __future__ import annotations

import numpy as np

from cranesched.kernels.arrays import Flags, Floats, Ints, Table
from cranesched.kernels.jit import kernel


@kernel
def _slots_on(room: Table, demand: Table, row: int, most: int) -> int:
    for line in range(len(demand)):
        if demand[line, 1] > 0:
            most = min(most, room[demand[line, 0], row] // demand[line, 1])
    return max(most, 0)


@kernel
def slots(room: Table, demand: Table, allowed: Flags, most: int) -> Ints:
    """How many such pods each row has room for, up to `most`."""
    found = np.zeros(len(allowed), np.int64)
    for row in range(len(allowed)):
        if allowed[row]:
            found[row] = _slots_on(room, demand, row, most)
    return found


@kernel
def has_slots(allocatable: Table, requested: Table, demand: Table, allowed: Flags, count: int) -> bool:
    """Whether so many such pods have room now."""
    for row in range(len(allowed)):
        if allowed[row]:
            most = count
            for line in range(len(demand)):
                column, amount = demand[line, 0], demand[line, 1]
                if amount > 0 and most > 0:
                    most = min(most, (allocatable[column, row] - requested[column, row]) // amount)
            count -= max(most, 0)
            if count <= 0:
                return True
    return False


@kernel
def has_slots_after(
    free: Table, rows: Ints, amounts: Table, demand: Table, allowed: Flags, count: int
) -> Flags:
    """For each event, whether so many such pods have room just after it."""
    room, by_row = free.copy(), slots(free, demand, allowed, count)
    total, found = by_row.sum(), np.empty(len(rows), np.bool_)
    for event in range(len(rows)):
        row = rows[event]
        if allowed[row]:
            for column in range(amounts.shape[1]):
                room[column, row] += amounts[event, column]
            own = _slots_on(room, demand, row, count)
            total += own - by_row[row]
            by_row[row] = own
        found[event] = total >= count
    return found


@kernel
def room_during(
    free: Table, times: Floats, rows: Ints, amounts: Table, start_s: float, end_s: float
) -> Table:
    """The least that is free from the start until just before the end."""
    level, event = free.copy(), 0
    while event < len(times) and times[event] <= start_s:
        for column in range(amounts.shape[1]):
            level[column, rows[event]] += amounts[event, column]
        event += 1
    room = level.copy()
    while event < len(times) and times[event] < end_s:
        row = rows[event]
        for column in range(amounts.shape[1]):
            level[column, row] += amounts[event, column]
            room[column, row] = min(room[column, row], level[column, row])
        event += 1
    return room


@kernel
def less_released(
    held: Table, line_of: Ints, ends: Floats, rows: Ints, amounts: Table, after_s: float, until_s: float
) -> Table:
    """What is held, less what the pods that end in that time will free. `line_of` maps rows to its lines."""
    left = held.copy()
    for slot in range(len(ends)):
        if after_s < ends[slot] <= until_s and rows[slot] < len(line_of) and line_of[rows[slot]] >= 0:
            for column in range(min(held.shape[1], amounts.shape[1])):
                left[line_of[rows[slot]], column] -= amounts[slot, column]
    return left


@kernel
def close_rows(
    allocatable: Table,
    requested: Table,
    wanted: Ints,
    rows: Ints,
    held: Table,
    kept: Table,
    closes_full: bool,
    allowed: Flags,
) -> bool:
    """Clears `allowed` where the pod would take what must be kept free. Returns whether it cleared any.

    A row that is too full for the pod anyway is cleared only with `closes_full`.
    """
    has_closed = False
    for line in range(len(rows)):
        row, is_full, is_held = rows[line], False, False
        for column in range(held.shape[1]):
            if wanted[column] > 0 and held[line, column] > 0:
                free = allocatable[column, row] - requested[column, row]
                is_full |= wanted[column] > free
                is_held |= wanted[column] > free - max(kept[line, column], 0)
        if is_held and (closes_full or not is_full):
            allowed[row], has_closed = False, True
    return has_closed
