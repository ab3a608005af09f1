"""Three textbook policies on a plain count of processors. It shares no code with the scheduler."""

import heapq
import math
from collections.abc import Sequence
from typing import NamedTuple

GREEDY, EASY, SHORTEST_FIRST = POLICIES = ("Start whatever fits", "EASY backfill", "EASY, shortest first")


class Job(NamedTuple):
    submit: float
    runtime: float
    limit: float
    size: int
    team: str = "default"


def starts(jobs: Sequence[Job], processors: int, policy: str) -> list[float]:
    """When each job starts. They are given in order of arrival.

    EASY protects only the oldest waiting job. With "shortest first", the others backfill in order of limit.
    """
    started: list[float] = [math.nan] * len(jobs)
    waiting: list[int] = []
    running: list[tuple[float, int]] = []
    arrived, free = 0, processors

    def start(index: int) -> None:
        nonlocal free
        waiting.remove(index)
        started[index], free = now, free - jobs[index].size
        heapq.heappush(running, (now + jobs[index].runtime, index))

    while arrived < len(jobs) or running:
        now = min(
            jobs[arrived].submit if arrived < len(jobs) else math.inf, running[0][0] if running else math.inf
        )
        while running and running[0][0] <= now:
            free += jobs[heapq.heappop(running)[1]].size
        while arrived < len(jobs) and jobs[arrived].submit <= now:
            waiting.append(arrived)
            arrived += 1
        while waiting and jobs[waiting[0]].size <= free:
            start(waiting[0])
        if not waiting:
            continue
        # When the oldest job will fit, and how many processors it will leave.
        shadow, spare = math.inf, free - jobs[waiting[0]].size
        if policy != GREEDY:
            for end, size in sorted((started[one] + jobs[one].limit, jobs[one].size) for _, one in running):
                if spare >= 0 and end > shadow:
                    break
                shadow, spare = end, spare + size
        for index in sorted(waiting[1:], key=lambda one: jobs[one].limit if policy == SHORTEST_FIRST else 0):
            job = jobs[index]
            if job.size <= free and ((ends_in_time := now + job.limit <= shadow) or job.size <= spare):
                spare -= 0 if ends_in_time else job.size
                start(index)
    return started
