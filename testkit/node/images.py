"""Builds the scheduler's image with `make image`, and a plain one for the pods of the tests."""

import os
import subprocess

from testkit.node import downloads
from testkit.node.isolation import FOLDER

REPOSITORY, TAG = "localhost/cranesched", "test"
SCHEDULER = f"{REPOSITORY}:{TAG}"
# It has a shell and sleeps, so it also serves as the base and as each pod's sandbox.
PLAIN = "localhost/plain:test"


def build():
    """Returns the archive of each image."""
    container = _run("buildah", "from", "scratch")
    _run("buildah", "add", container, downloads.base_filesystem(), "/")
    _run("buildah", "config", "--cmd=/bin/sleep infinity", container)
    _run("buildah", "commit", "--rm", container, PLAIN)
    settings = {"ENGINE": "buildah", "IMAGE": SCHEDULER, "BASE": PLAIN, "WHEELS": downloads.wheels()}
    _run("make", "image", *(f"{name}={value}" for name, value in settings.items()))
    archives = {PLAIN: FOLDER / "plain.tar", SCHEDULER: FOLDER / "scheduler.tar"}
    for image, archive in archives.items():
        _run("buildah", "push", image, f"docker-archive:{archive}:{image}")
    return list(archives.values())


def _run(*command):
    environment = os.environ | {"BUILDAH_ISOLATION": "chroot", "STORAGE_DRIVER": "overlay"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.strip()
