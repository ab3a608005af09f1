"""What annotations say about moving a pod off its node."""

from collections.abc import Mapping

EVICTABLE = "descheduler.alpha.kubernetes.io/evictable"
# Each of these, with this value, keeps a pod where it is, even if its workload has opted in.
_VETOES = {
    EVICTABLE: "false",
    "scheduling.koordinator.sh/eviction-cost": "2147483647",
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    "karpenter.sh/do-not-disrupt": "true",
}
_PREFERS_TO_STAY = "descheduler.alpha.kubernetes.io/prefer-no-eviction"
ANNOTATIONS = (*_VETOES, _PREFERS_TO_STAY)


def opts_in(annotations: Mapping[str, str]) -> bool:
    return annotations.get(EVICTABLE, "").strip().lower() == "true"


def veto_in(annotations: Mapping[str, str]) -> str | None:
    """The annotation that forbids a move."""
    found = (key for key, value in _VETOES.items() if annotations.get(key, "").strip().lower() == value)
    return next(found, _PREFERS_TO_STAY if _PREFERS_TO_STAY in annotations else None)
