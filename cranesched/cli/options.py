"""The flags that read-only commands share, spelled as kubectl spells them."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Format(StrEnum):
    table = "table"
    json = "json"


def _contexts(context: typer.Context, incomplete: str) -> list[str]:
    from cranesched.survey.connection import Connection

    names = Connection(str(context.params.get("kubeconfig") or "")).contexts()
    return [name for name in names if name.startswith(incomplete)]


Kubeconfig = Annotated[
    Path | None, typer.Option("--kubeconfig", help="By default $KUBECONFIG, or else ~/.kube/config.")
]
Context = Annotated[
    str | None,
    typer.Option(
        "--context", metavar="NAME", help="The kubeconfig's context to use.", autocompletion=_contexts
    ),
]
Namespace = Annotated[
    str | None,
    typer.Option(
        "--namespace", "-n", metavar="NAME", help="For whatever names none. By default the context's."
    ),
]
ConfigFile = Annotated[
    Path | None,
    typer.Option(
        "--config", help="A KubeSchedulerConfiguration file. By default the cluster's, or else the defaults."
    ),
]
Output = Annotated[Format, typer.Option("--output", "-o", help="How to print the result.")]
