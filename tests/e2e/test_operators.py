"""The real kopf, against a real API server."""

import asyncio
import pwd
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
import yaml
from structlog.testing import capture_logs

from cranesched.kube.clock import Clock
from cranesched.kube.credentials import Credentials
from cranesched.plugins.pools.api.placement_policy import PLACEMENT_POLICY
from cranesched.server.operators.threads import Operators
from testkit.policies import group, placement_policy
from testkit.waiting import eventually

CRD = Path("crds/placementpolicies.scheduling.crane.io.yaml")


async def test_a_policy_is_judged_under_a_uid_with_no_passwd_entry(plane, api, monkeypatch):
    for name in ("LOGNAME", "USER", "LNAME", "USERNAME", "POD_ID"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    api.create_crd(yaml.safe_load(CRD.read_text()))
    api.create(placement_policy(group("a")))
    reasons = []
    credentials = partial(Credentials, Clock(), kubeconfig=str(plane.kubeconfig))
    with capture_logs() as logs, closing(Operators(credentials, Clock())) as operators:
        operators.run_for(
            {PLACEMENT_POLICY}, lambda _, fields: reasons.append(fields["conditions"][0]["reason"])
        )
        await asyncio.to_thread(eventually, lambda: reasons or logs)
    assert (reasons, logs) == (["Accepted"], [])


@pytest.mark.parametrize(
    "broken",
    [
        "kopf.operator",
        "cranesched.server.operators.embedded.session_for",
        "cranesched.server.operators.embedded.readiness",
    ],
)
async def test_an_operator_that_keeps_failing_is_counted_and_shows_one_traceback(
    plane, api, monkeypatch, broken
):
    def fail(*_, **__):
        raise ValueError(f"cannot use http://user:{plane.token}@127.0.0.1:9")

    monkeypatch.setattr(broken, fail)
    monkeypatch.setattr("cranesched.server.operators.threads._RESTART_S", 0.01)
    monkeypatch.setattr("cranesched.server.operators.embedded._LOGIN_RETRY_S", 0.01)
    api.create_crd(yaml.safe_load(CRD.read_text()))
    api.create_all([placement_policy(group("a"), name=name) for name in "abcd"])
    credentials = partial(Credentials, Clock(), kubeconfig=str(plane.kubeconfig))
    with capture_logs() as logs, closing(Operators(credentials, Clock())) as operators:
        operators.run_for({PLACEMENT_POLICY}, print)
        await asyncio.to_thread(eventually, lambda: len(logs) >= 4)
    assert {entry["error"] for entry in logs} == {"ValueError: cannot use http://127.0.0.1:9"}
    (traceback,) = [entry["exception"] for entry in logs if "exception" in entry]
    assert "in fail" in traceback
    assert plane.token not in str(logs)
    (family,) = operators.failures.collect()
    assert {sample.labels["resource"]: sample.value for sample in family.samples if sample.value} == {
        PLACEMENT_POLICY.label: len(logs)
    }
