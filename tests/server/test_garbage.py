import asyncio
import gc
import weakref

from cranesched.server.garbage_collection import keep_collecting
from testkit.virtual_time import VirtualClock, in_virtual_time


class Connection:
    def __init__(self):
        self.protocol = self


@in_virtual_time
async def test_an_old_cycle_is_freed_within_a_minute():
    collecting, connection = asyncio.create_task(keep_collecting(VirtualClock())), Connection()
    gc.collect()
    is_kept = weakref.ref(connection)
    del connection
    await asyncio.sleep(59)
    assert is_kept()
    await asyncio.sleep(2)
    assert not (is_kept() or collecting.done())
