"""`python -m cranesched.kernels` compiles every kernel into the on-disk cache."""

import importlib
import pkgutil

import cranesched.kernels

for module in pkgutil.iter_modules(cranesched.kernels.__path__, "cranesched.kernels."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
