"""Measured load, by the newest sample."""

from testkit.checker.pods import Pod, amount, annotations_of, seconds
from testkit.checker.scene import Rule, Scene, selects

METRICS, NODE_POLICY = "NodeMetrics", "ClusterNodeResourcePolicy"


def cpu_percent(pod: Pod, scene: Scene) -> float:
    """Of its node. It is 0 if there is no fresh sample."""
    sample = scene.get(METRICS, pod.node)
    if sample is None or seconds(sample["timestamp"]) + scene.policy.load_expiry_s <= scene.at_s:
        return 0.0
    return 100 * amount(sample["usage"]["cpu"]) / amount(scene.node_of(pod)["status"]["allocatable"]["cpu"])


def _watermark(pod: Pod, scene: Scene) -> float:
    node = scene.node_of(pod)
    for policy in scene.objects[NODE_POLICY].values():
        if selects(policy["spec"]["nodeSelector"]["matchLabels"], node["metadata"]["labels"]):
            return float(policy["spec"]["template"]["spec"]["targetLoadThreshold"]["percents"]["cpu"])
    return float(
        annotations_of(node).get("target.balance.scheduling.crane.io/cpu", scene.policy.load_percent)
    )


def _objection(pod: Pod, scene: Scene) -> str | None:
    percent = cpu_percent(pod, scene)  # It is compared as a whole number.
    return f"the node's CPU is at {percent:.0f}%" if percent >= _watermark(pod, scene) + 0.5 else None


RULE = Rule("load", (METRICS, NODE_POLICY), _objection)
