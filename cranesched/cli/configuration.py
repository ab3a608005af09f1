"""Reads `--config` and builds the engine from it, for every command that needs one."""

from pathlib import Path

from cranesched.engine.engine import Engine
from cranesched.model.config import Config, default_config, load_config
from cranesched.model.errors import blaming


def read_config(path: Path | None) -> Config:
    return load_config(path) if path else default_config()


def build_engine(
    config: Config, path: Path | None, *, serves_any_name: bool = False
) -> tuple[Engine, list[str]]:
    """The engine, and warnings about the configuration."""
    with blaming(path):
        engine = Engine(config, serves_any_name=serves_any_name)
    warnings = [warning for profile in engine.profiles.values() for warning in profile.warnings]
    if config.extenders:
        warnings.append("extenders are not called; a pod that one would filter or bind stays Pending")
    return engine, warnings
