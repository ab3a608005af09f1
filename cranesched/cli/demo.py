"""`cranesched demo`."""

import shlex
import signal
import sys

from cranesched.cli import output
from cranesched.cli.ui import run_ui
from cranesched.plugins.registry import crd_manifests
from cranesched.sandbox.control_plane import ControlPlane, control_plane
from cranesched.sandbox.demo import PodReport, run_demo
from cranesched.sandbox.errors import SandboxError
from cranesched.sandbox.kubelet import Kubelet
from cranesched.sources.connection import Connection
from cranesched.sources.loading import Sources


def run_demo_command(*, keep: bool) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        with control_plane(output.say) as plane, Kubelet(plane.api):
            _print_reports(*run_demo(plane, crd_manifests().values(), output.say))
            if keep:
                _keep_running(plane)
    except SandboxError as error:
        output.fail(error, output.FAILURE)
    except KeyboardInterrupt:
        output.say("Stopped the control plane.")
        raise SystemExit(130) from None


def _print_reports(reports: list[PodReport], notes: list[str]) -> None:
    print()
    output.print_table(("POD", "NODE"), ((report.name, report.node or "<pending>") for report in reports))
    print("", *notes, sep="\n")
    for report in reports:
        if report.reason:
            print(f"{report.name} is waiting: {output.printable(report.reason)}")


def _keep_running(plane: ControlPlane) -> None:
    def announce(address: str) -> None:
        print(f"\nThe cluster stays up until you press Ctrl-C. Its dashboard is at {address}")
        print("In another terminal:\n")
        print(f"  export KUBECONFIG={shlex.quote(str(plane.kubeconfig))}")
        print(f"  {shlex.quote(str(plane.programs / 'kubectl'))} get pods -o wide")
        print(f"  {shlex.quote(sys.executable)} -m cranesched explain report", flush=True)

    run_ui(Sources(cluster=Connection(str(plane.kubeconfig))), 0, announce)
