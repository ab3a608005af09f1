"""Installs and caches all that the node needs, since it has no network once it runs."""

import fcntl
import hashlib
import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path

from cranesched.sandbox import tools
from cranesched.sandbox.errors import SandboxError

CNI_PLUGINS = "/usr/lib/cni"
_DEBIAN_PACKAGES = {
    "buildah": "buildah",
    "containerd": "containerd",
    "ip": "iproute2",
    "mmdebstrap": "mmdebstrap",
    "nft": "nftables",
    "runc": "runc",
    f"{CNI_PLUGINS}/ptp": "containernetworking-plugins",
}


def install_everything():
    _install_debian_packages()
    tools.kubernetes(print)
    tools.helm(print)
    node_programs()
    wheels()


def node_programs():
    """The folder with the kubelet and kube-proxy."""
    version = tools.kubernetes_version()
    return tools.install(f"kubernetes-node-{version}", [f"kubernetes-node={version}"], print)


def base_filesystem():
    """A tar file of this machine's release of Debian, with little more than Python."""
    release = platform.freedesktop_os_release()["VERSION_CODENAME"]

    def make(target):
        _run("apt-get", "update", "-qq")
        query = ["apt-get", "indextargets", "--format=$(REPO_URI)", f"Release: {release}", "Component: main"]
        mirrors = subprocess.check_output(query, text=True).split()
        if not mirrors:
            raise SandboxError(f"apt has no source for {release} main, from which the base image is made")
        source = f"deb {mirrors[0]} {release} main"
        options = ["--quiet", "--variant=essential", "--include=python3,python3-venv,libstdc++6"]
        _run("unshare", "--mount", "mmdebstrap", *options, release, target, source)

    return _cached(f"base-{release}.tar", make)


def wheels():
    """The folder with the image's dependencies, for the base's version of Python."""
    with tarfile.open(base_filesystem()) as base:
        python = base.getmember("./usr/bin/python3").linkname.removeprefix("python")
    project = tomllib.loads(Path("pyproject.toml").read_text())
    requirements = project["project"]["dependencies"] + project["build-system"]["requires"]
    inputs = repr((python, requirements, Path("constraints.txt").read_text()))

    def make(target):
        options = ["--quiet", "--only-binary=:all:", f"--python-version={python}", f"--dest={target}"]
        _run(sys.executable, "-m", "pip", "download", "--constraint=constraints.txt", *options, *requirements)

    return _cached(f"wheels-{hashlib.sha256(inputs.encode()).hexdigest()[:12]}", make)


def _install_debian_packages():
    if not shutil.which("apt-get"):
        raise SandboxError("make test-node needs Debian 12 or newer")
    if missing := [package for program, package in _DEBIAN_PACKAGES.items() if not shutil.which(program)]:
        print(f"Installing {', '.join(missing)} with apt-get", flush=True)
        _run("apt-get", "update", "-qq")
        _run("apt-get", "install", "-qq", "--yes", "--no-install-recommends", *missing)


def _cached(name, make):
    path = tools.cache_folder() / "node" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with (path.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            print(f"Downloading {path} (first run only)", flush=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as unfinished:
                make(Path(unfinished, name))
                Path(unfinished, name).rename(path)
    return path


def _run(*command):
    subprocess.run(command, check=True)
