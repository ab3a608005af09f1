"""Read-only commands see what the leader has saved: here, that pods of `web` stay off node a."""

import json
import time
from urllib.request import urlopen

import pytest

from cranesched.kube.timestamps import rfc3339
from testkit import builders as b
from testkit.apiserver.loopback import chart
from testkit.gangs import on_node, spark
from testkit.hardware import config_map
from testkit.live.dashboard import dashboard
from testkit.load import descheduler
from testkit.waiting import eventually

NAME = "cranesched-checkpoint"


def checkpoint(name=NAME, version="1", **sections):
    bar = {"sources": [[["default", "ReplicaSet", "web"], "a", time.time() + 200]]}
    return config_map(name, {}, version=version, **{"Relocation.json": json.dumps(bar)} | sections)


@pytest.fixture
def moved(cluster):
    cluster.hold(
        chart(b.configuration({"schedulerName": "cranesched"}), descheduler(consolidation={})),
        b.node("a"),
        b.pod("web-1", metadata=b.owned_by("ReplicaSet", "web")),
    )
    return cluster


def codes(explanation):
    return [group["code"] for group in explanation["groups"]]


def explain(cranesched, *flags):
    result = cranesched("explain", "web-1", "-o", "json", *flags)
    assert result.status == 0, result.err
    return codes(json.loads(result.out)), result.err


def test_explain_reads_it_live_and_from_a_snapshot(moved, cranesched, tmp_path):
    assert explain(cranesched)[0] == []
    moved.hold(checkpoint(**{"NotEnabled.json": '"hunter2"'}))
    assert explain(cranesched)[0] == ["PodJustMovedAway"]
    cranesched("snapshot", file := tmp_path / "saved.json")
    assert explain(cranesched, "-f", file)[0] == ["PodJustMovedAway"]
    assert "hunter2" not in file.read_text()


def test_with_no_chart_that_of_a_static_pod_is_found(cluster, cranesched):
    cluster.hold(b.node("a"), checkpoint("kube-scheduler-checkpoint"))
    assert "Relocation.json" in json.loads(cranesched("snapshot", "-").out)["checkpoint"]


@pytest.mark.parametrize(
    ("spoilt", "note"), [({"version": "9"}, "its version is"), ({"Relocation.json": "["}, "Relocation.json")]
)
def test_one_that_cannot_be_used_gets_a_note(moved, cranesched, spoilt, note):
    moved.hold(checkpoint(**spoilt))
    found, notes = explain(cranesched)
    assert (found, note in notes) == ([], True)


@pytest.mark.parametrize(("status", "note"), [(403, "may not list"), (500, "got no answer about")])
def test_one_that_cannot_be_read_gets_a_note(moved, cranesched, status, note):
    moved.fault = lambda path, query: (status, {}) if NAME in query.get("fieldSelector", "") else None
    assert f"{note} the ConfigMap of the scheduler's checkpoint" in explain(cranesched)[1]


def test_the_dashboard_reads_it(moved):
    moved.hold(checkpoint())
    with dashboard() as address:

        def shown():
            with urlopen(f"{address.rstrip('/')}/api/waiting") as answer:
                return codes(json.load(answer)["view"])

        eventually(lambda: shown() == ["PodJustMovedAway"], timeout_s=20)


def test_the_dashboard_sees_the_room_of_min_resources_as_reserved(cluster):
    group, driver = spark("first", timeout_s=3600, metadata={"creationTimestamp": rfc3339(time.time_ns())})
    cluster.hold(b.node("n", "8"), group, on_node(driver, "n"), *spark("second"))
    with dashboard() as address, urlopen(f"{address.rstrip('/')}/api/waiting") as answer:
        assert codes(json.load(answer)["view"]) == ["GangMinResources"]
