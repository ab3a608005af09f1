from testkit.node.pods import await_running, pod
from testkit.node.release import ROUTED_NAMESPACE


def test_the_webhook_routes_a_pod_through_its_service(api):
    (registered,) = api.items("/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations")
    assert all("service" in webhook["clientConfig"] for webhook in registered["webhooks"])
    routed = api.create(pod("routed", namespace=ROUTED_NAMESPACE, schedulerName=None))
    elsewhere = api.create(pod("elsewhere", schedulerName=None))
    assert routed["spec"]["schedulerName"] == "cranesched"
    assert elsewhere["spec"]["schedulerName"] == "default-scheduler"
    await_running(api, "routed", namespace=ROUTED_NAMESPACE)
