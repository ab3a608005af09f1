"""The former name of Core."""

from testkit.core import Core

World = Core
