"""The import paths of release 0.1.0's plugin example. Nothing in cranesched itself uses them."""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_PATHS = ("cranesched.model", "cranesched.model.shape", "cranesched.plugins.base")


class _OldPaths:
    """An import hook that makes each of those modules from `cranesched.framework`."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in _PATHS else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        from cranesched import framework
        from cranesched.api.kinds import ALWAYS_WATCHED
        from cranesched.api.shape import PER_POD_LABELS

        class Plugin(framework.Plugin[Any]):
            """It declares nothing, so it may read any label and any kind that is always watched."""

            inputs = framework.Inputs(kinds=ALWAYS_WATCHED, labels=tuple(sorted(PER_POD_LABELS)))

            def __class_getitem__(cls, _: object) -> type:
                return cls

        vars(module).update({name: getattr(framework, name) for name in framework.__all__}, Plugin=Plugin)
        vars(module).update(
            Point=framework.ExtensionPoint, Refusal=framework.Diagnosis, Reservation=framework.BindActions
        )


def install() -> None:
    sys.meta_path.append(_OldPaths())
