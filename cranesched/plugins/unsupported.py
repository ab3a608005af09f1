"""A pod that needs something that is not built stays Pending and says so."""

from cranesched.api.shape import Shape
from cranesched.framework.plugin import Diagnosis, ExtensionPoint, NoArgs, Plugin
from cranesched.plugins.gang.api import UNSUPPORTED_FORMS

NETWORK_TOPOLOGY = "gang.scheduling.koordinator.sh/network-topology-spec"


def unsupported(feature: str, asked_by: str) -> Diagnosis:
    return Diagnosis(
        f"cranesched does not support {feature}, which this pod needs ({asked_by})",
        is_error=True,
        code="FeatureUnsupported",
    )


class UnsupportedFeatures(Plugin[NoArgs]):
    """Holds back pods that ask for a feature that only other schedulers have."""

    name = "UnsupportedFeatures"
    points = frozenset({ExtensionPoint.PRE_FILTER})
    survives_wildcard = True
    guards_unsupported = True

    def pre_filter(self, shape: Shape) -> Diagnosis | None:
        if shape.annotations.get(NETWORK_TOPOLOGY) or shape.labels.get(NETWORK_TOPOLOGY):
            return unsupported("Koordinator's network topology", NETWORK_TOPOLOGY)
        # A gang that is also declared in a supported form starts whole by that declaration.
        return None if shape.gang else _unsupported_gang(shape)


def _unsupported_gang(shape: Shape) -> Diagnosis | None:
    if shape.spec.scheduling_group:
        return unsupported("the PodGroups of scheduling.k8s.io", "spec.schedulingGroup")
    if shape.spec.workload_ref:
        return unsupported("the Workloads of scheduling.k8s.io", "spec.workloadRef")
    for key, form in UNSUPPORTED_FORMS.items():
        if shape.annotations.get(key):
            return unsupported(form, key)
    return None
