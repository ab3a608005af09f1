"""The error that the sandbox raises."""


class SandboxError(Exception):
    """The local control plane could not be installed, started or used."""
