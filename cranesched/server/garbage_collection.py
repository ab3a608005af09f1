"""Frees cycles that grew old before they became garbage, such as a closed TLS connection with its buffers.

Our thresholds make Python's own full collections so rare that these would pile up for weeks.
"""

import ctypes
import gc

from cranesched.kube.clock import Clock

_PERIOD_S = 60.0
# On a large cluster a collection takes long, so it comes less often.
_MAX_SHARE_OF_TIME = 0.005


async def keep_collecting(clock: Clock) -> None:
    taken_s = 0.0
    while True:
        await clock.sleep(max(_PERIOD_S, taken_s / _MAX_SHARE_OF_TIME))
        began_at_s = clock.now_s()
        gc.collect()
        _return_free_pages()
        taken_s = clock.now_s() - began_at_s


def _return_free_pages() -> None:
    """glibc keeps the holes that large buffers leave in its heap. Other C libraries have no such call."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(ctypes.c_size_t(0))
