import re
from pathlib import Path

from testkit.node import images
from testkit.node.cluster import STATIC_PODS
from testkit.node.isolation import NODE_NAME
from testkit.node.pods import await_running, pod
from testkit.waiting import eventually

SYSTEM_PODS = "/api/v1/namespaces/kube-system/pods"


def test_the_static_pod_takes_the_place_of_kube_scheduler_and_gives_it_back(api, cluster):
    text = re.sub("image: .*", f"image: {images.SCHEDULER}", Path("config/static-pod.yaml").read_text())
    manifest = STATIC_PODS / "kube-scheduler.yaml"
    cluster.stop_kube_scheduler()
    try:
        api.create(pod("ours", schedulerName=None))
        manifest.write_text(text)
        await_running(api, "ours")
        await_running(api, f"kube-scheduler-{NODE_NAME}", namespace="kube-system")
        assert api.items(SYSTEM_PODS)[0]["status"]["containerStatuses"][0]["restartCount"] == 0
        assert "Traceback" not in cluster.kubectl("logs", "-n", "kube-system", f"kube-scheduler-{NODE_NAME}")
    finally:
        manifest.unlink(missing_ok=True)
        cluster.start_kube_scheduler()
    eventually(lambda: not api.items(SYSTEM_PODS))
    api.create(pod("theirs", schedulerName=None))
    await_running(api, "theirs")
