"""A fast, standalone replacement for kube-scheduler."""

__version__ = "0.1.0"
