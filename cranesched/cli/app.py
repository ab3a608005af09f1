"""The command line."""

import gc
import os
import signal
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from cranesched import __version__
from cranesched.cli import output
from cranesched.model.errors import InputError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


class Format(StrEnum):
    table = "table"
    json = "json"


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"cranesched {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """A fast, standalone replacement for kube-scheduler."""


# Its flags follow Go's conventions, such as --leader-elect=false, and so have a parser of their own.
@app.command(
    add_help_option=False, context_settings={"allow_extra_args": True, "ignore_unknown_options": True}
)
def run(context: typer.Context) -> None:
    """Schedule a cluster's pods."""
    from cranesched.cli.flags import parse_flags

    flags = parse_flags(context.args)
    # Until the scheduler takes over. As a container's first process, we would otherwise ignore it.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    gc.disable()  # Imports make no garbage, and looking for it takes a tenth of start-up.
    from cranesched.cli.run import run_scheduler

    gc.freeze()
    gc.enable()
    run_scheduler(flags)


@app.command()
def simulate(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", help="YAML or JSON files, folders, or - for standard input."),
    ],
    config: Annotated[Path | None, typer.Option(help="A KubeSchedulerConfiguration file.")] = None,
    form: Annotated[Format, typer.Option("--output", "-o", help="How to print the result.")] = Format.table,
) -> None:
    """Schedule manifests offline, and print where each pod lands."""
    from cranesched.cli.simulate import run_simulate

    run_simulate(paths, config, as_json=form is Format.json)


@app.command()
def demo(
    keep: Annotated[
        bool, typer.Option("--keep", help="Leave the cluster up for kubectl, until Ctrl-C.")
    ] = False,
) -> None:
    """Schedule a sample cluster on a real, local control plane."""
    from cranesched.cli.demo import run_demo_command

    run_demo_command(keep=keep)


def main() -> None:
    # Nothing here multiplies matrices, so BLAS's threads would only take memory.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app(prog_name="cranesched")
    except InputError as error:
        output.fail(error, output.BAD_INPUT)
