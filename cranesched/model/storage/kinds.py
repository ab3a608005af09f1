"""The kinds that are read."""

from cranesched.model.kind import Kind

KINDS: tuple[Kind, ...] = ()
