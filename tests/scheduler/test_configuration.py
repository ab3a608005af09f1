import pytest

from cranesched.api.errors import InputError
from cranesched.config.scheduler import config_from, default_config
from testkit.builders import configuration, node, pod, taint, with_args
from testkit.core import Core


def plugins(**points):
    return {"plugins": points}


def listed(field, *names, **fields):
    return {field: [{"name": name, **fields} for name in names]}


def test_scheduler_names():
    def names(config):
        return [profile.scheduler_name for profile in config.profiles]

    assert names(default_config()) == ["cranesched"]
    assert names(config_from(configuration(profiles=None))) == ["default-scheduler"]
    assert names(config_from(configuration({"schedulerName": None}))) == ["default-scheduler"]


def test_each_profile_has_its_own_plugins():
    lax = {"schedulerName": "lax"} | plugins(filter=listed("disabled", "TaintToleration"))
    core = Core(node("a", taints=[taint("t")]), config=configuration({}, lax))
    core.apply(pod("strict"), pod("lax", schedulerName="lax"))
    core.run()
    assert core.placed == {"lax": "a"}


@pytest.mark.parametrize(
    ("profile", "weight"),
    [
        ({}, 3),
        (plugins(multiPoint=listed("enabled", "TaintToleration")), 1),
        (plugins(multiPoint=listed("enabled", "TaintToleration", weight=9)), 9),
        (
            plugins(
                multiPoint=listed("enabled", "TaintToleration", weight=9),
                score=listed("enabled", "TaintToleration", weight=4),
            ),
            4,
        ),
        (plugins(score=listed("disabled", "*")), None),
        (plugins(multiPoint=listed("disabled", "TaintToleration")), None),
    ],
)
def test_weights(profile, weight):
    assert Core(profile=profile).engine.profiles["cranesched"].weights.get("TaintToleration") == weight


def binpack(**args):
    return configuration(with_args(Binpack=args))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (configuration(percentageOfNodes=5), "percentageOfNodes: unknown field; allowed: apiVersion, kind,"),
        (configuration(percentageOfNodesToScore=101), "percentageOfNodesToScore: must be in 0..100, not 101"),
        (
            configuration(podInitialBackoffSeconds=20),
            "podMaxBackoffSeconds: must be at least podInitialBackoff",
        ),
        (
            configuration(leaderElection={"retryPeriod": "2"}),
            "leaderElection.retryPeriod: must be a duration",
        ),
        (configuration(clientConnection={"qps": "fast"}), "clientConnection.qps: must be a valid number"),
        (configuration({}, {}), "profiles[1].schedulerName: 'cranesched' names an earlier profile too"),
        (
            configuration(plugins(score=listed("enabled", "Nope"))),
            "profiles[0].plugins.score.enabled[0].name: 'Nope' is not a score plugin; allowed: ",
        ),
        (configuration(plugins(bind=listed("disabled", "*"))), "plugins.bind: needs one of DefaultBinder"),
        (binpack(binpackPluginWeight=0), "pluginConfig[0].args.binpackPluginWeight: must be in 1..100000"),
        (
            binpack(binpackResourceWeight=[{"resourceName": "cpu", "resourceWeight": 10_001}]),
            "args.binpackResourceWeight[0].resourceWeight: must be in 1..10000",
        ),
        (binpack(binpackResourceWeight=[{"resourceName": "a b"}]), "resourceName: must hold only letters"),
        (
            configuration(with_args(NodeResourcesFit={"scoringStrategy": {"type": "Most"}})),
            "scoringStrategy.type: must be 'LeastAllocated', 'MostAllocated' or 'RequestedToCapacityRatio'",
        ),
        (
            configuration(with_args(NodeAffinity={"addedAffinity": {"required": {}}})),
            "addedAffinity: unknown field 'required'; allowed:",
        ),
    ],
)
def test_a_mistake_is_named_with_its_path_and_what_is_allowed(config, message):
    with pytest.raises(InputError) as raised:
        Core(config=config)
    assert message in str(raised.value)
