"""A patch that is on its way must not land on a new object of the same name."""

import json
from asyncio import sleep

from testkit.apiserver.fake_api import FakeApi
from testkit.policies import pool_node, resource_policy, unit
from testkit.service import start_scheduler
from testkit.virtual_time import in_virtual_time

KEY = ("resourcepolicies", "default", "policy")


def before_the_first_status(api, change):
    """Returns the answers to all patches of a status."""
    answers = []

    async def intercept(request):
        if "policy/status" not in request.path:
            return None
        if not answers:
            change()
        # The status subresource of a custom resource ignores a UID.
        body = json.loads(request.body)
        body["metadata"].pop("uid", None)
        answers.append(api.handle(type(request)("PATCH", request.path, json.dumps(body).encode())))
        return answers[-1]

    api.intercept = intercept
    return answers


@in_virtual_time
async def test_a_status_does_not_land_on_a_successor():
    api = FakeApi(pool_node("a"), resource_policy(unit("a"), unit("typo")))

    def recreate():
        api.delete(resource_policy(unit("a")))
        api.put(resource_policy(unit("a"), metadata={"uid": "second"}))

    answers = before_the_first_status(api, recreate)
    start_scheduler(api)
    await sleep(5)
    assert [answer.status for answer in answers] == [409, 200]
    assert api.objects[KEY]["status"]["summary"] == "ecs-1=0"


@in_virtual_time
async def test_a_status_that_meets_an_edit_is_sent_again():
    api = FakeApi(pool_node("a"), resource_policy(unit("a")))
    before_the_first_status(api, lambda: api.put(resource_policy(unit("a"), metadata={"labels": {"a": "b"}})))
    start_scheduler(api)
    await sleep(5)
    assert api.objects[KEY]["status"]["summary"] == "ecs-1=0"
