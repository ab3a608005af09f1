"""`cranesched run`."""

from argparse import Namespace

import structlog

from cranesched.cli import output
from cranesched.cli.configuration import build_engine, read_config
from cranesched.kube.transport import KubeError
from cranesched.model.config import Config
from cranesched.service import process
from cranesched.service.logs import configure_logging


def run_scheduler(flags: Namespace) -> None:
    configure_logging(json=flags.logging_format == "json", verbosity=flags.v)
    config = _with_flags(read_config(flags.config), flags)
    engine, warnings = build_engine(config, flags.config)
    for warning in warnings:
        structlog.get_logger().warning("check the configuration", problem=warning)
    try:
        process.run(engine, process.Options(config=config, context=flags.context, server=flags.master))
    except KubeError as error:
        output.fail(error, output.FAILURE)


def _with_flags(config: Config, flags: Namespace) -> Config:
    """As in kube-scheduler, the file's client settings win. Flags fill in those that it leaves out."""
    connection = config.client_connection
    given = {"kubeconfig": flags.kubeconfig, "qps": flags.kube_api_qps, "burst": flags.kube_api_burst}
    update = {field: value for field, value in given.items() if value and not getattr(connection, field)}
    config = config.model_copy(update={"client_connection": connection.model_copy(update=update)})
    return config.serving(flags.scheduler_name) if flags.scheduler_name else config
