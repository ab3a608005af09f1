"""Keeps the node apart from the machine.

Its processes, mounts, files and network are in namespaces, which the kernel removes with their first
process. Only its cgroups outlive that, so they are made and removed from outside.
"""

import os
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from testkit.waiting import eventually

NODE_NAME = "real"
# From the ranges kept for documentation. The namespace has no link to the outside.
NODE_ADDRESS = "192.0.2.1"
FOLDER = Path("/run/node")
_CGROUP_VARIABLE = "CRANESCHED_NODE_CGROUP"
# The kubelet sets these for the whole machine unless it reads them back, so it is shown files that say so.
_KERNEL_SETTINGS = {
    "kernel/keys/root_maxbytes": 25_000_000,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
}


def run(command):
    """Runs the command as the first process of new namespaces, and returns its exit status."""
    name = f"cranesched-node-{os.getpid()}"
    cgroups = [hierarchy / name for hierarchy in _cgroup_hierarchies()]
    unshare = ["unshare", "--net", "--mount", "--uts", "--ipc", "--pid", "--kill-child", "--mount-proc"]
    try:
        for cgroup in cgroups:
            cgroup.mkdir(exist_ok=True)
        return subprocess.call([*unshare, *command], env=os.environ | {_CGROUP_VARIABLE: f"/{name}"})
    finally:
        eventually(lambda: all(map(_remove_cgroup, cgroups)))


def is_inside():
    return os.getpid() == 1 and _CGROUP_VARIABLE in os.environ


def cgroup_root():
    return os.environ[_CGROUP_VARIABLE]


def prepare():
    """Gives the namespaces their address, and folders whose changes stay in memory."""
    assert is_inside()
    _mount_memory("/run")
    FOLDER.mkdir()
    tempfile.tempdir = str(FOLDER)
    for folder in ("/etc", "/var/lib"):
        upper, work = (FOLDER / part / folder.lstrip("/") for part in ("upper", "work"))
        upper.mkdir(parents=True)
        work.mkdir(parents=True)
        _run(
            "mount",
            "-t",
            "overlay",
            "-o",
            f"lowerdir={folder},upperdir={upper},workdir={work}",
            "none",
            folder,
        )
    for folder in ("/etc/kubernetes", "/var/lib/kubelet", "/var/lib/containers", "/var/log", "/var/tmp"):
        _mount_memory(folder)
    for name, value in _KERNEL_SETTINGS.items():
        shown = FOLDER / name.replace("/", ".")
        shown.write_text(f"{value}\n")
        _run("mount", "--bind", shown, f"/proc/sys/{name}")
    socket.sethostname(NODE_NAME)
    for line in (
        "link set lo up",
        "link add name node up type bridge",
        f"address add {NODE_ADDRESS}/32 dev node",
        # A connection to a Service needs some route before kube-proxy's rules can redirect it.
        "route add default dev node",
    ):
        _run("ip", *line.split())


def _mount_memory(folder):
    Path(folder).mkdir(exist_ok=True)
    _run("mount", "-t", "tmpfs", "--make-shared", "tmpfs", folder)


def _cgroup_hierarchies():
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    return [Path(folder) for _, folder, kind, *_ in mounts if kind in ("cgroup", "cgroup2")]


def _remove_cgroup(cgroup):
    """Returns False while the kernel is still ending the processes in it."""
    for folder, _, _ in os.walk(cgroup, topdown=False):
        with suppress(OSError):
            os.rmdir(folder)
    return not cgroup.exists()


def _run(*command):
    subprocess.run(command, check=True)
