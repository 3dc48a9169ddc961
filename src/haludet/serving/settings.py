"""The service's settings."""

import ipaddress
from dataclasses import dataclass, field
from typing import Literal

from haludet.errors import HaludetError

Policy = Literal["annotate", "withhold"]


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


@dataclass(frozen=True)
class ServiceSettings:
    host: str = "127.0.0.1"
    key: str | None = field(default=None, repr=False)
    queue: int = 1_024
    """Rows that may wait; also the most in one request."""
    body_limit: int = 8_000_000
    upstream: str | None = None
    upstream_key: str | None = field(default=None, repr=False)
    policy: Policy = "annotate"

    def __post_init__(self) -> None:
        if not self.key and not is_loopback(self.host):
            raise HaludetError(
                f"Serving on {self.host} opens the detector to the network: set an API key in "
                "HALUDET_SERVE_KEY."
            )
        if self.upstream and not self.upstream.startswith(("http://", "https://")):
            raise HaludetError("The upstream must be a URL, such as http://127.0.0.1:8080/v1.")
