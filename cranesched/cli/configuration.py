"""Reads `--config` and builds the engine from it."""

from pathlib import Path

from cranesched.api.errors import error_context
from cranesched.config.extender import extender_name
from cranesched.config.scheduler import Config, default_config, load_config
from cranesched.scheduler.engine import Engine


def read_config(path: Path | None) -> Config:
    return load_config(path) if path else default_config()


def build_engine(config: Config, path: Path | None) -> tuple[Engine, list[str]]:
    """The engine, and warnings about the configuration."""
    with error_context(path):
        engine = Engine(config)
    warnings = [warning for profile in engine.profiles.values() for warning in profile.warnings]
    for index, extender in enumerate(config.extenders):
        warnings += [f"{extender_name(index)}: {warning}" for warning in extender.warnings()]
    return engine, warnings
