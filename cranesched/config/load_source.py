"""The configuration document that says where load comes from."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, Field, field_validator, model_validator
from yarl import URL

from cranesched.api.errors import quote
from cranesched.api.settings import Duration, Settings


def _at_least_a_second(seconds: float) -> float:
    if seconds < 1:
        raise ValueError("must be at least 1s")
    return seconds


Period = Annotated[Duration, AfterValidator(_at_least_a_second)]


class Tls(Settings):
    """The TLS settings for connecting to Prometheus."""

    ca_file: str = ""
    cert_file: str = ""
    key_file: str = ""
    server_name: str = ""
    insecure_skip_verify: bool = False


class Prometheus(Settings):
    """Where Prometheus is, and which series to query."""

    url: str
    series: Literal["NodeExporter", "CraneRules"] = "NodeExporter"
    # It should span four scrapes, since cAdvisor's samples come late.
    rate_window: Period = 300.0
    bearer_token_file: str = ""
    tls: Tls = Field(default_factory=Tls)

    @field_validator("url")
    @classmethod
    def _check_url(cls, text: str) -> str:
        try:
            url = URL(text.strip())
        except ValueError:
            url = URL()
        # The text is not quoted, since it may hold a password.
        if (
            url.scheme not in ("http", "https")
            or not url.host
            or url.user
            or url.password
            or url.query_string
        ):
            raise ValueError(
                "must be like http://prometheus:9090, with no password or query; use bearerTokenFile"
            )
        return text.strip().rstrip("/")


class LoadSource(Settings):
    """The `LoadSource` document."""

    api_version: Literal["cranesched.io/v1alpha1"] = "cranesched.io/v1alpha1"
    kind: Literal["LoadSource"] = "LoadSource"
    type: Literal["MetricsAPI", "Prometheus", "NodeMetric", "CraneAnnotations"] = "MetricsAPI"
    interval: Period = 30.0
    timeout: Period = 10.0
    # What averages and percentiles span.
    window: Period = 300.0
    # A reading older than this counts as missing.
    expiry: Period = 180.0
    log_requests: bool = False
    prometheus: Prometheus | None = None
    # The TZ of crane's controller.
    time_zone: str = "Asia/Shanghai"

    @model_validator(mode="before")
    @classmethod
    def _infer_type(cls, data: Any) -> Any:
        is_implied = isinstance(data, dict) and data.get("prometheus") and not data.get("type")
        return data | {"type": "Prometheus"} if is_implied else data

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.type == "Prometheus") != (self.prometheus is not None):
            raise ValueError("prometheus.url goes with type Prometheus, and only with it")
        if self.expiry <= self.interval:
            raise ValueError("expiry: must be longer than interval")
        try:
            _ = self.zone
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"timeZone: {quote(self.time_zone)} is not a time zone such as UTC") from None
        return self

    @cached_property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone)
