"""Runs the real Helm on our chart."""

import json
import os
import subprocess
import tempfile

import yaml

from cranesched.sandbox import tools

CHART = "charts/cranesched"


def helm(*arguments, values=None, kubeconfig=os.devnull, check=True):
    with tempfile.TemporaryDirectory() as home:
        folders = {f"HELM_{name}_HOME": home for name in ("CACHE", "CONFIG", "DATA")}
        result = subprocess.run(
            [tools.helm(print), *arguments, *([] if values is None else ["--values=-"])],
            input=json.dumps(values),
            env=os.environ | folders | {"KUBECONFIG": str(kubeconfig)},
            capture_output=True,
            text=True,
            timeout=120,
        )
    assert result.returncode == 0 or not check, result.stderr
    return result


def render(**values):
    """By kind, the last manifest of that kind."""
    text = helm("template", "cranesched", CHART, values=values).stdout
    return {manifest["kind"]: manifest for manifest in yaml.safe_load_all(text) if manifest}
