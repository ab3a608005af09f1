import pytest

from testkit.builders import configuration, node, pod
from testkit.extenders import extender, widget


@pytest.mark.parametrize(
    ("settings", "placed_on"),
    [
        (extender("filter"), None),
        (extender("filter", ignorable=True), "a"),
        (extender("prioritize", "bind"), "a"),
    ],
)
def test_simulate_says_that_it_calls_no_extender(simulate, write, settings, placed_on):
    config = write(configuration(extenders=[settings]), name="config.yaml")
    result = simulate(write(node("a"), widget(), pod("plain")), "--config", config)
    assert result["nodes"] == {"widget": placed_on, "plain": "a"}
    assert "extenders are not called offline" in result["err"]
    assert placed_on or "extenders[0]: extenders are not called offline" in result["pods"][0]["reason"]


def test_a_missing_certificate_stops_start_up_and_names_the_file_and_field(cranesched, write):
    settings = extender("filter", url="https://127.0.0.1", tlsConfig={"caFile": "missing.pem"})
    config = write(configuration(extenders=[settings]))
    result = cranesched("run", "--config", config)
    assert result.status == 2
    assert f"{config}: extenders[0].tlsConfig.caFile: cannot read 'missing.pem'" in result.err
