"""One cluster and one release serve all of these tests. Each leaves them as it found them."""

import pytest

from testkit import builders as b
from testkit.node import isolation
from testkit.node.cluster import real_cluster
from testkit.node.release import NAMESPACE, ROUTED_NAMESPACE, Release, scheduler_logs
from testkit.waiting import eventually

_NAMESPACES = ("default", ROUTED_NAMESPACE)


@pytest.fixture(scope="session")
def cluster():
    if not isolation.is_inside():
        pytest.exit("run these tests with `make test-node`, which needs root", returncode=2)
    with real_cluster() as running:
        yield running


@pytest.fixture(scope="session")
def release(cluster):
    cluster.api.create(b.namespace(NAMESPACE, **{"pod-security.kubernetes.io/enforce": "restricted"}))
    cluster.api.create(b.namespace(ROUTED_NAMESPACE))
    installed = Release(cluster)
    installed.install()
    try:
        installed.await_settled()
    except AssertionError:
        _describe(cluster)
        raise
    return installed


@pytest.fixture(autouse=True)
def api(cluster, release, request):
    failed_before = request.session.testsfailed
    yield cluster.api
    if request.session.testsfailed > failed_before:
        _describe(cluster)
    for namespace in _NAMESPACES:
        pods = f"/api/v1/namespaces/{namespace}/pods"
        cluster.api.delete(pods, gracePeriodSeconds=1)
        eventually(lambda pods=pods: not cluster.api.items(pods), timeout_s=120)
    for log in scheduler_logs().values():
        assert "Traceback" not in log


def _describe(cluster):
    print(cluster.kubectl("get", "pods", "--all-namespaces")[-3000:])
    print(cluster.kubectl("events", "--all-namespaces", "--types=Warning")[-3000:])
    kubelet = {name: log for name, log in cluster.logs().items() if name.endswith("kubelet")}
    for name, log in (kubelet | scheduler_logs()).items():
        print(f"--- {name}\n{log[-4000:]}")
