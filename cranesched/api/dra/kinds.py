"""The kinds of API object that dynamic resource allocation reads."""

from cranesched.api.dra import schema
from cranesched.api.dra.claims import claim_from_wire
from cranesched.api.dra.devices import class_from_wire, slice_from_wire
from cranesched.api.kind import Kind

API_VERSION = "resource.k8s.io/v1"


def _claim_spec(template: schema.ResourceClaimTemplate) -> schema.ClaimSpec:
    return template.spec.spec


CLAIM = Kind(
    "ResourceClaim",
    API_VERSION,
    "resourceclaims",
    schema.ResourceClaim,
    claim_from_wire,
    is_optional=True,
    is_narrow=True,
)
SLICE = Kind(
    "ResourceSlice",
    API_VERSION,
    "resourceslices",
    schema.ResourceSlice,
    slice_from_wire,
    namespaced=False,
    is_optional=True,
    is_narrow=True,
)
DEVICE_CLASS = Kind(
    "DeviceClass",
    API_VERSION,
    "deviceclasses",
    schema.DeviceClass,
    class_from_wire,
    namespaced=False,
    is_optional=True,
    is_narrow=True,
)
# Only `simulate` reads it. In a cluster, kube-controller-manager makes the claims.
CLAIM_TEMPLATE = Kind(
    "ResourceClaimTemplate",
    API_VERSION,
    "resourceclaimtemplates",
    schema.ResourceClaimTemplate,
    _claim_spec,
    is_optional=True,
)
