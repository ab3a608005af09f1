"""A fast, standalone replacement for kube-scheduler."""

from cranesched import compat

__version__ = "0.1.0"

compat.install()
