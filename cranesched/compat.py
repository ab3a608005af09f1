"""The import paths of release 0.1.0's plugin example. Nothing in cranesched itself uses them."""

import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_PATHS = ("cranesched.model", "cranesched.model.shape", "cranesched.plugins.base")


class _OldPaths(MetaPathFinder, Loader):
    """Makes those modules when one is first imported."""

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in _PATHS else None

    def exec_module(self, module: ModuleType) -> None:
        from cranesched.api.shape import Shape
        from cranesched.framework import plugin

        public = {name: value for name, value in vars(plugin).items() if not name.startswith("_")}
        vars(module).update(public, Shape=Shape)


def install() -> None:
    sys.meta_path.append(_OldPaths())
