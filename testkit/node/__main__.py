"""`python -m testkit.node [PYTEST ARGUMENTS]` installs what tests/node needs, and runs it in isolation."""

import os
import signal
import subprocess
import sys

from cranesched.sandbox.errors import SandboxError
from testkit.node import downloads, isolation


def main():
    if sys.platform != "linux" or os.geteuid() != 0:
        sys.exit("error: make test-node needs root on Linux, since it runs a kubelet and containerd")
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    pytest = [
        sys.executable,
        "-m",
        "pytest",
        "-p",
        "no:cacheprovider",
        "-v",
        "--tb=short",
        "tests/node",
        *sys.argv[1:],
    ]
    try:
        downloads.install_everything()
        sys.exit(isolation.run(pytest))
    except (SandboxError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


main()
