"""Loads kubeconfig files, mending the ways in which the library reads them otherwise than kubectl does."""

import os
from typing import Any

from kubernetes_asyncio.config import ConfigException
from kubernetes_asyncio.config.kube_config import KubeConfigLoader, KubeConfigMerger


class Loader(KubeConfigLoader):
    """The library's loader, except that it leaves the exec plugin for us to run."""

    # The chosen user's `exec` block.
    exec_block: dict[str, Any] | None = None

    async def load_from_exec_plugin(self) -> bool:
        return self.exec_block is not None


def loader_for(paths: str, context: str) -> Loader:
    """A malformed file may raise any exception."""
    merger: Any = KubeConfigMerger(paths)
    if merger.config is None:
        raise ConfigException("no such file")
    # The first file to name a context wins.
    named = (file.get("current-context") for file in merger.config_files.values())
    context = context or next(filter(None, named), "")
    merged = merger.config.value
    chosen: Any = next((one.value["context"] for one in merged["contexts"] if one["name"] == context), {})
    exec_block = None
    for entry in merged["users"]:
        if entry["name"] == chosen.get("user") and (user := entry.value.get("user")):
            _mend(user, os.path.dirname(os.path.abspath(entry.path)))
            exec_block = user.get("exec")
    loader = Loader(merger.config, context or None, config_base_path=None)
    loader.exec_block = exec_block
    return loader


def _mend(user: dict[str, Any], folder: str) -> None:
    if user.get("as"):  # Left out, it would have us act with more rights than the user meant.
        raise ConfigException("its user impersonates another with `as`, which is not supported")
    if user.get("tokenFile"):
        user.pop("token", None)
    if os.sep in (command := (user.get("exec") or {}).get("command", "")):
        user["exec"]["command"] = os.path.join(folder, command)
