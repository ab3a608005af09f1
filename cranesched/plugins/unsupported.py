"""A pod that needs something that is not built stays Pending and says so."""

from cranesched.model.shape import Shape
from cranesched.plugins.base import NoArgs, Plugin, Point, Refusal

NETWORK_TOPOLOGY = "gang.scheduling.koordinator.sh/network-topology-spec"


def unsupported(feature: str, asked_by: str) -> Refusal:
    return Refusal(
        f"cranesched does not support {feature}, which this pod needs ({asked_by})",
        is_error=True,
        code="FeatureUnsupported",
    )


class UnsupportedFeatures(Plugin[NoArgs]):
    """What pods ask of ACK's and Koordinator's schedulers."""

    name = "UnsupportedFeatures"
    points = frozenset({Point.PRE_FILTER})
    survives_wildcard = True
    guards_unsupported = True

    def pre_filter(self, shape: Shape) -> Refusal | None:
        if shape.annotations.get(NETWORK_TOPOLOGY) or shape.labels.get(NETWORK_TOPOLOGY):
            return unsupported("Koordinator's network topology", NETWORK_TOPOLOGY)
        return None
