"""What was cut from the image is not missed, in a replica as the chart runs it."""

import json
from pathlib import Path

import yaml

from testkit import builders as b
from testkit import devices


def test_a_replica_is_a_user_with_no_name_no_privileges_and_a_read_only_root(release):
    status = dict(line.split(":\t", 1) for line in release.execute("cat", "/proc/1/status").splitlines())
    assert set(status["Uid"].split()) == {"65532"}
    assert (int(status["CapBnd"], 16), status["NoNewPrivs"], status["Seccomp"]) == (0, "1", "2")
    assert "65532" not in release.execute("cat", "/etc/passwd")
    mounts = [line.split() for line in release.execute("cat", "/proc/1/mounts").splitlines()]
    assert [options.split(",")[0] for _, folder, _, options, *_ in mounts if folder == "/"] == ["ro"]


def test_no_kernel_is_compiled_at_start(release):
    cached = release.execute("find", "/opt/cranesched", "-name", "*.nbc").split()
    output = release.execute("env", "NUMBA_DEBUG_CACHE=1", "python", "-m", "cranesched.kernels")
    assert output.count("data loaded") == len(cached) > 0


def test_device_selectors_have_their_cel_extensions(release):
    selector = f'cel.bind(model, {devices.ATTRIBUTE}.?model.orValue(""), model.upperAscii() == "H100")'
    manifests = [
        *map(b.node, "ab"),
        devices.device_class(),
        devices.resource_slice("a", [devices.device("d", model="t4")]),
        devices.resource_slice("b", [devices.device("d", model="h100")]),
        devices.claim("card", devices.option(1, selector)),
        b.pod(resourceClaims=[{"name": "card", "resourceClaimName": "card"}]),
    ]
    output = release.execute("cranesched", "simulate", "-", "-o", "json", stdin=yaml.safe_dump_all(manifests))
    assert [pod["node"] for pod in json.loads(output)["pods"]] == ["b"]


def test_the_environment_stays_small(release):
    assert int(release.execute("du", "-sm", "--apparent-size", "/opt/cranesched").split()[0]) < 420


def test_the_api_server_accepts_the_crds_that_the_image_prints(cluster, release):
    printed = release.execute("cranesched", "crds")
    applied = cluster.kubectl("apply", "--dry-run=server", "--output=name", "--filename=-", stdin=printed)
    assert {line.partition("/")[2] for line in applied.split()} == {
        path.stem for path in Path("crds").iterdir()
    }
