"""`cranesched run`."""

from argparse import Namespace
from dataclasses import fields
from pathlib import Path

import structlog
import yaml
from pydantic.alias_generators import to_camel

from cranesched.api.errors import InputError, error_context
from cranesched.api.settings import format_duration, read_settings
from cranesched.cli import output
from cranesched.cli.configuration import build_engine, read_config
from cranesched.config.scheduler import Config, LeaderElection
from cranesched.kube.extenders.endpoint import HttpEndpoint
from cranesched.kube.transport import KubeError
from cranesched.server import process
from cranesched.server.endpoints.options import ServingOptions
from cranesched.server.logs import configure_logging


def run_scheduler(flags: Namespace) -> None:
    written = read_config(flags.config)
    config = _with_flags(written, flags)
    engine, warnings = build_engine(config, flags.config)
    if len(written.profiles) > 1:  # A lone profile is renamed, not dropped.
        names = (profile.scheduler_name for profile in written.profiles)
        dropped = (name for name in names if name not in engine.profiles)
        warnings = [
            *warnings,
            *(f"--scheduler-name leaves out profile {name}, whose pods will wait" for name in dropped),
        ]
    if flags.write_config_to:
        errors = [problem for profile in engine.profiles.values() for problem in profile.misspellings]
        for warning in warnings:
            output.say(f"error: {flags.config}: {warning}" if warning in errors else f"warning: {warning}")
        if errors:
            raise SystemExit(output.BAD_INPUT)
        return _write_config(config, flags.write_config_to)
    with error_context(flags.config):
        extenders = [HttpEndpoint(index, extender) for index, extender in enumerate(config.extenders)]
    configure_logging(json=flags.logging_format == "json", verbosity=flags.v)
    for warning in warnings:
        structlog.get_logger().warning("check the configuration", problem=warning)
    for flag in flags.ignored:
        structlog.get_logger().warning("this flag has no effect in cranesched", flag=flag)
    given = {field.name: getattr(flags, field.name) for field in fields(ServingOptions)}
    serving = ServingOptions(**{name: value for name, value in given.items() if value is not None})
    try:
        options = process.Options(
            config=config, serving=serving, context=flags.context, server=flags.master, extenders=extenders
        )
        return process.run(engine, options)
    except KubeError as error:
        if flags.logging_format == "json":
            structlog.get_logger().error("cannot go on", error=str(error))
            raise SystemExit(output.FAILURE) from None
        output.fail(error, output.FAILURE)


def _with_flags(config: Config, flags: Namespace) -> Config:
    """As in kube-scheduler, the file wins on the client's settings, and the flags on leader election."""
    connection = config.client_connection
    given = {"kubeconfig": flags.kubeconfig, "qps": flags.kube_api_qps, "burst": flags.kube_api_burst}
    update = {field: value for field, value in given.items() if value and not getattr(connection, field)}

    election = config.leader_election.model_dump(by_alias=True)
    for field in LeaderElection.model_fields:
        value = getattr(flags, field if field == "leader_elect" else f"leader_elect_{field}")
        if value is not None:
            election[to_camel(field)] = format_duration(value) if isinstance(value, float) else value
    config = config.model_copy(
        update={
            "client_connection": connection.model_copy(update=update),
            "leader_election": read_settings(LeaderElection, election, path="leader election"),
        }
    )
    return config.serving(flags.scheduler_name) if flags.scheduler_name else config


def _write_config(config: Config, path: Path) -> None:
    try:
        path.write_text(yaml.safe_dump_all(config.as_documents(), sort_keys=False))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
