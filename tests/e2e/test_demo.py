import os
import signal
import subprocess
import sys

import psutil
import pytest

from testkit.waiting import eventually

DEMO = [sys.executable, "-m", "cranesched", "demo"]


def test_the_demo_says_what_went_where_and_why_one_pod_waits():
    out = subprocess.run(DEMO, capture_output=True, text=True, check=True, timeout=300).stdout
    assert ["trainer", "gpu-c1"] in [line.split() for line in out.splitlines()]
    assert "trainer preempted experiment" in out
    assert "put 3 on prepaid, then 2 on pay-as-you-go nodes" in out
    assert "as a gang, and use 1500m CPU of quota research" in out
    assert "report is waiting: 0/5 nodes are available: 1 node(s) had untolerated taint(s)" in out


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_sandbox_leaves_nothing_behind(tmp_path, number):
    demo = psutil.Popen([*DEMO, "--keep"], env=os.environ | {"TMPDIR": str(tmp_path)})
    try:
        # The guard, etcd, the API server, the controllers and the scheduler.
        children = eventually(lambda: len(demo.children()) == 5 and demo.children(), timeout_s=300)
        assert list(tmp_path.iterdir())
        demo.send_signal(number)
        demo.wait(20)
    finally:
        if demo.poll() is None:
            demo.kill()
    eventually(lambda: not any(map(_is_alive, children)) and not list(tmp_path.iterdir()), timeout_s=10)


def _is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
