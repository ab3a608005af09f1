import re
import subprocess

import pytest
import yaml

from cranesched.cli.flags import parse_flags
from cranesched.config.scheduler import load_config
from cranesched.sandbox import tools
from testkit.builders import configuration

_SAMPLES = {"ip": "::1", "duration": "1m30s", "int": "1", "int32": "1", "float32": "1.5", "Level": "2"}
_CHOICES = {
    "logging-format": "json",
    "tls-min-version": "VersionTLS13",
    "leader-elect-resource-lock": "leases",
}


def test_every_flag_of_kube_scheduler_is_accepted():
    usage = subprocess.check_output([tools.kubernetes(print) / "kube-scheduler", "--help"], text=True)
    flags = re.findall(r"^ {2,6}(?:-\w, )?--([a-z0-9-]+)(?: (\w+))?", usage, re.MULTILINE)
    assert len(flags) > 50
    arguments = [
        f"--{name}={_CHOICES.get(name) or _SAMPLES.get(kind, 'x')}" if kind else f"--{name}"
        for name, kind in flags
        if name not in ("help", "version")
    ]
    assert "--vmodule" in parse_flags(arguments).ignored


def test_writing_the_configuration_shows_what_in_it_has_no_effect(cranesched, write, tmp_path):
    given = write(configuration({"pluginConfig": [{"name": "Misspelt"}]}))
    result = cranesched("run", "--config", given, "--write-config-to", tmp_path / "written.yaml")
    assert result.status == 0
    assert "'Misspelt', but there is no such plugin" in result.err


@pytest.mark.parametrize(
    ("profile", "message"),
    [
        (
            {"pluginConfig": [{"name": "BinPack"}]},
            "pluginConfig[0].name: there is no plugin 'BinPack'; did you mean Binpack?",
        ),
        ({"pluginConfig": [{"name": "gpu-share"}]}, "did you mean GPUShare?"),
        ({"pluginConfig": [{"name": "NodeResourceFit"}]}, "did you mean NodeResourcesFit?"),
        ({"plugins": {"score": {"disabled": [{"name": "ImageLocalty"}]}}}, "plugins.score.disabled[0].name"),
        ({"plugins": {"multiPoint": {"disabled": [{"name": "CoScheduling"}]}}}, "did you mean Coscheduling?"),
    ],
)
def test_a_misspelt_plugin_fails_the_check_but_not_the_scheduler(
    cranesched, write, tmp_path, monkeypatch, profile, message
):
    given, written = write(configuration(profile)), tmp_path / "written.yaml"
    checked = cranesched("run", "--config", given, "--write-config-to", written)
    assert (checked.status, written.exists()) == (2, False)
    assert f"error: {given}: profiles[0]." in checked.err
    assert message in checked.err

    started = []
    monkeypatch.setattr("cranesched.server.process.run", lambda engine, options: started.append(engine))
    monkeypatch.setattr("cranesched.cli.run.configure_logging", lambda **_: None)
    ran = cranesched("run", "--config", given)
    assert (ran.status, len(started)) == (0, 1)
    assert message in ran.out + ran.err


@pytest.mark.parametrize(
    "name", ["NodeResourcesFitPlus", "ElasticQuota", "CapacityScheduling", "EBSLimits", "DeviceShare"]
)
def test_another_schedulers_plugin_passes_the_check(cranesched, write, tmp_path, name):
    given = write(configuration({"pluginConfig": [{"name": name}]}))
    assert cranesched("run", "--config", given, "--write-config-to", tmp_path / "written.yaml").status == 0


def test_flags_override_the_files_election_but_not_its_client(cranesched, write, tmp_path):
    given = write(configuration(clientConnection={"qps": 7}, leaderElection={"leaseDuration": "1h"}))
    written = tmp_path / "written.yaml"
    flags = [
        "--leader-elect=false",
        "--leader-elect-retry-period",
        "500ms",
        "--kube-api-qps=9",
        "--kube-api-burst=3",
    ]
    assert cranesched("run", "--config", given, *flags, "--write-config-to", written).status == 0
    config = load_config(written)
    election, connection = config.leader_election, config.client_connection
    assert (election.leader_elect, election.lease_duration, election.retry_period) == (False, 3600, 0.5)
    assert (connection.qps, connection.burst) == (7, 3)
    assert yaml.safe_load(written.read_text())["profiles"] == [{"schedulerName": "cranesched"}]


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--secure-port=70000", "--secure-port: must be in 0..65535"),
        ("--leader-elect=maybe", "must be true or false"),
        ("--leader-elect-renew-deadline=20s", "leaseDuration > renewDeadline"),
        ("--leader-elect-retry-period=2", "must be a duration"),
        ("--bind-address=localhost", "must be an IP address"),
        ("--tls-cert-file=x", "go together"),
        ("--nonsense", "unrecognized arguments: --nonsense"),
    ],
)
def test_a_bad_flag_is_one_line(cranesched, flag, message):
    result = cranesched("run", flag)
    (line,) = result.err.splitlines()
    assert (result.status, message in line) == (2, True), line


def test_a_profile_that_the_flag_leaves_out_is_named(cranesched, write, tmp_path):
    config = write(configuration({"schedulerName": "one"}, {"schedulerName": "batch"}))
    result = cranesched(
        "run", f"--config={config}", "--scheduler-name=one", f"--write-config-to={tmp_path}/out"
    )
    assert "--scheduler-name leaves out profile batch" in result.err
