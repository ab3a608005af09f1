from testkit import builders as b
from testkit.node.cluster import CPU_MILLI
from testkit.node.isolation import NODE_NAME
from testkit.node.pods import PODS, await_running, condition, container, pod
from testkit.waiting import eventually

MOST_OF_THE_NODE = f"{CPU_MILLI * 2 // 3}m"
SLOW_TO_STOP = """
cd /shared
trap 'touch stopping; until [ -e may-exit ]; do sleep 0.1; done; touch done; exit' TERM
touch started; sleep infinity & wait
"""


def test_a_preemptor_is_bound_only_after_its_victim_has_stopped_gracefully(api, tmp_path, request):
    request.addfinalizer((tmp_path / "may-exit").touch)
    main = container(
        script=SLOW_TO_STOP,
        resources={"requests": {"cpu": MOST_OF_THE_NODE}},
        volumeMounts=[{"name": "shared", "mountPath": "/shared"}],
    )
    volumes = [{"name": "shared", "hostPath": {"path": str(tmp_path)}}]
    api.create(b.priority_class(9))
    api.create(pod("victim", containers=[main], volumes=volumes, terminationGracePeriodSeconds=300))
    eventually((tmp_path / "started").exists)

    api.create(pod("urgent", MOST_OF_THE_NODE, priorityClassName="priority9"))
    eventually((tmp_path / "stopping").exists)
    eventually(lambda: api.get(f"{PODS}/urgent")["status"].get("nominatedNodeName") == NODE_NAME)
    victim = api.get(f"{PODS}/victim")
    assert victim["metadata"]["deletionGracePeriodSeconds"] == 300
    assert condition(victim, "DisruptionTarget")["reason"] == "PreemptionByScheduler"
    # Once a later pod runs, the scheduler has had every chance to bind the preemptor too early.
    api.create(pod("later", "0"))
    await_running(api, "later")
    assert "nodeName" not in api.get(f"{PODS}/urgent")["spec"]

    (tmp_path / "may-exit").touch()
    await_running(api, "urgent")
    assert (tmp_path / "done").exists()
