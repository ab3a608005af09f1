"""Runs the product for `tests/released`.

Those tests never change, so all that they need of internal modules and of the rest of testkit is here.
When a module moves, edit this file.
"""

import gc
import io
import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

import structlog

from cranesched.cli.app import main
from cranesched.plugins.registry import PLUGINS
from cranesched.sandbox import tools
from cranesched.sandbox.pki import Authority
from cranesched.sandbox.processes import free_ports
from cranesched.scheduler.engine import Engine
from testkit.apiserver.loopback import LoopbackCluster

__all__ = ["api_server", "certificate", "command", "dashboard", "free_ports", "helm_path", "process"]


class Result(NamedTuple):
    status: int
    out: str
    err: str


def command(*arguments, stdin="", plugins=()):
    """Runs `cranesched ARGUMENTS` in this process, with `plugins` added to the built-in plugin classes."""
    out, err = (io.TextIOWrapper(io.BytesIO(), write_through=True) for _ in range(2))
    with ExitStack() as stack:
        stack.enter_context(patch.object(sys, "argv", ["cranesched", *map(str, arguments)]))
        stack.enter_context(patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode()))))
        stack.enter_context(patch.dict(Engine.__init__.__kwdefaults__, plugins=(*PLUGINS, *plugins)))
        stack.enter_context(redirect_stdout(out))
        stack.enter_context(redirect_stderr(err))
        # A command sets these for the whole process.
        stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        stack.callback(structlog.reset_defaults)
        stack.callback(gc.unfreeze)
        stack.callback(gc.enable)
        status = 0
        try:
            main()
        except SystemExit as stop:
            status = stop.code or 0
    return Result(status, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


@contextmanager
def process(*arguments, **streams):
    """Runs `cranesched ARGUMENTS` as a process of its own, and stops it with SIGTERM."""
    line = [sys.executable, "-m", "cranesched", *map(str, arguments)]
    with subprocess.Popen(line, text=True, env=os.environ | {"KUBECONFIG": os.devnull}, **streams) as running:
        try:
            yield running
        finally:
            running.terminate()
            try:
                running.wait(60)
            finally:
                running.kill()
    assert running.returncode == 0


@contextmanager
def dashboard(*arguments):
    """Yields the address that `cranesched ui` prints."""
    with process("ui", *arguments, stdout=subprocess.PIPE) as running:
        yield re.search(r"http://\S+", running.stdout.readline())[0]


class ApiServer:
    """The in-memory API server, on loopback."""

    def __init__(self, served):
        self._served = served
        self.url = served.url
        # Its contexts are `main`, and `team`, whose namespace is team.
        self.kubeconfig = served.kubeconfig

    def objects(self):
        return self._served.objects


@contextmanager
def api_server(folder, manifests, answer=lambda path: None):
    """`answer` sees each request's path first, and may return a status and a body."""
    with LoopbackCluster(folder / "kubeconfig").running() as served:
        served.hold(*manifests)
        served.fault = lambda path, _: answer(path)
        yield ApiServer(served)


def certificate(folder):
    """Writes ca.crt, and tls.crt and tls.key for 127.0.0.1."""
    authority = Authority(folder)
    files = (authority.certificate, *authority.issue("localhost"))
    for file, name in zip(files, ("ca.crt", "tls.crt", "tls.key"), strict=True):
        file.rename(folder / name)


def helm_path():
    return tools.helm(print)
