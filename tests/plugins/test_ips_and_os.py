import pytest

from testkit.builders import node, pod
from testkit.core import Core


def with_ips(limit=None, sufficient=None, **fields):
    manifest = node("n", **fields)
    manifest["metadata"]["annotations"] = {"k8s.aliyun.com/max-available-ip": limit} if limit else {}
    manifest["status"]["conditions"] = [{"type": "SufficientIP", "status": sufficient}] if sufficient else []
    return manifest


@pytest.mark.parametrize(
    ("manifest", "room"),
    [
        (with_ips(), 5),
        (with_ips("3", "True"), 2),
        (with_ips("0"), 0),
        (with_ips("many"), 5),
        (with_ips("9", "False"), 0),
        (with_ips("1", "False", labels={"type": "virtual-kubelet"}), 5),
    ],
)
def test_remaining_ips(manifest, room):
    residents = [pod("uses-one", on="n"), pod("uses-none", on="n", hostNetwork=True)]
    core = Core(
        manifest, *residents, *(pod(f"p{index}") for index in range(5)), pod("host", hostNetwork=True)
    )
    core.run()
    assert len(core.placed) == room + 1
    assert "host" in core.placed


@pytest.mark.parametrize(("sufficient", "evicted"), [("True", ["old"]), ("False", [])])
def test_preemption_cures_the_limit_but_not_the_condition(sufficient, evicted):
    core = Core(with_ips("1", sufficient), pod("old", on="n"), pod(priority=1))
    core.run()
    assert core.evicted == evicted


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({}, ["bare", "linux", "windows"]),
        ({"os": {"name": "windows"}}, ["windows"]),
        ({"os": {"name": "linux"}}, ["bare", "linux"]),
    ],
)
def test_operating_system(spec, expected):
    nodes = [node(name, labels={"kubernetes.io/os": name}) for name in ("linux", "windows")]
    assert Core(*nodes, node("bare")).feasible(pod(**spec)) == expected
