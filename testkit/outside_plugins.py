"""Installs plugin packages into a folder, for the PYTHONPATH of a command."""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

EXAMPLE = Path("examples/price-limit")
PAID = "example.com/price-paid"


def example_objects():
    return list(yaml.safe_load_all((EXAMPLE / "cluster.yaml").read_text()))


def pip_install(package, target):
    """From a copy, so that no build files are left. The build backend is a development dependency."""
    with TemporaryDirectory() as folder:
        copy = shutil.copytree(package, Path(folder, "package"))
        offline = ("--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check")
        subprocess.run([sys.executable, "-m", "pip", "install", *offline, "-t", target, copy], check=True)
