"""Starts the scheduler on a fake API server."""

import asyncio
import json
from typing import NamedTuple

import jsonpatch
import msgspec

from cranesched.config.scheduler import config_from_documents
from cranesched.kube.client import Client
from cranesched.plugins.load.io.amplifier import amplifying_patch
from cranesched.plugins.registry import PLUGINS
from cranesched.scheduler.engine import Engine
from cranesched.server.replica import Scheduler
from testkit.builders import configuration
from testkit.virtual_time import VirtualClock

_running = set()


def in_background(coroutine):
    """A failure reaches the loop's exception handler at once, and so fails the test."""

    def finished(task):
        _running.remove(task)
        if not task.cancelled():
            task.result()

    task = asyncio.create_task(coroutine)
    _running.add(task)
    task.add_done_callback(finished)
    return task


class Replica(NamedTuple):
    """A running scheduler, and the means to stop it."""

    engine: Engine
    scheduler: Scheduler
    stop: asyncio.Event
    task: asyncio.Task


def start_replica(api, *, plugins=(), companions=(), endpoints=(), start=in_background, **settings):
    config = config_from_documents([configuration(**settings), *companions])
    engine, stop = Engine(config, plugins=(*PLUGINS, *plugins)), asyncio.Event()
    scheduler = Scheduler(engine, Client(api, VirtualClock()), config, extenders=endpoints)
    return Replica(engine, scheduler, stop, start(scheduler.run(stop)))


def start_scheduler(api, **settings):
    """On its own, with no election."""
    return start_replica(api, leaderElection={"leaderElect": False}, **settings).engine


def admitted(node, before, cluster):
    """The node as it is stored after the amplifying webhook."""
    patch = amplifying_patch(*(msgspec.Raw(json.dumps(one)) for one in (node, before)), cluster)
    # Through JSON, because a builder may use one dict for both capacity and allocatable.
    return jsonpatch.apply_patch(json.loads(json.dumps(node)), patch)
