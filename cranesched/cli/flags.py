"""The flags of `cranesched run`, which are kube-scheduler's and a few more."""

import argparse
from pathlib import Path
from typing import NoReturn

from cranesched.model.errors import InputError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see cranesched run --help)")


def parse_flags(arguments: list[str]) -> argparse.Namespace:
    parser = _Parser(prog="cranesched run", description="Schedule a cluster's pods.", allow_abbrev=False)
    add = parser.add_argument
    add("--config", type=Path, metavar="FILE", help="a KubeSchedulerConfiguration")
    add(
        "--scheduler-name", action="append", metavar="NAME", help="serve pods that name this; may be repeated"
    )
    add("--kubeconfig", metavar="FILE", help="default: $KUBECONFIG, the service account, or ~/.kube/config")
    add("--context", default="", metavar="NAME", help="the kubeconfig's context to use")
    add("--master", default="", metavar="URL", help="the API server's address, in place of the kubeconfig's")
    add("--kube-api-qps", type=float, metavar="N", help="writes a second (default: no limit)")
    add("--kube-api-burst", type=int, metavar="N", help="writes that may be sent at once under that limit")
    add("--secure-port", type=int, default=0, metavar="PORT", help="0 serves nothing")
    add("--leader-elect", nargs="?")
    add("--logging-format", choices=("text", "json"), default="text")
    add("-v", "--v", type=int, default=0, metavar="LEVEL", help="2 and above log each pod's outcome")
    return parser.parse_args(arguments)
