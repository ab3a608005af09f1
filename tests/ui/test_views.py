import pytest
import yaml

from cranesched.framework.window import Window
from cranesched.plugins.gang.view import gang_list
from cranesched.plugins.hardware.view import gpu_list
from cranesched.plugins.quota.view import quota_list
from cranesched.sources.loading import Sources
from cranesched.sources.static_view import StaticView
from cranesched.ui.views import waiting
from cranesched.ui.views.nodes import node_details, node_map
from testkit import builders as b
from testkit.cases import stuck_pods
from testkit.live.dashboard import sampler
from testkit.load import source
from testkit.stand_ins import node_metrics

ALL = Window()


@pytest.fixture
def look(tmp_path):
    def inquiry(manifests=None, configuration=None):
        (tmp_path / "cluster.yaml").write_text(yaml.safe_dump_all(manifests or sampler()))
        (tmp_path / "config.yaml").write_text(yaml.safe_dump_all(configuration or [b.configuration({})]))
        return StaticView(Sources([tmp_path / "cluster.yaml"], config=tmp_path / "config.yaml"))

    return inquiry


def tiles(found):
    return {pool["name"]: {one["name"]: one["nodes"] for one in pool["zones"]} for pool in found["pools"]}


def test_nodes_are_mapped_by_a_policys_pools_and_by_zone(look):
    found = node_map(look().engine, ALL, by="", colour="requested: cpu")
    assert found["groupings"] == ["PlacementPolicy policy", "pool", "nothing"]
    assert tiles(found) == {
        "a": {"east": [("a1", 50, False)], "west": [("a2", 0, True)]},
        "b": {"east": [("b1", 25, False)]},
        "Other nodes": {"": [("gpu", 0, False)]},
    }


@pytest.mark.parametrize(
    ("colour", "percents"),
    [
        ("", {"a1": 50, "gpu": 8}),
        ("requested: aliyun.com/gpu-mem", {"a1": None, "gpu": 8}),
        ("load: cpu", {"a1": 75, "gpu": None}),
    ],
)
def test_a_node_without_a_figure_is_not_shown_as_idle(look, colour, percents):
    engine = look([*sampler(), node_metrics("a1", "3", "1Gi")], [b.configuration({}), source()]).engine
    zones = tiles(node_map(engine, ALL, by="nothing", colour=colour))["All nodes"]
    found = {name: percent for nodes in zones.values() for name, percent, _ in nodes}
    assert {name: found[name] for name in percents} == percents


def test_a_filter_leaves_out_other_nodes_and_their_pools(look):
    found = node_map(look().engine, Window(" B1"), by="pool", colour="")
    assert tiles(found) == {"b": {"east": [("b1", 25, False)]}}


def test_a_node_lists_its_resources_and_pods(look):
    found = node_details(look().engine, "b1")
    cpu = next(one for one in found["resources"] if one["name"] == "cpu")
    assert (cpu["requested"], cpu["allocatable"], cpu["percent"]) == ("1", "4", 25)
    assert [(pod["name"], pod["cpu"]) for pod in found["pods"]] == [("early-0", "500m"), ("early-1", "500m")]


def test_each_card_shows_its_fill(look):
    found = gpu_list(look().engine, ALL)
    assert [found[key] for key in ("idle", "shared", "full", "isolated")] == [1, 1, 0, 1]
    assert [card and card["memory"] for card in found["nodes"][0]["cards"]] == ["4 of 16", "0 of 16", None]


def test_a_quota_is_shown_under_its_ancestors(look):
    found = quota_list(look().engine, Window("capped"))["quotas"]
    assert [(one["name"], one["depth"], *one["lines"][0]["texts"].values()) for one in found] == [
        ("root", 0, "4", "2", "8"),
        ("capped", 1, "1", "2", "2"),
    ]


def test_gangs_that_wait_come_first(look):
    seen = look()
    found = gang_list(seen.engine, ALL)["gangs"]
    assert [(one["name"], one["minimum"], one["placed"], one["waiting"]) for one in found] == [
        ("late", 3, 0, 3),
        ("early", 2, 2, 0),
    ]


def codes(groups):
    return {group["code"]: [pod["name"] for pod in group["pods"]] for group in groups["groups"]}


def test_waiting_pods_are_grouped_by_reason(look):
    found = waiting.WaitingList(look()).groups(Window(limit=2))
    assert codes(found) == {
        "GangDoesNotFit": ["late-0", "late-1"],
        "QuotaExceeded": ["capped-1"],
        "InsufficientResource": ["large"],
    }
    assert found["groups"][0]["total"] == 3


def test_what_has_no_turn_in_one_call_has_it_in_a_later_one(look, monkeypatch):
    monkeypatch.setattr(waiting, "_BUDGET_S", -1)
    listed = waiting.WaitingList(look())
    assert ["NotLookedAtYet" in codes(listed.groups(ALL)) for _ in range(4)] == [True, True, False, False]


@pytest.mark.parametrize("case", stuck_pods.cases(), ids=str)
def test_a_pods_group_is_one_of_the_codes_of_its_explanation(look, case):
    seen = look(case.manifests, stuck_pods.CONFIGURATION)
    (code,) = codes(waiting.WaitingList(seen).groups(Window("stuck")))
    assert code in {code for _, code in stuck_pods.codes_in(seen.explain("default", "stuck").as_json())}


def test_a_roomy_node_that_is_set_aside_does_not_decide_the_group(look):
    seen = look([b.node("small", "1"), b.node("gpu", "64", taints=[b.taint("gpu")]), b.pod("large", "8")])
    assert codes(waiting.WaitingList(seen).groups(ALL)) == {"InsufficientResource": ["large"]}
