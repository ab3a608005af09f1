"""Starts the scheduler on a fake API server."""

import asyncio

from cranesched.engine.engine import Engine
from cranesched.kube.client import Client
from cranesched.model.config import config_from
from cranesched.plugins.registry import PLUGINS
from cranesched.service.scheduler import Scheduler
from tests.support.builders import configuration
from tests.support.virtual_time import VirtualClock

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


def start_scheduler(api, *, plugins=(), **settings):
    config = config_from(configuration(**settings))
    engine = Engine(config, plugins=(*PLUGINS, *plugins))
    in_background(Scheduler(engine, Client(api, VirtualClock()), config.client_connection).run())
    return engine
