"""What a real API server cannot be made to say. tests/e2e/test_secure_port.py has the real one."""

import asyncio
import json
from types import SimpleNamespace

import pytest
from aiohttp import web
from structlog.testing import capture_logs

from cranesched.kube.auth_client import MAX_IN_FLIGHT, AuthClient
from cranesched.kube.client import Client
from cranesched.kube.clock import Clock
from cranesched.server.endpoints.delegated_auth import DelegatedAuth
from cranesched.server.endpoints.options import ServingOptions
from testkit.apiserver.fake_api import reply

TOKEN = "a-secret"
KNOWN = reply(201, {"status": {"authenticated": True, "user": {"username": "bearer"}}})


def review(**status):
    return reply(201, {"status": status})


class Port:
    def __init__(self, *, identity=KNOWN, access=None, **options):
        self.answers = {"TokenReview": identity, "SubjectAccessReview": access or review(allowed=True)}
        self.asked = {}
        reviewer = AuthClient(Client(self, Clock()))
        self.gate = DelegatedAuth(ServingOptions(**options), reviewer, reviewer)

    async def send(self, request):
        body = json.loads(request.body)
        self.asked[body["kind"]] = body["spec"]
        await asyncio.sleep(0)
        return self.answers[body["kind"]]

    async def status(self, method="GET", *, token=TOKEN, subject=None):
        certificate = subject and {"subject": [[field] for field in subject.items()]}
        request = SimpleNamespace(
            method=method,
            path="/metrics",
            headers={"Authorization": f"Bearer {token}"} if token else {},
            get_extra_info={"peercert": certificate}.get,
        )
        try:
            await self.gate.check(request)
        except web.HTTPException as refusal:
            return refusal.status
        return 200


@pytest.mark.parametrize(
    ("subject", "token", "user"),
    [
        ({"commonName": "holder"}, TOKEN, "holder"),
        ({"organizationName": "system:masters"}, TOKEN, "bearer"),
        ({"organizationName": "system:masters", "commonName": ""}, None, "system:anonymous"),
    ],
)
async def test_a_certificate_counts_only_with_a_common_name(subject, token, user):
    port = Port(access=review(allowed=False))
    assert await port.status(subject=subject, token=token) == 403
    assert port.asked["SubjectAccessReview"]["user"] == user


@pytest.mark.parametrize(
    ("pattern", "status"),
    [("/metrics", 200), ("metrics", 200), ("met*", 200), ("/*", 200), ("met", 403), ("", 403), ("//*", 403)],
)
async def test_a_path_that_is_always_allowed(pattern, status):
    port = Port(access=review(allowed=False), authorization_always_allow_paths=(pattern,))
    assert await port.status() == status


@pytest.mark.parametrize("method", ["GET", "HEAD"])
async def test_the_verb_is_the_method(method):
    port = Port()
    assert await port.status(method) == 200
    assert port.asked["SubjectAccessReview"]["nonResourceAttributes"]["verb"] == method.lower()


@pytest.mark.parametrize(
    ("answers", "status", "logged"),
    [
        ({"identity": review()}, 401, None),
        ({"identity": review(error=f"{TOKEN} has expired" + "!" * 999)}, 401, "[token] has expired"),
        ({"identity": reply(500, {"message": f"cannot check {TOKEN}"})}, 401, "cannot check [token]"),
        ({"access": reply(403)}, 500, "status 403"),
        ({"access": review(allowed=True, denied=True)}, 403, None),
        ({"access": review(allowed=True, evaluationError="no such role")}, 200, "no such role"),
    ],
)
async def test_what_a_review_leads_to(answers, status, logged):
    with capture_logs() as log:
        assert await Port(**answers).status() == status
    assert [logged in line["error"] and len(line["error"]) <= 300 for line in log] == [True] * bool(logged)
    assert TOKEN not in str(log)


@pytest.mark.parametrize("token", [TOKEN, None])
async def test_too_many_callers_are_told_to_wait(token):
    port = Port()
    statuses = await asyncio.gather(*(port.status(token=token) for _ in range(MAX_IN_FLIGHT + 1)))
    assert statuses == [200] * MAX_IN_FLIGHT + [429]
