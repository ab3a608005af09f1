"""Waits for a real process to get somewhere."""

import time


def eventually(check, *, timeout_s=60.0, every_s=0.1):
    """Returns the first true result."""
    deadline_s = time.monotonic() + timeout_s
    while not (result := check()):
        assert time.monotonic() < deadline_s, f"still {result!r} after {timeout_s:g} s"
        time.sleep(every_s)
    return result
