"""`cranesched demo`."""

import shlex
import signal
import sys

from cranesched.cli import output
from cranesched.sandbox.control_plane import ControlPlane, control_plane
from cranesched.sandbox.demo import PodReport, run_demo
from cranesched.sandbox.errors import SandboxError
from cranesched.sandbox.kubelet import Kubelet


def run_demo_command(*, keep: bool) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        with control_plane(output.say) as plane, Kubelet(plane.api):
            _print_reports(run_demo(plane, output.say))
            if keep:
                _keep_running(plane)
    except SandboxError as error:
        output.fail(error, output.FAILURE)
    except KeyboardInterrupt:
        output.say("Stopped the control plane.")
        raise SystemExit(130) from None


def _print_reports(reports: list[PodReport]) -> None:
    print()
    output.print_table(("POD", "NODE"), ((report.name, report.node or "<pending>") for report in reports))
    for report in reports:
        if report.reason:
            print(f"\n{report.name} is waiting: {output.printable(report.reason)}")


def _keep_running(plane: ControlPlane) -> None:
    print("\nThe cluster stays up until you press Ctrl-C. In another terminal:\n")
    print(f"  export KUBECONFIG={shlex.quote(str(plane.kubeconfig))}")
    print(f"  {shlex.quote(str(plane.programs / 'kubectl'))} get pods -o wide")
    sys.stdout.flush()
    while True:
        signal.pause()
