"""Durations, shares and expected starts, as `queue` and `explain` print them."""

from cranesched.explain.queue import QueuedJob


def duration(seconds: int | None) -> str:
    """In its two largest units, such as 2d3h or 5m."""
    if seconds is None:
        return "-"
    parts = {"d": seconds // 86400, "h": seconds // 3600 % 24, "m": seconds // 60 % 60, "s": seconds % 60}
    units = list(parts)
    first = next((index for index, unit in enumerate(units) if parts[unit]), 0)
    return "".join(f"{parts[unit]}{unit}" for unit in units[first : first + 2] if parts[unit]) or "0s"


def percent(fraction: float) -> str:
    return f"{100 * fraction:.1f}%"


def start_of(job: QueuedJob) -> str:
    if job.starts_in_seconds is None:
        return "unknown"
    return f"in {duration(job.starts_in_seconds)}" if job.starts_in_seconds else "now"
