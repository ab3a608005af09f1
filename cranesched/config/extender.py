"""The settings of one extender. Its address and its keys may be secret, so no message quotes them."""

import base64
import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainSerializer, field_validator, model_validator

from cranesched.api import wire
from cranesched.api.errors import quote
from cranesched.api.quantity import is_extended
from cranesched.api.settings import Duration, Settings

_DEFAULT_TIMEOUT_S = 5.0
_URL = re.compile(r"https?://[^/?#\s]+\S*", re.IGNORECASE)
_DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_QUALIFIED_NAME = re.compile(
    rf"(?=[^/]{{1,244}}/){_DNS_LABEL}(\.{_DNS_LABEL})*/[A-Za-z0-9]([-\w.]{{0,61}}[A-Za-z0-9])?", re.ASCII
)


def _decoded(text: Any) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except (AttributeError, ValueError):
        raise ValueError("must be PEM, encoded in base64") from None


_Pem = Annotated[
    bytes, BeforeValidator(_decoded), PlainSerializer(lambda pem: base64.b64encode(pem).decode())
]


def extender_name(index: int) -> str:
    return f"extenders[{index}]"


class TlsConfig(Settings):
    """An extender's `tlsConfig`. Inline data wins over the file of the same name."""

    insecure: bool = False
    server_name: str = ""
    cert_file: str = ""
    key_file: str = ""
    ca_file: str = ""
    cert_data: _Pem = b""
    key_data: _Pem = b""
    ca_data: _Pem = b""

    @property
    def has_authority(self) -> bool:
        return bool(self.ca_data or self.ca_file)

    @property
    def has_certificate(self) -> bool:
        return bool(self.cert_data or self.cert_file)

    @property
    def has_key(self) -> bool:
        return bool(self.key_data or self.key_file)

    @model_validator(mode="after")
    def _check_trust(self) -> Self:
        if self.insecure and self.has_authority:
            raise ValueError("insecure cannot be combined with caFile or caData")
        return self


class ManagedResource(Settings):
    """An entry of an extender's `managedResources`."""

    name: str
    ignored_by_scheduler: bool = False

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if not is_extended(name) or not _QUALIFIED_NAME.fullmatch(name):
            raise ValueError(f"must be an extended resource such as example.com/widget, not {quote(name)}")
        return name


class Extender(Settings):
    """An entry of `extenders`."""

    url_prefix: str = Field(default="", exclude=True, repr=False)
    filter_verb: str = ""
    prioritize_verb: str = ""
    preempt_verb: str = ""
    bind_verb: str = ""
    weight: int = Field(default=0, ge=0, le=2**31 - 1)
    http_timeout: Duration = _DEFAULT_TIMEOUT_S
    node_cache_capable: bool = False
    ignorable: bool = False
    managed_resources: tuple[ManagedResource, ...] = ()
    enable_https: bool = Field(default=False, alias="enableHTTPS")
    tls_config: TlsConfig = Field(default_factory=TlsConfig, exclude=True, repr=False)

    @property
    def judges_nodes(self) -> bool:
        return bool(self.filter_verb or self.prioritize_verb)

    @property
    def has_verbs(self) -> bool:
        return self.judges_nodes or bool(self.preempt_verb or self.bind_verb)

    @property
    def uses_tls(self) -> bool:
        return self.url_prefix.lower().startswith("https:")

    @property
    def verifies_server(self) -> bool:
        """As in kube-scheduler, `enableHTTPS` with no authority trusts any server."""
        tls = self.tls_config
        return not tls.insecure and (tls.has_authority or not self.enable_https)

    def wants(self, spec: wire.PodSpec) -> bool:
        return not self.managed_resources or any(
            managed.name in container.resources.requests or managed.name in container.resources.limits
            for container in (*spec.containers, *spec.init_containers)
            for managed in self.managed_resources
        )

    def warnings(self) -> list[str]:
        tls, found = self.tls_config, []
        if self.uses_tls and not self.verifies_server and not tls.insecure:
            found.append("enableHTTPS with no caFile or caData does not verify the extender's certificate")
        if tls.has_certificate != tls.has_key:
            found.append("tlsConfig needs both a certificate and a key, or no client certificate is sent")
        return found

    def secrets(self) -> dict[str, Any]:
        """The fields that are left out of anything printed."""
        tls = self.tls_config.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        return {"urlPrefix": self.url_prefix} | ({"tlsConfig": tls} if tls else {})

    @field_validator("url_prefix", mode="before")
    @classmethod
    def _check_url(cls, url: Any) -> Any:
        if url != "" and not (isinstance(url, str) and _URL.fullmatch(url)):
            raise ValueError("must be a URL that begins with http:// or https://")
        return url

    @field_validator("tls_config", mode="before")
    @classmethod
    def _check_mapping(cls, block: Any) -> Any:
        if not isinstance(block, dict):
            raise ValueError("must be a mapping")
        return block

    @field_validator("http_timeout")
    @classmethod
    def _default_timeout(cls, timeout_s: float) -> float:
        return timeout_s or _DEFAULT_TIMEOUT_S

    @model_validator(mode="after")
    def _check_verbs(self) -> Self:
        if self.has_verbs and not self.url_prefix:
            raise ValueError("urlPrefix is required with any verb")
        if self.prioritize_verb and not self.weight:
            raise ValueError("weight must be at least 1 with a prioritizeVerb")
        return self


def check_together(extenders: tuple[Extender, ...]) -> None:
    binders = [index for index, extender in enumerate(extenders) if extender.bind_verb]
    if len(binders) > 1:
        first, second = map(extender_name, binders[:2])
        raise ValueError(f"{second}.bindVerb: only one extender may bind, and {first} does")
    seen = set()
    for index, extender in enumerate(extenders):
        for place, managed in enumerate(extender.managed_resources):
            if managed.name in seen:
                where = f"{extender_name(index)}.managedResources[{place}].name"
                raise ValueError(f"{where}: {quote(managed.name)} is managed twice")
            seen.add(managed.name)
