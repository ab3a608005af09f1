import pytest

from cranesched.kube.conditions import condition_for
from testkit.builders import node, pod
from testkit.core import Core
from testkit.gangs import gang

NETWORK = {"annotations": {"gang.scheduling.koordinator.sh/network-topology-spec": "{}"}}
FOREIGN_GANGS = {
    "spec.schedulingGroup": {"schedulingGroup": {"podGroupName": "g"}},
    "spec.workloadRef": {"workloadRef": {"name": "job", "podGroup": "g"}},
} | {
    key: {"metadata": {"annotations": {key: value}}}
    for key, value in {
        "scheduling.k8s.io/group-name": "g",
        "yunikorn.apache.org/task-group-name": "g",
        "yunikorn.apache.org/task-groups": '[{"name": "g", "minMember": 2}]',
    }.items()
}


def test_a_need_that_is_not_built_is_never_ignored():
    (rejection,) = Core(node("a"), pod(metadata=NETWORK)).run()
    assert condition_for(rejection).reason == "SchedulerError"
    assert "network topology" in condition_for(rejection).message


@pytest.mark.parametrize("point", ["multiPoint", "preFilter"])
def test_disabling_every_plugin_leaves_the_guard_on(point):
    essential = [{"name": "PrioritySort"}, {"name": "DefaultBinder"}] * (point == "multiPoint")
    profile = {"plugins": {point: {"disabled": [{"name": "*"}], "enabled": essential}}}
    core = Core(node("a"), pod(metadata=NETWORK), profile=profile)
    core.run()
    assert "network topology" in core.messages["pod"]


@pytest.mark.parametrize(
    ("plugin", "label"),
    [
        ("Coscheduling", "scheduling.x-k8s.io/pod-group"),
        ("ElasticQuotaTree", "quota.scheduling.alibabacloud.com/name"),
    ],
)
def test_a_need_that_is_switched_off_is_not_ignored_either(plugin, label):
    core = Core(
        node("a"),
        pod(labels={label: "x"}),
        profile={"plugins": {"multiPoint": {"disabled": [{"name": plugin}]}}},
    )
    core.run()
    assert f"{plugin} plugin is switched off" in core.messages["pod"]


@pytest.mark.parametrize("field", FOREIGN_GANGS)
def test_a_gang_of_a_form_that_is_not_built_waits(field):
    (rejection,) = Core(node("a"), pod(**FOREIGN_GANGS[field])).run()
    assert condition_for(rejection).reason == "SchedulerError"
    assert f"({field})" in condition_for(rejection).message


@pytest.mark.parametrize("field", FOREIGN_GANGS)
@pytest.mark.parametrize(("cpus", "placed"), [("1", 0), ("2", 2)])
def test_a_gang_that_also_has_a_supported_form_goes_by_that(field, cpus, placed):
    core = Core(node("a", cpus), *gang("g", 2, **FOREIGN_GANGS[field]))
    core.run()
    assert len(core.placed) == placed
