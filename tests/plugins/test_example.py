"""The plugin that docs/architecture.md shows."""

from pathlib import Path

import pytest

from cranesched.explain.explainer import explain
from cranesched.plugins.registry import PLUGINS
from testkit.builders import node, pod
from testkit.core import Core, convert

STEADY = pod("steady", labels={"example.com/steady": "true"})
SPOT = node("spot", labels={"example.com/spot": ""})


@pytest.fixture
def plugins():
    names = {}
    exec(Path("docs/architecture.md").read_text().split("```python")[1].split("```")[0], names)
    return (*PLUGINS, names["SteadyNodes"])


def test_it_holds_back_only_the_pods_that_ask_and_is_explained(plugins):
    core = Core(SPOT, STEADY, pod("other"), plugins=plugins)
    core.run()
    assert core.placed == {"other": "spot"}
    assert "1 node(s) were spot nodes" in core.messages["steady"]
    assert [group.code for group in explain(core.engine, convert(STEADY)[1], 0).groups] == ["SpotNode"]
    core.apply(node("prepaid"))
    core.run(after_s=10)
    assert core.placed["steady"] == "prepaid"


def test_it_can_be_disabled_by_name(plugins):
    profile = {"plugins": {"multiPoint": {"disabled": [{"name": "SteadyNodes"}]}}}
    assert Core(SPOT, profile=profile, plugins=plugins).feasible(STEADY) == ["spot"]
