"""Installs conda-forge's builds of Kubernetes and its companions into the user's cache folder."""

import asyncio
import fcntl
import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path

from cranesched.sandbox.errors import SandboxError

_TESTED_VERSION = "1.34.3"

Progress = Callable[[str], None]


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cranesched"


def kubernetes_version() -> str:
    version = os.environ.get("CRANESCHED_KUBERNETES_VERSION") or _TESTED_VERSION
    if not re.fullmatch(r"[0-9]+\.[0-9]+\.[0-9]+", version):
        raise SandboxError(f"CRANESCHED_KUBERNETES_VERSION must be a version such as {_TESTED_VERSION}")
    return version


def kubernetes(progress: Progress) -> Path:
    """The folder with etcd, kubectl and the control plane's programs."""
    version = kubernetes_version()
    packages = [f"kubernetes-server={version}", f"kubernetes-client={version}", "etcd"]
    return install(f"kubernetes-{version}", packages, progress)


def helm(progress: Progress) -> Path:
    return install("helm-4", ["kubernetes-helm=4"], progress) / "helm"


def prometheus(progress: Progress) -> Path:
    return install("prometheus-2", ["prometheus=2"], progress) / "prometheus"


def install(name: str, packages: list[str], progress: Progress) -> Path:
    prefix = cache_folder() / name
    finished = prefix / "finished"
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with (prefix.parent / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not finished.exists():
                progress(f"Installing {name} from conda-forge into {prefix} (first run only)")
                shutil.rmtree(prefix, ignore_errors=True)
                asyncio.run(_install(prefix, packages))
                finished.touch()
    except OSError as error:
        raise SandboxError(f"cannot install into {prefix}: {error.strerror}; set XDG_CACHE_HOME") from None
    return prefix / "bin"


async def _install(prefix: Path, packages: list[str]) -> None:
    try:
        import rattler
    except ImportError:
        raise SandboxError("this needs the sandbox extra: pip install '.[sandbox]' in a checkout") from None
    downloads = prefix.parent / "downloads"
    try:
        records = await rattler.solve(
            ["conda-forge"],
            packages,
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)
    except Exception as error:  # Its exceptions have no common base.
        cause = " ".join(str(error).split())
        raise SandboxError(f"cannot install {', '.join(packages)} from conda-forge: {cause}") from None
