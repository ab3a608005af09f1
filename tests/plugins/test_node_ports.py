import pytest

from testkit.builders import container, node, pod, sidecar
from testkit.core import Core


def listening(**port):
    return [container(ports=[{"hostPort": 80} | port])]


@pytest.mark.parametrize(
    ("resident", "incoming", "clashes"),
    [
        ({}, {}, True),
        ({}, {"hostPort": 81}, False),
        ({"hostPort": 0}, {"hostPort": 0}, False),
        ({}, {"protocol": "UDP"}, False),
        ({"hostIP": "127.0.0.2"}, {"hostIP": "127.0.0.3"}, False),
        ({"hostIP": "127.0.0.2"}, {"hostIP": "127.0.0.2"}, True),
        ({"hostIP": "127.0.0.2"}, {}, True),
        ({"hostIP": "0.0.0.0"}, {"hostIP": "127.0.0.2"}, True),
        ({"hostIP": "::"}, {"hostIP": "::1"}, False),
    ],
)
def test_host_ports(resident, incoming, clashes):
    core = Core(node("a"), pod("old", on="a", containers=listening(**resident)))
    assert core.feasible(pod(containers=listening(**incoming))) == ([] if clashes else ["a"])


def test_a_sidecar_holds_its_port_and_an_init_container_does_not():
    core = Core(
        node("a"),
        node("b"),
        pod("with-sidecar", on="a", initContainers=[sidecar(ports=[{"hostPort": 80}])]),
        pod("with-init", on="b", initContainers=listening()),
    )
    assert core.feasible(pod(containers=listening())) == ["b"]
