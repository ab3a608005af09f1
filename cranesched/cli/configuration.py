"""Reads `--config` and builds the engine from it, for every command that needs one."""

from pathlib import Path

from cranesched.engine.engine import Engine
from cranesched.model.config import Config, default_config, load_config
from cranesched.model.errors import blaming
from cranesched.model.extender import extender_name

_NOT_CALLED = (
    "extenders are not called offline: their scores are left out, and a pod that one has to filter stays "
    "pending unless that extender is ignorable"
)


def read_config(path: Path | None) -> Config:
    return load_config(path) if path else default_config()


def build_engine(
    config: Config, path: Path | None, *, serves_any_name: bool = False
) -> tuple[Engine, list[str]]:
    """The engine, and warnings about the configuration. Only offline commands serve any name."""
    with blaming(path):
        engine = Engine(config, serves_any_name=serves_any_name)
    warnings = [warning for profile in engine.profiles.values() for warning in profile.warnings]
    for index, extender in enumerate(config.extenders):
        warnings += [f"{extender_name(index)}: {warning}" for warning in extender.warnings()]
    if serves_any_name and any(extender.has_verbs for extender in config.extenders):
        warnings.append(_NOT_CALLED)
    return engine, warnings
